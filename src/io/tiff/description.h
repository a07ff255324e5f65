/* The ImageDescription tag, in which several programs record the structure of a file. */
#pragma once

#include "io/exif.h"
#include "io/page.h"

typedef enum {
    DIALECT_PLAIN,
    DIALECT_IMAGEJ,
    DIALECT_OME,
    DIALECT_SHAPED, /* tifffile's, which gives the shape of an array */
} TiffDialect;

/* A page of an output, among the others. */
typedef struct {
    const OutputPage *pages;
    int64_t page_count;
    const OutputPage *page;
    const Exif *kept;   /* the tags of its source, if that is TIFF; all pages then have a source */
    bool one_directory; /* its directory stands for all pages */
    bool planar;
} Restatement;

/* In these two, `text` may be NULL. */
TiffDialect description_dialect(const char *text);

/* How many planes like this one a file holds if it has only one directory. */
int64_t description_planes(const char *text, const Raster *plane);

/* Fills an empty buffer with the text as it is true of the result, and a NUL; with nothing if it cannot be.
 */
bool description_restate(const char *text, const Restatement *change, Buffer *result, Error *error);
