/* Finds and replaces pieces of the texts that tags hold, and leaves every other byte as it is. */
#pragma once

#include "base/memory.h"
#include "base/span.h"

/* Whether all of it, blanks aside, is a number. */
bool span_number(Span span, double *number);

/* The next start tag of this name, in any namespace, with its brackets. Here and below, NULL is not found. */
Span xml_next_tag(const char *from, const char *name);

/* Without its quotes. */
Span xml_attribute(Span tag, const char *name);

/* Of an element that holds no other: its text, and the whole of it. */
Span xml_content(Span tag);
Span xml_element(Span tag);

/* Copies a text into an empty buffer, with changes, which come in the order of their places. */
typedef struct {
    const char *uncopied;
    Buffer *result;
} Rewrite;

bool rewrite_span(Rewrite *rewrite, Span span, const char *replacement, Error *error);
bool rewrite_number(Rewrite *rewrite, Span span, double number, Error *error);

/* Copies the rest, and its NUL. */
bool rewrite_finish(Rewrite *rewrite, Error *error);
