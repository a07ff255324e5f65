#include "cli/json.h"

#include "base/span.h"

#include <inttypes.h>
#include <math.h>

static void put_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    while (*text) {
        const int length = utf8_length(text);
        if (length == 0)
            fputs("\\ufffd", stream);
        else if (*text == '"' || *text == '\\')
            fprintf(stream, "\\%c", *text);
        else if ((uint8_t)*text < ' ' || *text == 0x7F)
            fprintf(stream, "\\u%04x", *text);
        else
            fwrite(text, 1, (size_t)length, stream);
        text += length > 0 ? length : 1;
    }
    fputc('"', stream);
}

static bool is_spread(const Json *json)
{
    return json->depth > 0 && json->depth <= json->spread_depth;
}

static void begin_member(Json *json, const char *key)
{
    if (json->after_member)
        fputs(is_spread(json) ? "," : ", ", json->stream);
    if (is_spread(json))
        fprintf(json->stream, "\n%*s", 2 * json->depth, "");
    if (key)
        fprintf(json->stream, "\"%s\": ", key);
    json->after_member = true;
}

void json_open(Json *json, const char *key, char bracket)
{
    begin_member(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->after_member = false;
}

void json_close(Json *json, char bracket)
{
    if (is_spread(json) && json->after_member)
        fprintf(json->stream, "\n%*s", 2 * (json->depth - 1), "");
    fputc(bracket, json->stream);
    json->after_member = true;
    if (--json->depth == 0)
        fputc('\n', json->stream);
}

void json_text(Json *json, const char *key, const char *text)
{
    begin_member(json, key);
    put_string(json->stream, text);
}

void json_number(Json *json, const char *key, double value)
{
    begin_member(json, key);
    if (isfinite(value))
        fprintf(json->stream, "%.12g", value);
    else
        fputs("null", json->stream);
}

void json_integer(Json *json, const char *key, int64_t value)
{
    begin_member(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

void json_boolean(Json *json, const char *key, bool value)
{
    begin_member(json, key);
    fputs(value ? "true" : "false", json->stream);
}
