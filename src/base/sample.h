/* The types in which samples are stored. */
#pragma once

#include "base/compiler.h"

#include <float.h>
#include <stdbool.h>
#include <stdint.h>

/* X(enumerator, C type, lowest value, highest value) */
#define INTEGER_SAMPLE_TYPES(X) \
    X(SAMPLE_U8, uint8_t, 0, UINT8_MAX) \
    X(SAMPLE_I8, int8_t, INT8_MIN, INT8_MAX) \
    X(SAMPLE_U16, uint16_t, 0, UINT16_MAX) \
    X(SAMPLE_I16, int16_t, INT16_MIN, INT16_MAX) \
    X(SAMPLE_U32, uint32_t, 0, UINT32_MAX) \
    X(SAMPLE_I32, int32_t, INT32_MIN, INT32_MAX)
#define FLOAT_SAMPLE_TYPES(X) \
    X(SAMPLE_F32, float, -FLT_MAX, FLT_MAX) \
    X(SAMPLE_F64, double, -DBL_MAX, DBL_MAX)
#define SAMPLE_TYPES(X) INTEGER_SAMPLE_TYPES(X) FLOAT_SAMPLE_TYPES(X)

typedef enum {
    SAMPLE_U8,
    SAMPLE_I8,
    SAMPLE_U16,
    SAMPLE_I16,
    SAMPLE_U32,
    SAMPLE_I32,
    SAMPLE_F32,
    SAMPLE_F64,
    SAMPLE_F16, /* only in files: readers widen it to f32, and writers are given f32 to narrow */
} SampleType;

/* "u8" to "f16" by SampleType, then NULL. */
extern const char *const sample_type_names[];

SHARED_RULE int sample_bytes(SampleType type)
{
    return type <= SAMPLE_I8 ? 1 : type <= SAMPLE_I16 || type == SAMPLE_F16 ? 2 : type <= SAMPLE_F32 ? 4 : 8;
}

SHARED_RULE bool sample_is_float(SampleType type)
{
    return type >= SAMPLE_F32;
}

SHARED_RULE bool sample_is_unsigned(SampleType type)
{
    return type == SAMPLE_U8 || type == SAMPLE_U16 || type == SAMPLE_U32;
}

SHARED_RULE double sample_highest(SampleType type)
{
    if (sample_is_float(type))
        return type == SAMPLE_F16 ? 65504 : type == SAMPLE_F32 ? FLT_MAX : DBL_MAX;
    return (double)((INT64_C(1) << (8 * sample_bytes(type) - !sample_is_unsigned(type))) - 1);
}

SHARED_RULE double sample_lowest(SampleType type)
{
    return sample_is_unsigned(type) ? 0 : -sample_highest(type) - !sample_is_float(type);
}

/* White, or opaque. */
SHARED_RULE double sample_full_scale(SampleType type)
{
    return sample_is_float(type) ? 1 : sample_highest(type);
}

SHARED_RULE double sample_get(const void *samples, SampleType type, int64_t index)
{
    switch (type) {
#define GET(name, Stored, lowest, highest) \
    case name: \
        return (double)((const Stored *)samples)[index];
        SAMPLE_TYPES(GET)
#undef GET
    default:
        break;
    }
    return 0;
}

/* `value` must be one that the type holds. */
SHARED_RULE void sample_put(void *samples, SampleType type, int64_t index, double value)
{
    switch (type) {
#define PUT(name, Stored, lowest, highest) \
    case name: \
        ((Stored *)samples)[index] = (Stored)value; \
        break;
        SAMPLE_TYPES(PUT)
#undef PUT
    default:
        break;
    }
}

/* The value of an IEEE 754 half-precision number. */
static inline float float_from_half(uint16_t half)
{
    const uint32_t fraction = half & 0x3ffU, exponent = half >> 10 & 0x1fU;
    const union {
        uint32_t bits;
        float value;
    } normal = {(exponent == 0x1f ? 0xff : exponent + 127 - 15) << 23 | fraction << 13};
    const float magnitude = exponent == 0 ? (float)fraction * 0x1p-24F : normal.value;
    return half & 0x8000 ? -magnitude : magnitude;
}

/* Reverses the bytes of each of `count` samples. `to` may be `from`. */
void samples_swap_bytes(void *to, const void *from, int64_t count, int bytes_each);

/* The type of the floats that are so many bytes wide, 4 or 8. */
static inline SampleType real_sample_type(int64_t real_bytes)
{
    return real_bytes == sizeof(float) ? SAMPLE_F32 : SAMPLE_F64;
}
