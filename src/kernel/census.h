/* Counts what the cells of a line hold, to tell a row from a title. */
#pragma once

#include "kernel/cells.h"

typedef struct {
    int64_t indent, cells; /* the empty ones at the start; those that are not empty */
    int64_t columns;       /* empty or not */
    int64_t numbers;       /* finite or not */
    int64_t numeric;       /* numbers, and words that could be mistyped numbers */
    int64_t dates;         /* words such as Jan-16, which a spreadsheet makes of 1/16 */
    bool starts_numeric;
} Census;

Census take_census(Span line, char separator);

bool has_digit(Span text);

/* Of any script. */
bool has_letter(Span text);
