#include "kernel/labels.h"

#include <math.h>

/* Small random weights often count to 2, at times to 4, and hardly ever to 5. */
enum { SHORTEST_COUNT = 3, TELLING_COUNT = 5 };

/* The grid as its rows or as its columns. Line 0 is the one that may hold labels. */
typedef struct {
    const double *weights;
    int64_t count, length;
    int64_t line_stride, cell_stride;
} Lines;

static Lines by_rows(const Rows *rows)
{
    return (Lines){rows_weights(rows), rows->height, rows->width, rows->width, 1};
}

static Lines by_columns(const Rows *rows)
{
    return (Lines){rows_weights(rows), rows->width, rows->height, 1, rows->width};
}

static double weight_at(const Lines *lines, int64_t line, int64_t cell)
{
    return lines->weights[line * lines->line_stride + cell * lines->cell_stride];
}

static bool counts_up(const Lines *lines, int64_t first)
{
    for (int64_t cell = 0; cell < lines->length; cell++)
        if (weight_at(lines, 0, cell) != (double)(first + cell))
            return false;
    return lines->length > 1 && lines->count > 1;
}

/* The other lines carry the count on: each is a step further, or each is a multiple of it. */
static bool is_ramp(const Lines *lines)
{
    const int64_t last = lines->length - 1;
    const double step = weight_at(lines, 1, 0) - weight_at(lines, 0, 0);
    bool steps = true, multiplies = true;
    for (int64_t line = 1; line < lines->count; line++)
        for (int64_t cell = 0; cell <= last; cell++) {
            const double weight = weight_at(lines, line, cell), label = weight_at(lines, 0, cell);
            steps &= weight == label + (double)line * step;
            multiplies &= weight * weight_at(lines, 0, last) == label * weight_at(lines, line, last);
        }
    return steps || multiplies;
}

/* But for signs, as most kernels are and no count is. */
static bool others_are_symmetric(const Lines *lines)
{
    for (int64_t line = 1; line < lines->count; line++)
        for (int64_t cell = 0; cell < lines->length / 2; cell++)
            if (fabs(weight_at(lines, line, cell)) != fabs(weight_at(lines, line, lines->length - 1 - cell)))
                return false;
    return true;
}

/* Whether a count in whole numbers is unlike the lines beside it. */
static bool stands_apart(const Lines *lines, int64_t whole_cells)
{
    if (lines->length < SHORTEST_COUNT)
        return false;
    if (whole_cells == lines->length)
        return true;
    const bool has_decimals = whole_cells < lines->count * lines->length;
    return lines->count != lines->length && !is_ramp(lines) &&
           (has_decimals || lines->length >= TELLING_COUNT || others_are_symmetric(lines));
}

bool first_column_counts_up(const Rows *rows)
{
    const Lines lines = by_columns(rows);
    return counts_up(&lines, 0) || counts_up(&lines, 1);
}

/* pandas keeps them even with index=False, so less evidence will do than for row numbers. */
bool may_have_column_numbers(const Rows *rows, const WholeCells *whole)
{
    const Lines lines = by_rows(rows);
    if (whole->in_first_row < rows->width || !counts_up(&lines, 0))
        return false;
    const bool square_below = rows->width >= SHORTEST_COUNT && rows->height == rows->width + 1;
    return whole->in_all == rows->width || (square_below && !is_ramp(&lines)) ||
           stands_apart(&lines, whole->in_all);
}

bool may_have_row_numbers(const Rows *rows, const WholeCells *whole)
{
    const Lines lines = by_columns(rows);
    return whole->in_first_column == rows->height && first_column_counts_up(rows) &&
           stands_apart(&lines, whole->in_all);
}
