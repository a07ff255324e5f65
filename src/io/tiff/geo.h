/* GeoTIFF's tags that tie pixels to the ground. */
#pragma once

#include "io/exif.h"
#include "io/map.h"
#include "io/page.h"

bool geo_has_tag(int tag);
bool geo_is_placed(const Exif *fields);

MapGrid geo_grid(const Exif *fields);

/* Whether samples of one band are heights whose scale stands with the grid, as under a vertical CRS. */
bool geo_read_height_scale(const Exif *fields, double *scale, double *offset);

/* Moves the georeference with the page, and gives heights the scale that the page has. */
void geo_restate(Exif *fields, const OutputPage *page);
