#include "io/xml.h"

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

bool xml_append_element(Buffer *xml, const char *name, const char *text, Error *error)
{
    bool done = buffer_print(xml, error, "<%s>", name);
    for (int length; done && *text; text += length ? length : 1) {
        const uint8_t byte = (uint8_t)*text;
        length = utf8_length(text);
        if (length == 0 || strchr("<>&", byte))
            done = buffer_print(xml, error, "&#%d;", byte);
        else if (byte >= ' ' || strchr(BLANKS, byte)) /* XML has no way to hold other controls */
            done = buffer_append(xml, text, length, error);
    }
    return done && buffer_print(xml, error, "</%s>", name);
}

bool rewrite_span(Rewrite *rewrite, Span span, const char *replacement, Error *error)
{
    const char *from = rewrite->uncopied;
    rewrite->uncopied = span.end;
    return buffer_append(rewrite->result, from, span.start - from, error) &&
           buffer_append(rewrite->result, replacement, (int64_t)strlen(replacement), error);
}

bool rewrite_number(Rewrite *rewrite, Span span, double number, Error *error)
{
    return rewrite_span(rewrite, span, "", error) && buffer_print(rewrite->result, error, "%.15g", number);
}

bool rewrite_finish(Rewrite *rewrite, Error *error)
{
    return buffer_append(rewrite->result, rewrite->uncopied, (int64_t)strlen(rewrite->uncopied) + 1, error);
}
