/* Finds and replaces pieces of XML and of other texts, and leaves every other byte as it is.
 * A span that starts at NULL means that nothing was found. */
#pragma once

#include "base/memory.h"
#include "base/span.h"

/* Whether all of it, blanks aside, is a number. */
bool span_number(Span span, double *number);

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

/* Appends an element that holds this text. Bytes that are not UTF-8 are taken for Latin-1. */
bool xml_append_element(Buffer *xml, const char *name, const char *text, Error *error);

/* Copies a text into an empty buffer, with changes, which come in the order of their places. */
typedef struct {
    const char *uncopied;
    Buffer *result;
} Rewrite;

bool rewrite_span(Rewrite *rewrite, Span span, const char *replacement, Error *error);
bool rewrite_number(Rewrite *rewrite, Span span, double number, Error *error);

/* Copies the rest, and its NUL. */
bool rewrite_finish(Rewrite *rewrite, Error *error);
