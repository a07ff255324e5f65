/* TIFF's predictors, which store the differences between neighbours since these compress better. */
#pragma once

#include "base/view.h"

/* The horizontal predictor. Undoing it is fastest on a view by lines. */
void predictor_undo(const View *view);
void predictor_apply(uint8_t *to, const uint8_t *from, int64_t count, int samples_per_pixel, int bytes_each);

/* The floating-point predictor, on a row of `count` samples in place. `scratch` is as long as the row. */
void predictor_undo_float(uint8_t *row, uint8_t *scratch, int64_t count, int samples_per_pixel,
                          int bytes_each);
void predictor_apply_float(uint8_t *row, uint8_t *scratch, int64_t count, int samples_per_pixel,
                           int bytes_each);
