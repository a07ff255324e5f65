/* The ImageDescription tag in its dialects. A function that restates it is given a rewrite of the old text,
 * and makes that true of the result. */
#pragma once

#include "io/tiff/page.h"
#include "io/xml.h"

/* How the planes that a description counts are arranged: the arguments of reader_place_pages. */
enum { MOST_AXES = 32 };
typedef struct {
    char letters[MOST_AXES + 1];
    int64_t lengths[MOST_AXES];
} PlaneGrid;

/* In these two, `text` may be NULL. The second is how many planes like this one a file of one directory has.
 */
TiffDialect description_dialect(const char *text);
int64_t description_planes(const char *text, const Raster *plane);

/* Sets the place and the calibration of all pages, as far as their descriptions tell. */
bool description_interpret(Reader *reader, Error *error);

/* Leaves nothing of a text that cannot be made true. */
void description_restate(Rewrite *rewrite, const PagePlan *plan);

/* Sets the size of a pixel along an axis, unless that is not positive or ImageJ and OME know no such unit. */
void calibrate_axis(Calibration *calibration, int axis, double size, Span unit);

/* ImageJ's is lines of key=value. */

int64_t imagej_count(const char *text, const char *key); /* at least 1 */
void imagej_calibrate(const char *text, InputPage *page);

/* Whether samples are calibrated by a straight line, and if so its scale and offset. */
bool imagej_value_scale(const char *text, double *scale, double *offset);

void imagej_restate(Rewrite *rewrite, const PagePlan *plan);

/* Two more tags hold its extras: labels, display tables, display ranges and selections. They are in their
 * file's byte order, though the tag is of bytes. */
enum { TAG_IMAGEJ_LENGTHS = 50838, TAG_IMAGEJ_EXTRAS = 50839 };
void imagej_swap_extras(Exif *fields);
void imagej_restate_extras(Exif *fields, const PagePlan *plan);

/* OME-XML */

extern const char *const ome_size_names[]; /* of the attributes, by OME_Z, OME_C and OME_T */

/* Whether an image has a plane in the directory with this number. */
bool ome_names_directory(const char *text, int64_t index);

/* Of the first image, whose pages have this many channels each. */
PlaneGrid ome_grid(const char *text, int channels);

/* Sets the OmePlane, the place and the calibration of the pages that the first page's text names. */
bool ome_interpret(Reader *reader, Error *error);

/* The files of a set tell each other apart by UUIDs. These give the one of the file at `path`, and whether a
 * TiffData tag names another. */
Span ome_own_uuid(const char *text, const char *path);
bool ome_lies_elsewhere(Span tiff_data, Span own_uuid);

/* Whether an output is OME-TIFF, by its name or by its origin. If so, the second makes OME-XML of its first
 * page's description, whatever the dialect. */
bool ome_is_written(const Writer *writer);
void ome_restate(Rewrite *rewrite, const Writer *writer);
