/* Writes FITS. Pages from FITS go back into their HDUs, between copies of the others. Of other pages, each
 * run of like ones is a cube. */
#include "io/deflate.h"
#include "io/fits/compress.h"
#include "io/format.h"

#include <string.h>
#include <strings.h>

enum { MOST_COMPRESSED_AXES = 6 }; /* CFITSIO, and so funpack, reads no more */

typedef struct {
    FitsOutput output; /* the HDU under way, if it has a page */
    Cards description;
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

static bool is_gzipped(const Writer *writer)
{
    return strcasecmp(path_suffix(writer->path), "gz") == 0;
}

/* Tile by tile, that is. */
static bool is_compressed(const Writer *writer, const OutputPage *page)
{
    if (is_gzipped(writer))
        return false;
    if (writer->options.codec != CODEC_AUTO)
        return writer->options.codec == CODEC_DEFLATE;
    const FitsImage *source = source_image(writer, page);
    return (source && source->tile_format) || strcasecmp(path_suffix(writer->path), "fz") == 0;
}

static bool needs_seeking(const Writer *writer, const OutputPage *page)
{
    return page->raster.channels > 1 || is_compressed(writer, page);
}

static bool have_same_scale(const Raster *a, int a_channel, const Raster *b)
{
    if (!a->scales || !b->scales)
        return !a->scales && !b->scales;
    return a->scales[a_channel] == b->scales[0] && a->offsets[a_channel] == b->offsets[0];
}

static bool check_page(const Writer *writer, const OutputPage *page, Error *error)
{
    const FitsImage *source = source_image(writer, page);
    if (source && source->axis_count > MOST_COMPRESSED_AXES && is_compressed(writer, page))
        return FAIL_ADVISING(error, REMEDY_NO_COMPRESSION,
                             "a compressed image has at most %d axes, and HDU %d has %d",
                             MOST_COMPRESSED_AXES, source->hdu, source->axis_count);
    for (int channel = 1; channel < page->raster.channels; channel++)
        if (!have_same_scale(&page->raster, channel, &page->raster))
            return FAIL_ADVISING(error, REMEDY_F32, "FITS cannot hold a scale for each channel");
    return true;
}

static void warn_of_old_frames(const Writer *writer)
{
    const FitsContents *contents = is_from_fits(writer) ? fits_contents(writer->origin) : NULL;
    if (contents && contents->picked_count < contents->image_count && page_is_reframed(writer->pages))
        warn_advising(writer->options.warnings, writer->name, (Advice){.remedy = REMEDY_PICK_HDUS},
                      "the frame changes, but %d of the %d images keep the old one and no longer line up",
                      contents->image_count - contents->picked_count, contents->image_count);
}

static bool prepare_fits(Writer *writer, Error *error)
{
    const bool seekable = outfile_would_seek(writer->path) && !is_gzipped(writer);
    for (int64_t i = 0; i < writer->page_count; i++) {
        const OutputPage *page = &writer->pages[i];
        if (!check_page(writer, page, error))
            return false;
        writer->blockings[i] =
            is_compressed(writer, page)
                ? tiles_blocking(&page->raster, writer->options.level)
                : raw_write_blocking(&page->raster, seekable || needs_seeking(writer, page));
        writer->blockings[i].fixed_bytes += is_gzipped(writer) ? 2 * DEFLATE_STREAM_BYTES : 0;
    }
    warn_of_old_frames(writer);
    FitsWriter *fits = writer->state = ALLOCATE(FitsWriter, 1, error);
    return fits && tiles_open(&fits->tiles, &writer->options, error);
}

static bool share_hdu(const Writer *writer, const OutputPage *first, const OutputPage *other)
{
    const Raster *a = &first->raster, *b = &other->raster;
    if (is_from_fits(writer))
        return source_image(writer, first) == source_image(writer, other);
    return a->width == b->width && a->height == b->height && a->channels == b->channels &&
           a->type == b->type && have_same_scale(a, 0, b) && a->marking.has_nodata == b->marking.has_nodata &&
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
        if (!infile_read_at(fits_contents(writer->origin)->infile, fits->copied_offset, chunk, length, error))
            return FAIL_IN(error, writer->origin->name);
        if (!outfile_write(writer->outfile, chunk, length, error))
            return false;
        fits->copied_offset += length;
    }
    return true;
}

static bool write_revised_primary(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    Cards cards = {.error = error};
    bool ok = fits_revise_primary(&cards, writer);
    if (ok && cards.text.length > 0) {
        ok = outfile_write(writer->outfile, cards.text.data, cards.text.length, error);
        fits->copied_offset = cards_stored_bytes(&fits_contents(writer->origin)->primary);
    }
    buffer_free(&cards.text);
    return ok;
}

static bool write_header(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    Cards cards = {.error = error};
    const bool ok =
        fits_compose_header(&cards, &fits->output, &fits->tiles.table, &fits->description) &&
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
        if (!copy_origin_up_to(writer, output->source->header_offset, error))
            return false;
        fits->copied_offset = output->source->end_offset;
    }
    fits->description.text.length = 0;
    fits->description.error = error;
    if (!fits_describe_image(&fits->description, writer, output))
        return false;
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

static bool begin_file(Writer *writer, Error *error)
{
    const FitsImage *source = source_image(writer, writer->pages);
    return (!is_gzipped(writer) || outfile_gzip(writer->outfile, writer->options.level, error)) &&
           (!source || source->hdu == 0 || write_revised_primary(writer, error));
}

static bool begin_page(Writer *writer, Error *error)
{
    const FitsWriter *fits = writer->state;
    if (!fits->output.page)
        return begin_file(writer, error) && begin_hdu(writer, error);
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
    buffer_free(&fits->description.text);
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
