/* Kernels written as text. These touch no file. */
#pragma once

#include "base/span.h"
#include "kernel/sketch.h"

/* An inline matrix: `1,2;3,4`, with brackets or not, or ImageMagick's `WxH: values`. */
bool text_parse_inline(Sketch *sketch, const char *spec, Error *error);

/* The contents of a text file, in any dialect. Only the suffix of `name` matters. Errors name the line. */
bool text_parse_file(Sketch *sketch, Span text, const char *name, Error *error);
