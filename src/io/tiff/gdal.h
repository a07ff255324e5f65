/* GDAL's tag of metadata, which is a list of items in XML. */
#pragma once

#include "base/memory.h"
#include "base/raster.h"
#include "base/span.h"

/* Sets those of the raster's scales and offsets that the items give. */
bool gdal_read_scales(const char *items, const Raster *raster, Error *error);

/* The value of the whole image's item with this name. `items` may be NULL. */
Span gdal_item(const char *items, const char *name);

/* Fills an empty buffer with the items that are true of a result, and a NUL; with nothing if there are none.
 * `items` may be NULL. */
bool gdal_restate(const char *items, const Raster *result, bool strips, Buffer *text, Error *error);
