/* OME-XML, the description of a microscope's images. */
#pragma once

#include "io/tiff/description.h"

bool ome_is_description(const char *text);

/* Whether an image has a plane in the directory with this number. */
bool ome_names_directory(const char *text, int64_t index);

/* Of the first image, whose pages have this many channels each. */
PlaneGrid ome_grid(const char *text, int channels);

/* Sets the OmePlane, the place and the calibration of the pages that the first page's text names. */
bool ome_interpret(Reader *reader, Error *error);

/* Fills an empty buffer with the text as it is true of these pages, and a NUL. */
bool ome_restate(const char *text, const OutputPage *pages, int64_t page_count, Buffer *result, Error *error);
