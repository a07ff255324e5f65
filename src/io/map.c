#include "io/map.h"

#include "base/size.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

bool map_number(Span text, double *number)
{
    char copy[400], *end = NULL;
    text = span_trim(text);
    snprintf(copy, sizeof copy, "%.*s", (int)min64((int64_t)span_length(text), sizeof copy),
             text.start ? text.start : "");
    char *mark = strpbrk(copy, ".,");
    if (mark)
        *mark = '.';
    errno = 0;
    *number = strtod(copy, &end);
    if (errno == ERANGE && isinf(*number)) /* DBL_MAX in few digits rounds to more than itself */
        *number = copysign(DBL_MAX, *number);
    if (*end == '#') /* Windows prints 1.#INF and 1.#QNAN */
        *number *= strstr(end, "INF") ? INFINITY : NAN;
    return end > copy && (*end == '\0' || *end == '#');
}

static double round_to_float(double value, int bits)
{
    if (bits == 64 || !isfinite(value))
        return value;
    if (fabs(value) > FLT_MAX * (1 - 1e-5)) /* FLT_MAX in few digits */
        return copysign(FLT_MAX, value);
    const int digits = bits == 16 ? 11 : bits == 24 ? 17 : FLT_MANT_DIG;
    int exponent = 0;
    const double fraction = frexp(value, &exponent);
    return (float)fmax(-FLT_MAX, fmin(ldexp(rint(ldexp(fraction, digits)), exponent - digits), FLT_MAX));
}

Marking map_nodata(double value, SampleType type, int bits)
{
    if (sample_is_float(type))
        return (Marking){.has_nodata = true, .nodata = round_to_float(value, bits)};
    const bool fits = value >= sample_lowest(type) && value <= sample_highest(type);
    return (Marking){.has_nodata = fits, .nodata = fits ? trunc(value) + 0.0 : 0};
}

bool map_item_is_stale(Span name)
{
    return span_starts_with(name, "STATISTICS_") || span_is(name, "OVR_RESAMPLING_ALG") ||
           span_is(name, "NODATA_VALUES");
}
