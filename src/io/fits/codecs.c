#include "io/fits/codecs.h"

#include <pthread.h>

ALWAYS_INLINE uint64_t packed_value(const uint8_t *packed, int64_t count, int bytes, bool shuffled, int64_t i)
{
    uint64_t value = 0;
    for (int rank = 0; rank < bytes; rank++)
        value = value << 8 | packed[shuffled ? rank * count + i : i * bytes + rank];
    return value;
}

/* A loop for each size, so that the compiler can vectorise it. */
#define UNPACK_EACH(size, to, convert) \
    for (int64_t i = 0; bytes == (size) && i < count; i++) \
    (to)[i] = convert(packed_value(packed, count, size, shuffled, i), size)

VECTORISED void unpack_integers(const uint8_t *restrict packed, int64_t count, int bytes, bool shuffled,
                                int32_t *restrict values)
{
    UNPACK_EACH(1, values, fits_integer);
    UNPACK_EACH(2, values, fits_integer);
    UNPACK_EACH(4, values, fits_integer);
}

VECTORISED void unpack_reals(const uint8_t *restrict packed, int64_t count, int bytes, bool shuffled,
                             SampleType type, void *restrict samples)
{
    if (type == SAMPLE_F32) {
        UNPACK_EACH(4, (float *)samples, fits_real);
        UNPACK_EACH(8, (float *)samples, fits_real);
    } else {
        UNPACK_EACH(4, (double *)samples, fits_real);
        UNPACK_EACH(8, (double *)samples, fits_real);
    }
}

/* The high part as that many zeros and a one, then the low bits as they are. */
ALWAYS_INLINE uint32_t take_rice_code(Bits *bits, int low_bits)
{
    uint32_t high = 0;
    uint64_t word = bits_peek(bits);
    for (; word >> 32 == 0 && bits->position <= bits->end; word = bits_peek(bits)) {
        high += 32;
        bits->position += 32;
    }
    const int zeros = __builtin_clzll(word | UINT64_C(1) << 32);
    bits->position += zeros + 1 + low_bits;
    return (high + (uint32_t)zeros) << low_bits | (uint32_t)(word << (zeros + 1) >> 32 >> (32 - low_bits));
}

/* Each block says how its differences are coded: not at all if they are 0, by Rice codes, or in full. */
VECTORISED bool rice_decode(const uint8_t *bytes, int64_t length, int64_t block, int value_bytes,
                            int32_t *values, int64_t count)
{
    const int mode_bits = 3 + value_bytes / 2, in_full = value_bytes == 1 ? 6 : value_bytes == 2 ? 14 : 25;
    Bits bits = {bytes, 0, 8 * length};
    uint32_t value = bits_take(&bits, 8 * value_bytes);
    for (int64_t i = 0; i < count;) {
        const int low_bits = (int)bits_take(&bits, mode_bits) - 1;
        if (low_bits > in_full || bits.position > bits.end)
            return false;
        for (const int64_t end = i + min64(block, count - i); i < end; i++) {
            const uint32_t folded = low_bits < 0          ? 0
                                    : low_bits == in_full ? bits_take(&bits, 8 * value_bytes)
                                                          : take_rice_code(&bits, low_bits);
            if (bits.position > bits.end)
                return false;
            value += (folded >> 1) ^ -(folded & 1);
            values[i] = fits_integer(value, value_bytes);
        }
    }
    return bits_used_up(&bits);
}

typedef enum {
    PLIO_ZEROS,
    PLIO_SET_HIGH,
    PLIO_RAISE,
    PLIO_LOWER,
    PLIO_HIGHS,
    PLIO_ZEROS_THEN_HIGH,
    PLIO_RAISE_AND_PUT,
    PLIO_LOWER_AND_PUT
} PlioStep;

static int64_t word_at(const uint8_t *bytes, int64_t index)
{
    return (int64_t)big_endian_at(bytes + 2 * index, 2);
}

/* The list starts with its length and the place of its first step, in an older or a newer form. */
static bool find_plio_steps(const uint8_t *bytes, int64_t words, int64_t *first, int64_t *end)
{
    const bool is_old = words >= 3 && (int16_t)word_at(bytes, 2) > 0;
    if (!is_old && words < 5)
        return false;
    *first = is_old ? 3 : word_at(bytes, 1);
    *end = is_old ? word_at(bytes, 2) : word_at(bytes, 3) + (word_at(bytes, 4) << 15);
    return *first <= *end && *end <= words;
}

bool plio_decode(const uint8_t *bytes, int64_t length, int32_t *values, int64_t count)
{
    int64_t next = 0, end = 0, done = 0, high = 1;
    if (!find_plio_steps(bytes, length / 2, &next, &end))
        return false;
    memset(values, 0, (size_t)count * sizeof *values);
    while (next < end) {
        const PlioStep step = (PlioStep)(word_at(bytes, next) >> 12);
        const int64_t amount = word_at(bytes, next++) & 0xfff;
        const bool is_run = step == PLIO_ZEROS || step == PLIO_HIGHS || step == PLIO_ZEROS_THEN_HIGH;
        const int64_t covered = is_run ? amount : step >= PLIO_RAISE_AND_PUT;
        if (step > PLIO_LOWER_AND_PUT || covered > count - done || (step == PLIO_SET_HIGH && next == end))
            return false;
        if (step == PLIO_SET_HIGH)
            high = amount + (word_at(bytes, next++) << 12);
        else if (!is_run)
            high += step == PLIO_RAISE || step == PLIO_RAISE_AND_PUT ? amount : -amount;
        const int64_t highs = step == PLIO_HIGHS ? covered : min64(covered, step != PLIO_ZEROS);
        done += covered;
        for (int64_t i = done - highs; i < done; i++)
            values[i] = (int32_t)high;
    }
    return true;
}

static float dither_table[DITHER_PERIOD];

/* Park and Miller's generator, as the standard prescribes. */
static void fill_dither_table(void)
{
    int64_t state = 1;
    for (int i = 0; i < DITHER_PERIOD; i++) {
        state = state * 16807 % INT32_MAX;
        dither_table[i] = (float)((double)state / INT32_MAX);
    }
}

Dither dither_start(int64_t seed)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_dither_table);
    const int first = (int)(seed % DITHER_PERIOD);
    return (Dither){first, (int)(dither_table[first] * 500), dither_table};
}
