#define LOOPS baseline_double_loops
#define REAL_BYTES 8
#define VECTOR_BYTES 16
#include "cpu/loops/variant.h"
