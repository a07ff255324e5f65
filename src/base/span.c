#include "base/span.h"

#include <string.h>
#include <strings.h>

Span span_of(const char *text)
{
    return (Span){text, text + strlen(text)};
}

Span span_trim(Span span)
{
    while (span.start != span.end && is_blank(*span.start))
        span.start++;
    while (span.start != span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

int span_quoted_length(Span span)
{
    enum { LONGEST = 40 };
    int length = 0;
    while (length < LONGEST && (size_t)length < span_length(span) && (uint8_t)span.start[length] >= ' ')
        length++;
    return length;
}

const char *span_find(Span span, char character)
{
    const char *found = span_is_empty(span) ? NULL : memchr(span.start, character, span_length(span));
    return found ? found : span.end;
}

bool span_has(Span span, char character)
{
    return span_find(span, character) != span.end;
}

bool span_starts_with(Span span, const char *prefix)
{
    return span_skip(&span, prefix);
}

bool span_is(Span span, const char *text)
{
    return span_starts_with(span, text) && span_length(span) == strlen(text);
}

bool spans_match_in_any_case(Span one, Span other)
{
    return span_length(one) == span_length(other) &&
           strncasecmp(one.start, other.start, span_length(one)) == 0;
}

bool span_skip(Span *span, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (!span->start || span_length(*span) < length || memcmp(span->start, prefix, length) != 0)
        return false;
    span->start += length;
    return true;
}

bool span_take_count(Span *text, int64_t *count)
{
    const char *start = text->start;
    for (*count = 0; !span_is_empty(*text) && is_digit(*text->start) && text->start - start < 18;
         text->start++)
        *count = *count * 10 + (*text->start - '0');
    return text->start != start;
}

bool span_take_line(Span *rest, Span *line)
{
    if (span_is_empty(*rest))
        return false;
    const char *end = rest->start;
    while (end < rest->end && *end != '\n' && *end != '\r')
        end++;
    *line = (Span){rest->start, end};
    rest->start = end;
    span_skip(rest, "\r");
    span_skip(rest, "\n");
    return true;
}

int utf8_length(const char *text)
{
    static const uint32_t lowest_of_length[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    const int length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= lowest_of_length[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}
