/* What the process inherits: signals, limits and the three standard descriptors. */
#pragma once

#include "base/error.h"

/* Comes first of all. */
bool process_prepare(Error *error);

/* Fails if anything written to standard output was lost. */
bool process_close_stdout(Error *error);
