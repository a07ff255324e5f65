/* Reads FITS, once CFITSIO has made sense of the headers. */
#include "io/fits/decompress.h"
#include "io/format.h"

typedef struct {
    FitsContents contents;
    TileDecoder *decoders; /* by worker */
} FitsReader;

const FitsContents *fits_contents(const Reader *reader)
{
    return &((const FitsReader *)reader->state)->contents;
}

static bool add_pages(Reader *reader, FitsImage *image, Error *error)
{
    image->first_page = reader->page_count;
    if (!reader_check_page_count(size_sum(reader->page_count, image->page_count), error))
        return false;
    for (int64_t i = 0; i < image->page_count; i++) {
        InputPage *page = reader_add_page(reader, &image->raster, error);
        if (!page)
            return false;
        page->blocking = image->tiling ? decompress_blocking(image) : raw_read_blocking(&image->raster, true);
        page->hdu = image->hdu;
        page->is_bottom_up = true;
        page->metadata.native = image;
        page->metadata.placement = image->has_wcs ? "WCS" : NULL;
        if ((image->scale != 1 || image->offset != 0) &&
            !page_set_scale(page, image->scale, image->offset, error))
            return false;
    }
    return true;
}

static bool open_fits(Reader *reader, Error *error)
{
    FitsReader *fits = reader->state = ALLOCATE(FitsReader, 1, error);
    if (!fits || !infile_make_seekable(reader->infile, error) ||
        !fits_list_images(reader->infile, reader->options.hdu_count ? *reader->options.hdus : NULL,
                          &fits->contents, error))
        return false;
    reader->images_passed_over = fits->contents.images_passed_over;
    for (FitsImage *image = fits->contents.images; image; image = image->next)
        if (!add_pages(reader, image, error))
            return false;
    fits->decoders = ALLOCATE(TileDecoder, reader->options.workers, error);
    return fits->decoders;
}

static bool read_fits(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const FitsImage *image = reader->pages[reader->current_page].metadata.native;
    const int64_t plane = reader->current_page - image->first_page;
    if (image->tiling)
        return decompress_area(&((FitsReader *)reader->state)->decoders[worker], reader->infile, image, plane,
                               x, y, into, error);
    const RawLayout layout =
        fits_layout(&image->raster, image->data_offset + plane * raw_bytes(&image->raster));
    return raw_read(reader->infile, &layout, x, y, into, error);
}

static void close_fits(Reader *reader)
{
    FitsReader *fits = reader->state;
    if (!fits)
        return;
    for (int worker = 0; fits->decoders && worker < reader->options.workers; worker++)
        tile_decoder_close(&fits->decoders[worker]);
    free(fits->decoders);
    fits_free_contents(&fits->contents);
    free(fits);
}

const FormatReader fits_reader = {.open = open_fits, .read = read_fits, .close = close_fits};
