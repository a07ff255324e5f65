/* What a file format implements. reader.c and writer.c name the file in errors, check the limits, and
 * own the pages, the files, the coders and the memory of `state`. The contracts are those of reader.h and
 * writer.h. */
#pragma once

#include "io/coder.h"
#include "io/writer.h"

typedef struct {
    int64_t state_bytes; /* which start as zeros */
    /* Adds the pages. `close` is called even if this fails. */
    bool (*open)(Reader *reader, Error *error);
    bool (*select_page)(Reader *reader, Error *error); /* optional; `current_page` is set */
    bool (*read)(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error);
    bool (*finish)(Reader *reader, Error *error); /* optional */
    /* Of a format whose images can follow one another, of which `open` reads one. Moves the infile past the
     * image. Reading can go on if a seekable infile is moved back. */
    bool (*skip_frame)(Reader *reader, Error *error);
    void (*close)(Reader *reader); /* optional */
} FormatReader;

typedef struct {
    int64_t state_bytes; /* which start as zeros */
    /* Sets `blockings`; there is no outfile yet. `close` is called even if this fails. */
    bool (*prepare)(Writer *writer, Error *error);
    bool (*begin_page)(Writer *writer, Error *error); /* `current_page` and `outfile` are set */
    /* Both optional. By default samples go where the writer's `layout` says, and without one, packets follow
     * one another. */
    bool (*encode)(Writer *writer, int worker, Piece *piece, Error *error);
    bool (*append)(Writer *writer, const Piece *piece, Error *error);
    bool (*finish)(Writer *writer, Error *error); /* optional; the outfile is committed after it */
    void (*close)(Writer *writer);                /* optional */
} FormatWriter;

/* Appends a page with this raster and all else zero, or refuses it as empty or past a limit.
 * The result is valid until the next page is added. */
InputPage *reader_add_page(Reader *reader, const Raster *raster, Error *error);

/* Gives all the page's channels one scale and offset. */
bool page_set_scale(InputPage *page, double scale, double offset, Error *error);

/* For a decoder that has kept this much of a header, of which the page will get a copy. */
bool reader_check_header_bytes(const ReadOptions *options, int64_t bytes, Error *error);

/* For the `open` of a format with frames, before it has read more than a header. Listing the frames of a pipe
 * takes a spool. Those of a video get one, but an image with more bytes than they have streams. */
bool reader_spool_frames(Reader *reader, int64_t image_bytes, Error *error);

/* For a header that gives the number of pages: refuses too many before they are added. */
bool reader_check_page_count(int64_t count, Error *error);

/* Sets the StackPlace of the pages from `first` on that fill a grid of these lengths. `letters`
 * names its axes, slowest first: z, c, and t for any other. ReadOptions.axes overrides them, or is refused if
 * it does not fit the grid. Without this call, all pages lie along z. */
bool reader_place_pages(Reader *reader, int64_t first, const char *letters, const int64_t *lengths,
                        Error *error);

/* The same without regard to ReadOptions.axes. */
void reader_set_places(Reader *reader, int64_t first, const char *letters, const int64_t *lengths);

/* What the reader of a page's source has left for a writer of its own format, or NULL. */
static inline void *native_source(const Writer *writer, const OutputPage *page)
{
    return page->source && writer->origin->format == writer->format ? page->source->metadata.native : NULL;
}

extern const FormatReader png_reader, tiff_reader, fits_reader, jpeg_reader, pnm_reader, npy_reader,
    exr_reader;
extern const FormatWriter png_writer, tiff_writer, fits_writer, jpeg_writer, pnm_writer, npy_writer,
    exr_writer;
