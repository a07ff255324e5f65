/* GeoTIFF's tags that tie pixels to the ground. */
#pragma once

#include "io/exif.h"
#include "io/map.h"

bool geo_has_tag(int tag);
bool geo_is_placed(const Exif *fields);

MapGrid geo_grid(const Exif *fields);

/* Sets these if the samples are heights whose scale stands with the grid, as under a vertical CRS. */
void geo_read_height_scale(const Exif *fields, double *scale, double *offset);

/* For a result whose pixel (0, 0) lies on pixel (x, y) of the image that the fields describe. A scale of
 * heights goes, since it has been applied. */
void geo_restate(Exif *fields, int64_t x, int64_t y);
