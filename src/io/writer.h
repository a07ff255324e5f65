/* Writes an image file of any format, whole or not at all. Errors name the file. */
#pragma once

#include "io/raw.h"
#include "io/reader.h"

typedef enum { CODEC_AUTO, CODEC_NONE, CODEC_DEFLATE, CODEC_LZW, CODEC_ZSTD } Codec;

typedef struct {
    FormatId format; /* FORMAT_AUTO: by the path's suffix, else the origin's */
    Codec codec;
    int level;           /* 0: the default */
    int quality;         /* 0: the default */
    bool strips;         /* keeps no text, EXIF, XMP or IPTC */
    bool never_replaces; /* the output is dropped if a file has its name by the time of the commit */
    const char *history; /* the kernel and the options that change pixels, for formats that record them */
    bool has_type;       /* if not, each channel of OpenEXR keeps its own */
    SampleType type;
    int workers; /* every `worker` passed later is under this */
    const Warnings *warnings;
} WriteOptions;

typedef struct Writer {
    const char *path;
    const char *name; /* for messages */
    FormatId format;
    const OutputPage *pages;
    Blocking *blockings; /* by page */
    int64_t page_count;
    int64_t current_page;
    Reader *origin; /* where the pages came from, open until the writer is closed; may be NULL */
    WriteOptions options;
    struct Outfile *outfile;
    struct Writer *first_frame; /* owns the outfile; NULL if this writer does */
    RawLayout layout;           /* of the current page, if it is not compressed */
    struct Coder *coders;       /* by worker */
    void *state;                /* the format's, until the image is finished */
} Writer;

/* The format that has this name or suffix ("tiff", "JPG", "fits.gz"), or FORMAT_AUTO. */
FormatId format_by_name(const char *name);

/* The format that a writer with these arguments would write. */
FormatId writer_format(const char *path, FormatId wanted, FormatId origin);

/* What follows the last dot of the file's name, or "". */
const char *path_suffix(const char *path);

/* The same, but "fits.gz", "fits.fz" and "ome.tif" are one suffix each. */
const char *path_whole_suffix(const char *path);

typedef enum {
    HOLDS_PAGES = 1 << 0,
    HOLDS_FRAMES = 1 << 1, /* whole images, one after the other */
    HOLDS_BANDS = 1 << 2,  /* any number of channels, not only grey or RGB */
    HOLDS_ALPHA = 1 << 3,
    HOLDS_CMYK = 1 << 4,
    HOLDS_MASK = 1 << 5,
    HOLDS_NODATA = 1 << 6,
    TAKES_QUALITY = 1 << 7,
    NARROWS_HALVES = 1 << 8,    /* its writer takes the pieces of an f16 page as f32 */
    STRAIGHTENS_ALPHA = 1 << 9, /* premultiplied colour is divided by alpha */
} FormatTrait;

bool format_has(FormatId format, FormatTrait trait);
bool format_holds_type(FormatId format, SampleType type);

/* Checks that the format can hold the pages, and fills in the blockings. Touches no file.
 * "-" is standard output. `path`, `pages` and `origin` must outlive the writer. */
Writer *writer_prepare(const char *path, const OutputPage *pages, int64_t page_count, Reader *origin,
                       const WriteOptions *options, Error *error);

/* Every page in turn, each after the last piece of the one before. The first creates the (hidden) file.
 * The origin may be reading a later page meanwhile. */
bool writer_begin_page(Writer *writer, int64_t page, Error *error);

/* Different workers may call at once, and during an append. Pieces follow the page's Blocking. */
bool writer_encode(Writer *writer, int worker, Piece *piece, Error *error);

/* One call at a time, left to right and then downward, unless the Blocking allows any order. */
bool writer_append(Writer *writer, const Piece *piece, Error *error);

/* After reader_finish of the origin: completes the image, which a pipe then has whole. */
bool writer_finish(Writer *writer, Error *error);

/* Prepares an image that goes on in the file of `first`, whose format holds frames. It begins once the frame
 * before is finished. Only `first` is committed, and it is closed last. */
Writer *writer_next_frame(Writer *first, const OutputPage *page, Reader *origin, Error *error);

/* Finishes the image, unless that is done, and gives the file its name. */
bool writer_commit(Writer *writer, Error *error);

/* Without a commit, nothing is left behind. */
void writer_close(Writer *writer);
