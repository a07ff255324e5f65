/* The text at the start of each image of a PBM, PGM, PPM, PAM or PFM file. */
#pragma once

#include "io/raw.h"

typedef enum { PNM_PBM, PNM_PGM, PNM_PPM, PNM_PAM, PNM_PFM } PnmKind;

/* The reader leaves one of these in each page's metadata, as `native`. */
typedef struct {
    PnmKind kind;
    bool plain; /* samples are written as text */
    Raster raster;
    int maxval;   /* of integer samples */
    double scale; /* of PFM: what the samples were multiplied by, negative if they are little-endian */
    int64_t samples_offset;
} PnmHeader;

/* Reads from the magic number up to the first sample. The comments' text is appended, line by line. */
bool pnm_read_header(Infile *infile, PnmHeader *header, Buffer *comments, Error *error);

/* The next sample of a plain file. */
bool pnm_read_plain_sample(Infile *infile, const PnmHeader *header, int *sample, Error *error);

/* Passes over blanks, comments and plain samples. */
bool pnm_skip_text(Infile *infile, Error *error);

/* Appends the header of a raw image. All maxvals over 255 take the same room. `comment` may be NULL. */
bool pnm_format_header(const PnmHeader *header, const char *comment, Buffer *text, Error *error);

/* Of raw samples, other than PBM's bits. */
RawLayout pnm_layout(const PnmHeader *header);

/* Of a view of u8 or u16, to compare with a maxval. */
int pnm_highest_sample(const View *view);
