/* Draws the generated kernels, with y downward. Angles are degrees, counter-clockwise.
 * Arguments come in the order of the generator's usage, checked, and NaN where they were left out. */
#pragma once

#include "kernel/sketch.h"

typedef bool DrawShape(Sketch *sketch, const double *arguments, Error *error);

DrawShape draw_gaussian, draw_box, draw_disk, draw_motion, draw_moffat, draw_airy, draw_log, draw_dog,
    draw_gabor, draw_unsharp, draw_sharpen, draw_laplacian, draw_sobel_x, draw_sobel_y, draw_identity;
