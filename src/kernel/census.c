#include "kernel/census.h"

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
        census.cells++;
    }
    return census;
}
