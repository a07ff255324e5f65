/* Reads FITS: the planes of the picked images are the pages. */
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
        page->blocking =
            image->tile_format ? decompress_blocking(image) : raw_read_blocking(&image->raster, true);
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

static bool add_image(Reader *reader, FitsImage *image, Error *error)
{
    static const char wcs_signs[] = "CTYPE1 CRPIX1 CRVAL1 CTYPE1A PLTRAH";
    Cards cards = {.hdu = image->hdu, .error = error};
    const bool ok =
        cards_read(&cards, reader->infile, image->header_offset) && fits_read_storage(&cards, image);
    image->inherits_wcs =
        cards_say(&cards, "INHERIT", "T") && cards_find(&fits_contents(reader)->primary, wcs_signs);
    image->has_wcs = image->inherits_wcs || cards_find(&cards, wcs_signs);
    buffer_free(&cards.text);
    return ok && add_pages(reader, image, error);
}

static bool open_fits(Reader *reader, Error *error)
{
    FitsReader *fits = reader->state = ALLOCATE(FitsReader, 1, error);
    if (!fits || !infile_make_seekable(reader->infile, error) ||
        !fits_list_images(reader->infile, &reader->options, &fits->contents, error))
        return false;
    reader->images_passed_over = reader->options.hdu_count ? 0 : fits->contents.image_count - 1;
    for (int i = 0; i < fits->contents.image_count; i++)
        if (fits->contents.images[i].is_picked && !add_image(reader, &fits->contents.images[i], error))
            return false;
    fits->decoders = ALLOCATE(TileDecoder, reader->options.workers, error);
    return fits->decoders;
}

static bool read_fits(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const FitsImage *image = reader->pages[reader->current_page].metadata.native;
    const int64_t plane = reader->current_page - image->first_page;
    if (image->tile_format)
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
