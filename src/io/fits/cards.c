#include "io/fits/cards.h"

#include "io/fits/image.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MOST_HEADER_BYTES (64 * MIB)

enum { KEYWORD_BYTES = 8, VALUE_START = 9 };

Keyword keyword_printed(const char *format, ...)
{
    Keyword keyword;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(keyword.text, sizeof keyword.text, format, arguments);
    va_end(arguments);
    return keyword;
}

static bool fits_mark(int character, int mark)
{
    return mark == '#' ? isdigit(character) : mark == '@' ? isupper(character) : character == mark;
}

static bool fits_pattern(const char *card, const char *pattern)
{
    int place = 0;
    for (; *pattern && *pattern != ' '; pattern++) {
        if (place == KEYWORD_BYTES || !fits_mark((unsigned char)card[place], (unsigned char)*pattern))
            return false;
        place++;
        while (*pattern == '#' && place < KEYWORD_BYTES && isdigit((unsigned char)card[place]))
            place++;
    }
    return place == KEYWORD_BYTES || card[place] == ' ';
}

bool card_is(const char *card, const char *patterns)
{
    while (!fits_pattern(card, patterns)) {
        patterns = strchr(patterns, ' ');
        if (!patterns)
            return false;
        patterns++;
    }
    return true;
}

double card_number(const char *card)
{
    char value[CARD_BYTES] = "";
    for (int i = VALUE_START; i < CARD_BYTES; i++) /* Fortran writes 1.5D3 */
        value[i - VALUE_START] = toupper((unsigned char)card[i]) == 'D' ? 'E' : card[i];
    return strtod(value + strspn(value, " '"), NULL);
}

char *cards_find_after(const Cards *cards, const char *card, const char *keyword)
{
    const int64_t start = card ? card + CARD_BYTES - (char *)cards->text.data : 0;
    for (int64_t offset = start; offset < cards->text.length; offset += CARD_BYTES)
        if (card_is((char *)cards->text.data + offset, keyword))
            return (char *)cards->text.data + offset;
    return NULL;
}

char *cards_find(const Cards *cards, const char *keyword)
{
    return cards_find_after(cards, NULL, keyword);
}

void cards_copy(Cards *cards, const char *card)
{
    cards->failed = cards->failed || !buffer_append(&cards->text, card, CARD_BYTES, cards->error);
}

bool cards_read(Cards *cards, Infile *infile, int64_t offset)
{
    for (char block[FITS_BLOCK_BYTES]; !cards->failed; offset += FITS_BLOCK_BYTES) {
        if (!infile_read_at(infile, offset, block, sizeof block, cards->error))
            return false;
        for (const char *card = block; card < block + sizeof block; card += CARD_BYTES) {
            if (card_is(card, "END"))
                return !cards->failed;
            cards_copy(cards, card);
        }
        if (cards->text.length > MOST_HEADER_BYTES)
            return FAIL(cards->error, "corrupt: a header has no END in its first 64 MiB");
    }
    return false;
}

PRINTF_LIKE(2, 3) static void print_card(char card[CARD_BYTES], const char *format, ...)
{
    char text[CARD_BYTES + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memset(card, ' ', CARD_BYTES);
    memcpy(card, text, strnlen(text, CARD_BYTES));
}

#define ADD_CARD(cards, ...) \
    do { \
        char card[CARD_BYTES]; \
        print_card(card, __VA_ARGS__); \
        cards_copy(cards, card); \
    } while (0)

void cards_add_true(Cards *cards, const char *keyword)
{
    ADD_CARD(cards, "%-8s= %20s", keyword, "T");
}

void cards_add_integer(Cards *cards, const char *keyword, int64_t value)
{
    ADD_CARD(cards, "%-8s= %20" PRId64, keyword, value);
}

void cards_add_text(Cards *cards, const char *keyword, const char *value)
{
    ADD_CARD(cards, "%-8s= '%-8s'", keyword, value);
}

void cards_set_real(Cards *cards, const char *keyword, double value)
{
    if (!cards_find(cards, keyword))
        cards_add_integer(cards, keyword, 0);
    for (char *card = cards_find(cards, keyword); card; card = cards_find_after(cards, card, keyword)) {
        const char *slash = memchr(card, '/', CARD_BYTES), *comment = slash ? slash : card + CARD_BYTES;
        print_card(card, "%-8s= %#20.16G %.*s", keyword, value, (int)(card + CARD_BYTES - comment), comment);
    }
}

bool cards_end(Cards *cards)
{
    ADD_CARD(cards, "END");
    while (!cards->failed && cards->text.length % FITS_BLOCK_BYTES != 0)
        ADD_CARD(cards, " ");
    return !cards->failed;
}
