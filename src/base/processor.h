/* What the loops and the planner need to know of the processor. */
#pragma once

#include <stdint.h>

typedef enum { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } InstructionSet;

extern const char *const instruction_set_names[];

typedef struct {
    InstructionSet instruction_set; /* the best that it has, or a lesser one that $FFTCONV_SIMD names */
    int64_t cache_bytes;            /* that a core has to itself */
} Processor;

const Processor *this_processor(void);
