#include "io/png/encoder.h"

#include "io/png/filter.h"

#include <isa-l/igzip_lib.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

#define BATCH_BYTES (128 * KIB)
#define OUTPUT_STEP_BYTES (32 * KIB)
#define ZLIB_BYTES (288 * KIB) /* what deflateInit2 asks for */

/* A sample of the rows is a few strips, spread along their diagonal. */
#define STRIP_BYTES (4 * KIB)
#define LEAST_SAMPLE_BYTES (12 * KIB)
enum { SAMPLE_SHARE = 32 };

enum { WHOLE_WINDOW = 15, RUNS_ONLY = 2, ZLIB_MEMORY_LEVEL = 8, DRAWING_LEVEL = 6 };

typedef struct {
    PngFilter filter;
    int window_bits;
    double
        drawing_ratio; /* rows that shrink this much have long matches, which zlib finds and ISA-L misses */
} Recipe;

/* In a photograph, matches are chance and cost more than the bytes that they replace. In drawings and
 * screenshots they are everything, and a filter may only hide them. */
static const Recipe photograph = {FILTER_PAETH, RUNS_ONLY, 60};
static const Recipe rivals[] = {
    {FILTER_PAETH, WHOLE_WINDOW, 10}, {FILTER_UP, WHOLE_WINDOW, 10}, {FILTER_NONE, WHOLE_WINDOW, 3}};

#define PHOTOGRAPH_HANDICAP 1.03 /* a short sample has fewer matches than the whole */
#define CLEAR_LEAD 1.1           /* over the first rival: matches do harm, so the others need no trial */

struct PngEncoder {
    bool is_premultiplied;
    Codec codec;
    int level;
    RowPair rows;
    uint8_t *batch; /* filtered rows, each after the number of its filter */
    int64_t batch_length;
    bool uses_zlib; /* for the rows under way; ISA-L is many times faster, and zlib finds more matches */
    z_stream zlib;
    struct isal_zstream isal;
    uint8_t isal_memory[ISAL_DEF_LVL1_MEDIUM];
    uint8_t memory[]; /* the rows, then the batch */
};

static int64_t row_bytes_of(const Raster *raster)
{
    return raster->width * raster->channels * sample_bytes(raster->type);
}

static int64_t own_bytes(const Raster *raster)
{
    const int64_t row_bytes = row_bytes_of(raster);
    return (int64_t)sizeof(PngEncoder) + row_pair_bytes(row_bytes) + BATCH_BYTES + row_bytes +
           FILTER_MARGIN_BYTES;
}

int64_t png_encoder_bytes(const Raster *raster)
{
    return own_bytes(raster) + ZLIB_BYTES;
}

PngEncoder *png_encoder_open(const Raster *raster, const WriteOptions *options, Error *error)
{
    PngEncoder *encoder = allocate(own_bytes(raster), 1, error);
    if (!encoder)
        return NULL;
    encoder->is_premultiplied = raster->transparency == TRANSPARENCY_PREMULTIPLIED;
    encoder->codec = options->codec;
    encoder->level = (int)min64(options->level, Z_BEST_COMPRESSION);
    encoder->rows = row_pair_in(encoder->memory, row_bytes_of(raster));
    encoder->batch = encoder->memory + row_pair_bytes(row_bytes_of(raster));
    return encoder;
}

/* Filtering */

static void divide_by_alpha(const View *row)
{
    const double opaque = sample_highest(row->type);
    for (int64_t first = 0; first < row->width * row->planes; first += row->planes) {
        const double alpha = sample_get(row->data, row->type, first + row->planes - 1);
        const double factor = alpha > 0 ? opaque / alpha : 0;
        for (int64_t i = first; i < first + row->planes - 1; i++)
            sample_put(row->data, row->type, i,
                       fmin(rint(sample_get(row->data, row->type, i) * factor), opaque));
    }
}

/* Makes row `y` the current one, in PNG's layout. Returns its size. */
static int64_t load_row(PngEncoder *encoder, const View *rows, int64_t y)
{
    row_pair_advance(&encoder->rows);
    const View from = view_row(rows, y);
    const View to = view_interleaved(encoder->rows.row, rows->type, rows->width, 1, rows->planes);
    view_copy(&to, &from);
    if (encoder->is_premultiplied)
        divide_by_alpha(&to);
    if (rows->type == SAMPLE_U16 && BYTE_ORDER == LITTLE_ENDIAN)
        samples_swap_bytes(to.data, to.data, to.width * to.planes, sizeof(uint16_t));
    return to.y_stride;
}

/* Adds row `y` to the batch. The row above, unless `y` is 0, was the last to be loaded. */
static void filter_row(PngEncoder *encoder, const View *rows, int64_t y, PngFilter filter)
{
    const int64_t bytes = load_row(encoder, rows, y);
    if (y == 0 && filter != FILTER_NONE)
        filter = FILTER_SUB; /* the row above is another piece's */
    uint8_t *to = encoder->batch + encoder->batch_length;
    *to = (uint8_t)filter;
    png_filter_row(filter, to + 1, encoder->rows.row, encoder->rows.above, bytes, (int)(bytes / rows->width));
    encoder->batch_length += 1 + bytes;
}

/* Deflating */

static void start_isal(PngEncoder *encoder, int window_bits)
{
    encoder->uses_zlib = false;
    isal_deflate_init(&encoder->isal);
    encoder->isal.level = 1;
    encoder->isal.level_buf = encoder->isal_memory;
    encoder->isal.level_buf_size = sizeof encoder->isal_memory;
    encoder->isal.hist_bits = (uint16_t)window_bits;
}

static void *zlib_allocate(void *error, unsigned count, unsigned item_bytes)
{
    return allocate(count, item_bytes, error);
}

static bool start_zlib(PngEncoder *encoder, int level, int strategy, Error *error)
{
    encoder->uses_zlib = true;
    encoder->zlib = (z_stream){.zalloc = zlib_allocate, .opaque = error};
    const int status =
        deflateInit2(&encoder->zlib, level, Z_DEFLATED, -WHOLE_WINDOW, ZLIB_MEMORY_LEVEL, strategy);
    return status == Z_OK || (status != Z_MEM_ERROR && FAIL(error, "zlib cannot start: %s", zError(status)));
}

/* One call of the deflater, with room for OUTPUT_STEP_BYTES. Returns the room that is left, or -1. */
static int64_t deflate_step(PngEncoder *encoder, uint8_t *to, bool flush)
{
    if (encoder->uses_zlib) {
        encoder->zlib.next_out = to;
        encoder->zlib.avail_out = OUTPUT_STEP_BYTES;
        const int status = deflate(&encoder->zlib, flush ? Z_SYNC_FLUSH : Z_NO_FLUSH);
        return status == Z_OK || status == Z_BUF_ERROR ? (int64_t)encoder->zlib.avail_out : -1;
    }
    encoder->isal.next_out = to;
    encoder->isal.avail_out = OUTPUT_STEP_BYTES;
    encoder->isal.flush = flush ? SYNC_FLUSH : NO_FLUSH;
    return isal_deflate(&encoder->isal) == COMP_OK ? (int64_t)encoder->isal.avail_out : -1;
}

/* Empties the batch. */
static bool deflate_batch(PngEncoder *encoder, bool is_last, Buffer *deflated, Error *error)
{
    encoder->zlib.next_in = encoder->isal.next_in = encoder->batch;
    encoder->zlib.avail_in = encoder->isal.avail_in = (uint32_t)encoder->batch_length;
    encoder->batch_length = 0;
    for (int64_t room = 0; room == 0; deflated->length += OUTPUT_STEP_BYTES - room) {
        if (!buffer_reserve(deflated, OUTPUT_STEP_BYTES, error))
            return false;
        room = deflate_step(encoder, deflated->data + deflated->length, is_last);
        if (room < 0)
            return FAIL(error, "cannot deflate the image data");
    }
    return true;
}

static bool deflate_rows(PngEncoder *encoder, const View *rows, PngFilter filter, Buffer *deflated,
                         uint32_t *adler, Error *error)
{
    *adler = 1;
    for (int64_t y = 0; y < rows->height; y++) {
        filter_row(encoder, rows, y, filter);
        const bool is_last = y + 1 == rows->height;
        if (encoder->batch_length < BATCH_BYTES && !is_last)
            continue;
        *adler = isal_adler32(*adler, encoder->batch, (uint64_t)encoder->batch_length);
        if (!deflate_batch(encoder, is_last, deflated, error))
            return false;
    }
    return true;
}

/* Choosing */

/* A search for the recipe that suits some rows. */
typedef struct {
    const View *rows;
    int64_t sample_bytes; /* at most a batch */
    Buffer *scratch;      /* its end is borrowed */
    Recipe best;
    double best_ratio; /* by which it shrinks the sample */
} Contest;

static bool is_drawing(const Contest *contest)
{
    return contest->best_ratio >= contest->best.drawing_ratio;
}

static void filter_sample(PngEncoder *encoder, const Contest *contest, PngFilter filter)
{
    const View *rows = contest->rows;
    const int64_t pixel_bytes = (int64_t)rows->planes * sample_bytes(rows->type);
    const int64_t width = min64(rows->width, STRIP_BYTES / pixel_bytes);
    const int64_t strips = min64(contest->sample_bytes / (1 + width * pixel_bytes), rows->height);
    for (int64_t i = 0; i < strips; i++) {
        const int64_t x = (rows->width - width) * (2 * i + 1) / (2 * strips);
        const int64_t y = rows->height * (2 * i + 1) / (2 * strips);
        const View column = view_crop(*rows, (Rect){x, 0, width, rows->height});
        load_row(encoder, &column, max64(y - 1, 0));
        filter_row(encoder, &column, y, filter);
    }
}

/* Returns by how much the recipe shrinks the sample, or 0. */
static double try_recipe(PngEncoder *encoder, const Contest *contest, Recipe recipe, Error *error)
{
    filter_sample(encoder, contest, recipe.filter);
    const int64_t filtered_bytes = encoder->batch_length, start = contest->scratch->length;
    start_isal(encoder, recipe.window_bits);
    if (!deflate_batch(encoder, true, contest->scratch, error))
        return 0;
    const int64_t deflated_bytes = contest->scratch->length - start;
    contest->scratch->length = start;
    return (double)filtered_bytes / (double)deflated_bytes;
}

static bool hold_contest(PngEncoder *encoder, Contest *contest, Error *error)
{
    contest->best = photograph;
    contest->best_ratio = try_recipe(encoder, contest, photograph, error) / PHOTOGRAPH_HANDICAP;
    for (size_t i = 0; i < COUNT_OF(rivals) && contest->best_ratio > 0; i++) {
        const double ratio = try_recipe(encoder, contest, rivals[i], error);
        if (ratio == 0)
            return false;
        if (i == 0 && ratio * CLEAR_LEAD < contest->best_ratio && !is_drawing(contest))
            break;
        if (ratio > contest->best_ratio) {
            contest->best = rivals[i];
            contest->best_ratio = ratio;
        }
    }
    return contest->best_ratio > 0;
}

/* Drawings vary more from row to row, and zlib's time pays for a second look. */
static bool choose_recipe(PngEncoder *encoder, Contest *contest, Error *error)
{
    const View *rows = contest->rows;
    const int64_t bytes = rows->width * rows->height * rows->planes * sample_bytes(rows->type);
    contest->sample_bytes = clamp64(bytes / SAMPLE_SHARE, LEAST_SAMPLE_BYTES, BATCH_BYTES);
    if (!hold_contest(encoder, contest, error))
        return false;
    contest->sample_bytes = BATCH_BYTES;
    return !is_drawing(contest) || hold_contest(encoder, contest, error);
}

static bool start_deflater(PngEncoder *encoder, const Contest *contest, Error *error)
{
    if (encoder->codec == CODEC_NONE)
        return start_zlib(encoder, Z_NO_COMPRESSION, Z_DEFAULT_STRATEGY, error);
    if (encoder->level > 0 || is_drawing(contest))
        return start_zlib(encoder, encoder->level > 0 ? encoder->level : DRAWING_LEVEL,
                          contest->best.window_bits == RUNS_ONLY ? Z_FILTERED : Z_DEFAULT_STRATEGY, error);
    start_isal(encoder, contest->best.window_bits);
    return true;
}

bool png_encode_rows(PngEncoder *encoder, const View *rows, Buffer *deflated, uint32_t *adler, Error *error)
{
    Contest contest = {.rows = rows, .scratch = deflated, .best.filter = FILTER_NONE};
    if ((encoder->codec != CODEC_NONE && !choose_recipe(encoder, &contest, error)) ||
        !start_deflater(encoder, &contest, error))
        return false;
    const bool done = deflate_rows(encoder, rows, contest.best.filter, deflated, adler, error);
    if (encoder->uses_zlib)
        deflateEnd(&encoder->zlib);
    return done;
}
