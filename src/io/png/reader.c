/* Turns the stored rows of every colour type, depth and interlacing into 8- or 16-bit channels. */
#include "io/inflate.h"
#include "io/png/chunks.h"
#include "io/png/filter.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

#define BATCH_BYTES (256 * KIB)

/* Inflates and unfilters the image data. */
typedef struct {
    PngChunks *chunks;
    int pixel_bytes;
    int64_t row_bytes, rows_left; /* of the pass; rows that are yet to be inflated */
    RowRing ring;
    int rows_ready;        /* in the ring, and not yet handed out */
    uint8_t *batch, *next; /* filtered rows */
    int64_t rows_in_batch; /* from `next` on */
    Inflater inflater;
    uint8_t memory[]; /* the ring, then the batch */
} PngDecoder;

static int64_t batch_rows(int64_t row_bytes)
{
    return max64(BATCH_BYTES / (row_bytes + 1), 1);
}

static int64_t decoder_bytes(int64_t row_bytes)
{
    return (int64_t)sizeof(PngDecoder) + row_ring_bytes(row_bytes) + max64(BATCH_BYTES, row_bytes + 1) +
           FILTER_MARGIN_BYTES;
}

static int64_t supply_data(void *chunks, uint8_t *bytes, int64_t length, Error *error)
{
    return png_chunks_read_data(chunks, bytes, length, error);
}

static PngDecoder *decoder_open(PngChunks *chunks, int64_t row_bytes, int pixel_bytes, Error *error)
{
    PngDecoder *decoder = reallocate(NULL, decoder_bytes(row_bytes), 1, error); /* mostly needs no zeroing */
    if (!decoder)
        return NULL;
    decoder->rows_ready = 0;
    decoder->rows_in_batch = 0;
    decoder->chunks = chunks;
    decoder->pixel_bytes = pixel_bytes;
    decoder->ring = row_ring_in(decoder->memory, row_bytes);
    decoder->batch = decoder->memory + row_ring_bytes(row_bytes);
    inflater_start(&decoder->inflater, supply_data, chunks, "corrupt PNG: the image data");
    return decoder;
}

/* Of an interlaced image, or the only one. */
static void decoder_begin_pass(PngDecoder *decoder, int64_t row_bytes, int64_t rows)
{
    decoder->row_bytes = row_bytes;
    decoder->rows_left = rows;
    memset(decoder->ring.rows[0], 0, (size_t)row_bytes);
}

static bool refill_batch(PngDecoder *decoder, Error *error)
{
    const int64_t rows = min64(decoder->rows_left, batch_rows(decoder->row_bytes));
    if (!inflater_read_rows(&decoder->inflater, decoder->batch, rows * (decoder->row_bytes + 1), error))
        return false;
    decoder->rows_left -= rows;
    decoder->next = decoder->batch;
    decoder->rows_in_batch = rows;
    return true;
}

static bool refill_ring(PngDecoder *decoder, Error *error)
{
    if (decoder->rows_in_batch == 0 && !refill_batch(decoder, error))
        return false;
    if (*decoder->next >= FILTERS)
        return FAIL(error, "corrupt PNG: a row has the unknown filter %d", *decoder->next);
    decoder->rows_ready = png_unfilter_rows(&decoder->ring, decoder->next, decoder->rows_in_batch,
                                            decoder->row_bytes, decoder->pixel_bytes);
    decoder->rows_in_batch -= decoder->rows_ready;
    decoder->next += decoder->rows_ready * (decoder->row_bytes + 1);
    return true;
}

/* Valid until the next call. */
static const uint8_t *decoder_next_row(PngDecoder *decoder, Error *error)
{
    return decoder->rows_ready > 0 || refill_ring(decoder, error) ? decoder->ring.rows[--decoder->rows_ready]
                                                                  : NULL;
}

/* Checks that the data ends after the last row, and its checksums. */
static bool decoder_finish(PngDecoder *decoder, Error *error)
{
    int64_t count = inflater_read(&decoder->inflater, decoder->batch, 1, error);
    if (count != 0)
        return count > 0 && FAIL(error, "corrupt PNG: the image data has too many rows");
    do /* some programs pad the last chunk */
        count = png_chunks_read_data(decoder->chunks, decoder->batch, BATCH_BYTES, error);
    while (count > 0);
    return count == 0;
}

enum { MOST_CHANNELS = 4, MOST_DEFLATE_RATIO = 1032, LAST_PASS = PNG_INTERLACE_ADAM7_PASSES - 1 };

typedef struct {
    PngChunks chunks;
    PngDecoder *decoder; /* from the first read on */
    Raster raster;
    int depth, stored_channels;
    bool is_interlaced;
    int table_size; /* not 0 if a stored sample is an index into the table */
    uint8_t table[PNG_MAX_PALETTE_LENGTH][MOST_CHANNELS];
    bool has_key; /* pixels with these stored bytes are transparent */
    uint8_t key[3 * sizeof(uint16_t)];
    Buffer pixels;  /* one row of channels */
    Slab even_rows; /* of an interlaced image: its last pass holds the odd ones */
    int64_t next_row;
} PngInput;

static int64_t stored_bytes(const PngInput *input, int64_t width)
{
    return divide_up(width * input->stored_channels * input->depth, 8);
}

static int64_t channel_bytes(const PngInput *input, int64_t width)
{
    return width * input->raster.channels * sample_bytes(input->raster.type);
}

static int64_t even_rows_bytes(const PngInput *input)
{
    return input->is_interlaced * divide_up(input->raster.height, 2) *
           channel_bytes(input, input->raster.width);
}

/* The header */

static void tabulate_palette(PngInput *input, const uint8_t *alphas, int alpha_count)
{
    png_colorp palette = NULL;
    int colours = 0;
    png_get_PLTE(input->chunks.session.png, input->chunks.session.info, &palette, &colours);
    input->table_size = 1 << input->depth;
    for (int i = 0; i < input->table_size; i++) {
        /* The standard makes an index beyond the palette opaque black. */
        const png_color colour = i < colours ? palette[i] : (png_color){0};
        const uint8_t entry[] = {colour.red, colour.green, colour.blue,
                                 i < alpha_count ? alphas[i] : UINT8_MAX};
        memcpy(input->table[i], entry, sizeof entry);
    }
}

static void tabulate_greys(PngInput *input, const png_color_16 *key)
{
    input->table_size = 1 << input->depth;
    for (int i = 0; i < input->table_size; i++) {
        input->table[i][0] = (uint8_t)(i * UINT8_MAX / (input->table_size - 1));
        input->table[i][1] = key && key->gray % input->table_size == i ? 0 : UINT8_MAX;
    }
}

static void store_key(PngInput *input, const png_color_16 *key)
{
    const uint16_t samples[] = {input->stored_channels == 1 ? key->gray : key->red, key->green, key->blue};
    uint8_t *to = input->key;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        if (input->depth == 16)
            *to++ = (uint8_t)(samples[i] >> 8);
        *to++ = (uint8_t)samples[i];
    }
    input->has_key = true;
}

static void describe_samples(PngInput *input)
{
    png_structp png = input->chunks.session.png;
    png_infop info = input->chunks.session.info;
    const int form = png_get_color_type(png, info), colours = form & PNG_COLOR_MASK_COLOR ? 3 : 1;
    input->depth = png_get_bit_depth(png, info);
    input->stored_channels = png_get_channels(png, info);
    input->is_interlaced = png_get_interlace_type(png, info) != PNG_INTERLACE_NONE;
    uint8_t *alphas = NULL;
    int alpha_count = 0;
    png_color_16 *key = NULL;
    const bool has_alpha =
        png_get_tRNS(png, info, &alphas, &alpha_count, &key) || form & PNG_COLOR_MASK_ALPHA;
    input->raster = (Raster){
        .width = png_get_image_width(png, info),
        .height = png_get_image_height(png, info),
        .channels = colours + has_alpha,
        .type = input->depth == 16 ? SAMPLE_U16 : SAMPLE_U8,
        .colour = colours == 3 ? COLOUR_RGB : COLOUR_GREY,
        .transparency = has_alpha ? TRANSPARENCY_STRAIGHT : TRANSPARENCY_NONE,
        .alpha_channel = has_alpha ? colours : 0,
    };
    if (form == PNG_COLOR_TYPE_PALETTE)
        tabulate_palette(input, alphas, alpha_count);
    else if (input->depth < 8)
        tabulate_greys(input, key);
    else if (key)
        store_key(input, key);
}

static bool check_data_size(const PngInput *input, int64_t data_bytes, Error *error)
{
    const Raster *raster = &input->raster;
    return data_bytes < 0 ||
           stored_bytes(input, raster->width) * raster->height / MOST_DEFLATE_RATIO <= data_bytes ||
           FAIL(error,
                "truncated: %" PRId64 " bytes of image data cannot hold %" PRId64 " x %" PRId64 " pixels",
                data_bytes, raster->width, raster->height);
}

/* Roughly how many bytes its samples take, by the header chunk, which is always the first. */
static int64_t peek_image_bytes(Infile *infile)
{
    enum { WIDTH = 16, HEIGHT = 20, DEPTH = 24, FORM = 25 };
    uint8_t start[FORM + 1] = {0};
    Error ignored; /* the next read meets it again */
    infile_peek(infile, start, sizeof start, &ignored);
    const int64_t pixels = size_product(png_get_uint_32(start + WIDTH), png_get_uint_32(start + HEIGHT));
    return size_product(pixels, (int64_t)start[DEPTH] * (start[FORM] & PNG_COLOR_MASK_COLOR ? 3 : 1)) / 8;
}

static bool open_png(Reader *reader, Error *error)
{
    PngInput *input = reader->state;
    int64_t data_bytes;
    if (!reader_spool_frames(reader, peek_image_bytes(reader->infile), error) ||
        !png_chunks_open(&input->chunks, reader, &data_bytes, error))
        return false;
    describe_samples(input);
    InputPage *page = reader_add_page(reader, &input->raster, error);
    const PngSession *session = &input->chunks.session;
    if (!page || !check_data_size(input, data_bytes, error) ||
        !png_read_annotations(session->png, session->info, &page->metadata, error) ||
        !png_read_annotations(session->png, input->chunks.trailer, &page->metadata, error))
        return false;
    page->metadata.native = &input->chunks;
    const int64_t width = input->raster.width;
    page->blocking = (Blocking){
        .width = width,
        .height = 1,
        .sequential = true,
        .coded = true,
        .fixed_bytes = decoder_bytes(stored_bytes(input, width)) + channel_bytes(input, width) +
                       even_rows_bytes(input) + 2 * session->allocated_bytes,
    };
    return true;
}

/* Rows */

static void look_up(const PngInput *input, const uint8_t *stored, int64_t width)
{
    const int depth = input->depth, channels = input->raster.channels;
    uint8_t *to = input->pixels.data;
    for (int64_t bit = 0; bit < width * depth; bit += depth, to += channels) {
        const int index = stored[bit >> 3] >> (8 - depth - (bit & 7)) & ((1 << depth) - 1);
        memcpy(to, input->table[index], MOST_CHANNELS);
    }
}

static void add_keyed_alpha(const PngInput *input, const uint8_t *stored, int64_t width)
{
    const int64_t colour_bytes = stored_bytes(input, 1), pixel_bytes = channel_bytes(input, 1);
    uint8_t *to = input->pixels.data;
    for (int64_t x = 0; x < width; x++, stored += colour_bytes, to += pixel_bytes) {
        int difference = 0;
        for (int i = 0; i < colour_bytes; i++) {
            to[i] = stored[i];
            difference |= stored[i] ^ input->key[i];
        }
        to[colour_bytes] = to[pixel_bytes - 1] = difference ? UINT8_MAX : 0;
    }
}

/* Decodes the next stored row into `into`, which is one row high. */
static bool decode_row(PngInput *input, const View *into, Error *error)
{
    const uint8_t *samples = decoder_next_row(input->decoder, error);
    if (!samples)
        return false;
    if (input->table_size)
        look_up(input, samples, into->width);
    if (input->has_key)
        add_keyed_alpha(input, samples, into->width);
    if (input->table_size || input->has_key)
        samples = input->pixels.data;
    if (input->depth == 16 && BYTE_ORDER == LITTLE_ENDIAN) {
        samples_swap_bytes(input->pixels.data, samples, into->width * into->planes, sizeof(uint16_t));
        samples = input->pixels.data;
    }
    const View row = view_interleaved((void *)samples, into->type, into->width, 1, into->planes);
    view_copy(into, &row);
    return true;
}

static View even_rows(const PngInput *input)
{
    const Raster *raster = &input->raster;
    return view_interleaved(input->even_rows.data, raster->type, raster->width, divide_up(raster->height, 2),
                            raster->channels);
}

static bool decode_pass(PngInput *input, int pass, Error *error)
{
    const Rect part = {PNG_PASS_START_COL(pass), PNG_PASS_START_ROW(pass) / 2,
                       PNG_PASS_COLS(input->raster.width, pass), PNG_PASS_ROWS(input->raster.height, pass)};
    if (part.width == 0 || part.height == 0)
        return true;
    View lattice = view_crop(even_rows(input), part);
    lattice.x_stride *= PNG_PASS_COL_OFFSET(pass);
    lattice.y_stride *= PNG_PASS_ROW_OFFSET(pass) / 2;
    decoder_begin_pass(input->decoder, stored_bytes(input, part.width), part.height);
    for (int64_t y = 0; y < part.height; y++) {
        const View row = view_row(&lattice, y);
        if (!decode_row(input, &row, error))
            return false;
    }
    return true;
}

static bool start_decoding(PngInput *input, Error *error)
{
    const int64_t width = input->raster.width, row_bytes = stored_bytes(input, width);
    input->decoder = decoder_open(&input->chunks, row_bytes, (int)stored_bytes(input, 1), error);
    if (!input->decoder ||
        !buffer_reserve(&input->pixels, channel_bytes(input, width) + MOST_CHANNELS, error))
        return false;
    if (input->is_interlaced && !slab_reserve(&input->even_rows, even_rows_bytes(input), error))
        return false;
    for (int pass = 0; input->is_interlaced && pass < LAST_PASS; pass++)
        if (!decode_pass(input, pass, error))
            return false;
    decoder_begin_pass(input->decoder, row_bytes, input->raster.height / (input->is_interlaced ? 2 : 1));
    return true;
}

static bool read_png(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)worker;
    (void)x;
    PngInput *input = reader->state;
    if (!input->decoder && !start_decoding(input, error))
        return false;
    for (; input->next_row < y; input->next_row++)
        if ((!input->is_interlaced || input->next_row % 2) && !decoder_next_row(input->decoder, error))
            return false;
    for (; input->next_row < y + into->height; input->next_row++) {
        const View row = view_row(into, input->next_row - y);
        if (input->is_interlaced && input->next_row % 2 == 0) {
            const View all = even_rows(input), held = view_row(&all, input->next_row / 2);
            view_copy(&row, &held);
        } else if (!decode_row(input, &row, error)) {
            return false;
        }
    }
    return true;
}

/* Of a pipe. A frame's metadata may be in use on another thread. A page's is not, and TIFF writes it last. */
static bool read_late_annotations(Reader *reader, PngChunks *chunks, Error *error)
{
    Metadata *own = &reader->pages[0].metadata,
             *metadata = reader->options.frame_by_frame ? &chunks->late : own;
    const bool had_exif = own->exif.length > 0;
    if (!png_chunks_read_trailer(chunks, error) ||
        !png_read_annotations(chunks->session.png, chunks->trailer, metadata, error))
        return false;
    if (metadata->orientation > 1 && !had_exif)
        warn_about(
            reader->options.warnings, reader->name,
            "the orientation comes after the pixels, too late to turn the kernel; read a file, not a pipe");
    return true;
}

static bool finish_png(Reader *reader, Error *error)
{
    PngInput *input = reader->state;
    PngChunks *chunks = &input->chunks;
    const bool done = input->next_row < input->raster.height
                          ? png_chunks_finish_chunk(chunks, error)
                          : decoder_finish(input->decoder, error) &&
                                (chunks->trailer || read_late_annotations(reader, chunks, error));
    if (done && *chunks->session.damaged_chunks)
        warn_about(reader->options.warnings, reader->name, "these chunks have a wrong checksum:%s",
                   chunks->session.damaged_chunks);
    return done;
}

static bool skip_png(Reader *reader, Error *error)
{
    return png_chunks_skip_to_end(&((PngInput *)reader->state)->chunks, error);
}

static void close_png(Reader *reader)
{
    PngInput *input = reader->state;
    free(input->decoder);
    png_chunks_close(&input->chunks);
    buffer_free(&input->pixels);
    slab_free(&input->even_rows);
}

const FormatReader png_reader = {.state_bytes = sizeof(PngInput),
                                 .open = open_png,
                                 .read = read_png,
                                 .finish = finish_png,
                                 .skip_frame = skip_png,
                                 .close = close_png};
