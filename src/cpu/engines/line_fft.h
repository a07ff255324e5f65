/* FFTW's forward transform of one contiguous complex line, in either precision. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct {
    void *plan;
    bool in_double;
} LineFft;

/* Any thread may call these. */
bool line_fft_create(LineFft *fft, int64_t length, int real_bytes, Error *error);
void line_fft_destroy(LineFft *fft);

/* Between two different lines, both aligned to 64 bytes. */
void line_fft_run(const LineFft *fft, void *to, void *from);

/* How the plans so far came about: "measured", "estimated", or "none". */
const char *line_fft_plans(void);
