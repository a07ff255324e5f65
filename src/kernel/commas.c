#include "kernel/commas.h"

#include "kernel/census.h"

static bool is_integer(Span text)
{
    if (!span_skip(&text, "-"))
        span_skip(&text, "+");
    return span_take_count(&text, &(int64_t){0}) && span_is_empty(text);
}

Commas judge_commas(Rows rows, Error *error)
{
    bool all_below_one = true, has_leading_zero = false, has_odd_pair = false;
    int64_t cells = 0, long_below_one = 0;
    do {
        Span cell;
        while (!holds_only_separators(rows.line) && next_cell(&rows.line, ';', &cell)) {
            Span whole, fraction;
            if (!next_cell(&cell, ',', &whole) || !next_cell(&cell, ',', &fraction) ||
                span_is_empty(fraction) || !is_digit(*fraction.start) || whole.end + 1 != fraction.start)
                return COMMAS_PLAIN;
            const bool is_below_one = span_is(whole, "0") || span_is(whole, "-0");
            cells++;
            all_below_one &= is_below_one;
            long_below_one += is_below_one && span_length(fraction) > 1;
            has_odd_pair |= span_is(whole, "-0") ||
                            (is_integer(whole) && !span_has(fraction, '/') &&
                             (has_letter(fraction) || span_length(fraction) > span_length(whole) + 3));
            has_leading_zero |=
                span_skip(&fraction, "0") && !span_is_empty(fraction) && is_digit(*fraction.start);
        }
    } while (rows_advance(&rows, error) && !span_is_empty(rows.line));
    if (all_below_one || has_leading_zero)
        return COMMAS_DECIMAL;
    return has_odd_pair || 2 * long_below_one > cells ? COMMAS_SUSPECT : COMMAS_PLAIN;
}
