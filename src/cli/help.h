/* --help and --version, on standard output. */
#pragma once

void print_help(void);
void print_version(void);
