/* The tags of a map: GeoTIFF's, which tie pixels to the ground, and GDAL's. */
#pragma once

#include "io/exif.h"
#include "io/map.h"
#include "io/page.h"
#include "io/xml.h"

bool geo_has_tag(int tag);
bool geo_is_placed(const Exif *fields);

MapGrid geo_grid(const Exif *fields);

/* Whether samples of one band are heights whose scale stands with the grid, as under a vertical CRS. */
bool geo_read_height_scale(const Exif *fields, double *scale, double *offset);

/* Moves the georeference with the page, and gives heights the scale that the page has. */
void geo_restate(Exif *fields, const OutputPage *page);

/* GDAL's own tag is a list of items in XML. */

/* Sets those of the raster's scales and offsets that the items give. */
bool gdal_read_scales(const char *items, const Raster *raster, Error *error);

/* The value of the whole image's item with this name. `items` may be NULL. */
Span gdal_item(const char *items, const char *name);

/* Makes a rewrite of the items give those that are true of a result, or nothing if there are none. */
void gdal_restate(Rewrite *rewrite, const Raster *result, bool strips);
