/* GeoTIFF's tags that tie pixels to the ground. */
#pragma once

#include "io/exif.h"
#include "io/map.h"

bool geo_has_tag(int tag);
bool geo_is_placed(const Exif *fields);

MapGrid geo_grid(const Exif *fields);

/* For an image whose pixel (0, 0) lies on pixel (x, y) of the one that the fields describe. */
void geo_move(Exif *fields, int64_t x, int64_t y);
