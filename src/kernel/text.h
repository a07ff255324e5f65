/* Kernels written as text. These touch no file. */
#pragma once

#include "base/span.h"
#include "kernel/builder.h"

/* An inline matrix: `1,2;3,4`, with brackets or not, or ImageMagick's `WxH: values`. */
bool text_parse_inline(KernelBuilder *builder, const char *spec, Error *error);

/* The contents of a text file, in any dialect. Only the suffix of `name` matters. Errors name the line. */
bool text_parse_file(KernelBuilder *builder, Span text, const char *name, Error *error);

/* Takes the next cell, without blanks around it, from `rest`, which has no start after the last. Separators
 * in quotes do not count. A separator of ' ' is any run of blanks; only the others give empty cells. */
bool text_next_cell(Span *rest, char separator, Span *cell);

/* A finite decimal number, or a fraction such as 1/9. */
bool text_read_number(Span cell, double *value);
