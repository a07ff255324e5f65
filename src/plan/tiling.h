/* How a result is cut up for an engine, and the sizes of the CPU engines' buffers. */
#pragma once

#include "base/convolution.h"

typedef struct {
    Method method;
    int64_t tile[2];       /* by axis: the source samples of a tile, which a transform may pad */
    int64_t step[2];       /* the results that it gives */
    int64_t band_height;   /* whole steps */
    bool is_factored;      /* an FFT filters the rows and then the columns, each on their own */
    bool has_two_products; /* it does so for each of two, and is not factored for the forms other than k */
    bool transforms_rows_only; /* an FFT sums the rows' spectra down the tile, and is not factored */
    /* For a stencil with depth, else 0: a tile's slices of results, and how many more it has of sources. */
    int64_t depth, margin_slices;
    bool sums_slices_first; /* the stencil's slices are multiples of one */
} Tiling;

#define SHARED_CACHE_BYTES (8 * MIB) /* that one worker can count on */

enum {
    LINE_ALIGNMENT = 64,
    FFT_ROW_GROUP = 8,       /* rows that are turned into columns together */
    FOLDED_WEIGHT_LINES = 4, /* complex ones, that a factor across takes */
    TAP_ROWS = 12,           /* rows that a direct sum works on at once */
    TAP_RUN = 192,           /* samples of a row that a horizontal sum works on at once, at most */
    SCRATCH_LINES = 16,      /* a worker's, for filling and emptying tiles */
    SPECTRA_AT_ONCE = 6,     /* that a sum of spectra makes together */
    LEAST_STEPS = 8,         /* that a small page is cut into, so that decoding, sums and encoding overlap */
    MOST_SPOTS = 1 << 12,    /* samples of a tile that are convolved one by one */
};

static inline int product_count(const Tiling *tiling)
{
    return tiling->is_factored && tiling->has_two_products ? 2 : 1;
}

/* As it serves one form of the stencils. */
static inline Tiling tiling_for_form(const Tiling *tiling, StencilForm form)
{
    Tiling own = *tiling;
    own.is_factored &= !tiling->has_two_products || form == STENCIL_WEIGHTS;
    return own;
}

/* Of one slice. */
static inline Tiling flat_tiling(const Tiling *tiling)
{
    Tiling flat = *tiling;
    flat.depth = flat.margin_slices = 0;
    flat.sums_slices_first = false;
    return flat;
}

static inline int64_t source_slices(const Tiling *tiling)
{
    return max64(tiling->depth, 1) + tiling->margin_slices;
}

static inline int64_t tile_rows(const Tiling *tiling)
{
    return tiling->tile[AXIS_Y] * source_slices(tiling);
}

int64_t tile_count(const Tiling *tiling, int64_t width, int64_t height);

/* The results of one of the tiles of `area`, which are counted row by row. */
Rect tile_area(const Tiling *tiling, Rect area, int64_t index);

/* In complex samples, of the CPU's transforms along an axis. Across, two real samples make a complex one. */
int64_t fft_length(const Tiling *tiling, int axis);

/* Of a tile between its transforms across: a frequency each, or two results if the rows are filtered. */
int64_t fft_columns(const Tiling *tiling);

/* The most that FFTW allocates for a plan. */
static inline int64_t fft_plan_bytes(int64_t length, int real_bytes)
{
    return 4 * length * real_bytes;
}

/* In complex samples: room for a row or a column of a transform, on an odd number of cache lines so that
 * neighbours do not compete for cache sets. */
int64_t fft_pitch(int64_t length);

/* One line of a tile in either precision, with room for vectors to run over its end. */
int64_t line_bytes(const Tiling *tiling);

/* A row of a tile that has been summed along z. */
int64_t summed_row_bytes(const Tiling *tiling, int real_bytes);

/* For each worker. The engines' own lines follow the SCRATCH_LINES. */
int64_t scratch_bytes(const Tiling *tiling);

/* For each tile in progress: where the engine works, and one term's results. */
int64_t block_bytes(const Tiling *tiling, int real_bytes);
int64_t term_bytes(const Tiling *tiling, int real_bytes);

/* For each form of a stencil: its spectrum and plans, or its list of taps. */
int64_t filter_bytes(const Tiling *tiling, int real_bytes);
