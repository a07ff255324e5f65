/* What differs between gcc, clang and nvcc. */
#pragma once

#include <limits.h> /* defines __GLIBC__ */

/* A rule that the CPU and the GPU share. */
#ifdef __CUDACC__
#define SHARED_RULE static inline __host__ __device__
#else
#define SHARED_RULE static inline __attribute__((always_inline))
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PRINTF_LIKE(format_place, first_place) __attribute__((format(printf, format_place, first_place)))

/* Compiles a function for several instruction sets; the loader picks one. ThreadSanitizer cannot start
 * with such functions, Clang 14 cannot call them across files, and other processors have one baseline. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
