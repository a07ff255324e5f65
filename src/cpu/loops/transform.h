/* What the FFT engine does between FFTW's transforms. */
#pragma once

#include "cpu/loops/target.h"

LOOP void interleave(void *complex_line, const void *real_parts, const void *imaginary_parts, int64_t count)
{
    Real *restrict line = complex_line;
    for (int64_t i = 0; i < count; i++) {
        line[2 * i] = ((const Real *)real_parts)[i];
        line[2 * i + 1] = ((const Real *)imaginary_parts)[i];
    }
}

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
#define ODD_SIGN(i) ((i) % 2 * SIGN_BIT)

/* Shuffles within 16 bytes, and of whole groups of 8 bytes, are cheap. Any other costs a Zen 3 three times as
 * much, and the compiler does not look for a way around it. */
enum { NEAR_LANES = 16 / sizeof(Real), WORD_LANES = 8 / sizeof(Real), WORDS = VECTOR_BYTES / 8 };
typedef double Words __attribute__((vector_size(VECTOR_BYTES)));
#define SHUFFLE_WORDS(a, rule) ((Vector)__builtin_shufflevector((Words)(a), (Words)(a), WORD_PLACES(rule)))

#define NEAR_EVENS(i) \
    ((i) % NEAR_LANES / WORD_LANES * LANES + (i) / NEAR_LANES * NEAR_LANES + (i) % WORD_LANES * 2)
#define NEAR_ODDS(i) (NEAR_EVENS(i) + 1)
#define UNZIPPED(i) (2 * (i) % WORDS + 2 * (i) / WORDS)
#define MIRRORED(i) (WORD_LANES == 2 ? WORDS - 1 - (i) : (WORDS - 1 - (i)) ^ 1)

/* `count` is a multiple of 16. */
LOOP void deinterleave(void *restrict real_parts, void *restrict imaginary_parts, const void *complex_line,
                       int64_t count)
{
    const Vector *line = complex_line;
    for (int64_t i = 0; i < count / LANES; i++) {
        const Vector first = line[2 * i], second = line[2 * i + 1];
        ((Vector *)real_parts)[i] = SHUFFLE_WORDS(SHUFFLE(first, second, NEAR_EVENS), UNZIPPED);
        ((Vector *)imaginary_parts)[i] = SHUFFLE_WORDS(SHUFFLE(first, second, NEAR_ODDS), UNZIPPED);
    }
}

/* Lines and spectra are padded on both sides, so whole cache lines may run over their ends. A product is
 * SWAPPED(x) * parts[0] + x * parts[1]. */
INLINE_LOOP void split_spectrum(Vector parts[2], const Real *spectrum, int64_t i, int64_t count,
                                bool mirrored)
{
    const VectorBits odd_signs = {PLACES(ODD_SIGN)}, signs = odd_signs ^ (mirrored ? 0 : SIGN_BIT);
    Vector k = *(const Vector *)(spectrum + 2 * (mirrored ? count - i - COMPLEX_LANES + 1 : i));
    if (mirrored)
        k = SHUFFLE_WORDS(k, MIRRORED);
    parts[0] = SHUFFLE(k, k, REAL_TWICE);
    parts[1] = (Vector)((VectorBits)SHUFFLE(k, k, IMAGINARY_TWICE) ^ signs);
}

INLINE_LOOP void multiply_vectors(Real *line, const Real *spectrum, int64_t count, bool mirrored,
                                  Upcoming upcoming)
{
    enum { PER_CACHE_LINE = LINE_ALIGNMENT / (2 * sizeof(Real)) };
    for (int64_t first = 0; first < count; first += PER_CACHE_LINE) {
        prefetch((const Real *)upcoming.line + 2 * first, 1);
        prefetch((const Real *)upcoming.half_line + first, 1);
        UNROLLED
        for (int n = 0; n < PER_CACHE_LINE; n += COMPLEX_LANES) {
            Vector *x = (Vector *)(line + 2 * (first + n)), parts[2];
            split_spectrum(parts, spectrum, first + n, count, mirrored);
            *x = SHUFFLE(*x, *x, SWAPPED) * parts[0] + *x * parts[1];
        }
    }
}

LOOP void multiply(void *complex_line, const void *spectrum, int64_t count, bool mirrored, Upcoming upcoming)
{
    if (mirrored)
        multiply_vectors(complex_line, spectrum, count, true, upcoming);
    else
        multiply_vectors(complex_line, spectrum, count, false, upcoming);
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
            split_spectrum(parts + 2 * tap, (const Real *)sum.spectra + tap * stride, i, sum.count,
                           sum.mirrored);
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

/* Swaps the blocks off the diagonal: single samples, then pairs of them, and so on. */
INLINE_LOOP void transpose_vectors(Real *to, int64_t to_pitch, const Real *from, int64_t from_pitch,
                                   bool streams)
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
        if (streams)
            store_past_cache(to + 2 * to_pitch * i, vectors[i]);
        else
            *(Vector *)(to + 2 * to_pitch * i) = vectors[i];
}

/* FFT_ROW_GROUP x FFT_ROW_GROUP complex samples. */
INLINE_LOOP void transpose_square(Real *to, int64_t to_pitch, const Real *from, int64_t from_pitch,
                                  bool streams)
{
    for (int64_t i = 0; i < FFT_ROW_GROUP; i += COMPLEX_LANES)
        for (int64_t j = 0; j < FFT_ROW_GROUP; j += COMPLEX_LANES)
            transpose_vectors(to + 2 * (i * to_pitch + j), to_pitch, from + 2 * (j * from_pitch + i),
                              from_pitch, streams);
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
                         row_pitch, false);
    }
}

LOOP void stream_to_columns(void *columns, int64_t column_pitch, const void *rows, int64_t row_pitch,
                            int64_t count)
{
    for (int64_t x = 0; x < count; x += FFT_ROW_GROUP)
        transpose_square((Real *)columns + 2 * x * column_pitch, column_pitch, (const Real *)rows + 2 * x,
                         row_pitch, true);
    finish_stores_past_cache();
}

LOOP void columns_to_rows(void *rows, int64_t row_pitch, const void *columns, int64_t column_pitch,
                          int64_t count)
{
    for (int64_t x = 0; x < count; x += FFT_ROW_GROUP) {
        prefetch_columns(columns, column_pitch, x, count);
        transpose_square((Real *)rows + 2 * x, row_pitch, (const Real *)columns + 2 * x * column_pitch,
                         column_pitch, false);
    }
}
