/* What every dialect of kernel text shares: numbered lines in, a grid of weights out. */
#pragma once

#include "base/memory.h"
#include "kernel/cells.h"
#include "kernel/sketch.h"

#include <inttypes.h>

typedef struct {
    Sketch *sketch;
    Span rest;
    Span line;           /* the current one, without its comment */
    int64_t line_number; /* from 1 */
    bool is_inline;      /* it has rows to name in a message, but no lines */
    bool is_octave;
    Buffer weights;        /* doubles; the owner frees it */
    int64_t width, height; /* of the rows that have ended */
} Rows;

/* Puts the line's number before the cause. */
void rows_name_line(const Rows *rows, int64_t line_number, Error *error);
#define FAIL_ON_LINE(rows, number, error, ...) \
    (error_set(error, __VA_ARGS__), rows_name_line(rows, number, error), false)
#define FAIL_HERE(rows, error, ...) FAIL_ON_LINE(rows, (rows)->line_number, error, __VA_ARGS__)

/* Moves to the next line that holds more than comments and separators. At the end `line` is empty. */
bool rows_advance(Rows *rows, Error *error);

/* The weights that have been added. */
double *rows_weights(const Rows *rows);
int64_t rows_count(const Rows *rows);

bool rows_add(Rows *rows, double weight, Error *error);

/* Adds the number in the cell, or says what is wrong with it. */
bool rows_add_cell(Rows *rows, Span cell, bool decimal_comma, Error *error);

/* Ends a row, unless it is empty. It must be as long as the first. */
bool rows_end_row(Rows *rows, Error *error);

/* Hands the rows to the sketch. */
bool rows_finish(Rows *rows, Error *error);
