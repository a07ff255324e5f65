#include "cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool scan_integers(const char *text, const char *separators, int64_t *values)
{
    do {
        if (!isdigit((unsigned char)text[*text == '-' || *text == '+']))
            return false;
        char *end = NULL;
        errno = 0;
        *values++ = strtoll(text, &end, 10);
        if (errno || *end != *separators)
            return false;
        text = end + 1;
    } while (*separators++);
    return true;
}

bool parse_integer(const char *text, int lowest, int highest, int *value, Error *error)
{
    int64_t number = 0;
    if (!scan_integers(text, "", &number) || number < lowest || number > highest)
        return FAIL(error, "expected a whole number from %d to %d", lowest, highest);
    *value = (int)number;
    return true;
}

bool parse_number(const char *text, double *value, Error *error)
{
    char *end = NULL;
    errno = 0;
    *value = strtod(text, &end);
    if (end == text || *end || isspace((unsigned char)*text))
        return FAIL(error, "expected a number, such as 2, -0.5 or 1e-3");
    if (errno == ERANGE && (isinf(*value) || *value == 0))
        return FAIL(error, "the number is out of range");
    return true;
}

bool parse_finite(const char *text, double *value, Error *error)
{
    return parse_number(text, value, error) && (isfinite(*value) || FAIL(error, "the number must be finite"));
}

/* The bytes in one unit, or 0 if it is none. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = prefix ? unit + 1 : unit;
    if (*rest && strcasecmp(rest, "B") != 0 && (!prefix || strcasecmp(rest, "iB") != 0))
        return 0;
    return prefix ? pow(1024, (double)(prefix - prefixes + 1)) : 1;
}

bool parse_bytes(const char *text, int64_t *bytes, Error *error)
{
    char *unit = NULL;
    const double count = strtod(text, &unit);
    const double amount = count * unit_bytes(unit);
    if (unit != text + strspn(text, "0123456789.") || !(amount >= 1 && amount < 0x1p62))
        return FAIL(error, "expected a size, such as 512M or 1.5G");
    *bytes = (int64_t)amount;
    return true;
}

bool parse_keyword(const char *text, const char *const *keywords, int *place, Error *error)
{
    for (int i = 0; keywords[i]; i++) {
        if (strcmp(text, keywords[i]) == 0 && !strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
            *place = i;
            return true;
        }
    }
    return FAIL(error, "expected %s", list_words("", keywords).text);
}

WordList list_words(const char *prefix, const char *const *words)
{
    WordList list = {""};
    for (int i = 0; words[i]; i++) {
        const char *joint = i == 0 ? "" : words[i + 1] ? ", " : " or ";
        const size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, "%s%s%s", joint, prefix, words[i]);
    }
    return list;
}
