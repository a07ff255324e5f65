/* A piece of text that someone else owns. It needs no NUL at its end, and no locale changes its meaning. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *start, *end; /* both may be NULL, which is empty */
} Span;

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool is_letter(char character)
{
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

static inline bool is_blank(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static inline size_t span_length(Span span)
{
    return span.start ? (size_t)(span.end - span.start) : 0;
}

static inline bool span_is_empty(Span span)
{
    return span.start == span.end;
}

Span span_of(const char *text);
Span span_trim(Span span);

/* The arguments of "%.*s" for as much of a span as suits a one-line message. */
#define QUOTED(span) span_quoted_length(span), (span).start
int span_quoted_length(Span span);

/* The first such character, or the end. */
const char *span_find(Span span, char character);

bool span_has(Span span, char character);
bool span_starts_with(Span span, const char *prefix);
bool span_is(Span span, const char *text);
bool spans_match_in_any_case(Span one, Span other);

/* These move the start past what they find there, and return whether they found it. */
bool span_skip(Span *span, const char *prefix);
bool span_take_count(Span *text, int64_t *count); /* a whole number of up to 18 digits */
bool span_take_line(Span *rest, Span *line);      /* ended by LF, CRLF or CR */

/* The bytes of the UTF-8 character that starts `text` (1 for its NUL), or 0 if it is malformed. */
int utf8_length(const char *text);
