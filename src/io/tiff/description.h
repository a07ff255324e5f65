/* The ImageDescription tag, in which several programs record the structure of a file. */
#pragma once

#include "base/span.h"
#include "io/exif.h"
#include "io/writer.h"

typedef enum {
    DIALECT_PLAIN,
    DIALECT_IMAGEJ,
    DIALECT_OME,
    DIALECT_SHAPED, /* tifffile's, which gives the shape of an array */
} TiffDialect;

/* A page of an output, among the others. */
typedef struct {
    const Writer *writer;
    const OutputPage *page;
    const struct TiffPage *source; /* NULL unless the origin is TIFF */
    bool one_directory;            /* its directory stands for all pages */
    bool planar;
} PageChange;

/* How the planes that a description counts are arranged: the arguments of reader_place_pages. */
enum { MOST_AXES = 32 };
typedef struct {
    char letters[MOST_AXES + 1];
    int64_t lengths[MOST_AXES];
} PlaneGrid;

/* Sets the place and the calibration of all pages, as far as their descriptions tell. */
bool description_interpret(Reader *reader, Error *error);

/* The length of a unit as ImageJ or OME spells it; 0 for any other, such as the inch of a scanner. */
double unit_metres(Span name);

/* Sizes that are not positive are unknown. */
void calibrate_in_metres(Calibration *calibration, double width, double height, double depth);

/* In these two, `text` may be NULL. */
TiffDialect description_dialect(const char *text);

/* How many planes like this one a file holds if it has only one directory. */
int64_t description_planes(const char *text, const Raster *plane);

/* Fills an empty buffer with the text as it is true of the result, and a NUL; with nothing if it cannot be.
 * `text` may be NULL.
 */
bool description_restate(const char *text, const PageChange *change, Buffer *result, Error *error);
