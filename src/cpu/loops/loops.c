#include "cpu/loops/loops.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

extern const Loops baseline_single_loops, baseline_double_loops;
extern const Loops avx2_single_loops, avx2_double_loops, avx512_single_loops, avx512_double_loops;

static const Loops *chosen_single, *chosen_double;

/* Takes a better variant, unless the one before was asked for by name. */
static void upgrade(const Loops *in_single, const Loops *in_double)
{
    const char *limit = getenv("FFTCONV_SIMD");
    if (chosen_single && limit && strcmp(limit, chosen_single->instruction_set) == 0)
        return;
    chosen_single = in_single;
    chosen_double = in_double;
}

static void choose(void)
{
    upgrade(&baseline_single_loops, &baseline_double_loops);
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return;
    upgrade(&avx2_single_loops, &avx2_double_loops);
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        upgrade(&avx512_single_loops, &avx512_double_loops);
#endif
}

static pthread_once_t choice = PTHREAD_ONCE_INIT;

const Loops *single_loops(void)
{
    pthread_once(&choice, choose);
    return chosen_single;
}

const Loops *double_loops(void)
{
    pthread_once(&choice, choose);
    return chosen_double;
}
