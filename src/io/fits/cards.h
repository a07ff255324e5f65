/* A FITS header: cards of 80 characters, each with a keyword in its first eight and mostly a value. */
#pragma once

#include "base/memory.h"
#include "base/size.h"
#include "io/infile.h"

enum { CARD_BYTES = 80, FITS_BLOCK_BYTES = 2880 };
enum { HEADER_COPIES = 4 }; /* that exist at once while a header is read, revised and written */

/* The first failure stays in `error` and sets `failed`, so that a run of calls needs one check. */
typedef struct {
    Buffer text;
    int hdu;              /* for messages */
    int64_t memory_bytes; /* that the run may take; 0: no limit */
    Error *error;
    bool failed;
} Cards;

typedef struct {
    char text[CARD_BYTES];
} CardValue;

typedef struct {
    char text[9];
} Keyword;

PRINTF_LIKE(1, 2) Keyword keyword_printed(const char *format, ...);

/* Whether the card's keyword matches one of the blank-separated patterns, in which # stands for a number and
 * @ for a letter. A pattern that ends in * matches whatever follows. */
bool card_is(const char *card, const char *patterns);

/* The first card that is one of `keyword`, as in card_is, or NULL. */
char *cards_find(const Cards *cards, const char *keyword);
char *cards_find_after(const Cards *cards, const char *card, const char *keyword);

/* Without quotes and trailing blanks; "" if there is no such card or it has no value. */
CardValue cards_text(const Cards *cards, const char *keyword);

/* Whether the value is this text, in any case. */
bool cards_say(const Cards *cards, const char *keyword, const char *text);

/* `fallback` unless the value is a finite number. */
double cards_number_or(const Cards *cards, const char *keyword, double fallback);

/* For values that the pixels depend on: `absent` if there is none, and a failure if it is damaged. A size is
 * a whole number from 0 to 2^62; with a negative `absent` it must be there. */
double cards_number(Cards *cards, const char *keyword, double absent);
int64_t cards_size(Cards *cards, const char *keyword, int64_t absent);

/* Reports the keyword's value as damaged, and is false. */
bool cards_reject(Cards *cards, const char *keyword);

/* Adds the cards of the header that starts at `offset`, without its END. */
bool cards_read(Cards *cards, Infile *infile, int64_t offset);

/* Of a header that was read: with its END and padding. */
static inline int64_t cards_stored_bytes(const Cards *cards)
{
    return round_up(cards->text.length + CARD_BYTES, FITS_BLOCK_BYTES);
}

void cards_copy(Cards *cards, const char *card);
void cards_copy_all(Cards *cards, const Cards *from, const char *patterns);
void cards_add_true(Cards *cards, const char *keyword);
void cards_add_integer(Cards *cards, const char *keyword, int64_t value);

/* `value` is our own: short, and without quotes. */
void cards_add_text(Cards *cards, const char *keyword, const char *value);

/* Wraps the text over as many HISTORY cards as it needs. Bytes that a card may not hold become \xNN. */
void cards_add_history(Cards *cards, const char *text);

/* Gives every card of this keyword the value and keeps its comment, or adds a card if there is none. */
PRINTF_LIKE(3, 4) void cards_set(Cards *cards, const char *keyword, const char *format, ...);
void cards_set_real(Cards *cards, const char *keyword, double value);

/* Adds END and fills the last block. Returns whether all cards so far were added. */
bool cards_end(Cards *cards);
