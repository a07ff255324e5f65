/* What GDAL says of a map, in a GeoTIFF or beside any image: where it lies, and which samples are holes. */
#pragma once

#include "base/calibration.h"
#include "base/raster.h"
#include "base/span.h"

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

/* Reads what it can, 0 at least, and takes a decimal comma. Returns whether all of the text is a number. */
bool map_number(Span text, double *number);

/* Rounds the value to a stored sample of `bits` bits. One that no sample can have marks nothing. */
Marking map_nodata(double value, SampleType type, int bits);

/* Whether an item of GDAL's metadata with this name is false of a result. */
bool map_item_is_stale(Span name);
