#include "job/pages.h"

#include <inttypes.h>
#include <string.h>

ImagePages image_pages(const Reader *reader, int64_t first)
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

/* FITS images, such as SCI and DQ, belong together if they share an EXTVER, unless one was singled out. */
static bool goes_by_version(const Reader *companion, const Reader *input)
{
    const char *hdu = companion->options.hdu_count > 0 ? companion->options.hdus[0] : "";
    const bool is_singled_out = strchr(hdu, ',') || !hdu[strspn(hdu, "0123456789")];
    return input->format == FORMAT_FITS &&
           ((strcmp(companion->name, input->name) == 0 && !is_singled_out) ||
            companion->pages[0].extver != companion->pages[companion->page_count - 1].extver);
}

static bool find_version(ImagePages *found, const Reader *companion, int extver, Error *error)
{
    for (int64_t first = 0; first < companion->page_count; first += found->count) {
        *found = image_pages(companion, first);
        if (companion->pages[first].extver == extver)
            return true;
    }
    return FAIL(error, "no HDU of the weights or the mask has EXTVER %d, as an image of the input does",
                extver);
}

static bool check_page(const Raster *own, const Raster *image, const char *input_name, Error *error)
{
    if (own->width != image->width || own->height != image->height)
        return FAIL(error, "is %" PRId64 " x %" PRId64 ", but %s is %" PRId64 " x %" PRId64, own->width,
                    own->height, input_name, image->width, image->height);
    return own->channels == 1 || own->channels == image->channels ||
           FAIL(error, "has %d channels, but needs one, or as many as %s (%d)", own->channels, input_name,
                image->channels);
}

static bool is_same_place(StackPlace a, StackPlace b)
{
    return a.z == b.z && a.channel == b.channel;
}

/* Hyperstacks of one shape may store their planes in different orders. Time points rise in both. */
static void match_places(const Reader *companion, const Reader *input, const ImagePages *image,
                         int64_t *pages)
{
    const int64_t end = image->first + image->count;
    for (int64_t page = image->first; page < end; page++) {
        int64_t next = page;
        while (next < end && !is_same_place(companion->pages[pages[next]].place, input->pages[page].place))
            next++;
        if (next == end)
            return;
        const int64_t found = pages[next];
        memmove(&pages[page + 1], &pages[page], (size_t)(next - page) * sizeof *pages);
        pages[page] = found;
    }
}

static bool match_image(const Reader *companion, const Reader *input, const ImagePages *image, int64_t *pages,
                        Error *error)
{
    ImagePages own = {.count = companion->page_count};
    if (goes_by_version(companion, input)) {
        if (!find_version(&own, companion, input->pages[image->first].extver, error))
            return false;
    } else if (own.count == input->page_count) {
        own = *image;
    }
    const ImagePages shape = image_pages(companion, own.first);
    const bool is_per_slice = own.count == image->slices && shape.slices == image->slices;
    if (own.count != 1 && own.count != image->count && !is_per_slice)
        return FAIL(error, "has %" PRId64 " planes, but needs one, or as many as %s (%" PRId64 ")", own.count,
                    input->name, image->count);
    for (int64_t page = image->first; page < image->first + image->count; page++)
        pages[page] =
            own.first + (is_per_slice ? input->pages[page].place.z : (page - image->first) % own.count);
    if (own.count == image->count && shape.slices == image->slices && shape.channels == image->channels)
        match_places(companion, input, image, pages);
    for (int64_t page = image->first; page < image->first + image->count; page++)
        if (!check_page(&companion->pages[pages[page]].raster, &input->pages[page].raster, input->name,
                        error))
            return false;
    return true;
}

bool companion_match(const Reader *companion, const Reader *input, int64_t *pages, Error *error)
{
    bool ok =
        companion->images_passed_over == 0 || FAIL(error, "holds several images; choose with FILE[HDU]");
    for (ImagePages image = {0}; ok && image.first + image.count < input->page_count;) {
        image = image_pages(input, image.first + image.count);
        ok = match_image(companion, input, &image, pages, error);
    }
    return ok || FAIL_IN(error, companion->name);
}
