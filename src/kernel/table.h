/* Text with one row a line, as programs and spreadsheets save it. */
#pragma once

#include "kernel/rows.h"

/* From the current line to the end. Titles are skipped; whatever could be read two ways is an error.
 * After a dialect's own header, the first row is not suspected of being one. */
bool table_read(Rows *rows, bool had_header, Error *error);
