/* Cuts text into lines, cells and numbers. Nothing here needs a NUL at the end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *start, *end;
} Span;

/* The arguments of "%.*s" for as much of a span as suits a message. */
#define QUOTED(span) span_quoted_length(span), (span).start
int span_quoted_length(Span span);

Span span_of(const char *text);
Span span_trim(Span span);
bool span_is_empty(Span span);
bool span_is(Span span, const char *text);
bool span_has(Span span, char character);
bool span_starts_with(Span span, const char *prefix);

/* Moves past the prefix, if the span starts with it. */
bool span_skip(Span *span, const char *prefix);

/* Moves past a whole number of up to 18 digits, if the span starts with one. */
bool span_take_count(Span *text, int64_t *count);

/* Takes the next line, ended by LF, CRLF or CR, from `rest`. */
bool next_line(Span *rest, Span *line);

/* Cuts a `#` or `%` comment from the end of the line, and returns the comment's text. */
Span cut_comment(Span *line);

bool holds_only_separators(Span line);

/* Takes the next cell, without blanks and quotes around it, from `rest`, which has no start after the last.
 * A separator of ' ' stands for any run of blanks; only the others give empty cells. */
bool next_cell(Span *rest, char separator, Span *cell);

typedef enum { CELL_FINITE, CELL_NOT_FINITE, CELL_WORD } CellKind;

/* Reads a decimal number or a fraction such as 1/9. Marks for a missing value count as not finite. */
CellKind cell_number(Span cell, bool decimal_comma, double *value);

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
