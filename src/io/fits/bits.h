/* A stream of bits, the highest of each byte first. */
#pragma once

#include "base/compiler.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How many readable bytes must follow a stream, so that a reader need not check every step. */
#define BITS_PADDING_BYTES 16

typedef struct {
    const uint8_t *bytes;
    int64_t position, end; /* in bits */
} Bits;

/* At least the next 57 bits, from the top. */
ALWAYS_INLINE uint64_t bits_peek(const Bits *bits)
{
    uint64_t word;
    memcpy(&word, bits->bytes + (bits->position >> 3), sizeof word);
    return be64toh(word) << (bits->position & 7);
}

/* Up to 32. */
ALWAYS_INLINE uint32_t bits_take(Bits *bits, int count)
{
    const uint64_t word = bits_peek(bits);
    bits->position += count;
    return (uint32_t)(word >> 32 >> (32 - count));
}

/* Some writers fill a word after the last bit. */
static inline bool bits_used_up(const Bits *bits)
{
    return bits->position <= bits->end && bits->end - bits->position < 64;
}
