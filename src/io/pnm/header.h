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

/* Of raw samples, other than PBM's bits. */
RawLayout pnm_layout(const PnmHeader *header);
