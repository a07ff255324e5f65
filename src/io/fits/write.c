/* Writes FITS. Pages from FITS go back into their HDUs, between copies of the others. Of other pages, each
 * run of like ones is a cube. */
#include "io/fits/compress.h"
#include "io/format.h"

#include <strings.h>

typedef struct {
    FitsOutput output; /* the HDU under way, if it has a page */
    Cards inherited;
    int64_t header_offset, data_offset;
    int64_t copied_offset; /* how far the origin has been copied or replaced */
    TileWriter tiles;
} FitsWriter;

static bool is_from_fits(const Writer *writer)
{
    return writer->origin && writer->origin->format == FORMAT_FITS;
}

static const FitsImage *source_image(const Writer *writer, const OutputPage *page)
{
    return is_from_fits(writer) ? page->source->metadata.native : NULL;
}

static bool is_compressed(const Writer *writer, const OutputPage *page)
{
    if (writer->options.codec != CODEC_AUTO)
        return writer->options.codec == CODEC_DEFLATE;
    const FitsImage *source = source_image(writer, page);
    return (source && source->tile_format) || strcasecmp(path_suffix(writer->path), "fz") == 0;
}

static bool needs_seeking(const Writer *writer, const OutputPage *page)
{
    return page->raster.channels > 1 || is_compressed(writer, page);
}

static bool prepare_fits(Writer *writer, Error *error)
{
    const bool seekable = outfile_would_seek(writer->path);
    for (int64_t i = 0; i < writer->page_count; i++) {
        const OutputPage *page = &writer->pages[i];
        writer->blockings[i] =
            is_compressed(writer, page)
                ? tiles_blocking(&page->raster, writer->options.level)
                : raw_write_blocking(&page->raster, seekable || needs_seeking(writer, page));
    }
    FitsWriter *fits = writer->state = ALLOCATE(FitsWriter, 1, error);
    return fits && tiles_open(&fits->tiles, &writer->options, error);
}

static bool share_hdu(const Writer *writer, const OutputPage *first, const OutputPage *other)
{
    const Raster *a = &first->raster, *b = &other->raster;
    if (is_from_fits(writer))
        return source_image(writer, first) == source_image(writer, other);
    return a->width == b->width && a->height == b->height && a->channels == b->channels &&
           a->type == b->type && a->marking.has_nodata == b->marking.has_nodata &&
           (sample_is_float(a->type) || a->marking.nodata == b->marking.nodata);
}

static FitsOutput next_output(const Writer *writer)
{
    const OutputPage *page = &writer->pages[writer->current_page], *end = writer->pages + writer->page_count;
    FitsOutput output = {.page = page, .page_count = 1, .source = source_image(writer, page)};
    while (page + output.page_count < end && share_hdu(writer, page, page + output.page_count))
        output.page_count++;
    output.is_first = output.source ? output.source->hdu == 0 : writer->current_page == 0;
    output.tile_rows = is_compressed(writer, page) ? writer->blockings[writer->current_page].height : 0;
    return output;
}

static bool pad_block(Outfile *outfile, Error *error)
{
    static const uint8_t zeros[FITS_BLOCK_BYTES];
    return outfile_write(outfile, zeros,
                         round_up(outfile_size(outfile), FITS_BLOCK_BYTES) - outfile_size(outfile), error);
}

static bool copy_origin_up_to(Writer *writer, int64_t end, Error *error)
{
    FitsWriter *fits = writer->state;
    uint8_t chunk[64 * KIB];
    while (fits->copied_offset < end) {
        const int64_t length = min64(sizeof chunk, end - fits->copied_offset);
        if (!infile_read_at(writer->origin->infile, fits->copied_offset, chunk, length, error))
            return FAIL_IN(error, writer->origin->name);
        if (!outfile_write(writer->outfile, chunk, length, error))
            return false;
        fits->copied_offset += length;
    }
    return true;
}

static bool write_header(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    Cards cards = {.error = error};
    const bool ok =
        fits_compose_header(&cards, &fits->output, &fits->tiles.table, &fits->inherited) &&
        outfile_write_at(writer->outfile, fits->header_offset, cards.text.data, cards.text.length, error);
    fits->data_offset = fits->tiles.offset = fits->header_offset + cards.text.length;
    buffer_free(&cards.text);
    return ok;
}

static bool begin_hdu(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    fits->output = next_output(writer);
    const FitsOutput *output = &fits->output;
    if (needs_seeking(writer, output->page) && !outfile_make_seekable(writer->outfile, error))
        return false;
    if (output->source) {
        fits->inherited.text.length = 0;
        fits->inherited.error = error;
        if (!copy_origin_up_to(writer, output->source->header_offset, error) ||
            !fits_inherit_cards(&fits->inherited, writer, output))
            return false;
        fits->copied_offset = output->source->end_offset;
    }
    if (output->tile_rows)
        tiles_begin(&fits->tiles, output);
    fits->header_offset = outfile_size(writer->outfile);
    return write_header(writer, error);
}

/* Only now is the size of a compressed image known. */
static bool end_hdu(Writer *writer, Error *error)
{
    const FitsWriter *fits = writer->state;
    return (!fits->output.tile_rows || write_header(writer, error)) && pad_block(writer->outfile, error);
}

static int64_t page_in_hdu(const Writer *writer)
{
    return &writer->pages[writer->current_page] - ((const FitsWriter *)writer->state)->output.page;
}

static bool begin_page(Writer *writer, Error *error)
{
    const FitsWriter *fits = writer->state;
    if (!fits->output.page)
        return begin_hdu(writer, error);
    return page_in_hdu(writer) < fits->output.page_count ||
           (end_hdu(writer, error) && begin_hdu(writer, error));
}

static RawLayout page_layout(const Writer *writer)
{
    const FitsWriter *fits = writer->state;
    const Raster *raster = &fits->output.page->raster;
    return fits_layout(raster, fits->data_offset + page_in_hdu(writer) * raw_bytes(raster));
}

static bool encode_fits(Writer *writer, int worker, Piece *piece, Error *error)
{
    FitsWriter *fits = writer->state;
    const RawLayout layout = page_layout(writer);
    return fits->output.tile_rows ? tiles_encode(&fits->tiles, worker, piece, error)
                                  : raw_encode(&layout, piece, error);
}

static bool append_fits(Writer *writer, const Piece *piece, Error *error)
{
    FitsWriter *fits = writer->state;
    const RawLayout layout = page_layout(writer);
    return fits->output.tile_rows
               ? tiles_append(&fits->tiles, writer->outfile, page_in_hdu(writer), piece, error)
               : raw_append(writer->outfile, &layout, piece, error);
}

static bool finish_fits(Writer *writer, Error *error)
{
    const int64_t origin_end = is_from_fits(writer) ? fits_contents(writer->origin)->end_offset : 0;
    return end_hdu(writer, error) && copy_origin_up_to(writer, origin_end, error) &&
           pad_block(writer->outfile, error);
}

static void close_fits(Writer *writer)
{
    FitsWriter *fits = writer->state;
    if (!fits)
        return;
    tiles_close(&fits->tiles);
    buffer_free(&fits->inherited.text);
    free(fits);
}

const FormatWriter fits_writer = {
    .prepare = prepare_fits,
    .begin_page = begin_page,
    .encode = encode_fits,
    .append = append_fits,
    .finish = finish_fits,
    .close = close_fits,
};
