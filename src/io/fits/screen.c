#include "io/fits/screen.h"

#include "io/fits/cards.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Where one of these is no integer, CFITSIO copies it into a message that has room for few characters. */
static const char integers[] = "BITPIX NAXIS NAXIS# PCOUNT GCOUNT BLANK TFIELDS THEAP TBCOL# "
                               "ZBITPIX ZNAXIS ZNAXIS# ZTILE# ZVAL# ZDITHER# ZBLANK";
enum { LONGEST_INTEGER = 23 };

/* CFITSIO also takes a keyword in lower case, after HIERARCH, or with its equals sign out of place. */
static void standardise(char card[CARD_BYTES])
{
    char given[CARD_BYTES + 1], standard[CARD_BYTES + 1] = "";
    for (int i = 0; i < CARD_BYTES; i++)
        given[i] = (char)toupper((unsigned char)card[i]);
    given[CARD_BYTES] = '\0';
    const char *name = given + (strncmp(given, "HIERARCH ", 9) == 0 ? 9 : 0), *equals = strchr(given, '=');
    name += name > given ? strspn(name, " ") : 0;
    if (equals)
        snprintf(standard, sizeof standard, "%-8.*s=%s", (int)strcspn(name, " ="), name, equals + 1);
    memcpy(card, standard, CARD_BYTES);
}

static size_t value_length(const char *card)
{
    char text[CARD_BYTES + 1] = "";
    memcpy(text, card, CARD_BYTES);
    const char *value = strchrnul(text, '=');
    value += strspn(value, "= ");
    if (*value != '\'' && *value != '(')
        return strcspn(value, " /");
    const char *end = strrchr(value + 1, *value == '(' ? ')' : '\'');
    return end ? (size_t)(end + 1 - value) : CARD_BYTES;
}

static bool fail_value(const char *card, Error *error)
{
    return FAIL(error, "corrupt: the value of %.*s is out of range", (int)strcspn(card, " ="), card);
}

static bool check_lengths(const Cards *cards, Error *error)
{
    for (const char *card = NULL; (card = cards_find_after(cards, card, integers));)
        if (value_length(card) > LONGEST_INTEGER)
            return fail_value(card, error);
    return true;
}

static bool check_divisors(const Cards *cards, Error *error)
{
    const char *codec = cards_find(cards, "ZCMPTYPE");
    const bool is_rice = codec && memmem(codec, CARD_BYTES, "RICE", 4);
    const char *divisors = is_rice ? "ZTILE# ZNAXIS1 ZVAL1" : "ZTILE# ZNAXIS1";
    for (const char *card = NULL; codec && (card = cards_find_after(cards, card, divisors));)
        if (!(card_number(card) >= 1 && card_number(card) <= INT32_MAX))
            return fail_value(card, error);
    return true;
}

bool screen_header(Infile *infile, int64_t offset, Error *error)
{
    Cards cards = {.error = error};
    bool ok = cards_read(&cards, infile, offset);
    for (int64_t at = 0; at < cards.text.length; at += CARD_BYTES)
        standardise((char *)cards.text.data + at);
    ok = ok && check_lengths(&cards, error) && check_divisors(&cards, error);
    buffer_free(&cards.text);
    return ok;
}
