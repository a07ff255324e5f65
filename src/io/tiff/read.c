/* Reads any rectangle of a page, from whichever chunks it overlaps. */
#include "io/directory.h"
#include "io/format.h"
#include "io/raw.h"
#include "io/tiff/cursor.h"
#include "io/tiff/geo.h"
#include "io/tiff/page.h"
#include "io/tiff/predictor.h"

enum { IMAGE, MASK, LAYERS };

typedef struct {
    Cursor cursors[LAYERS];
    Buffer scratch;
} WorkerDecoders;

typedef struct {
    WorkerDecoders *workers;
    Cursor *streams[LAYERS]; /* for each plane of the current page's streamed layers */
    int stream_counts[LAYERS];
} TiffReader;

static const Meaning mask_meaning = {.is_mask = true};

typedef struct {
    const TiffLayer *layer;
    const Meaning *meaning;
    Infile *infile;
    Cursor *cursors; /* one, or one for each plane of a streamed layer */
    Buffer *scratch;
} Decoder;

/* Decoding */

/* Whether samples go from the file to the view with no buffer between. */
static bool decode_is_raw(const TiffLayer *layer, const Meaning *meaning)
{
    return layer->access == ACCESS_STORED && !layer->bits_reversed && unpack_is_copy(layer, meaning);
}

static int64_t decode_scratch_bytes(const TiffLayer *layer, const Meaning *meaning)
{
    const TiffLayout *layout = &layer->layout;
    if (unpack_is_copy(layer, meaning))
        return layout->predictor == PREDICTOR_FLOATINGPOINT ? layout_row_bytes(layout) : 0;
    return unpack_scratch_bytes(layout);
}

/* The planes of a view that a chunk holds as they are. */
static View chunk_planes(const TiffLayout *layout, const View *view, int plane)
{
    return view_planes(*view, plane, layout_chunk_samples(layout));
}

static View stored_rows(const TiffLayout *layout, uint8_t *rows, SampleType type, int64_t count)
{
    return view_interleaved(rows, type, layout->chunk_width, count, layout_chunk_samples(layout));
}

static void undo_predictor(const Decoder *decoder, uint8_t *rows, int64_t count)
{
    const TiffLayout *layout = &decoder->layer->layout;
    const int samples = layout_chunk_samples(layout);
    if (layout->predictor == PREDICTOR_HORIZONTAL) {
        const View words =
            stored_rows(layout, rows, layout->bits == 16 ? SAMPLE_U16 : decoder->layer->type, count);
        predictor_undo(&words);
    }
    for (int64_t y = 0; layout->predictor == PREDICTOR_FLOATINGPOINT && y < count; y++)
        predictor_undo_float(rows + y * layout_row_bytes(layout), decoder->scratch->data,
                             layout->chunk_width * samples, samples, layout->bits / 8);
}

/* `x` is the column of the rows at which `into` starts. */
static void deliver_rows(const Decoder *decoder, uint8_t *rows, int64_t x, int plane, const View *into)
{
    const TiffLayout *layout = &decoder->layer->layout;
    const bool is_copy = unpack_is_copy(decoder->layer, decoder->meaning);
    /* Sums run fastest once the channels have been parted. */
    const bool sums_later = is_copy && x == 0 && layout->predictor == PREDICTOR_HORIZONTAL;
    if (!sums_later)
        undo_predictor(decoder, rows, into->height);
    if (!is_copy) {
        for (int64_t y = 0; y < into->height; y++) {
            const View row = view_crop(*into, (Rect){0, y, into->width, 1});
            unpack_row(decoder->layer, decoder->meaning, rows + y * layout_row_bytes(layout), x, plane, &row,
                       decoder->scratch->data);
        }
        return;
    }
    const View to = chunk_planes(layout, into, plane);
    const View from =
        view_crop(stored_rows(layout, rows, to.type, to.height), (Rect){x, 0, to.width, to.height});
    view_copy(&to, &from);
    if (sums_later)
        predictor_undo(&to);
}

/* Here and below, (x, y) is the corner of `into` within the chunk. */
static bool read_raw(const Decoder *decoder, const ChunkVisit *visit, int64_t x, int64_t y, const View *into,
                     Error *error)
{
    const TiffLayout *layout = &decoder->layer->layout;
    const View to = chunk_planes(layout, into, visit->plane), from = stored_rows(layout, NULL, to.type, 1);
    const RawLayout raw = {layout->chunks[visit->chunk].offset, from.x_stride, from.y_stride,
                           from.plane_stride, .swapped = decoder->layer->swapped};
    return raw_read(decoder->infile, &raw, x, y, &to, error);
}

static bool read_decoded(const Decoder *decoder, const ChunkVisit *visit, int64_t x, int64_t y,
                         const View *into, Error *error)
{
    const TiffLayer *layer = decoder->layer;
    Cursor *cursor = &decoder->cursors[layer->streamed ? visit->plane : 0];
    const int64_t batch = cursor_batch_rows(layer);
    for (int64_t done = 0; done < into->height; done += batch) {
        const View part = view_crop(*into, (Rect){0, done, into->width, min64(batch, into->height - done)});
        uint8_t *rows =
            cursor_fetch(cursor, layer, decoder->infile, visit->chunk, y + done, part.height, error);
        if (!rows)
            return false;
        if (layer_is_subsampled(layer))
            unpack_subsampled(layer, rows, x, y, &part);
        else
            deliver_rows(decoder, rows, x, visit->plane, &part);
    }
    return true;
}

/* `into` has all the planes that the layer fills. Those of sparse chunks are left alone. */
static bool decode_area(const Decoder *decoder, int64_t x, int64_t y, const View *into, Error *error)
{
    const TiffLayout *layout = &decoder->layer->layout;
    const bool is_raw = decode_is_raw(decoder->layer, decoder->meaning);
    if (!is_raw &&
        !buffer_reserve(decoder->scratch, decode_scratch_bytes(decoder->layer, decoder->meaning), error))
        return false;
    for (ChunkVisit visit = {0};
         layout_next_chunk(layout, (Rect){x, y, into->width, into->height}, &visit);) {
        const View part = chunk_part(&visit, x, y, into);
        if (layout->chunks[visit.chunk].bytes > 0 &&
            !(is_raw ? read_raw : read_decoded)(decoder, &visit, visit.part.x % layout->chunk_width,
                                                visit.part.y % layout->chunk_height, &part, error))
            return false;
    }
    return true;
}

static void fill_sparse_chunks(const TiffLayout *layout, int64_t x, int64_t y, const View *into, double value)
{
    const int widening = into->planes - layout->samples; /* a palette's, of the first sample */
    for (ChunkVisit visit = {0};
         layout_next_chunk(layout, (Rect){x, y, into->width, into->height}, &visit);) {
        if (layout->chunks[visit.chunk].bytes > 0)
            continue;
        View part = chunk_part(&visit, x, y, into);
        if (layout->planar && (visit.plane > 0 || widening == 0))
            part = view_planes(part, visit.plane + (widening ? 2 : 0), 1);
        view_fill(&part, value);
    }
}

/* Opening */

static void fit_blocking(Blocking *blocking, const TiffLayer *layer, const Meaning *meaning)
{
    const TiffLayout *layout = &layer->layout;
    const bool is_raw = decode_is_raw(layer, meaning);
    if (layout->tiled || !is_raw)
        blocking->width = clamp64(layout->chunk_width, blocking->width, layout->width);
    if (layout->tiled || (layer->access != ACCESS_STORED && !layer->streamed))
        blocking->height = clamp64(layout->chunk_height, blocking->height, layout->height);
    if (is_raw)
        return;
    blocking->coded = true;
    blocking->sequential |= layer->streamed;
    const int64_t streams = layer->streamed ? layout_planes(layout) : 0;
    blocking->fixed_bytes = size_sum(blocking->fixed_bytes, size_product(cursor_bytes(layer), streams));
    blocking->worker_bytes = size_sum(blocking->worker_bytes + decode_scratch_bytes(layer, meaning),
                                      layer->streamed ? 0 : cursor_bytes(layer));
}

static void choose_blockings(Reader *reader)
{
    int64_t table_bytes = 0;
    for (int64_t i = 0; i < reader->page_count; i++)
        table_bytes += page_bytes(&reader->pages[i], page_at(reader, i));
    for (int64_t i = 0; i < reader->page_count; i++) {
        const TiffPage *page = page_at(reader, i);
        Blocking *blocking = &reader->pages[i].blocking;
        *blocking = (Blocking){.width = 1, .height = 1, .fixed_bytes = table_bytes};
        fit_blocking(blocking, &page->image, &page->meaning);
        if (page->mask.layout.chunks)
            fit_blocking(blocking, &page->mask, &mask_meaning);
    }
}

static bool open_tiff(Reader *reader, Error *error)
{
    TiffReader *state = reader->state;
    if (!(state->workers = ALLOCATE(WorkerDecoders, reader->options.workers, error)) ||
        !infile_make_seekable(reader->infile, error))
        return false;
    if (!walk_directories(reader, error))
        return false;
    TiffPage *first = page_at(reader, 0);
    if (reader->options.is_mask) {
        first->meaning.is_mask = true;
        first->flipped_bits = 0;
        reader->pages[0].raster.marking.has_nodata = false;
    }
    choose_blockings(reader);
    const MapGrid grid = geo_grid(&first->kept);
    const char *items = unpack_is_copy(&first->image, &first->meaning)
                            ? field_text(&first->kept, TIFFTAG_GDAL_METADATA)
                            : NULL;
    return description_interpret(reader, error) &&
           sidecars_add_to_tags(reader, &grid, gdal_item(items, "NODATA_VALUES"), error);
}

/* Reading */

static void release_decoders(const Reader *reader)
{
    TiffReader *state = reader->state;
    for (int layer = 0; layer < LAYERS; layer++) {
        for (; state->stream_counts[layer] > 0; state->stream_counts[layer]--)
            cursor_close(&state->streams[layer][state->stream_counts[layer] - 1]);
        free(state->streams[layer]);
        state->streams[layer] = NULL;
    }
    for (int i = 0; state->workers && i < reader->options.workers; i++) {
        cursor_close(&state->workers[i].cursors[IMAGE]);
        cursor_close(&state->workers[i].cursors[MASK]);
        buffer_free(&state->workers[i].scratch);
    }
}

static bool select_page(Reader *reader, Error *error)
{
    TiffReader *state = reader->state;
    const TiffPage *page = page_at(reader, reader->current_page);
    release_decoders(reader);
    for (int i = 0; i < LAYERS; i++) {
        const TiffLayer *layer = i == MASK ? &page->mask : &page->image;
        if (!layer->streamed)
            continue;
        state->streams[i] = ALLOCATE(Cursor, layout_planes(&layer->layout), error);
        if (!state->streams[i])
            return false;
        state->stream_counts[i] = layout_planes(&layer->layout);
    }
    return true;
}

static Decoder decoder_for(const Reader *reader, int worker, int layer)
{
    const TiffReader *state = reader->state;
    const TiffPage *page = page_at(reader, reader->current_page);
    WorkerDecoders *own = &state->workers[worker];
    return (Decoder){layer == MASK ? &page->mask : &page->image,
                     layer == MASK ? &mask_meaning : &page->meaning, reader->infile,
                     state->streams[layer] ? state->streams[layer] : &own->cursors[layer], &own->scratch};
}

/* With a palette, that is its first colour. */
static void fill_sparse_with_stored_zero(const TiffPage *page, int64_t x, int64_t y, const View *channels)
{
    fill_sparse_chunks(&page->image.layout, x, y, channels, 0);
    TiffLayout indices = page->image.layout;
    indices.samples = 1;
    for (int plane = 0; page->meaning.palette && plane < 3; plane++) {
        const View primary = view_planes(*channels, plane, 1);
        fill_sparse_chunks(&indices, x, y, &primary, page->meaning.palette[plane]);
    }
}

static bool read_area(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const Raster *raster = &reader->pages[reader->current_page].raster;
    const TiffPage *page = page_at(reader, reader->current_page);
    const View channels = view_planes(*into, 0, raster->channels + page->meaning.hides_index);
    const Decoder image = decoder_for(reader, worker, IMAGE);
    if (!decode_area(&image, x, y, &channels, error))
        return false;
    if (page->meaning.ycbcr)
        convert_ycbcr(page->meaning.ycbcr, &channels);
    if (layer_has_wide_integers(&page->image))
        convert_wide_integers(&channels, page->image.layout.sample_format == SAMPLEFORMAT_INT);
    fill_sparse_with_stored_zero(page, x, y, &channels);
    page_flip_channels(raster, page->first_flipped, page->flipped_bits, &channels);
    if (raster->marking.has_nodata)
        fill_sparse_chunks(&page->image.layout, x, y, &channels, raster->marking.nodata);
    if (!page->mask.layout.chunks)
        return true;
    const View shown = view_planes(*into, raster->channels, 1);
    const Decoder mask = decoder_for(reader, worker, MASK);
    fill_sparse_chunks(&page->mask.layout, x, y, &shown, 0);
    return decode_area(&mask, x, y, &shown, error);
}

static void close_tiff(Reader *reader)
{
    TiffReader *state = reader->state;
    release_decoders(reader);
    for (int64_t i = 0; i < reader->page_count; i++)
        page_free(page_at(reader, i));
    free(state->workers);
}

const FormatReader tiff_reader = {.state_bytes = sizeof(TiffReader),
                                  .open = open_tiff,
                                  .select_page = select_page,
                                  .read = read_area,
                                  .close = close_tiff};
