/* Where the pixels of a map lie on the ground, as GDAL describes it. */
#pragma once

#include "base/calibration.h"
#include "base/raster.h"

/* All zero is an image that is no map. */
typedef struct {
    double corner[2];   /* east and north, of the first pixel */
    double steps[2][2]; /* by stored axis: how far east and north the next pixel lies */
    double unit;        /* of all these, in metres or in degrees; 0 if it is unknown */
    bool is_in_degrees;
} MapGrid;

static inline bool grid_is_placed(const MapGrid *grid)
{
    return grid->steps[0][0] != 0 || grid->steps[0][1] != 0;
}

/* The grid whose corner lies on the point (x, y) of this one, in pixels. */
MapGrid grid_moved(MapGrid grid, double x, double y);

/* Sets the size of a pixel in metres, if the grid tells it. Degrees are measured at the raster's middle. */
void grid_calibrate(const MapGrid *grid, const Raster *raster, Calibration *calibration);
