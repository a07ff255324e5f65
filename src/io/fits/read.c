/* Reads FITS. CFITSIO makes sense of the headers and decodes compressed tiles; plain samples are read raw. */
#include "io/fits/cfitsio.h"
#include "io/fits/image.h"
#include "io/format.h"

#include <math.h>

typedef struct {
    fitsfile *file;
    const FitsImage *image; /* at which the file stands */
} Decoder;

typedef struct {
    FitsContents contents;
    Decoder *decoders; /* by worker */
} FitsReader;

const FitsContents *fits_contents(const Reader *reader)
{
    return &((const FitsReader *)reader->state)->contents;
}

static Blocking tile_blocking(const FitsImage *image)
{
    /* CFITSIO holds up to three copies of a tile, and caches a row of narrow ones with their null flags. */
    const int64_t depth = size_product(image->tile[1], image->tile[2]);
    const int64_t columns = 3 * image->tile[0] + (image->tile[0] < image->axes[0] ? 2 * image->axes[0] : 0);
    const int64_t bytes = max64(sample_bytes(image->raster.type), sizeof(int));
    const bool threaded = cfitsio.is_reentrant();
    return (Blocking){
        .width = threaded ? image->tile[0] : image->axes[0],
        .height = image->tile[1],
        .sequential = !threaded,
        .coded = true,
        .worker_bytes = min64(size_product(depth, columns * bytes), INT64_MAX / MAX_THREADS / 2) + MIB / 4,
    };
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
        page->blocking = image->compressed ? tile_blocking(image) : raw_read_blocking(&image->raster, true);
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
    if (!fits || !source_make_seekable(reader->source, error) ||
        !fits_list_images(reader->source, reader->options.hdu, &fits->contents, error))
        return false;
    reader->images_passed_over = fits->contents.images_passed_over;
    for (FitsImage *image = fits->contents.images; image; image = image->next)
        if (!add_pages(reader, image, error))
            return false;
    fits->decoders = ALLOCATE(Decoder, reader->options.workers, error);
    return fits->decoders;
}

static bool aim_decoder(Decoder *decoder, const Source *source, const FitsImage *image, Error *error)
{
    if (decoder->image == image)
        return true;
    if (!decoder->file && !(decoder->file = cfitsio_open(source, error)))
        return false;
    int status = 0;
    cfitsio.move_to_hdu(decoder->file, image->hdu + 1, NULL, &status);
    cfitsio.set_scale(decoder->file, 1, fits_sign_offset(image->raster.type), &status);
    decoder->image = image;
    return cfitsio_check(status, image->hdu, error);
}

static bool decode_packed(const Decoder *decoder, int64_t plane, Rect area, void *samples, Error *error)
{
    static const int type_codes[] = {TBYTE, TSBYTE, TUSHORT, TSHORT, TUINT, TINT, TFLOAT, TDOUBLE};
    const FitsImage *image = decoder->image;
    long first[FITS_MOST_AXES] = {area.x + 1, area.y + 1}, steps[FITS_MOST_AXES] = {1, 1};
    long last[FITS_MOST_AXES] = {area.x + area.width, area.y + area.height};
    for (int axis = 2; axis < FITS_MOST_AXES; plane /= image->axes[axis++]) {
        first[axis] = last[axis] = plane % image->axes[axis] + 1;
        steps[axis] = 1;
    }
    /* Quantized tiles need a null value for their holes. Other floats would lose their denormals to it. */
    float single_null = NAN;
    double double_null = NAN;
    void *null = image->raster.type == SAMPLE_F32 ? (void *)&single_null : (void *)&double_null;
    int any_null = 0, status = 0;
    cfitsio.read_subset(decoder->file, type_codes[image->raster.type], first, last, steps,
                        image->quantized ? null : NULL, samples, &any_null, &status);
    return cfitsio_check(status, image->hdu, error);
}

static bool decode(const Decoder *decoder, int64_t plane, int64_t x, int64_t y, const View *into,
                   Error *error)
{
    if (view_is_packed(into))
        return decode_packed(decoder, plane, (Rect){x, y, into->width, into->height}, into->data, error);
    const int64_t rows = decoder->image->tile[1];
    void *samples = allocate(into->width * rows, sample_bytes(into->type), error);
    bool ok = samples;
    for (int64_t row = 0; ok && row < into->height; row += rows) {
        const View to = view_crop(*into, (Rect){0, row, into->width, min64(rows, into->height - row)});
        const View from = view_interleaved(samples, to.type, to.width, to.height, 1);
        ok = decode_packed(decoder, plane, (Rect){x, y + row, to.width, to.height}, samples, error);
        view_copy(&to, &from);
    }
    free(samples);
    return ok;
}

static bool read_fits(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const FitsImage *image = reader->pages[reader->current_page].metadata.native;
    const int64_t plane = reader->current_page - image->first_page;
    if (image->compressed) {
        Decoder *decoder = &((FitsReader *)reader->state)->decoders[worker];
        return aim_decoder(decoder, reader->source, image, error) &&
               decode(decoder, plane, x, y, into, error);
    }
    const RawLayout layout =
        fits_layout(&image->raster, image->data_offset + plane * raw_bytes(&image->raster));
    return raw_read(reader->source, &layout, x, y, into, error);
}

static void close_fits(Reader *reader)
{
    FitsReader *fits = reader->state;
    if (!fits)
        return;
    for (int worker = 0; fits->decoders && worker < reader->options.workers; worker++)
        cfitsio_close(fits->decoders[worker].file);
    free(fits->decoders);
    fits_free_contents(&fits->contents);
    free(fits);
}

const FormatReader fits_reader = {.open = open_fits, .read = read_fits, .close = close_fits};
