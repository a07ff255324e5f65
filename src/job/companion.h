/* Which page of a weight image or a mask goes with each page of the input. */
#pragma once

#include "io/reader.h"

/* Fills `pages`, by page of the input. Refuses a companion that does not suit the input, and names it. */
bool companion_match(const Reader *companion, const Reader *input, int64_t *pages, Error *error);
