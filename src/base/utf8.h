/* Names and texts arrive as bytes, which need not be UTF-8. */
#pragma once

/* How many bytes the well-formed character at the start of `text` takes (1 for its NUL); 0 if there is none.
 */
int utf8_length(const char *text);
