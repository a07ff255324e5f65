/* Tags as plain arrays, whether or not libtiff knows them. For texts and for tags of any length. */
#pragma once

#include "io/exif.h"
#include "io/tiff/handle.h"

enum {
    TAG_GEO_PIXEL_SCALE = 33550,
    TAG_GEO_TIEPOINTS = 33922,
    TAG_GEO_MATRIX = 34264,
    TAG_GEO_KEYS = 34735,
    TAG_GEO_DOUBLES = 34736,
    TAG_GEO_TEXTS = 34737,
    TAG_IMAGEJ_LENGTHS = 50838,
    TAG_IMAGEJ_EXTRAS = 50839,
    TAG_GEO_RPC = 50844,
};

/* Whether the directory has the tag. The values stay libtiff's, which keeps rationals as floats. */
bool field_get(TIFF *tiff, int tag, ExifField *field);

/* Passes over a field whose form libtiff would not take for that tag. */
bool field_put(TiffHandle *handle, const ExifField *field, Error *error);

/* A text of the image's own directory, or NULL. */
const char *field_text(const Exif *fields, int tag);
bool field_set_text(Exif *fields, int tag, const char *text, Error *error);
