/* Fields that stay on a card. */
#pragma once

#include "field_tiles.cuh"

#include <new>

/* On the calling thread's device. Its own buffers take about a quarter of `most_bytes` at most, and it leaves
 * the rest in `room_bytes`. */
FieldDevice *open_card_fields(int device, const FieldShape &shape, Tile tile, int64_t most_bytes);

template <typename Action> bool catch_failure(Error *error, Action action)
{
    try {
        action();
        return true;
    } catch (const Error &cause) {
        *error = cause;
    } catch (const std::bad_alloc &) {
        error_set(error, "out of memory");
    }
    return false;
}
