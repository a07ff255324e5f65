#include "io/fits/cards.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MOST_HEADER_BYTES (64 * MIB)

enum { KEYWORD_BYTES = 8 };

Keyword keyword_printed(const char *format, ...)
{
    Keyword keyword;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(keyword.text, sizeof keyword.text, format, arguments);
    va_end(arguments);
    return keyword;
}

static bool matches_mark(int character, int mark)
{
    return mark == '#' ? isdigit(character) : mark == '@' ? isalpha(character) : toupper(character) == mark;
}

/* Like other readers, this allows for a keyword in lower case and an equals sign that comes early. */
static bool matches_pattern(const char *card, const char *pattern)
{
    int place = 0;
    for (; *pattern && *pattern != ' '; pattern++) {
        if (*pattern == '*')
            return true;
        if (place == KEYWORD_BYTES || !matches_mark((unsigned char)card[place], (unsigned char)*pattern))
            return false;
        place++;
        while (*pattern == '#' && place < KEYWORD_BYTES && isdigit((unsigned char)card[place]))
            place++;
    }
    return place == KEYWORD_BYTES || card[place] == ' ' || card[place] == '=';
}

bool card_is(const char *card, const char *patterns)
{
    while (!matches_pattern(card, patterns)) {
        patterns = strchr(patterns, ' ');
        if (!patterns)
            return false;
        patterns++;
    }
    return true;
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

CardValue cards_text(const Cards *cards, const char *keyword)
{
    CardValue value = {""};
    const char *card = cards_find(cards, keyword), *next = card ? memchr(card, '=', KEYWORD_BYTES + 2) : NULL;
    if (!next)
        return value;
    const char *end = card + CARD_BYTES;
    for (next++; next < end && *next == ' ';)
        next++;
    const bool is_quoted = next < end && *next == '\'';
    int length = 0;
    for (next += is_quoted; next < end; next++) { /* within quotes, a quote is written twice */
        if (is_quoted ? *next == '\'' && (++next == end || *next != '\'') : *next == '/')
            break;
        value.text[length++] = *next;
    }
    while (length > 0 && value.text[length - 1] == ' ')
        value.text[--length] = '\0';
    return value;
}

bool cards_say(const Cards *cards, const char *keyword, const char *text)
{
    return strcasecmp(cards_text(cards, keyword).text, text) == 0;
}

double cards_number_or(const Cards *cards, const char *keyword, double fallback)
{
    CardValue value = cards_text(cards, keyword);
    char *exponent = strpbrk(value.text, "Dd"), *end;
    if (exponent) /* Fortran writes 1.5D3 */
        *exponent = 'E';
    const double number = strtod(value.text, &end);
    return end > value.text && (!*end || *end == ' ') && isfinite(number) ? number : fallback;
}

bool cards_reject(Cards *cards, const char *keyword)
{
    if (!cards->failed)
        error_set(cards->error, "corrupt: HDU %d has no valid %s", cards->hdu, keyword);
    cards->failed = true;
    return false;
}

double cards_number(Cards *cards, const char *keyword, double absent)
{
    const double number = cards_number_or(cards, keyword, NAN);
    if (isnan(number) && !cards_say(cards, keyword, ""))
        cards_reject(cards, keyword);
    return isnan(number) ? absent : number;
}

int64_t cards_size(Cards *cards, const char *keyword, int64_t absent)
{
    const double number = cards_number(cards, keyword, (double)absent);
    if (number >= 0 && number <= 0x1p62 && number == floor(number))
        return (int64_t)number;
    cards_reject(cards, keyword);
    return 0;
}

void cards_copy(Cards *cards, const char *card)
{
    cards->failed = cards->failed || !buffer_append(&cards->text, card, CARD_BYTES, cards->error);
}

void cards_copy_all(Cards *cards, const Cards *from, const char *patterns)
{
    for (const char *card = NULL; (card = cards_find_after(from, card, patterns));)
        cards_copy(cards, card);
}

bool cards_read(Cards *cards, Infile *infile, int64_t offset)
{
    for (char block[FITS_BLOCK_BYTES]; !cards->failed; offset += FITS_BLOCK_BYTES) {
        if (!infile_read_at(infile, offset, block, sizeof block, cards->error))
            return false;
        if (cards->text.length > 0 && card_is(block, "XTENSION"))
            return cards_reject(cards, "END");
        for (const char *card = block; card < block + sizeof block; card += CARD_BYTES) {
            if (memcmp(card, "END ", 4) == 0)
                return !cards->failed;
            cards_copy(cards, card);
        }
        if (cards->text.length > MOST_HEADER_BYTES)
            return FAIL(cards->error, "corrupt: a header has no END in its first 64 MiB");
        if (cards->memory_bytes > 0 && cards->text.length > cards->memory_bytes / HEADER_COPIES)
            return FAIL_ADVISING(cards->error, REMEDY_MORE_MEMORY,
                                 "the header of HDU %d is too large for the memory allowed", cards->hdu);
    }
    return false;
}

PRINTF_LIKE(2, 3) static void cards_add(Cards *cards, const char *format, ...)
{
    char card[CARD_BYTES + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(card, sizeof card, format, arguments);
    va_end(arguments);
    memset(strchr(card, '\0'), ' ', CARD_BYTES - strlen(card));
    cards_copy(cards, card);
}

void cards_add_true(Cards *cards, const char *keyword)
{
    cards_add(cards, "%-8s= %20s", keyword, "T");
}

void cards_add_integer(Cards *cards, const char *keyword, int64_t value)
{
    cards_add(cards, "%-8s= %20" PRId64, keyword, value);
}

void cards_add_text(Cards *cards, const char *keyword, const char *value)
{
    cards_add(cards, "%-8s= '%-8s'", keyword, value);
}

void cards_add_history(Cards *cards, const char *text)
{
    enum { ROOM = CARD_BYTES - KEYWORD_BYTES, ESCAPE_BYTES = 4 };
    while (*text) {
        char line[ROOM + ESCAPE_BYTES + 1];
        int length = 0, last_blank = 0;
        const char *after_blank = NULL;
        for (; *text; text++) {
            const unsigned char byte = (unsigned char)*text;
            const int size = snprintf(line + length, ESCAPE_BYTES + 1,
                                      byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
            if (byte == ' ') {
                last_blank = length;
                after_blank = text + 1;
            }
            if (length + size > ROOM)
                break;
            length += size;
        }
        if (*text && after_blank) {
            length = last_blank;
            text = after_blank;
        }
        cards_add(cards, "HISTORY %.*s", length, line);
    }
}

void cards_set(Cards *cards, const char *keyword, const char *format, ...)
{
    CardValue value;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value.text, sizeof value.text, format, arguments);
    va_end(arguments);
    if (!cards_find(cards, keyword))
        cards_add(cards, "%-8s=", keyword);
    for (char *card = NULL; (card = cards_find_after(cards, card, keyword));) {
        const char *slash = memchr(card, '/', CARD_BYTES), *comment = slash ? slash : card + CARD_BYTES;
        char text[3 * CARD_BYTES];
        snprintf(text, sizeof text, "%-8.8s= %s %-80.*s", keyword, value.text,
                 (int)(card + CARD_BYTES - comment), comment);
        memcpy(card, text, CARD_BYTES);
    }
}

void cards_set_real(Cards *cards, const char *keyword, double value)
{
    cards_set(cards, keyword, "%#20.17G", value);
}

bool cards_end(Cards *cards)
{
    cards_add(cards, "END");
    while (!cards->failed && cards->text.length % FITS_BLOCK_BYTES != 0)
        cards_add(cards, " ");
    return !cards->failed;
}
