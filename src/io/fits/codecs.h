/* The codecs of FITS tiles. A decoder is false for bytes that are not exactly `count` values. */
#pragma once

#include "base/sample.h"
#include "base/size.h"

#include <endian.h>
#include <string.h>

/* How many readable bytes must follow a stream, so that a reader need not check every step. */
#define BITS_PADDING_BYTES 16

/* A stream of bits, the highest of each byte first. */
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

/* Of up to 8 bytes, the most significant first. */
static inline uint64_t big_endian_at(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

/* FITS integers of one byte are unsigned, and wider ones signed. */
static inline int32_t fits_integer(uint64_t bits, int bytes)
{
    return bytes == 1 ? (uint8_t)bits : bytes == 2 ? (int16_t)bits : (int32_t)bits;
}

/* A float of 4 bytes or of 8. */
static inline double fits_real(uint64_t bits, int bytes)
{
    const union {
        uint64_t bits;
        double value;
    } wide = {bits};
    const union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    return bytes == 4 ? narrow.value : wide.value;
}

/* From big-endian values of `bytes` each. If `shuffled`, all their first bytes come first, and so on. */
void unpack_integers(const uint8_t *packed, int64_t count, int bytes, bool shuffled, int32_t *values);
void unpack_reals(const uint8_t *packed, int64_t count, int bytes, bool shuffled, SampleType type,
                  void *samples);

/* The bytes are padded as for Bits. */
bool rice_decode(const uint8_t *bytes, int64_t length, int64_t block, int value_bytes, int32_t *values,
                 int64_t count);

/* A Haar transform in integers, whose bit planes are coded as quadtrees. Leaves the values as int64_t at the
 * start of `work`; those of a lossy tile may be beyond their type's range. The bytes are padded as for Bits.
 */
bool hcompress_decode(const uint8_t *bytes, int64_t length, bool smooths, int64_t count, void *work);
enum { HCOMPRESS_WORK_BYTES = 12 }; /* for each value */

/* IRAF's line lists, for masks. */
bool plio_decode(const uint8_t *bytes, int64_t length, int32_t *values, int64_t count);

/* The offsets from 0 to 1 that were added to a tile's floats before they were rounded. */
typedef struct {
    int seed, place;
    const float *table;
} Dither;

enum { DITHER_PERIOD = 10000 };

Dither dither_start(int64_t seed);

static inline double dither_next(Dither *dither)
{
    if (dither->place == DITHER_PERIOD)
        *dither = dither_start(dither->seed + 1);
    return dither->table[dither->place++];
}
