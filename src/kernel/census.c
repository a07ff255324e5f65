#include "kernel/census.h"

#include <string.h>

/* In UTF-8. The blocks left out hold signs that numbers are pasted with: minus, times, spaces. */
static bool starts_with_letter(Span text)
{
    const unsigned char lead = (unsigned char)*text.start;
    if (span_starts_with(text, "\xC3\x97") || span_starts_with(text, "\xE3\x80"))
        return false;
    return is_letter(*text.start) || (lead >= 0xC3 && lead <= 0xED && lead != 0xE2);
}

static void skip_character(Span *text)
{
    do
        text->start++;
    while (text->start < text->end && (*text->start & 0xC0) == 0x80);
}

static bool has_run_of_letters(Span text, int length)
{
    int run = 0;
    for (; run < length && !span_is_empty(text); skip_character(&text))
        run = starts_with_letter(text) ? run + 1 : 0;
    return run == length;
}

bool has_letter(Span text)
{
    return has_run_of_letters(text, 1);
}

bool has_digit(Span text)
{
    for (const char *at = text.start; at < text.end; at++)
        if (is_digit(*at))
            return true;
    return false;
}

/* As spreadsheets shorten them in English, German, French, Spanish, Italian and Portuguese. */
static bool is_month(Span word)
{
    static const char months[] =
        "jan feb mar apr may jun jul aug sep sept oct nov dec mär mrz mai okt dez "
        "janv févr mars avr juin juil août déc ene abr ago dic gen mag giu lug set ott fev out";
    Span rest = span_of(months), month;
    while (next_cell(&rest, ' ', &month))
        if (spans_match_in_any_case(month, word))
            return true;
    return false;
}

/* A month and numbers, with nothing but marks between them. */
static bool is_date(Span cell)
{
    bool has_month = false;
    for (Span part = {cell.start, cell.start}; part.end < cell.end; part.start = part.end) {
        while (part.end < cell.end && !strchr("-./ ", *part.end))
            part.end++;
        if (has_letter(part) && !is_month(part))
            return false;
        has_month |= has_letter(part);
        part.end += part.end < cell.end;
    }
    return has_month && has_digit(cell);
}

Census take_census(Span line, char separator)
{
    Census census = {0};
    Span cell;
    while (next_cell(&line, separator, &cell)) {
        census.columns++;
        if (span_is_empty(cell)) {
            census.indent += census.cells == 0;
            continue;
        }
        const bool is_number = cell_number(cell, separator != ' ', &(double){0}) != CELL_WORD;
        const bool is_numeric =
            is_number || (has_digit(cell) && !starts_with_letter(cell) && !has_run_of_letters(cell, 2));
        census.starts_numeric |= is_numeric && census.cells == 0;
        census.numbers += is_number;
        census.numeric += is_numeric;
        census.dates += !is_numeric && is_date(cell);
        census.cells++;
    }
    return census;
}
