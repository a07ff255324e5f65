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

/* The files of a set tell each other apart by UUIDs. This is the one of the file at `path`. */
Span ome_own_uuid(const char *text, const char *path);

/* Whether a TiffData tag names another file than that. */
bool ome_lies_elsewhere(Span tiff_data, Span own_uuid);

extern const char *const ome_size_names[]; /* of the attributes, by OME_Z, OME_C and OME_T */

/* Whether an output is OME-TIFF, by its name or by its origin. */
bool ome_is_written(const Writer *writer);

/* Fills an empty buffer with the OME-XML of an output, and a NUL. `text` is the description that its first
 * page had, of any dialect, or NULL. */
bool ome_write(const char *text, const Writer *writer, Buffer *result, Error *error);
