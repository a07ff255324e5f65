/* A FITS header as it is written: cards of 80 characters, each with a keyword in its first eight. */
#pragma once

#include "base/memory.h"
#include "io/infile.h"

#define CARD_BYTES 80

/* After a failure, further cards are dropped, so that a run of calls needs one check. */
typedef struct {
    Buffer text;
    Error *error;
    bool failed;
} Cards;

typedef struct {
    char text[9];
} Keyword;

PRINTF_LIKE(1, 2) Keyword keyword_printed(const char *format, ...);

/* Whether the card's keyword fits one of the blank-separated patterns, in which # stands for a number and @
 * for a letter. */
bool card_is(const char *card, const char *patterns);

/* The card's numeric value; 0 if it has none. */
double card_number(const char *card);

/* The first card that is one of `keyword`, as in card_is, or NULL. */
char *cards_find(const Cards *cards, const char *keyword);
char *cards_find_after(const Cards *cards, const char *card, const char *keyword);

/* Adds the cards of the header that starts at `offset`, without its END. */
bool cards_read(Cards *cards, Infile *infile, int64_t offset);

void cards_copy(Cards *cards, const char *card);
void cards_add_true(Cards *cards, const char *keyword);
void cards_add_integer(Cards *cards, const char *keyword, int64_t value);

/* `value` is our own: short, and without quotes. */
void cards_add_text(Cards *cards, const char *keyword, const char *value);

/* Gives every card of this keyword the value and keeps its comment, or adds a card if there is none. */
void cards_set_real(Cards *cards, const char *keyword, double value);

/* Adds END and fills the last block. Returns whether all cards so far were added. */
bool cards_end(Cards *cards);
