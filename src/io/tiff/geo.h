/* GeoTIFF's tags that tie pixels to the ground. */
#pragma once

#include "io/exif.h"

bool geo_is_placed(const Exif *fields);

/* For an image whose pixel (0, 0) lies on pixel (x, y) of the one that the fields describe. */
void geo_move(Exif *fields, int64_t x, int64_t y);
