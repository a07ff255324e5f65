#include "io/tiff/decode.h"

#include "io/raw.h"
#include "io/tiff/predictor.h"

bool decode_is_raw(const TiffLayer *layer, const Meaning *meaning)
{
    return layer->access == ACCESS_STORED && !layer->bits_reversed && unpack_is_copy(layer, meaning);
}

int64_t decode_scratch_bytes(const TiffLayer *layer, const Meaning *meaning)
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

bool decode_area(const Decoder *decoder, int64_t x, int64_t y, const View *into, Error *error)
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

void fill_sparse_chunks(const TiffLayout *layout, int64_t x, int64_t y, const View *into, double value)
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
