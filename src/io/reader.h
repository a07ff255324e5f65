/* Reads an image file of any format. Errors name the file. */
#pragma once

#include "base/view.h"
#include "io/page.h"

typedef struct {
    const char *const *hdus;           /* each a number, "EXTNAME[,EXTVER]" or "all" */
    int hdu_count;                     /* 0: the first image */
    const char *side_hdus[INPUTS - 1]; /* those of the companions, or NULL; only picked by name or number */
    const char *axes;                  /* letters of "tczyx", slowest first; NULL: as the file says */
    int workers;                       /* every `worker` passed later is under this */
    bool frame_by_frame;  /* images that follow one another come through reader_next_frame, not as pages */
    int64_t memory_bytes; /* the most that opening the file may take; 0: no limit */
    bool is_kernel;       /* so an array of three axes whose last is no channel axis is a volume */
    bool is_companion;    /* its samples are numbers and no shades, so min-is-white is not inverted */
    bool is_mask;         /* a TIFF of one channel is read into a view of any type, as 0 and 1 */
    const Warnings *warnings;
} ReadOptions;

typedef struct Reader {
    const char *name; /* for messages */
    const char *path; /* NULL unless the file was opened by its name */
    FormatId format;
    InputPage *pages; /* all known, and within the limits, once the file is open */
    int64_t page_count;
    int64_t current_page;
    int64_t images_passed_over; /* FITS images that are no pages because no HDU was named */
    bool loses_pictures;        /* the file holds full-size images that no output carries over */
    bool is_later_frame;        /* borrows the first frame's infile */
    bool has_places;            /* the format has set each page's StackPlace */
    bool has_tried_mapping;
    ReadOptions options;
    struct Infile *infile;
    struct MappedFile *mapped; /* may be NULL */
    struct Sidecars *sidecars; /* may be NULL */
    Buffer frame_offsets;      /* an int64_t for each page, if the pages are frames */
    struct Coder *coders;      /* by worker */
    void *state;               /* the format's */
} Reader;

/* "-" is standard input. Reads headers only, so a codec's large buffers do not exist yet. */
Reader *reader_open(const char *path, const ReadOptions *options, Error *error);

/* The same for an open infile, which it takes over even on failure. `name` must outlive the reader.
 * Formats other than FITS ignore `hdus` here. */
Reader *reader_open_infile(struct Infile *infile, const char *name, const ReadOptions *options, Error *error);

/* Comes before a page's first read, with no read under way. In a pipe, pages are visited in rising order. */
bool reader_select_page(Reader *reader, int64_t page, Error *error);

/* Fills `into`, of the page's type and planes, from the rectangle whose corner is (x, y), which follows
 * the page's Blocking. Unless that is sequential, different workers may call at once. */
bool reader_read(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error);

/* Whether the page is worth mapping. Even so, reader_borrow may find that the file is better read. */
bool reader_lends(const Reader *reader, int64_t page);

/* Source.borrow and Source.give_back, for such a page once it has been selected. */
const uint8_t *reader_borrow(Reader *reader, int64_t page, int64_t y, int64_t height);
bool reader_give_back(Reader *reader, int64_t page, int64_t y, int64_t height, Error *error);

/* After the last read. If the last row was read, checks the end of the image. Fails if the file has changed
 * since it was opened. */
bool reader_finish(Reader *reader, Error *error);

/* After reader_finish. Waits for the image that follows and gives it a reader of its own, or NULL if there is
 * none or `before` was not opened `frame_by_frame`. The first frame's reader must be closed last. */
bool reader_next_frame(Reader *before, Reader **next, Error *error);

/* From any thread: a read that waits on a pipe fails now. */
void reader_interrupt(Reader *reader);

void reader_close(Reader *reader);
