/* Reads OpenEXR. Of a mipmap, only the first level. */
#include "io/exr/part.h"
#include "io/tiff/predictor.h"

#include <string.h>

typedef struct {
    exr_context_t context;
    ExrPart *parts;
    int part_count;
} ExrReader;

/* Headers */

static int64_t size_for_library(exr_const_context_t context, void *infile)
{
    (void)context;
    return infile_size(infile);
}

/* The header is read in blocks, which may reach past the end of a small file. */
static int64_t read_for_library(exr_const_context_t context, void *infile, void *bytes, uint64_t length,
                                uint64_t offset, exr_stream_error_func_ptr_t report)
{
    (void)context, (void)report;
    const uint64_t size = (uint64_t)infile_size(infile);
    if (offset >= size) {
        fail_truncated(exr_callback_error());
        return 0;
    }
    const int64_t count = (int64_t)(length < size - offset ? length : size - offset);
    return infile_read_at(infile, (int64_t)offset, bytes, count, exr_callback_error()) ? count : -1;
}

static bool check_supported(const ExrPart *part, Error *error)
{
    const bool is_dwa =
        part->compression == EXR_COMPRESSION_DWAA || part->compression == EXR_COMPRESSION_DWAB;
    if (is_dwa && !EXR_IS_AT_LEAST(3, 1, 10))
        return FAIL(error,
                    "DWAA and DWAB compression need OpenEXR 3.1.10, and this fftconv was built with "
                    "%s; save the image with ZIP or PIZ",
                    OPENEXR_VERSION_STRING);
    for (int c = 0; c < part->channels->num_channels; c++)
        if (part->channels->entries[c].x_sampling != 1 || part->channels->entries[c].y_sampling != 1)
            return FAIL(error, "subsampled channels, as in a luminance-chroma image, cannot be convolved; "
                               "save it as RGB");
    return true;
}

/* The channel of floats that has this name, in the layer whose prefix is the start of `layer`; or -1. */
static int find_channel(const ExrPart *part, const char *layer, const char *name)
{
    const char *dot = strrchr(layer, '.');
    const size_t prefix = dot ? (size_t)(dot + 1 - layer) : 0;
    for (int c = 0; c < part->channels->num_channels; c++) {
        const exr_attr_chlist_entry_t *channel = &part->channels->entries[c];
        if (channel->pixel_type != EXR_PIXEL_UINT && strncmp(channel->name.str, layer, prefix) == 0 &&
            strcmp(channel->name.str + prefix, name) == 0)
            return c;
    }
    return -1;
}

static bool layer_is_rgb(const ExrPart *part, const char *layer)
{
    return find_channel(part, layer, "R") >= 0 && find_channel(part, layer, "G") >= 0 &&
           find_channel(part, layer, "B") >= 0;
}

/* The layer without a name, unless only another one holds a picture. */
static const char *main_layer(const ExrPart *part)
{
    if (!layer_is_rgb(part, "") && find_channel(part, "", "Y") < 0)
        for (int c = 0; c < part->channels->num_channels; c++)
            if (layer_is_rgb(part, part->channels->entries[c].name.str))
                return part->channels->entries[c].name.str;
    return "";
}

/* Gives a channel the next plane, unless it has one. */
static void add_plane(ExrPart *part, Raster *raster, int c)
{
    const exr_attr_chlist_entry_t *channel = &part->channels->entries[c];
    if (part->names[part->planes[c]] == channel->name.str)
        return;
    const int plane = part->planes[c] = raster->channels++;
    part->names[plane] = channel->name.str;
    if (channel->pixel_type == EXR_PIXEL_UINT) {
        part->holds_labels[plane] = true;
        raster->holds_labels = part->holds_labels;
        raster->type = SAMPLE_F64; /* which holds every 32-bit integer */
    }
}

/* Colour comes first, then alpha, as in other formats. */
static void order_planes(ExrPart *part, Raster *raster)
{
    const int count = part->channels->num_channels;
    const char *layer = main_layer(part);
    int alpha = find_channel(part, "", "A");
    if (alpha < 0)
        alpha = find_channel(part, layer, "A");
    const int grey = find_channel(part, "", "Y");
    if (layer_is_rgb(part, layer)) {
        raster->colour = COLOUR_RGB;
        add_plane(part, raster, find_channel(part, layer, "R"));
        add_plane(part, raster, find_channel(part, layer, "G"));
        add_plane(part, raster, find_channel(part, layer, "B"));
    } else {
        raster->colour = grey >= 0 || count - (alpha >= 0) <= 1 ? COLOUR_GREY : COLOUR_OTHER;
        add_plane(part, raster, grey >= 0 ? grey : alpha == 0 && count > 1);
    }
    if (alpha >= 0 && count > 1) {
        raster->transparency = TRANSPARENCY_PREMULTIPLIED;
        raster->alpha_channel = raster->channels;
        add_plane(part, raster, alpha);
    }
    for (int c = 0; c < count; c++)
        add_plane(part, raster, c);
}

static bool read_texts(const ExrPart *part, Metadata *metadata, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(exr_texts); i++) {
        const exr_attribute_t *text = part_attribute(part, exr_texts[i].attribute, EXR_ATTR_STRING);
        if (text && text->string->length > 0 &&
            !metadata_add_text(metadata, exr_texts[i].key, text->string->str, error))
            return false;
    }
    return true;
}

static bool add_part(Reader *reader, ExrPart *part, Error *error)
{
    const Raster size = {
        .width = part->width, .height = part->height, .channels = part->channels->num_channels};
    InputPage *page = check_supported(part, error) ? reader_add_page(reader, &size, error) : NULL;
    if (!page)
        return false;
    page->raster = (Raster){.width = part->width, .height = part->height, .type = SAMPLE_F32};
    order_planes(part, &page->raster);
    page->channel_names = part->names;
    page->blocking = part_blocking(part);
    page->metadata.native = part;
    const int64_t table_bytes = page->blocking.fixed_bytes;
    return infile_check_holds(reader->infile, 0, table_bytes, error) &&
           read_texts(part, &page->metadata, error);
}

/* As ffmpeg's image2pipe writes them. A file ends with the top or the bottom chunk of its last part. */
static bool check_no_file_follows(Infile *infile, const ExrPart *last, Error *error)
{
    static const char signature[] = {'v', '/', '1', 1};
    for (int is_bottom = 0; is_bottom < 2; is_bottom++) {
        exr_chunk_info_t chunk;
        char next[sizeof signature] = "";
        if (!part_find_chunk(last, false, last->width - 1, is_bottom * (last->height - 1), &chunk, error))
            return false;
        const int64_t end = (int64_t)(chunk.data_offset + chunk.packed_size);
        if (infile_size(infile) - end >= (int64_t)sizeof next &&
            !infile_read_at(infile, end, next, sizeof next, error))
            return false;
        if (memcmp(next, signature, sizeof next) == 0)
            return FAIL(error,
                        "several OpenEXR files follow one another; send frames as PFM, or name each file");
    }
    return true;
}

static bool open_exr(Reader *reader, Error *error)
{
    ExrReader *exr = reader->state;
    exr_context_initializer_t initializer = exr_initializer(reader->infile);
    initializer.read_fn = read_for_library;
    initializer.size_fn = size_for_library;
    initializer.flags = EXR_CONTEXT_FLAG_STRICT_HEADER | EXR_CONTEXT_FLAG_DISABLE_CHUNK_RECONSTRUCTION;
    int count = 0;
    if (!infile_make_seekable(reader->infile, error) ||
        !exr_check(exr_start_read(&exr->context, "input", &initializer), error) ||
        !exr_check(exr_get_count(exr->context, &count), error) ||
        !(exr->parts = ALLOCATE(ExrPart, count, error)))
        return false;
    exr->part_count = count;
    for (int i = 0; i < count; i++)
        if (!part_open(&exr->parts[i], exr->context, i, error) || !add_part(reader, &exr->parts[i], error))
            return false;
    /* An image's parts are layers or views, and no slices. */
    return count == 0 || (reader_place_pages(reader, 0, reader->options.is_kernel ? "z" : "t",
                                             &reader->page_count, error) &&
                          check_no_file_follows(reader->infile, &exr->parts[count - 1], error));
}

/* Chunks */

/* ZIP deflates the even bytes, then the odd ones, each as its difference from the one before, plus 128. */
VECTORISED static void undo_zip_predictor(uint8_t *restrict to, uint8_t *restrict from, int64_t length)
{
    const View differences = view_by_lines(from, SAMPLE_U8, length, 1, 1);
    predictor_undo(&differences);
    const int64_t half = length / 2;
    uint8_t even_bias = 0, odd_bias = (uint8_t)(128 * half);
    for (int64_t i = 0; i < half; i++, even_bias += 128, odd_bias += 128) {
        to[2 * i] = (uint8_t)(from[i] - even_bias);
        to[2 * i + 1] = (uint8_t)(from[half + i] - odd_bias);
    }
}

static bool unzip(Coder *coder, const exr_chunk_info_t *chunk, Error *error)
{
    const int64_t length = (int64_t)chunk->unpacked_size;
    if (!coder_inflate(coder, false, length, error))
        return false;
    if (coder->inflated.length != length)
        return FAIL(error, "corrupt: chunk %d cannot be inflated", chunk->idx);
    undo_zip_predictor(coder->samples.data, coder->inflated.data, length);
    return true;
}

static bool decode_with_library(const ExrPart *part, const exr_chunk_info_t *chunk, uint8_t *plain,
                                Error *error)
{
    exr_decode_pipeline_t pipeline = {0};
    bool done = exr_check(exr_decoding_initialize(part->context, part->index, chunk, &pipeline), error) &&
                exr_check(exr_decoding_choose_default_routines(part->context, part->index, &pipeline), error);
    pipeline.unpack_and_convert_fn = NULL;
    done = done && exr_check(exr_decoding_run(part->context, part->index, &pipeline), error);
    if (done)
        memcpy(plain, pipeline.unpacked_buffer, chunk->unpacked_size);
    exr_decoding_destroy(part->context, &pipeline);
    return done;
}

/* Into the coder's `samples`. A chunk that its codec could not shrink is stored as it is. */
static bool decode_chunk(const Reader *reader, const ExrPart *part, Coder *coder,
                         const exr_chunk_info_t *chunk, Error *error)
{
    const bool is_coded = chunk->packed_size != chunk->unpacked_size;
    if (chunk->packed_size == 0 || chunk->packed_size > chunk->unpacked_size ||
        (is_coded && part->compression == EXR_COMPRESSION_NONE))
        return FAIL(error, "corrupt: chunk %d has the wrong size", chunk->idx);
    if (!buffer_resize(&coder->samples, (int64_t)chunk->unpacked_size, error))
        return false;
    if (is_coded && !part_is_zipped(part))
        return decode_with_library(part, chunk, coder->samples.data, error);
    Buffer *stored = is_coded ? &coder->coded : &coder->samples;
    return buffer_resize(stored, (int64_t)chunk->packed_size, error) &&
           infile_read_at(reader->infile, (int64_t)chunk->data_offset, stored->data, stored->length, error) &&
           (!is_coded || unzip(coder, chunk, error));
}

VECTORISED static void floats_from_halves(float *restrict to, const uint16_t *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = float_from_half(from[i]);
}

/* After a line of halves, `line` may be unaligned. */
static double stored_sample(const uint8_t *line, exr_pixel_type_t type, int64_t x)
{
    if (type == EXR_PIXEL_HALF)
        return float_from_half(((const uint16_t *)line)[x]);
    union {
        uint32_t integer;
        float real;
    } word;
    memcpy(&word, line + x * sizeof word, sizeof word);
    return type == EXR_PIXEL_UINT ? (double)word.integer : word.real;
}

static void unpack_line(const View *into, uint8_t *to, const uint8_t *line, exr_pixel_type_t type)
{
    if (into->x_stride != sizeof(float))
        for (int64_t x = 0; x < into->width; x++)
            sample_put(to + x * into->x_stride, into->type, 0, stored_sample(line, type, x));
    else if (type == EXR_PIXEL_HALF)
        floats_from_halves((float *)to, (const uint16_t *)line, into->width);
    else
        memcpy(to, line, into->width * sizeof(float));
}

static void unpack_chunk(const ExrPart *part, uint8_t *line, const View *into)
{
    for (int64_t y = 0; y < into->height; y++)
        for (int c = 0; c < part->channels->num_channels; c++) {
            const exr_attr_chlist_entry_t *channel = &part->channels->entries[c];
            if (HOST_IS_BIG_ENDIAN)
                samples_swap_bytes(line, line, into->width, stored_bytes(channel));
            unpack_line(into, view_line(into, y, part->planes[c]), line, channel->pixel_type);
            line += into->width * stored_bytes(channel);
        }
}

static bool read_exr(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const ExrReader *exr = reader->state;
    const ExrPart *part = &exr->parts[reader->current_page];
    Coder *coder = &reader->coders[worker];
    for (int64_t top = 0; top < into->height; top += part->chunk_height)
        for (int64_t left = 0; left < into->width; left += part->chunk_width) {
            exr_chunk_info_t chunk;
            if (!part_find_chunk(part, false, x + left, y + top, &chunk, error) ||
                !decode_chunk(reader, part, coder, &chunk, error))
                return false;
            const View place = view_crop(*into, (Rect){left, top, chunk.width, chunk.height});
            unpack_chunk(part, coder->samples.data, &place);
        }
    return true;
}

static void close_exr(Reader *reader)
{
    ExrReader *exr = reader->state;
    for (int i = 0; i < exr->part_count; i++)
        part_close(&exr->parts[i]);
    exr_finish(&exr->context);
    free(exr->parts);
}

const FormatReader exr_reader = {
    .state_bytes = sizeof(ExrReader), .open = open_exr, .read = read_exr, .close = close_exr};
