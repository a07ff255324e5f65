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

LOOP void deinterleave(void *restrict real_parts, void *restrict imaginary_parts, const void *complex_line,
                       int64_t count)
{
    const Real *line = complex_line;
    for (int64_t i = 0; i < count; i++) {
        ((Real *)real_parts)[i] = line[2 * i];
        ((Real *)imaginary_parts)[i] = line[2 * i + 1];
    }
}

/* PLACES(f) lists f(0), f(1), ... for the Reals of a vector, so that a shuffle can be given as a rule. */
#define PLACES_2(f, from) f(from), f((from) + 1)
#define PLACES_4(f, from) PLACES_2(f, from), PLACES_2(f, (from) + 2)
#define PLACES_8(f, from) PLACES_4(f, from), PLACES_4(f, (from) + 4)
#if VECTOR_BYTES == 16 * REAL_BYTES
#define PLACES(f) PLACES_8(f, 0), PLACES_8(f, 8)
#elif VECTOR_BYTES == 8 * REAL_BYTES
#define PLACES(f) PLACES_8(f, 0)
#elif VECTOR_BYTES == 4 * REAL_BYTES
#define PLACES(f) PLACES_4(f, 0)
#else
#define PLACES(f) PLACES_2(f, 0)
#endif
#define SHUFFLE(a, b, rule) __builtin_shufflevector(a, b, PLACES(rule))

enum { COMPLEX_LANES = LANES / 2 };

#define SWAPPED(i) ((i) ^ 1)
#define REAL_TWICE(i) ((i) & ~1)
#define IMAGINARY_TWICE(i) ((i) | 1)
#define MIRRORED(i) (LANES - 2 - REAL_TWICE(i) + (i) % 2)
#define PLUS_MINUS(i) (1 - 2 * ((i) % 2))
#define ZIPPED_LOW(i) ((i) / 2 % 2 * LANES + (i) / 4 * 2 + (i) % 2)
#define ZIPPED_HIGH(i) (ZIPPED_LOW(i) + LANES / 2)

/* Lines and spectra are padded on both sides, so whole vectors may run over their ends. A product is
 * SWAPPED(x) * parts[0] + x * parts[1]. */
INLINE_LOOP void split_spectrum(Vector parts[2], const Real *spectrum, int64_t i, int64_t count,
                                bool mirrored)
{
    const Vector signs = {PLACES(PLUS_MINUS)};
    Vector k = *(const Vector *)(spectrum + 2 * (mirrored ? count - i - COMPLEX_LANES + 1 : i));
    if (mirrored)
        k = SHUFFLE(k, k, MIRRORED);
    parts[0] = SHUFFLE(k, k, REAL_TWICE);
    parts[1] = SHUFFLE(k, k, IMAGINARY_TWICE) * (mirrored ? signs : -signs);
}

INLINE_LOOP void multiply_vectors(Real *line, const Real *spectrum, int64_t count, bool mirrored)
{
    for (int64_t i = 0; i < count; i += COMPLEX_LANES) {
        const Vector x = *(Vector *)(line + 2 * i);
        Vector parts[2];
        split_spectrum(parts, spectrum, i, count, mirrored);
        *(Vector *)(line + 2 * i) = SHUFFLE(x, x, SWAPPED) * parts[0] + x * parts[1];
    }
}

LOOP void multiply(void *complex_line, const void *spectrum, int64_t count, bool mirrored)
{
    if (mirrored)
        multiply_vectors(complex_line, spectrum, count, true);
    else
        multiply_vectors(complex_line, spectrum, count, false);
}

/* One vector of SLICES_AT_ONCE lines, whose two partial sums each fill the registers. */
INLINE_LOOP void sum_slices(Real *line, int64_t stride, const Vector *parts, int64_t first_tap,
                            int64_t end_tap)
{
    Vector straight[SLICES_AT_ONCE] = {0}, crossed[SLICES_AT_ONCE] = {0};
    for (int64_t tap = first_tap; tap < end_tap; tap++) {
        const Vector real = parts[2 * tap], imaginary = parts[2 * tap + 1];
#pragma GCC unroll 6
        for (int n = 0; n < SLICES_AT_ONCE; n++) {
            const Vector x = *(const Vector *)(line + (tap + n) * stride);
            straight[n] += x * real;
            crossed[n] += x * imaginary;
        }
    }
#pragma GCC unroll 6
    for (int n = 0; n < SLICES_AT_ONCE; n++)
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
        for (int64_t z = 0; z < sum.results; z += SLICES_AT_ONCE)
            sum_slices((Real *)sum.lines + z * stride + 2 * i, stride, parts,
                       max64(sum.first - z - SLICES_AT_ONCE + 1, 0), min64(sum.end - z, sum.taps));
    }
}

/* Zipping the first half of the vectors with the second, once for each halving, transposes them. */
INLINE_LOOP void transpose_vectors(Real *to, int64_t to_pitch, const Real *from, int64_t from_pitch)
{
    Vector vectors[COMPLEX_LANES], zipped[COMPLEX_LANES];
#pragma GCC unroll 8
    for (int i = 0; i < COMPLEX_LANES; i++)
        vectors[i] = *(const Vector *)(from + 2 * from_pitch * i);
#pragma GCC unroll 3
    for (int halves = COMPLEX_LANES; halves > 1; halves /= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < COMPLEX_LANES; i++) {
            const Vector first = vectors[i / 2], second = vectors[(i + COMPLEX_LANES) / 2];
            zipped[i] = i % 2 ? SHUFFLE(first, second, ZIPPED_HIGH) : SHUFFLE(first, second, ZIPPED_LOW);
        }
#pragma GCC unroll 8
        for (int i = 0; i < COMPLEX_LANES; i++)
            vectors[i] = zipped[i];
    }
#pragma GCC unroll 8
    for (int i = 0; i < COMPLEX_LANES; i++)
        *(Vector *)(to + 2 * to_pitch * i) = vectors[i];
}

/* FFT_ROW_GROUP x FFT_ROW_GROUP complex samples. */
INLINE_LOOP void transpose_square(Real *to, int64_t to_pitch, const Real *from, int64_t from_pitch)
{
    for (int64_t i = 0; i < FFT_ROW_GROUP; i += COMPLEX_LANES)
        for (int64_t j = 0; j < FFT_ROW_GROUP; j += COMPLEX_LANES)
            transpose_vectors(to + 2 * (i * to_pitch + j), to_pitch, from + 2 * (j * from_pitch + i),
                              from_pitch);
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
                         row_pitch);
    }
}

LOOP void columns_to_rows(void *rows, int64_t row_pitch, const void *columns, int64_t column_pitch,
                          int64_t count)
{
    for (int64_t x = 0; x < count; x += FFT_ROW_GROUP) {
        prefetch_columns(columns, column_pitch, x, count);
        transpose_square((Real *)rows + 2 * x, row_pitch, (const Real *)columns + 2 * x * column_pitch,
                         column_pitch);
    }
}
