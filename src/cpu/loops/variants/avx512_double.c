#ifdef __x86_64__
#define LOOPS avx512_double_loops
#define REAL_BYTES 8
#define VECTOR_BYTES 64
#include "cpu/loops/variant.h"
#endif
