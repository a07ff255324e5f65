#include "base/sample.h"

#include <stddef.h>
#include <string.h>

const char *const sample_type_names[] = {"u8", "i8", "u16", "i16", "u32", "i32", "f32", "f64", "f16", NULL};

#define SWAP_EACH(bits) \
    for (int64_t i = 0; i < count; i++) { \
        uint##bits##_t sample; \
        memcpy(&sample, (const char *)from + i * sizeof sample, sizeof sample); \
        sample = __builtin_bswap##bits(sample); \
        memcpy((char *)to + i * sizeof sample, &sample, sizeof sample); \
    }

VECTORISED void samples_swap_bytes(void *to, const void *from, int64_t count, int bytes_each)
{
    if (bytes_each == 2) {
        SWAP_EACH(16)
    } else if (bytes_each == 4) {
        SWAP_EACH(32)
    } else if (bytes_each == 8) {
        SWAP_EACH(64)
    } else if (to != from) {
        memcpy(to, from, (size_t)count);
    }
}
