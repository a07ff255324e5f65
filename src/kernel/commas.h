/* Tells 0,25 the fraction from 0,25 the pair of numbers. */
#pragma once

#include "kernel/rows.h"

typedef enum { COMMAS_PLAIN, COMMAS_SUSPECT, COMMAS_DECIMAL } Commas;

/* Of the cells between semicolons, from the current line on. The commas are decimal if all cells are 0,N or
 * one is N,0N. They are suspect if most are 0,NN, or if one has -0, an exponent, or far more digits after its
 * comma than before. */
Commas judge_commas(Rows rows, Error *error);
