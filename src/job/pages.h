/* How the pages of a file group into images: the planes of one FITS HDU, or all pages of any other file. */
#pragma once

#include "io/reader.h"

typedef struct {
    int64_t first, count; /* pages */
    int64_t slices;       /* along z */
    int channels;         /* of all pages together, as in a hyperstack */
} ImagePages;

/* The image that starts at this page. */
static inline ImagePages image_pages(const Reader *reader, int64_t first)
{
    ImagePages image = {.first = first};
    const InputPage *pages = &reader->pages[first];
    for (; first + image.count < reader->page_count && pages[image.count].hdu == pages->hdu; image.count++) {
        const InputPage *page = &pages[image.count];
        image.slices = max64(image.slices, page->place.z + 1);
        image.channels = (int)max64(image.channels, page->place.channel + page->raster.channels);
    }
    return image;
}

/* For a walk over all pages that starts with `image` all zero: makes it the image that holds `page`. */
static inline void follow_image(ImagePages *image, const Reader *reader, int64_t page)
{
    if (page == image->first + image->count)
        *image = image_pages(reader, page);
}
