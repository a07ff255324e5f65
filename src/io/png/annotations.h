/* Between a page's Metadata and the ancillary chunks of PNG. */
#pragma once

#include "io/page.h"
#include "io/png/session.h"

/* Before libpng reads anything, within a step. */
void png_request_annotations(png_structp png);

/* Adds what the chunks of `info`, which may be NULL, say. Refuses an animation. */
bool png_read_annotations(png_structp png, png_infop info, Metadata *metadata, Error *error);

/* The rest are called within a step of a session that writes. */

/* Colour space and resolution, for png_write_info. Returns false if libpng rejects the ICC profile. */
bool png_set_annotations(PngSession *session, const Metadata *metadata);

/* Copies the chunks that only PNG has, and that a convolution leaves true, for a page read from PNG. */
void png_copy_annotations(PngSession *session, const Metadata *metadata);

/* What has been written so far. A pipe's text may arrive after its pixels. */
typedef struct {
    Buffer exif, xmp, iptc;
    int text_count;
} PngWritten;

/* Writes the EXIF, XMP, IPTC and text that are not yet in `written`. */
void png_write_annotations(PngSession *session, const OutputPage *page, PngWritten *written);
