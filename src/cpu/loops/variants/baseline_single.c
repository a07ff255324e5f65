#define LOOPS baseline_single_loops
#define REAL_BYTES 4
#define VECTOR_BYTES 16
#include "cpu/loops/variant.h"
