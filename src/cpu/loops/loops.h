/* The CPU's inner loops, compiled once for each precision and instruction set. A line is an array of the
 * table's Real type, float or double; a complex line has two for each sample. */
#pragma once

#include "base/field.h"
#include "cpu/window.h"

/* A sample that is convolved on its own, at its place in a window. */
typedef struct {
    int32_t x, y;
    double value;
} Spot;

/* A term is the sum of a constant, a plane that an engine made, and spots, which are sorted by row. */
typedef struct {
    double constant;
    uint8_t *plane;
    Spot *spots;
    int64_t spot_count;
} TermParts;

/* How one tile's terms become stored results. */
typedef struct {
    const Window *window;
    const Rect *area;
    bool reads_origin; /* false where the samples under the origin change nothing */
    const Limits *limits;
    const Survey *lines; /* of the window; needed only if the limits may leave a cover in doubt */
} Finishing;

enum { MOST_RUN_TAPS = 6 };

/* Taps that lie one above the other, and so share their loads. */
typedef struct {
    int32_t row, column;
    int16_t count;
    bool ends_subtotal;
    float magnitude; /* as a share of all the taps' */
    union {
        float in_single[MOST_RUN_TAPS];
        double in_double[MOST_RUN_TAPS];
    } weights;
} TapRun;

typedef struct {
    TapRun *runs;
    int64_t count; /* at least 1 */
} Taps;

/* Line z becomes the sum over t of what `multiply` makes of line z + t and spectrum t. */
typedef struct {
    void *lines;
    const void *spectra;
    void *spare;          /* two vectors for each spectrum */
    int64_t count, pitch; /* in complex samples */
    int64_t taps, results;
    int64_t first, end; /* the SPECTRA_AT_ONCE lines on either side of these are 0, and no others are read */
} SpectraSum;

typedef struct {
    const char *instruction_set;
    int real_bytes;
    int lanes; /* Reals in a vector */

    /* Returns whether `line` now holds what `signal_line` would give for the data. */
    bool (*survey_line)(Survey *survey, const Window *window, int64_t row, Scratch scratch, void *line);
    /* The numbers, NaN or infinite where missing, and their weights w. */
    void (*load_line)(const Window *window, int64_t row, Scratch scratch, void *numbers, void *weights);
    /* Returns `line`, or the band's own samples if they are the signal. */
    const void *(*signal_line)(const Window *window, const Signal *signal, int64_t row, Scratch scratch,
                               void *line);

    void (*fill)(void *line, int64_t count, double value);
    void (*add)(void *line, const void *other, int64_t count);
    /* Undoes the layer's scale, and clears its noise. */
    void (*restore_layer)(void *line, int64_t count, const Layer *layer);
    /* Appends the samples that are over `threshold` from `level`, less that level, while there is room.
     * Returns how many there are. */
    int64_t (*find_spots)(const void *line, int64_t count, double level, double threshold, int32_t y,
                          Spot *spots, int64_t room);
    /* Adds the spots' part of result row `y` to a line that holds the term's constant, or its engine's sums.
     */
    void (*add_spots)(void *line, int64_t count, int64_t y, const TermParts *parts, const Stencil *stencil,
                      StencilForm form, Scratch scratch);
    /* How many results of a row have a cover that leaves them in doubt. TERM_SUM is only a spare line. */
    int64_t (*count_doubts)(const Finishing *finishing, int64_t row, void *const terms[TERM_COUNT],
                            Scratch scratch);
    /* Stores a row, overwriting the terms; or returns false if limits other than the cover's are not met. */
    bool (*finish_line)(const Finishing *finishing, int64_t row, void *const terms[TERM_COUNT],
                        Scratch scratch, Tally *tally);

    /* The line's conjugate times the spectrum. A forward transform of that gives the conjugate of the
     * correlation, so no inverse one is needed. The next line is fetched into the cache meanwhile. */
    void (*multiply)(void *line, const void *spectrum, int64_t count, const void *next_line);
    /* From the transform of a real row as `count` complex samples, a multiple of 16, to twice the row's
     * spectrum: the frequencies from 0 up, and then the conjugates of those from `count` down to the middle.
     * The line has room for one more sample. */
    void (*untangle)(void *spectrum, void *line, const void *twiddles, int64_t count);
    /* From the conjugate of such a spectrum to the line whose forward transform is the real row. */
    void (*tangle)(void *line, const void *spectrum, const void *twiddles, int64_t count);
    /* Sample k of `to` is a sum of samples k and count - k of the line, which has room for one more. Four
     * lines of `count` weigh them part by part: each sample as it is, and then with its parts to be swapped.
     */
    void (*mix_opposites)(void *to, void *line, const void *weights, int64_t count);
    void (*sum_spectra)(const SpectraSum *sum);
    /* Between FFT_ROW_GROUP rows and their place in `count` columns. Pitches are in complex samples. */
    void (*rows_to_columns)(void *columns, int64_t column_pitch, const void *rows, int64_t row_pitch,
                            int64_t count);
    /* The same past the cache, for more columns than it holds. */
    void (*stream_to_columns)(void *columns, int64_t column_pitch, const void *rows, int64_t row_pitch,
                              int64_t count);
    void (*columns_to_rows)(void *rows, int64_t row_pitch, const void *columns, int64_t column_pitch,
                            int64_t count, bool conjugates);

    /* results[m][x] = sum of weight * rows[m + row][x + column], for TAP_ROWS rows and whole vectors. */
    void (*sum_down)(const Taps *taps, void *const *rows, void *const *results, int64_t count);
    /* results[x] = sum of weight * line[x + row * lanes + column], for whole TAP_RUNs at most. */
    void (*sum_across)(const Taps *taps, const void *line, void *results, int64_t count);

    /* The indices are those of load_step_operands(), for the first sum. */
    void (*step_line)(const FieldStep *step, const void *sums, int64_t count, int64_t at, int64_t short_at);
} Loops;

static inline void put_real(void *line, const Loops *loops, int64_t index, double value)
{
    if (loops->real_bytes == sizeof(double))
        ((double *)line)[index] = value;
    else
        ((float *)line)[index] = fabs(value) < FLT_MIN ? 0 : (float)value; /* denormals are slow */
}

/* For the best instruction set that this processor has, or a lesser one that $FFTCONV_SIMD names. */
const Loops *single_loops(void);
const Loops *double_loops(void);
