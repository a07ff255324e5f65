/* Writes FITS. Pages from FITS go back into their HDUs, between copies of the others. Of other pages, each
 * run of like ones is a cube. */
#include "io/fits/output.h"

#include <string.h>
#include <strings.h>

enum { MOST_COMPRESSED_AXES = 6 }; /* CFITSIO, and so funpack, reads no more */

typedef struct {
    FitsOutput output; /* the HDU under way, if it has a page */
    Cards header;
    int64_t copied_offset; /* how far the origin has been copied or replaced */
} FitsWriter;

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
    const FitsImage *source = native_source(writer, page);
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
    const FitsImage *source = native_source(writer, page);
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
    const FitsContents *contents =
        native_source(writer, writer->pages) ? fits_contents(writer->origin) : NULL;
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
    return true;
}

static bool share_hdu(const Writer *writer, const OutputPage *first, const OutputPage *other)
{
    const Raster *a = &first->raster, *b = &other->raster;
    if (native_source(writer, first))
        return native_source(writer, first) == native_source(writer, other);
    return !raster_difference(a, b);
}

static FitsOutput next_output(const Writer *writer)
{
    const OutputPage *page = &writer->pages[writer->current_page], *end = writer->pages + writer->page_count;
    FitsOutput output = {.page = page, .page_count = 1, .source = native_source(writer, page)};
    while (page + output.page_count < end && share_hdu(writer, page, page + output.page_count))
        output.page_count++;
    output.is_first = output.source ? output.source->hdu == 0 : writer->current_page == 0;
    if (is_compressed(writer, page)) {
        output.tile_rows = writer->blockings[writer->current_page].height;
        tiles_begin(&output);
    }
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

/* The header, emptied for the next HDU. */
static Cards *new_header(FitsWriter *fits, Error *error)
{
    fits->header.text.length = 0;
    fits->header.error = error;
    return &fits->header;
}

static bool write_header(Writer *writer, Error *error)
{
    const FitsWriter *fits = writer->state;
    const Buffer *text = &fits->header.text;
    return outfile_write_at(writer->outfile, fits->output.header_offset, text->data, text->length, error);
}

static bool begin_file(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    const FitsImage *source = native_source(writer, writer->pages);
    if ((is_gzipped(writer) && !outfile_gzip(writer->outfile, writer->options.level, error)) ||
        (source && source->hdu > 0 && !fits_revise_primary(new_header(fits, error), writer)))
        return false;
    if (fits->header.text.length == 0)
        return true;
    fits->copied_offset = cards_stored_bytes(&fits_contents(writer->origin)->primary);
    return write_header(writer, error);
}

static bool begin_hdu(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    FitsOutput *output = &fits->output;
    *output = next_output(writer);
    if (needs_seeking(writer, output->page) && !outfile_make_seekable(writer->outfile, error))
        return false;
    if (output->source) {
        if (!copy_origin_up_to(writer, output->source->header_offset, error))
            return false;
        fits->copied_offset = output->source->end_offset;
    }
    if (!fits_compose_header(new_header(fits, error), writer, output))
        return false;
    output->header_offset = outfile_size(writer->outfile);
    output->data_offset = output->header_offset + fits->header.text.length;
    return write_header(writer, error);
}

/* Only now is the size of a compressed image known. */
static bool end_hdu(Writer *writer, Error *error)
{
    FitsWriter *fits = writer->state;
    if (fits->output.tile_rows)
        fits_set_heap(&fits->header, &fits->output);
    return (!fits->output.tile_rows || write_header(writer, error)) && pad_block(writer->outfile, error);
}

static int64_t page_in_hdu(const Writer *writer)
{
    return &writer->pages[writer->current_page] - ((const FitsWriter *)writer->state)->output.page;
}

static bool begin_page(Writer *writer, Error *error)
{
    const FitsOutput *output = &((const FitsWriter *)writer->state)->output;
    const bool starts_hdu = !output->page || page_in_hdu(writer) == output->page_count;
    if (starts_hdu && !((output->page ? end_hdu : begin_file)(writer, error) && begin_hdu(writer, error)))
        return false;
    writer->layout = fits_layout(&output->page->raster, output->data_offset, page_in_hdu(writer));
    return true;
}

static bool encode_fits(Writer *writer, int worker, Piece *piece, Error *error)
{
    const FitsOutput *output = &((const FitsWriter *)writer->state)->output;
    return output->tile_rows
               ? tiles_encode(output, &writer->coders[worker], writer->options.level, piece, error)
               : raw_encode(&writer->layout, piece, error);
}

static bool append_fits(Writer *writer, const Piece *piece, Error *error)
{
    FitsOutput *output = &((FitsWriter *)writer->state)->output;
    return output->tile_rows ? tiles_append(output, writer->outfile, page_in_hdu(writer), piece, error)
                             : raw_append(writer->outfile, &writer->layout, piece, error);
}

static bool finish_fits(Writer *writer, Error *error)
{
    const int64_t origin_end =
        native_source(writer, writer->pages) ? fits_contents(writer->origin)->end_offset : 0;
    return end_hdu(writer, error) && copy_origin_up_to(writer, origin_end, error) &&
           pad_block(writer->outfile, error);
}

static void close_fits(Writer *writer)
{
    buffer_free(&((FitsWriter *)writer->state)->header.text);
}

const FormatWriter fits_writer = {.state_bytes = sizeof(FitsWriter),
                                  .prepare = prepare_fits,
                                  .begin_page = begin_page,
                                  .encode = encode_fits,
                                  .append = append_fits,
                                  .finish = finish_fits,
                                  .close = close_fits};
