#include "kernel/rows.h"

void rows_name_line(const Rows *rows, int64_t line_number, Error *error)
{
    const Error cause = *error;
    if (!rows->is_inline)
        error_set(error, "line %" PRId64 ": %s", line_number, cause.message);
}

/* Octave's `save` tells in comments what the numbers mean. */
static bool check_octave_comment(Rows *rows, Span comment, Error *error)
{
    rows->is_octave |= span_starts_with(comment, "Created by Octave");
    if (rows->is_octave && span_starts_with(comment, "name: ") && rows_count(rows) > 0)
        return FAIL_HERE(rows, error, "a second variable begins; save the kernel alone");
    if (!rows->is_octave || !span_skip(&comment, "type: "))
        return true;
    static const char *const packed[] = {"diagonal ", "permutation ", "sparse ", "range", "double_range"};
    span_skip(&comment, "float ");
    for (size_t n = 0; n < COUNT_OF(packed); n++)
        if (span_starts_with(comment, packed[n]))
            return FAIL_HERE(rows, error, "Octave packs this type (%.*s); use save -ascii -double",
                             QUOTED(comment));
    return true;
}

bool rows_advance(Rows *rows, Error *error)
{
    while (span_take_line(&rows->rest, &rows->line)) {
        rows->line_number++;
        if (!check_octave_comment(rows, cut_comment(&rows->line), error))
            return false;
        if (!holds_only_separators(rows->line))
            return true;
    }
    rows->line = (Span){0};
    return true;
}

int64_t rows_count(const Rows *rows)
{
    return rows->weights.length / (int64_t)sizeof(double);
}

double *rows_weights(const Rows *rows)
{
    return (double *)(void *)rows->weights.data;
}

bool rows_add(Rows *rows, double weight, Error *error)
{
    if (rows_count(rows) == MAX_KERNEL_WEIGHTS)
        return FAIL_HERE(rows, error, "past the limit of 2^28 (%" PRId64 ") weights", MAX_KERNEL_WEIGHTS);
    return sketch_claim(rows->sketch, sizeof weight, error) &&
           buffer_append(&rows->weights, &weight, sizeof weight, error);
}

static const char *advice_on(Span cell)
{
    if (span_has(cell, '%'))
        return "; write percentages as plain numbers";
    if (span_has(cell, ',') || span_has(cell, ';') || span_has(cell, ' '))
        return "; use one separator throughout, no thousands separators, and decimal commas only between "
               "semicolons or tabs";
    return "";
}

bool rows_add_cell(Rows *rows, Span cell, bool decimal_comma, Error *error)
{
    double weight;
    const CellKind kind = cell_number(cell, decimal_comma, &weight);
    if (kind == CELL_FINITE)
        return rows_add(rows, weight, error);
    if (span_is_empty(cell))
        return FAIL_HERE(rows, error, "a cell is empty; write 0 where there is no weight");
    if (kind == CELL_NOT_FINITE)
        return FAIL_HERE(rows, error, "'%.*s' is not a finite weight", QUOTED(cell));
    return FAIL_HERE(rows, error, "'%.*s' is not a number%s", QUOTED(cell), advice_on(cell));
}

bool rows_end_row(Rows *rows, Error *error)
{
    const int64_t length = rows_count(rows) - rows->width * rows->height;
    if (length == 0)
        return true;
    if (rows->height > 0 && length != rows->width)
        return FAIL_HERE(rows, error, "row %" PRId64 " has %" PRId64 " value%s where the first has %" PRId64,
                         rows->height + 1, length, length == 1 ? "" : "s", rows->width);
    rows->width = length;
    rows->height++;
    return true;
}

bool rows_finish(Rows *rows, Error *error)
{
    if (rows->height == 0)
        return FAIL(error, "holds no weights");
    if (!sketch_set_size(rows->sketch, (double[]){(double)rows->width, (double)rows->height, 1}, 1, error))
        return false;
    rows->sketch->kernel.planes->grid = rows_weights(rows);
    rows->weights = (Buffer){0};
    return true;
}
