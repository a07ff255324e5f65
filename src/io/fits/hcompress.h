/* Decodes a tile of HCOMPRESS: a Haar transform in integers, whose bit planes are coded as quadtrees. */
#pragma once

#include "base/size.h"

#include <stdbool.h>

static inline int64_t hcompress_work_bytes(int64_t count)
{
    return size_product(count, 12);
}

/* Leaves the values as int64_t at the start of `work`. Those of a lossy tile may be beyond their type's
 * range. False for bytes that are not exactly `count` values. The bytes are padded as for Bits. */
bool hcompress_decode(const uint8_t *bytes, int64_t length, bool smooths, int64_t count, void *work);
