/* The syntax of option values. Nothing may stand before or after a value, and the locale plays no part. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Whole numbers with one of `separators` between each two, in turn: "x++" reads 4x3+2+1. */
bool scan_integers(const char *text, const char *separators, int64_t *values);

bool parse_integer(const char *text, int lowest, int highest, int *value, Error *error);

/* NaN and the infinities too. */
bool parse_number(const char *text, double *value, Error *error);
bool parse_finite(const char *text, double *value, Error *error);

/* Such as 512M or 1.5GiB, in powers of 1024. */
bool parse_bytes(const char *text, int64_t *bytes, Error *error);

/* The place of `text` in a list that ends with NULL; the error shows the list. Entries with capitals, such as
 * "X,Y", only describe a form that the caller reads itself. */
bool parse_keyword(const char *text, const char *const *keywords, int *place, Error *error);

typedef struct {
    char text[256];
} WordList;

/* "a, b or c", with `prefix` before each word. */
WordList list_words(const char *prefix, const char *const *words);
