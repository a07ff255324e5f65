#include "cpu/loops/loops.h"

#include "base/processor.h"

extern const Loops baseline_single_loops, baseline_double_loops;
extern const Loops avx2_single_loops, avx2_double_loops, avx512_single_loops, avx512_double_loops;

static const Loops *const variants[][2] = {
    [SIMD_BASELINE] = {&baseline_single_loops, &baseline_double_loops},
#ifdef __x86_64__
    [SIMD_AVX2] = {&avx2_single_loops, &avx2_double_loops},
    [SIMD_AVX512] = {&avx512_single_loops, &avx512_double_loops},
#endif
};

const Loops *single_loops(void)
{
    return variants[this_processor()->instruction_set][0];
}

const Loops *double_loops(void)
{
    return variants[this_processor()->instruction_set][1];
}
