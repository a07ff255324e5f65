/* Finds and replaces pieces of XML and of other texts, and leaves every other byte as it is.
 * A span that starts at NULL means that nothing was found. */
#pragma once

#include "base/memory.h"
#include "base/span.h"

/* Whether all of it, blanks aside, is a number. */
bool span_number(Span span, double *number);

/* Whether it is one of these words, which blanks part, in any case. */
bool span_is_among(Span span, const char *words);

/* The next start tag, with its brackets: of this name in any namespace, or of any name if that is NULL. */
Span xml_next_tag(const char *from, const char *name);

/* Without its namespace. */
Span xml_name(Span tag);

/* Without its quotes. */
Span xml_attribute(Span tag, const char *name);

/* Steps through them all. `value` starts as all zero. */
bool xml_next_attribute(Span tag, Span *name, Span *value);

double xml_number(Span tag, const char *attribute, double fallback);

/* The text that follows the tag, up to the next one. */
Span xml_content(Span tag);

/* From the start tag to the end tag, of an element that holds no other of its name. */
Span xml_element(Span tag);

/* Copies a text into an empty buffer, with changes, which come in the order of their places. A new text is a
 * copy of "". After a failure further calls do nothing. */
typedef struct {
    const char *uncopied;
    Buffer *result;
    Error *error;
    bool failed;
} Rewrite;

void rewrite_span(Rewrite *rewrite, Span span, const char *replacement);
void rewrite_number(Rewrite *rewrite, Span span, double number);
void rewrite_subtract(Rewrite *rewrite, Span number, int64_t amount); /* if it is a number */

/* Like xml_next_tag, after a span and after all that has been replaced. */
Span rewrite_next_tag(const Rewrite *rewrite, Span after, const char *name);

/* These add to what has been copied. The second takes bytes that are not UTF-8 for Latin-1. */
PRINTF_LIKE(2, 3) void rewrite_print(Rewrite *rewrite, const char *format, ...);
void rewrite_print_element(Rewrite *rewrite, const char *name, const char *text);

/* Copies the rest, with a NUL beyond the result's length. Returns whether all went well. */
bool rewrite_finish(Rewrite *rewrite);
