/* How the pages of a file group into images: the planes of one FITS HDU, or all pages of any other file. */
#pragma once

#include "io/reader.h"

typedef struct {
    int64_t first, count; /* pages */
    int64_t slices;       /* along z */
    int channels;         /* of all pages together, as in a hyperstack */
} ImagePages;

/* The image that starts at this page. */
ImagePages image_pages(const Reader *reader, int64_t first);

/* Fills `pages`, by page of the input, with the page of a weight image or a mask that goes with it. Refuses a
 * companion that does not suit the input, and names it. */
bool companion_match(const Reader *companion, const Reader *input, int64_t *pages, Error *error);
