/* The one list of options, from which parsing, --help and the lists of right values all follow. Nothing may
 * stand before or after a value, and the locale plays no part. */
#pragma once

#include "cli/options.h"

#include <stddef.h>

typedef struct Option Option;

/* An option as it was met on the command line. */
typedef struct {
    const Option *option;
    const char *text; /* its value, or one part of that */
    int place;        /* of the part, from 0 */
    Options *options;
    void *field; /* the member of `options` that the option names */
} Argument;

struct Option {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a flag */
    const char *help;
    const char *default_help; /* what --help gives as the default; or NULL */
    /* Checks a value and stores it. Errors do not name the option. NULL for a flag. */
    bool (*apply)(const Argument *argument, Error *error);
    size_t field_offset;
    size_t given_offset;   /* of a bool that says that the option was given; or 0 */
    const char *separator; /* cuts the value into parts, each of which `apply` gets in turn; or NULL */
    int most;
    const char *const *keywords; /* the values in the order of their enum, then NULL */
    int first_keyword;           /* the enumerator of keywords[0] */
    const char *bare_value;      /* makes the value optional; the letter then takes none */
    bool changes_pixels;         /* so it goes into the history that outputs record */
    const char *heading;         /* starts a section of --help */
};

enum { MAX_OPTIONS = 64 };

/* Ends with a NULL name. */
extern const Option option_table[];

/* By Backend and by Method. */
extern const char *const backend_names[], *const method_names[];

/* The error shows the keywords. Those with capitals, such as "X,Y", only describe a form, and never match. */
bool find_keyword(const Option *option, const char *text, int *enumerator, Error *error);

typedef struct {
    char text[256];
} WordList;

/* "a, b or c", with `prefix` before each word. */
WordList list_words(const char *prefix, const char *const *words);
