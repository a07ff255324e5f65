#include "io/xml.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"

bool span_number(Span span, double *number)
{
    if (!span.start)
        return false;
    char *end = NULL;
    const double value = strtod(span.start, &end);
    if (end == span.start || end > span.end || end + strspn(end, BLANKS) < span.end)
        return false;
    *number = value;
    return true;
}

bool span_is_among(Span span, const char *words)
{
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (spans_match_in_any_case(span, (Span){words, words + length}))
            return true;
    }
    return false;
}

/* The first `stop` that is not between quotes, or else the next tag or the end of the text. */
static const char *find_unquoted(const char *text, char stop)
{
    for (char quote = 0; *text && *text != '<' && (quote || *text != stop); text++)
        if (*text == quote || (!quote && (*text == '"' || *text == '\'')))
            quote = quote ? 0 : *text;
    return text;
}

Span xml_name(Span tag)
{
    const Span word = {tag.start + 1, tag.start + 1 + strcspn(tag.start + 1, BLANKS "/<>!?")};
    return span_has(word, ':') ? (Span){span_find(word, ':') + 1, word.end} : word;
}

Span xml_next_tag(const char *from, const char *name)
{
    for (const char *start = strchr(from, '<'); start; start = strchr(start + 1, '<')) {
        const Span word = xml_name((Span){start, start});
        const char *end =
            (name ? span_is(word, name) : !span_is_empty(word)) ? find_unquoted(word.end, '>') : "";
        if (*end == '>')
            return (Span){start, end + 1};
    }
    return (Span){0};
}

bool xml_next_attribute(Span tag, Span *name, Span *value)
{
    if (!tag.start)
        return false;
    const char *at = value->start ? value->end + 1 : tag.start + strcspn(tag.start, BLANKS ">");
    at += strspn(at, BLANKS);
    *name = (Span){at, at + strcspn(at, BLANKS "=>")};
    const char *quote = name->end + strspn(name->end, BLANKS "=");
    if (quote >= tag.end || (*quote != '"' && *quote != '\''))
        return false;
    *value = (Span){quote + 1, memchr(quote + 1, *quote, (size_t)(tag.end - quote - 1))};
    return value->end;
}

Span xml_attribute(Span tag, const char *name)
{
    for (Span key, value = {0}; xml_next_attribute(tag, &key, &value);)
        if (span_is(key, name))
            return value;
    return (Span){0};
}

double xml_number(Span tag, const char *attribute, double fallback)
{
    span_number(xml_attribute(tag, attribute), &fallback);
    return fallback;
}

static bool closes_itself(Span tag)
{
    return tag.end[-2] == '/';
}

Span xml_content(Span tag)
{
    return (Span){tag.end, closes_itself(tag) ? tag.end : strchrnul(tag.end, '<')};
}

Span xml_element(Span tag)
{
    if (closes_itself(tag))
        return tag;
    const size_t name_length = (size_t)(xml_name(tag).end - tag.start - 1);
    const char *end = strstr(tag.end, "</");
    while (end &&
           (strncmp(end + 2, tag.start + 1, name_length) != 0 || !strchr(BLANKS ">", end[2 + name_length])))
        end = strstr(end + 2, "</");
    end = strchrnul(end ? end : strchr(tag.end, '\0'), '>');
    return (Span){tag.start, end + (*end == '>')};
}

static void append(Rewrite *rewrite, const char *text, int64_t length)
{
    rewrite->failed = rewrite->failed || !buffer_append(rewrite->result, text, length, rewrite->error);
}

void rewrite_span(Rewrite *rewrite, Span span, const char *replacement)
{
    append(rewrite, rewrite->uncopied, span.start - rewrite->uncopied);
    append(rewrite, replacement, (int64_t)strlen(replacement));
    rewrite->uncopied = span.end;
}

void rewrite_number(Rewrite *rewrite, Span span, double number)
{
    rewrite_span(rewrite, span, "");
    rewrite_print(rewrite, "%.15g", number);
}

void rewrite_subtract(Rewrite *rewrite, Span number, int64_t amount)
{
    double value = 0;
    if (amount != 0 && span_number(number, &value))
        rewrite_number(rewrite, number, value - (double)amount);
}

Span rewrite_next_tag(const Rewrite *rewrite, Span after, const char *name)
{
    return xml_next_tag(after.end > rewrite->uncopied ? after.end : rewrite->uncopied, name);
}

void rewrite_print(Rewrite *rewrite, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        rewrite->failed = true;
        error_set(rewrite->error, "out of memory");
        return;
    }
    append(rewrite, text, length);
    free(text);
}

void rewrite_print_element(Rewrite *rewrite, const char *name, const char *text)
{
    rewrite_print(rewrite, "<%s>", name);
    for (int length; *text; text += length ? length : 1) {
        const uint8_t byte = (uint8_t)*text;
        length = utf8_length(text);
        if (length == 0 || strchr("<>&", byte))
            rewrite_print(rewrite, "&#%d;", byte);
        else if (byte >= ' ' || strchr(BLANKS, byte)) /* XML has no way to hold other controls */
            append(rewrite, text, length);
    }
    rewrite_print(rewrite, "</%s>", name);
}

bool rewrite_finish(Rewrite *rewrite)
{
    return !rewrite->failed && buffer_print(rewrite->result, rewrite->error, "%s", rewrite->uncopied);
}
