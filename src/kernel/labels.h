/* Tells the numbers that pandas and R give to columns and rows from weights that happen to count up. */
#pragma once

#include "kernel/rows.h"

/* How many cells are written as whole numbers. */
typedef struct {
    int64_t in_all, in_first_row, in_first_column;
} WholeCells;

/* From 0 or from 1. */
bool first_column_counts_up(const Rows *rows);

bool may_have_column_numbers(const Rows *rows, const WholeCells *whole);
bool may_have_row_numbers(const Rows *rows, const WholeCells *whole);
