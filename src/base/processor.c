#include "base/processor.h"

#include "base/size.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const instruction_set_names[] = {"baseline", "avx2", "avx512"};

static Processor processor = {SIMD_BASELINE, MIB};

static void examine(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        processor.instruction_set = SIMD_AVX2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        processor.instruction_set = SIMD_AVX512;
#endif
    const char *limit = getenv("FFTCONV_SIMD");
    for (InstructionSet lesser = SIMD_BASELINE; limit && lesser < SIMD_AVX512; lesser++)
        if (lesser < processor.instruction_set && strcmp(limit, instruction_set_names[lesser]) == 0)
            processor.instruction_set = lesser;
#ifdef _SC_LEVEL2_CACHE_SIZE
    const int64_t cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    processor.cache_bytes =
        cache_bytes > 0 ? clamp64(cache_bytes, 256 * KIB, 2 * MIB) : processor.cache_bytes;
#endif
}

const Processor *this_processor(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, examine);
    return &processor;
}
