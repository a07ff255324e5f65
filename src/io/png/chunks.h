/* PNG's chunks. libpng reads and writes all but the image data, which reader.c and writer.c handle several
 * times faster. */
#pragma once

#include "io/format.h"

#include <png.h>

/* A libpng handle whose errors and allocations are ours. */
typedef struct {
    png_structp png;
    png_infop info;
    const ReadOptions *options; /* NULL if it writes */
    char damaged_chunks[64];    /* the names of those with a wrong CRC, each after a blank */
    int64_t allocated_bytes;    /* in all, freed or not */
    Error *error;               /* of the call under way */
    bool failed;                /* `error` holds the cause */
} PngSession;

/* The session must stay where it is, and be closed even if this fails. */
bool png_session_open(PngSession *session, const ReadOptions *options, Error *error);

/* libpng leaves by longjmp, so its calls that can fail belong in a `step`, which must own no memory. */
bool png_session_run(PngSession *session, void (*step)(void *context), void *context, Error *error);

/* Within a step: leaves it, unless `succeeded`. The cause is already in the session's error. */
void png_session_require(PngSession *session, bool succeeded);

void png_session_close(PngSession *session);

/* A chunk is its length, its name, the data, and a CRC of name and data. */
enum { CHUNK_WORD_BYTES = 4, CHUNK_HEADER_BYTES = 8, CHUNK_FRAME_BYTES = 12 };

/* Of an input. libpng is shown the file with its image data cut out. */
typedef struct {
    PngSession session; /* its info holds the chunks before the image data */
    png_infop trailer;  /* the chunks after it; NULL until they are read */
    Metadata late;      /* what a pipe's trailer says, kept apart because the page's is in use by then */
    Infile *infile;
    ReadOptions options;
    int64_t data_offset; /* of the first IDAT chunk; 0 until it is met */
    int64_t end_offset;  /* of the image, once the trailer is read */
    bool owes_crc;       /* libpng has seen the header of an empty IDAT chunk in its place */
    bool in_chunk;
    int64_t bytes_left; /* of the IDAT chunk that is being read */
    uint32_t crc;
} PngChunks;

/* Reads up to the image data. A file, unlike a pipe, has its trailer read too, and `data_bytes` then tells
 * how much image data it has; otherwise that is -1. Must be closed even if this fails. */
bool png_chunks_open(PngChunks *chunks, const Reader *reader, int64_t *data_bytes, Error *error);

/* The next bytes of the image data. Returns fewer than `length` only at its end, or -1. */
int64_t png_chunks_read_data(PngChunks *chunks, uint8_t *bytes, int64_t length, Error *error);

/* Reads to the end of the chunk under way, whose CRC vouches for the bytes already taken from it. */
bool png_chunks_finish_chunk(PngChunks *chunks, Error *error);

/* At the end of the image data. */
bool png_chunks_read_trailer(PngChunks *chunks, Error *error);

bool png_chunks_skip_to_end(PngChunks *chunks, Error *error);

void png_chunks_close(PngChunks *chunks);

/* Annotations: the chunks that hold a page's Metadata. */

/* Before libpng reads anything, within a step. */
void png_request_annotations(png_structp png);

/* Adds what the chunks of `info`, which may be NULL, say. Refuses an animation. */
bool png_read_annotations(png_structp png, png_infop info, Metadata *metadata, Error *error);

/* Within a step, for a page that has a source: all that comes before the image data. */
void png_write_annotated_header(PngSession *session, const Writer *writer);

/* Likewise, only the EXIF, XMP, IPTC and text of `metadata`. */
void png_write_annotations(PngSession *session, const Writer *writer, const Metadata *metadata);
