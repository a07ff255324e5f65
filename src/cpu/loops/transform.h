/* What the FFT engine does between FFTW's transforms. */
#pragma once

#include "cpu/loops/target.h"

/* PLACES(f) lists f(0), f(1), ... for the Reals of a vector, so that a shuffle can be given as a rule. */
#define PLACES_2(f, from) f(from), f((from) + 1)
#define PLACES_4(f, from) PLACES_2(f, from), PLACES_2(f, (from) + 2)
#define PLACES_8(f, from) PLACES_4(f, from), PLACES_4(f, (from) + 4)
#define PLACES_16(f, from) PLACES_8(f, from), PLACES_8(f, (from) + 8)
#if VECTOR_BYTES == 64
#define WORD_PLACES(f) PLACES_8(f, 0)
#define FLOAT_PLACES(f) PLACES_16(f, 0)
#elif VECTOR_BYTES == 32
#define WORD_PLACES(f) PLACES_4(f, 0)
#define FLOAT_PLACES(f) PLACES_8(f, 0)
#else
#define WORD_PLACES(f) PLACES_2(f, 0)
#define FLOAT_PLACES(f) PLACES_4(f, 0)
#endif
#if REAL_BYTES == 4
#define PLACES FLOAT_PLACES
#else
#define PLACES WORD_PLACES
#endif
#define SHUFFLE(a, b, rule) __builtin_shufflevector(a, b, PLACES(rule))

enum { COMPLEX_LANES = LANES / 2 };

#define SWAPPED(i) ((i) ^ 1)
#define REAL_TWICE(i) ((i) & ~1)
#define IMAGINARY_TWICE(i) ((i) | 1)
#define ODD_SIGN(i) ((i) % 2 ? -1 : 1)

/* A Zen 3 takes three times as long to shuffle single floats across a vector as groups of 8 bytes. */
enum { WORDS = VECTOR_BYTES / 8 };
typedef double Words __attribute__((vector_size(VECTOR_BYTES)));
#define MIRRORED(i) (REAL_BYTES == 4 ? WORDS - 1 - (i) : (WORDS - 1 - (i)) ^ 1)

INLINE_LOOP Vector mirrored(Vector x)
{
    return (Vector)__builtin_shufflevector((Words)x, (Words)x, WORD_PLACES(MIRRORED));
}

INLINE_LOOP Vector conjugate(Vector x)
{
    return x * (Vector){PLACES(ODD_SIGN)};
}

/* Lines are padded, so whole cache lines may run over their ends. */
INLINE_LOOP Vector *complex_at(const void *line, int64_t i)
{
    return (Vector *)((const Real *)line + 2 * i);
}

/* The conjugate of x, times k, is SWAPPED(x) * parts[0] + x * parts[1]. */
INLINE_LOOP void split_spectrum(Vector parts[2], Vector k)
{
    parts[0] = SHUFFLE(k, k, IMAGINARY_TWICE);
    parts[1] = conjugate(SHUFFLE(k, k, REAL_TWICE));
}

INLINE_LOOP Vector conjugate_product(Vector x, Vector k)
{
    Vector parts[2];
    split_spectrum(parts, k);
    return SHUFFLE(x, x, SWAPPED) * parts[0] + x * parts[1];
}

LOOP void multiply(void *line, const void *spectrum, int64_t count, const void *next_line)
{
    enum { PER_CACHE_LINE = LINE_ALIGNMENT / (2 * sizeof(Real)) };
    for (int64_t first = 0; first < count; first += PER_CACHE_LINE) {
        prefetch(complex_at(next_line, first), 1);
        UNROLLED
        for (int64_t i = first; i < first + PER_CACHE_LINE; i += COMPLEX_LANES)
            *complex_at(line, i) = conjugate_product(*complex_at(line, i), *complex_at(spectrum, i));
    }
}

/* Frequency count - k, for each k in a vector. */
INLINE_LOOP Vector *opposite_at(const void *line, int64_t k, int64_t count)
{
    return complex_at(line, count - k - COMPLEX_LANES + 1);
}

INLINE_LOOP Vector add_twiddled(Vector sum, Vector x, const void *twiddles, int64_t k, int64_t count)
{
    return sum + x * *complex_at(twiddles, k) + SHUFFLE(x, x, SWAPPED) * *complex_at(twiddles, count / 2 + k);
}

/* Frequency `count` is frequency 0 again, and the middle one is its own opposite. */
LOOP void untangle(void *spectrum, void *line, const void *twiddles, int64_t count)
{
    *complex_at(line, count) = *complex_at(line, 0);
    *complex_at(spectrum, count) = 2 * *complex_at(line, count / 2);
    for (int64_t k = 0; k < count / 2; k += COMPLEX_LANES) {
        const Vector low = *complex_at(line, k), high = conjugate(mirrored(*opposite_at(line, k, count)));
        const Vector sum = low + high, plus = add_twiddled(sum, low - high, twiddles, k, count);
        *complex_at(spectrum, k) = plus;
        *complex_at(spectrum, count / 2 + k) = 2 * sum - plus;
    }
}

LOOP void tangle(void *line, const void *spectrum, const void *twiddles, int64_t count)
{
    *complex_at(line, count / 2) = 2 * conjugate(*complex_at(spectrum, count));
    for (int64_t k = 0; k < count / 2; k += COMPLEX_LANES) {
        const Vector low = *complex_at(spectrum, k), high = *complex_at(spectrum, count / 2 + k);
        const Vector sum = low + high, plus = add_twiddled(sum, low - high, twiddles, k, count);
        *complex_at(line, k) = 2 * sum - plus;
        *opposite_at(line, k, count) = mirrored(conjugate(plus));
    }
}

LOOP void mix_opposites(void *to, void *line, const void *weights, int64_t count)
{
    *complex_at(line, count) = *complex_at(line, 0);
    for (int64_t k = 0; k < count; k += COMPLEX_LANES) {
        const Vector own = *complex_at(line, k), opposite = mirrored(*opposite_at(line, k, count));
        const Vector crossed =
            own * *complex_at(weights, count + k) + opposite * *complex_at(weights, 3 * count + k);
        const Vector straight =
            own * *complex_at(weights, k) + opposite * *complex_at(weights, 2 * count + k);
        *complex_at(to, k) = straight + SHUFFLE(crossed, crossed, SWAPPED);
    }
}

/* One vector of SPECTRA_AT_ONCE lines, whose two partial sums each fill the registers. */
INLINE_LOOP void sum_lines(Real *line, int64_t stride, const Vector *parts, int64_t first_tap,
                           int64_t end_tap)
{
    Vector straight[SPECTRA_AT_ONCE] = {0}, crossed[SPECTRA_AT_ONCE] = {0};
    for (int64_t tap = first_tap; tap < end_tap; tap++) {
        const Vector real = parts[2 * tap], imaginary = parts[2 * tap + 1];
        UNROLLED
        for (int n = 0; n < SPECTRA_AT_ONCE; n++) {
            const Vector x = load_once(line + (tap + n) * stride);
            straight[n] += x * real;
            crossed[n] += x * imaginary;
        }
    }
    UNROLLED
    for (int n = 0; n < SPECTRA_AT_ONCE; n++)
        *(Vector *)(line + n * stride) = SHUFFLE(straight[n], straight[n], SWAPPED) + crossed[n];
}

LOOP void sum_spectra(const SpectraSum *given)
{
    const SpectraSum sum = *given;
    const int64_t stride = 2 * sum.pitch;
    Vector *parts = sum.spare;
    for (int64_t i = 0; i < sum.count; i += COMPLEX_LANES) {
        for (int64_t tap = 0; tap < sum.taps; tap++)
            split_spectrum(parts + 2 * tap, *complex_at(sum.spectra, tap * sum.pitch + i));
        for (int64_t z = 0; z < sum.results; z += SPECTRA_AT_ONCE)
            sum_lines((Real *)sum.lines + z * stride + 2 * i, stride, parts,
                      max64(sum.first - z - SPECTRA_AT_ONCE + 1, 0), min64(sum.end - z, sum.taps));
    }
}

/* Of two vectors in blocks of `size` Reals: the even blocks of both in turn. */
#define EVEN_BLOCKS(i, size) ((i) / (size) % 2 * (LANES - (size)) + (i))
#define LOW_2(i) EVEN_BLOCKS(i, 2)
#define LOW_4(i) EVEN_BLOCKS(i, 4)
#define LOW_8(i) EVEN_BLOCKS(i, 8)
#define HIGH_2(i) ((LOW_2(i) + 2) % (2 * LANES))
#define HIGH_4(i) ((LOW_4(i) + 4) % (2 * LANES))
#define HIGH_8(i) ((LOW_8(i) + 8) % (2 * LANES))

typedef enum { STORE_PLAINLY, STORE_PAST_CACHE, STORE_CONJUGATE } StoreKind;

/* Swaps the blocks off the diagonal: single samples, then pairs of them, and so on. */
INLINE_LOOP void transpose_vectors(Real *to, int64_t to_pitch, const Real *from, int64_t from_pitch,
                                   StoreKind kind)
{
    Vector vectors[COMPLEX_LANES];
    UNROLLED
    for (int i = 0; i < COMPLEX_LANES; i++)
        vectors[i] = *(const Vector *)(from + 2 * from_pitch * i);
    UNROLLED
    for (int size = 1; size < COMPLEX_LANES; size *= 2) {
        UNROLLED
        for (int i = 0; i < COMPLEX_LANES; i++) {
            if (i & size)
                continue;
            const Vector a = vectors[i], b = vectors[i ^ size];
            vectors[i] = size == 1   ? SHUFFLE(a, b, LOW_2)
                         : size == 2 ? SHUFFLE(a, b, LOW_4)
                                     : SHUFFLE(a, b, LOW_8);
            vectors[i ^ size] = size == 1   ? SHUFFLE(a, b, HIGH_2)
                                : size == 2 ? SHUFFLE(a, b, HIGH_4)
                                            : SHUFFLE(a, b, HIGH_8);
        }
    }
    UNROLLED
    for (int i = 0; i < COMPLEX_LANES; i++)
        if (kind == STORE_PAST_CACHE)
            store_past_cache(to + 2 * to_pitch * i, vectors[i]);
        else
            *(Vector *)(to + 2 * to_pitch * i) = kind == STORE_CONJUGATE ? conjugate(vectors[i]) : vectors[i];
}

/* FFT_ROW_GROUP x FFT_ROW_GROUP complex samples. */
INLINE_LOOP void transpose_square(Real *to, int64_t to_pitch, const Real *from, int64_t from_pitch,
                                  StoreKind kind)
{
    for (int64_t i = 0; i < FFT_ROW_GROUP; i += COMPLEX_LANES)
        for (int64_t j = 0; j < FFT_ROW_GROUP; j += COMPLEX_LANES)
            transpose_vectors(to + 2 * (i * to_pitch + j), to_pitch, from + 2 * (j * from_pitch + i),
                              from_pitch, kind);
}

/* Columns are too far apart for the processor to fetch ahead by itself. */
INLINE_LOOP void prefetch_columns(const Real *columns, int64_t pitch, int64_t x, int64_t count)
{
    enum { COLUMNS_AHEAD = 32 };
    if (x + COLUMNS_AHEAD < count)
        for (int64_t i = x + COLUMNS_AHEAD; i < x + COLUMNS_AHEAD + FFT_ROW_GROUP; i++)
            prefetch(columns + 2 * i * pitch, sizeof(Real) * 2 * FFT_ROW_GROUP);
}

LOOP void rows_to_columns(void *columns, int64_t column_pitch, const void *rows, int64_t row_pitch,
                          int64_t count)
{
    for (int64_t x = 0; x < count; x += FFT_ROW_GROUP) {
        prefetch_columns(columns, column_pitch, x, count);
        transpose_square((Real *)columns + 2 * x * column_pitch, column_pitch, (const Real *)rows + 2 * x,
                         row_pitch, STORE_PLAINLY);
    }
}

LOOP void stream_to_columns(void *columns, int64_t column_pitch, const void *rows, int64_t row_pitch,
                            int64_t count)
{
    for (int64_t x = 0; x < count; x += FFT_ROW_GROUP)
        transpose_square((Real *)columns + 2 * x * column_pitch, column_pitch, (const Real *)rows + 2 * x,
                         row_pitch, STORE_PAST_CACHE);
    finish_stores_past_cache();
}

LOOP void columns_to_rows(void *rows, int64_t row_pitch, const void *columns, int64_t column_pitch,
                          int64_t count, bool conjugates)
{
    for (int64_t x = 0; x < count; x += FFT_ROW_GROUP) {
        prefetch_columns(columns, column_pitch, x, count);
        transpose_square((Real *)rows + 2 * x, row_pitch, (const Real *)columns + 2 * x * column_pitch,
                         column_pitch, conjugates ? STORE_CONJUGATE : STORE_PLAINLY);
    }
}
