/* The texts of GDAL's two tags: the nodata value, and a list of items in XML. */
#pragma once

#include "base/convolution.h"
#include "base/memory.h"

/* Rounds the value to a stored sample of `bits` bits. One that no sample can have marks nothing. */
bool gdal_read_nodata(const char *text, SampleType type, int bits, Marking *marking, Error *error);

/* Sets those that the items give. */
bool gdal_read_scales(const char *items, int channels, double *scales, double *offsets, Error *error);

/* Fills an empty buffer with the items that are still true of a result, and a NUL; with nothing if none is.
 */
bool gdal_restate(const char *items, Buffer *result, Error *error);
