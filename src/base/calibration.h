/* How an image's pixels relate to the world: what turns `500m` or `2arcsec` into pixels. */
#pragma once

#include <stdbool.h>

typedef enum { UNIT_NONE, UNIT_METRE, UNIT_DEGREE /* on the sky */ } Unit;

/* A radio map's Gaussian resolution, as BMAJ, BMIN and BPA give it. All zero is none. */
typedef struct {
    double major, minor; /* full widths at half maximum, in degrees */
    double angle;        /* of the major axis, in degrees from north through east */
} Beam;

/* The second moments of a Gaussian. */
typedef struct {
    double xx, xy, yy;
} Covariance;

/* All zero, padding too, is an image without a scale. */
typedef struct {
    Unit unit;
    double pixel_size[3]; /* by stored axis, in that unit, but z in metres; 0 if the file does not say */
    double to_sky[2][2];  /* by stored axis: the degrees east and north that a step along it goes */
    Beam beam;
} Calibration;

/* Along an axis of the picture as it is seen, where an orientation tag may show rows as columns. */
static inline double pixel_size_as_seen(const Calibration *calibration, bool is_transposed, int axis)
{
    return calibration->unit == UNIT_NONE
               ? 0
               : calibration->pixel_size[is_transposed && axis < 2 ? 1 - axis : axis];
}
