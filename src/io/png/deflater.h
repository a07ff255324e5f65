/* Raw deflate by either of two libraries: ISA-L is many times faster, and zlib finds more matches. */
#pragma once

#include "base/memory.h"

#include <isa-l/igzip_lib.h>
#include <zlib.h>

enum { DEFLATE_WINDOW_BITS = 15, ZLIB_STATE_BYTES = 288 * 1024 };

/* All zero is ready to be started. */
typedef struct {
    bool uses_zlib;
    z_stream zlib;
    struct isal_zstream isal;
    uint8_t isal_memory[ISAL_DEF_LVL1_MEDIUM];
} PngDeflater;

/* Matches reach back 2^window_bits bytes at most. */
void png_deflater_start_isal(PngDeflater *deflater, int window_bits);

/* Allocates ZLIB_STATE_BYTES, until the deflater is stopped. */
bool png_deflater_start_zlib(PngDeflater *deflater, int level, int strategy, Error *error);

/* Appends what is ready. A flush appends all, and ends on a whole byte with the stream left open. */
bool png_deflater_feed(PngDeflater *deflater, uint8_t *bytes, uint32_t length, bool flush, Buffer *deflated,
                       Error *error);

void png_deflater_stop(PngDeflater *deflater);
