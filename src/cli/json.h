/* Writes JSON that is valid whatever the texts and numbers hold. Write errors stay in the stream. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *stream;
    int spread_depth; /* members down to this depth get a line each; 0 makes one line of it all */
    int depth;
    bool after_member;
} Json;

/* `key` is NULL at the top and in an array. `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(Json *json, const char *key, char bracket);
void json_close(Json *json, char bracket);

/* A byte that is not UTF-8 becomes U+FFFD. */
void json_text(Json *json, const char *key, const char *text);

/* NaN and the infinities become null. */
void json_number(Json *json, const char *key, double value);
void json_integer(Json *json, const char *key, int64_t value);
void json_boolean(Json *json, const char *key, bool value);
