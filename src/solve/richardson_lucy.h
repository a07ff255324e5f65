/* The iteration itself, on one block of any back end. base/field.h has its steps. */
#pragma once

#include "solve/blocks.h"

typedef struct {
    FieldDevice *device;
    int real_bytes;
    int copy_threads; /* this device's share of Volume.copy_threads */
    const Blocks *blocks;
    Block block;
    FieldStep fields; /* with the background; the rest is set for each step */
} Iteration;

/* Allocates fields that hold any of the blocks. */
bool iteration_allocate(Iteration *iteration, Error *error);

/* Once the block is set and its weights are loaded. Overwrites `guess`. */
bool iteration_find_sensitivity(Iteration *iteration, Error *error);

/* Makes estimate number `number`, from 1. The first needs w max(d - b, 0) in `ratio`. */
bool iteration_step(const Iteration *iteration, int number, bool accelerates, Error *error);

/* Puts the data that the estimate would give in `ratio`. */
bool iteration_model(const Iteration *iteration, Error *error);
