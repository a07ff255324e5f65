/* Cuts a line of kernel text into comment, cells and numbers. */
#pragma once

#include "base/span.h"

/* Cuts a `#` or `%` comment from the end of the line, and returns the comment's text. */
Span cut_comment(Span *line);

bool holds_only_separators(Span line);

/* Takes the next cell, without blanks and quotes around it, from `rest`, which has no start after the last.
 * A separator of ' ' stands for any run of blanks; only the others give empty cells. */
bool next_cell(Span *rest, char separator, Span *cell);

typedef enum { CELL_FINITE, CELL_NOT_FINITE, CELL_WORD } CellKind;

/* Reads a decimal number or a fraction such as 1/9. Marks for a missing value count as not finite. */
CellKind cell_number(Span cell, bool decimal_comma, double *value);
