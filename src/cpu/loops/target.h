/* The types and the instruction set of the variant being compiled. */
#pragma once

#include <stdint.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#if REAL_BYTES == 4
typedef float Real;
typedef int32_t RealSized; /* counters and flags as wide as a Real vectorise without conversions */
typedef uint32_t __attribute__((may_alias)) RealBits;
#else
typedef double Real;
typedef int64_t RealSized;
typedef uint64_t __attribute__((may_alias)) RealBits;
#endif

#include "base/sample_rules.h"
#include "cpu/loops/loops.h"
#include "plan/tiling.h"

#if VECTOR_BYTES == 64
#define INSTRUCTION_SET "avx512"
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,fma")))
#elif VECTOR_BYTES == 32
#define INSTRUCTION_SET "avx2"
#define TARGET __attribute__((target("avx2,fma")))
#else
#define INSTRUCTION_SET "baseline"
#define TARGET
#endif

#define LOOP static TARGET
#define INLINE_LOOP ALWAYS_INLINE TARGET
#define SEPARATE_LOOP LOOP __attribute__((noinline))

/* For a loop whose input may be its output. Clang would take that for an overlap, and not use vectors. */
#define IN_PLACE _Pragma("omp simd")

/* Given a count, Clang would unroll before inlining has made the loop's length known. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 18")
#endif

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Real)), may_alias));
typedef RealBits VectorBits __attribute__((vector_size(VECTOR_BYTES)));
enum { LANES = VECTOR_BYTES / sizeof(Real) };

#define SIGN_BIT ((RealBits)1 << (8 * sizeof(Real) - 1))

LOOP void fill(void *line, int64_t count, double value)
{
    for (int64_t i = 0; i < count; i++)
        ((Real *)line)[i] = (Real)value;
}

/* A tile's rows are too short and too far apart for the processor to see them coming. */
enum { PREFETCH_ROWS_AHEAD = 1, PREFETCH_BYTES = 8192 };
enum { BYTES_IN_FLIGHT = 1536 }; /* from memory; a Zen 3 drops further prefetches until some have arrived */

INLINE_LOOP void prefetch(const void *start, int64_t bytes)
{
    for (int64_t offset = 0; offset < min64(bytes, PREFETCH_BYTES); offset += LINE_ALIGNMENT)
        __builtin_prefetch((const char *)start + offset);
}

/* Saves fetching a cache line that is about to be overwritten whole. `to` is aligned. */
INLINE_LOOP void store_past_cache(Real *to, Vector value)
{
#if !defined(__x86_64__)
    *(Vector *)to = value;
#elif VECTOR_BYTES == 64
    _mm512_stream_ps((float *)to, (__m512)value);
#elif VECTOR_BYTES == 32
    _mm256_stream_ps((float *)to, (__m256)value);
#else
    _mm_stream_ps((float *)to, (__m128)value);
#endif
}

/* Before another thread may read them. */
INLINE_LOOP void finish_stores_past_cache(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}

/* For a vector with several uses, which gcc would otherwise load again for each. */
INLINE_LOOP Vector load_once(const Real *from)
{
    Vector value = *(const Vector *)from;
#ifdef __x86_64__
    __asm__("" : "+v"(value));
#endif
    return value;
}
