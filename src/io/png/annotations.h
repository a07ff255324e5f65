/* Between a page's Metadata and the ancillary chunks of PNG. */
#pragma once

#include "io/page.h"
#include "io/png/session.h"

/* Before libpng reads anything, within a step. */
void png_request_annotations(png_structp png);

/* Adds what the chunks of `info`, which may be NULL, say. Refuses an animation. */
bool png_read_annotations(png_structp png, png_infop info, Metadata *metadata, Error *error);

/* The rest are called within a step of a session that writes. */

/* Profile and resolution, for png_write_info. Returns false if libpng rejects the ICC profile. */
bool png_set_annotations(PngSession *session, const Metadata *metadata);

/* After it: gamma, chromaticities, and the chunks that only PNG has. `origin` is NULL for other formats. */
void png_write_colour_chunks(PngSession *session, const Metadata *metadata, const PngSession *origin);

/* Writes the EXIF, XMP, IPTC and text of `metadata`. Each block is put together in `scratch`. */
void png_write_annotations(PngSession *session, const OutputPage *page, const Metadata *metadata,
                           Buffer *scratch);
