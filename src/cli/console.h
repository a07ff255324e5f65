/* Standard error, which messages share with one line of status. Safe on any thread. */
#pragma once

#include "base/error.h"

/* Each is one line, with control characters and bytes that are not UTF-8 escaped. */
void console_error(const Error *error);
extern const Warnings console_warnings;

/* The width of the terminal; 0 if standard error is none. */
int console_columns(void);

/* On a terminal, shows a line that the next status or message replaces. Elsewhere, appends it. */
void console_show_status(const char *line);

void console_clear_status(void);

/* Clears it, and keeps other threads from showing it again. Safe in a signal handler. */
void console_end_status(void);
