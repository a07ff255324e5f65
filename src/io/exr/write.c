/* Writes OpenEXR. A packet is a run of chunks, each after its length as an int64_t. */
#include "io/exr/part.h"
#include "io/half.h"

#include <math.h>
#include <string.h>

typedef struct {
    exr_context_t context;
    Buffer header; /* made before there is a file */
    ExrPart *parts;
} ExrWriter;

static int64_t write_for_library(exr_const_context_t context, void *user_data, const void *bytes,
                                 uint64_t length, uint64_t offset, exr_stream_error_func_ptr_t report)
{
    (void)context, (void)report;
    const Writer *writer = user_data;
    ExrWriter *exr = writer->state;
    Error *error = exr_callback_error();
    const bool done = writer->outfile
                          ? outfile_write_at(writer->outfile, (int64_t)offset, bytes, (int64_t)length, error)
                          : length == 0 || buffer_append(&exr->header, bytes, (int64_t)length, error);
    return done ? (int64_t)length : -1;
}

static void match_planes(ExrPart *part, const OutputPage *page)
{
    for (int plane = 0; plane < page->raster.channels; plane++) {
        ChannelName made;
        const char *name = header_channel_name(page, plane, &made);
        for (int c = 0; c < part->channels->num_channels; c++)
            if (strcmp(part->channels->entries[c].name.str, name) == 0)
                part->planes[c] = plane;
    }
}

static bool make_header(Writer *writer, ExrWriter *exr, Error *error)
{
    exr_context_initializer_t initializer = exr_initializer(writer);
    initializer.write_fn = write_for_library;
    bool done =
        exr_check(exr_start_write(&exr->context, "output", EXR_WRITE_FILE_DIRECTLY, &initializer), error) &&
        exr_check(exr_set_longname_support(exr->context, true), error);
    for (int page = 0; done && page < writer->page_count; page++)
        done = header_add_part(exr->context, writer, page, error);
    return done && exr_check(exr_write_header(exr->context), error);
}

static bool prepare_exr(Writer *writer, Error *error)
{
    ExrWriter *exr = writer->state;
    if (!(exr->parts = ALLOCATE(ExrPart, writer->page_count, error)) || !make_header(writer, exr, error))
        return false;
    for (int page = 0; page < writer->page_count; page++) {
        ExrPart *part = &exr->parts[page];
        if (!part_open(part, exr->context, page, error))
            return false;
        match_planes(part, &writer->pages[page]);
        Blocking *blocking = &writer->blockings[page];
        *blocking = part_blocking(part);
        blocking->width = part->width; /* tiles must be written row by row */
        blocking->fixed_bytes += 2 * exr->header.capacity;
        if (part_is_zipped(part))
            blocking->worker_bytes = size_sum(blocking->worker_bytes, deflater_bytes(writer->options.level));
    }
    return true;
}

/* The table of chunks stands before them, so the output must seek. */
static bool begin_part(Writer *writer, Error *error)
{
    const ExrWriter *exr = writer->state;
    return writer->current_page > 0 ||
           (outfile_make_seekable(writer->outfile, error) &&
            outfile_write(writer->outfile, exr->header.data, exr->header.length, error));
}

/* Packing */

/* A line as 32-bit words: integers for labels, else floats that are premultiplied. */
static const void *line_of_words(const Raster *raster, const View *view, int64_t y, int plane, bool is_label,
                                 void *room)
{
    const bool is_straight = raster->transparency == TRANSPARENCY_STRAIGHT && plane != raster->alpha_channel;
    const uint8_t *line = view_line(view, y, plane);
    const uint8_t *alpha = is_straight ? view_line(view, y, raster->alpha_channel) : NULL;
    if (view->x_stride == sizeof(float) && !is_straight && !is_label)
        return line;
    for (int64_t x = 0; x < view->width; x++) {
        double value = sample_get(line + x * view->x_stride, view->type, 0);
        if (is_straight)
            value *= sample_get(alpha + x * view->x_stride, view->type, 0);
        if (is_label)
            ((uint32_t *)room)[x] = (uint32_t)fmin(fmax(value, 0), UINT32_MAX);
        else
            ((float *)room)[x] = (float)(fabs(value) > FLT_MAX ? copysign(FLT_MAX, value) : value);
    }
    return room;
}

static void pack_chunk(const ExrPart *part, const Raster *raster, const View *view, const Coder *coder)
{
    const float nodata = raster->marking.has_nodata ? (float)raster->marking.nodata : NAN;
    uint8_t *line = coder->samples.data;
    for (int64_t y = 0; y < view->height; y++)
        for (int c = 0; c < part->channels->num_channels; c++) {
            const exr_attr_chlist_entry_t *channel = &part->channels->entries[c];
            const void *words = line_of_words(raster, view, y, part->planes[c],
                                              channel->pixel_type == EXR_PIXEL_UINT, coder->scratch.data);
            if (channel->pixel_type == EXR_PIXEL_HALF)
                halves_from_floats(line, words, view->width, nodata);
            else
                memcpy(line, words, view->width * sizeof(float));
            if (HOST_IS_BIG_ENDIAN)
                samples_swap_bytes(line, line, view->width, stored_bytes(channel));
            line += view->width * stored_bytes(channel);
        }
}

/* Coding */

/* ZIP deflates the even bytes, then the odd ones, each as its difference from the one before, plus 128. */
VECTORISED static void apply_zip_predictor(uint8_t *restrict to, const uint8_t *restrict from, int64_t length)
{
    const int64_t half = length / 2;
    to[0] = from[0];
    to[half] = (uint8_t)(from[1] - from[length - 2] + 128);
    for (int64_t i = 1; i < half; i++) {
        to[i] = (uint8_t)(from[2 * i] - from[2 * i - 2] + 128);
        to[half + i] = (uint8_t)(from[2 * i + 1] - from[2 * i - 1] + 128);
    }
}

static bool zip(Coder *coder, int level, const exr_chunk_info_t *chunk, Buffer *packet, Error *error)
{
    const Buffer predicted = {.data = coder->scratch.data, .length = (int64_t)chunk->unpacked_size};
    apply_zip_predictor(predicted.data, coder->samples.data, predicted.length);
    return deflate_chunk(&coder->deflater, level, predicted.length / (2 * (int64_t)chunk->height), &predicted,
                         packet, error);
}

static bool encode_with_library(const ExrPart *part, const exr_chunk_info_t *chunk, void *plain,
                                Buffer *packet, Error *error)
{
    exr_encode_pipeline_t pipeline = {0};
    bool done = exr_check(exr_encoding_initialize(part->context, part->index, chunk, &pipeline), error) &&
                exr_check(exr_encoding_choose_default_routines(part->context, part->index, &pipeline), error);
    pipeline.packed_buffer = plain; /* stays ours, since packed_alloc_size is 0 */
    pipeline.packed_bytes = chunk->unpacked_size;
    done = done && exr_check(pipeline.compress_fn(&pipeline), error) &&
           buffer_append(packet, pipeline.compressed_buffer, (int64_t)pipeline.compressed_bytes, error);
    exr_encoding_destroy(part->context, &pipeline);
    return done;
}

/* Appends the chunk that the coder has packed. If its codec cannot shrink it, it is stored as it is. */
static bool encode_chunk(const ExrPart *part, Coder *coder, int level, const exr_chunk_info_t *chunk,
                         Buffer *packet, Error *error)
{
    const int64_t plain_bytes = (int64_t)chunk->unpacked_size,
                  start = packet->length + (int64_t)sizeof(int64_t);
    if (!buffer_append(packet, &plain_bytes, sizeof plain_bytes, error))
        return false;
    if (part->compression != EXR_COMPRESSION_NONE &&
        !(part_is_zipped(part) ? zip(coder, level, chunk, packet, error)
                               : encode_with_library(part, chunk, coder->samples.data, packet, error)))
        return false;
    const int64_t length = packet->length - start;
    if (length > 0 && length < plain_bytes) {
        memcpy(packet->data + start - sizeof length, &length, sizeof length);
        return true;
    }
    packet->length = start;
    return buffer_append(packet, coder->samples.data, plain_bytes, error);
}

static bool encode_exr(Writer *writer, int worker, Piece *piece, Error *error)
{
    const ExrWriter *exr = writer->state;
    const ExrPart *part = &exr->parts[writer->current_page];
    Coder *coder = &writer->coders[worker];
    for (int64_t top = 0; top < piece->view.height; top += part->chunk_height)
        for (int64_t left = 0; left < part->width; left += part->chunk_width) {
            exr_chunk_info_t chunk;
            if (!part_find_chunk(part, true, left, piece->y + top, &chunk, error) ||
                !buffer_reserve(&coder->samples, (int64_t)chunk.unpacked_size, error) ||
                !buffer_reserve(&coder->scratch,
                                max64((int64_t)chunk.unpacked_size, chunk.width * (int64_t)sizeof(float)),
                                error))
                return false;
            const View view = view_crop(piece->view, (Rect){left, top, chunk.width, chunk.height});
            pack_chunk(part, &writer->pages[writer->current_page].raster, &view, coder);
            if (!encode_chunk(part, coder, writer->options.level, &chunk, &piece->packet, error))
                return false;
        }
    return true;
}

static bool append_exr(Writer *writer, const Piece *piece, Error *error)
{
    const ExrWriter *exr = writer->state;
    const ExrPart *part = &exr->parts[writer->current_page];
    const uint8_t *bytes = piece->packet.data;
    for (int64_t y = piece->y; y < piece->y + piece->view.height; y += part->chunk_height)
        for (int column = 0; column * part->chunk_width < part->width; column++) {
            int64_t length = 0;
            memcpy(&length, bytes, sizeof length);
            bytes += sizeof length;
            const exr_result_t result =
                part->storage == EXR_STORAGE_TILED
                    ? exr_write_tile_chunk(exr->context, part->index, column, (int)(y / part->chunk_height),
                                           0, 0, bytes, length)
                    : exr_write_scanline_chunk(exr->context, part->index, (int)(part->window.min.y + y),
                                               bytes, length);
            if (!exr_check(result, error))
                return false;
            bytes += length;
        }
    return true;
}

static void close_exr(Writer *writer)
{
    ExrWriter *exr = writer->state;
    for (int i = 0; exr->parts && i < writer->page_count; i++)
        part_close(&exr->parts[i]);
    exr_finish(&exr->context);
    buffer_free(&exr->header);
    free(exr->parts);
}

const FormatWriter exr_writer = {.state_bytes = sizeof(ExrWriter),
                                 .prepare = prepare_exr,
                                 .begin_page = begin_part,
                                 .encode = encode_exr,
                                 .append = append_exr,
                                 .close = close_exr};
