#include "io/png/encoder.h"

#include "io/png/deflater.h"
#include "io/png/filter.h"

#include <endian.h>

#define BATCH_BYTES (128 * KIB)

/* A sample of the rows is a few strips, spread along their diagonal. */
#define STRIP_BYTES (4 * KIB)
#define LEAST_SAMPLE_BYTES (12 * KIB)
enum { SAMPLE_SHARE = 32 };

enum { WHOLE_WINDOW = DEFLATE_WINDOW_BITS, RUNS_ONLY = 2, DRAWING_LEVEL = 6 };

typedef struct {
    PngFilter filter;
    int window_bits;
    double drawing_ratio; /* rows that shrink this much have long matches, which only zlib finds */
} Recipe;

/* In a photograph, matches are chance and cost more than the bytes that they replace. In drawings and
 * screenshots they are everything, and a filter may only hide them. */
static const Recipe photograph = {FILTER_PAETH, RUNS_ONLY, 60};
static const Recipe rivals[] = {
    {FILTER_PAETH, WHOLE_WINDOW, 10}, {FILTER_UP, WHOLE_WINDOW, 10}, {FILTER_NONE, WHOLE_WINDOW, 3}};

#define PHOTOGRAPH_HANDICAP 1.03 /* a short sample has fewer matches than the whole */
#define CLEAR_LEAD 1.1           /* over the first rival: matches do harm, so the others need no trial */

struct PngEncoder {
    Codec codec;
    int level;
    RowRing ring;
    uint8_t *batch; /* filtered rows */
    int64_t batch_length;
    PngDeflater deflater;
    uint8_t memory[]; /* the ring, then the batch */
};

static int64_t row_bytes_of(const Raster *raster)
{
    return raster->width * raster->channels * sample_bytes(raster->type);
}

static int64_t own_bytes(const Raster *raster)
{
    const int64_t row_bytes = row_bytes_of(raster);
    return (int64_t)sizeof(PngEncoder) + row_ring_bytes(row_bytes) + BATCH_BYTES + row_bytes +
           FILTER_MARGIN_BYTES;
}

int64_t png_encoder_bytes(const Raster *raster)
{
    return own_bytes(raster) + ZLIB_STATE_BYTES;
}

PngEncoder *png_encoder_open(const Raster *raster, const WriteOptions *options, Error *error)
{
    PngEncoder *encoder = allocate(own_bytes(raster), 1, error);
    if (!encoder)
        return NULL;
    encoder->codec = options->codec;
    encoder->level = (int)min64(options->level, Z_BEST_COMPRESSION);
    encoder->ring = row_ring_in(encoder->memory, row_bytes_of(raster));
    encoder->batch = encoder->memory + row_ring_bytes(row_bytes_of(raster));
    return encoder;
}

/* Rows */

/* Makes row `y` the current one, in PNG's layout. Returns its size. */
static int64_t load_row(PngEncoder *encoder, const View *rows, int64_t y)
{
    const View from = view_row(rows, y);
    const View to =
        view_interleaved(row_ring_advance(&encoder->ring), rows->type, rows->width, 1, rows->planes);
    view_copy(&to, &from);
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
    png_filter_row(&encoder->ring, filter, encoder->batch + encoder->batch_length, bytes,
                   (int)(bytes / rows->width));
    encoder->batch_length += 1 + bytes;
}

/* Empties the batch. */
static bool deflate_batch(PngEncoder *encoder, bool is_last, Buffer *deflated, Error *error)
{
    const uint32_t length = (uint32_t)encoder->batch_length;
    encoder->batch_length = 0;
    return png_deflater_feed(&encoder->deflater, encoder->batch, length, is_last, deflated, error);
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
    png_deflater_start_isal(&encoder->deflater, recipe.window_bits);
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
        return png_deflater_start_zlib(&encoder->deflater, Z_NO_COMPRESSION, Z_DEFAULT_STRATEGY, error);
    if (encoder->level > 0 || is_drawing(contest))
        return png_deflater_start_zlib(
            &encoder->deflater, encoder->level > 0 ? encoder->level : DRAWING_LEVEL,
            contest->best.window_bits == RUNS_ONLY ? Z_FILTERED : Z_DEFAULT_STRATEGY, error);
    png_deflater_start_isal(&encoder->deflater, contest->best.window_bits);
    return true;
}

bool png_encode_rows(PngEncoder *encoder, const View *rows, Buffer *deflated, uint32_t *adler, Error *error)
{
    Contest contest = {.rows = rows, .scratch = deflated, .best.filter = FILTER_NONE};
    if ((encoder->codec != CODEC_NONE && !choose_recipe(encoder, &contest, error)) ||
        !start_deflater(encoder, &contest, error))
        return false;
    const bool done = deflate_rows(encoder, rows, contest.best.filter, deflated, adler, error);
    png_deflater_stop(&encoder->deflater);
    return done;
}
