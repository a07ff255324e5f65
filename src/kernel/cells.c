#include "kernel/cells.h"

#include "base/compiler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MINUS_SIGN "\xE2\x88\x92" /* U+2212, as pasted from a paper */

/* #N/A, #DIV/0!, #NAME? and their kin stand for a value, so their row must not vanish as a comment. */
static bool starts_with_spreadsheet_error(Span text)
{
    if (span_skip(&text, "#N/A") || span_skip(&text, "#NV") || span_skip(&text, "Err:5"))
        return true;
    if (span_skip(&text, "###")) { /* a number too wide for its column, if a further value follows */
        while (span_skip(&text, "#"))
            continue;
        return span_length(text) > 1 && strchr(",;\t", text.start[0]) &&
               strchr("#-0123456789", text.start[1]);
    }
    if (!span_skip(&text, "#"))
        return false;
    const char *at = text.start;
    while (at < text.end && ((*at >= 'A' && *at <= 'Z') || *at == '/' || *at == '0'))
        at++;
    return at > text.start && at < text.end && (*at == '!' || *at == '?');
}

/* After a value, a comment needs a blank before it; and `%` a word after it, or it is a percentage. */
static bool starts_comment(Span line, const char *mark)
{
    Span before = span_trim((Span){line.start, mark});
    span_skip(&before, "\""); /* a spreadsheet quotes a comment that holds its separator */
    if (starts_with_spreadsheet_error((Span){mark, line.end}))
        return false;
    if (span_is_empty(before))
        return true;
    const Span after = span_trim((Span){mark + 1, line.end});
    return is_blank(mark[-1]) && (*mark == '#' || (!span_is_empty(after) && is_letter(*after.start)));
}

Span cut_comment(Span *line)
{
    const char *mark = span_find((Span){line->start, span_find(*line, '#')}, '%');
    if (mark == line->end || !starts_comment(*line, mark))
        return (Span){0};
    const Span comment = {mark + 1, line->end};
    line->end = mark > line->start && mark[-1] == '"' ? mark - 1 : mark;
    return span_trim(comment);
}

bool holds_only_separators(Span line)
{
    for (const char *at = line.start; at < line.end; at++)
        if (!is_blank(*at) && *at != ',' && *at != ';' && *at != '"')
            return false;
    return true;
}

static const char *cell_end(Span rest, char separator)
{
    bool quoted = false;
    const char *at = rest.start;
    for (; at < rest.end; at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (!quoted && (separator == ' ' ? is_blank(*at) : *at == separator))
            break;
    }
    return at;
}

bool next_cell(Span *rest, char separator, Span *cell)
{
    if (separator == ' ')
        *rest = span_trim(*rest);
    if (!rest->start || (separator == ' ' && span_is_empty(*rest)))
        return false;
    const char *end = cell_end(*rest, separator);
    *cell = span_trim((Span){rest->start, end});
    *rest = end == rest->end ? (Span){0} : (Span){end + 1, rest->end};
    if (span_length(*cell) >= 2 && *cell->start == '"' && cell->end[-1] == '"')
        *cell = span_trim((Span){cell->start + 1, cell->end - 1});
    return true;
}

static bool marks_missing_value(Span cell)
{
    static const char *const marks[] = {"-", "na", "n/a", "null", "none"};
    for (size_t n = 0; n < COUNT_OF(marks); n++)
        if (spans_match_in_any_case(cell, span_of(marks[n])))
            return true;
    return starts_with_spreadsheet_error(cell);
}

static bool read_decimal(Span cell, bool decimal_comma, double *value)
{
    char digits[400]; /* holds the largest double written out in full */
    const bool negative = span_skip(&cell, MINUS_SIGN);
    const size_t length = span_length(cell);
    if (length == 0 || length + 2 > sizeof digits || is_blank(*cell.start))
        return false;
    digits[0] = '-';
    memcpy(digits + 1, cell.start, length);
    digits[length + 1] = '\0';
    char *comma = decimal_comma ? strchr(digits, ',') : NULL;
    if (comma && is_digit(comma[1]))
        *comma = '.';
    char *end;
    *value = strtod(digits + !negative, &end);
    return end == digits + length + 1 && !strpbrk(digits, "xX");
}

CellKind cell_number(Span cell, bool decimal_comma, double *value)
{
    const char *slash = span_find(cell, '/');
    double divisor = 1;
    if (!read_decimal((Span){cell.start, slash}, decimal_comma, value) ||
        (slash != cell.end && !read_decimal((Span){slash + 1, cell.end}, decimal_comma, &divisor)))
        return marks_missing_value(cell) ? CELL_NOT_FINITE : CELL_WORD;
    *value /= divisor;
    return isfinite(*value) && isfinite(divisor) ? CELL_FINITE : CELL_NOT_FINITE;
}
