#include "io/map.h"

#include <math.h>

#define DEGREE (M_PI / 180)
#define EQUATOR_RADIUS 6378137.0 /* these two are WGS 84's */
#define ECCENTRICITY_SQUARED 0.00669437999014

MapGrid grid_moved(MapGrid grid, double x, double y)
{
    for (int i = 0; i < 2; i++)
        grid.corner[i] += x * grid.steps[0][i] + y * grid.steps[1][i];
    return grid;
}

void grid_calibrate(const MapGrid *grid, const Raster *raster, Calibration *calibration)
{
    double east = grid->unit, north = grid->unit; /* in metres */
    if (grid->is_in_degrees) {
        const MapGrid middle = grid_moved(*grid, (double)raster->width / 2, (double)raster->height / 2);
        const double latitude = middle.corner[1] * grid->unit * DEGREE;
        const double flattening = 1 - ECCENTRICITY_SQUARED * pow(sin(latitude), 2);
        east *= DEGREE * EQUATOR_RADIUS * cos(latitude) / sqrt(flattening);
        north *= DEGREE * EQUATOR_RADIUS * (1 - ECCENTRICITY_SQUARED) / pow(flattening, 1.5);
    }
    const double width = hypot(grid->steps[0][0] * east, grid->steps[0][1] * north);
    const double height = hypot(grid->steps[1][0] * east, grid->steps[1][1] * north);
    if (east > 0 && isnormal(width * height)) {
        calibration->unit = UNIT_METRE;
        calibration->pixel_size[0] = width;
        calibration->pixel_size[1] = height;
    }
}
