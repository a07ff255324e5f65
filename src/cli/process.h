/* What the process inherits: signals, limits and the three standard descriptors. */
#pragma once

#include "base/error.h"

/* From now on, a signal that ends the run leaves no temporary file, and a file-size limit is a write error.
 */
void process_catch_signals(void);

/* Tunes malloc. Under `ulimit -v`, keeps the threads' heaps from using up the address space. */
void process_limit_heaps(void);

/* Raises the soft limit on open files: a large filter bank writes all its outputs at once. */
void process_allow_descriptors(void);

/* A closed standard descriptor would be given to the next file, and messages would land in an image.
 * This occupies it with one that still fails when it is used. */
bool process_occupy_descriptors(Error *error);

/* Fails if anything written to standard output was lost. */
bool process_close_stdout(Error *error);
