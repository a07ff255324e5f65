/* CFITSIO, loaded when the first FITS file is met: linking it and the dozens of libraries that it needs would
 * slow the start of every run. */
#pragma once

#include "io/source.h"

#include <fitsio.h>

/* X(our name, its symbol) */
#define CFITSIO_FUNCTIONS(X) \
    X(open_diskfile, ffdkopn) \
    X(close_file, ffclos) \
    X(is_reentrant, fits_is_reentrant) \
    X(status_text, ffgerr) \
    X(move_to_hdu, ffmahd) \
    X(hdu_addresses, ffghadll) \
    X(is_compressed, fits_is_compressed_image) \
    X(image_parameters, ffgiprll) \
    X(read_key, ffgky) \
    X(find_column, ffgcno) \
    X(set_scale, ffpscl) \
    X(read_subset, ffgsv)

typedef struct {
#define DECLARE(name, symbol) __typeof__(symbol) *name;
    CFITSIO_FUNCTIONS(DECLARE)
#undef DECLARE
} Cfitsio;

/* Filled in by the first cfitsio_open. */
extern Cfitsio cfitsio;

/* A handle on a seekable source, for one thread at a time. */
fitsfile *cfitsio_open(const Source *source, Error *error);
void cfitsio_close(fitsfile *file);

/* Whether the status is 0; if not, the error has its text. HDUs count from 0. */
bool cfitsio_check(int status, int hdu, Error *error);

/* A numeric keyword of the current HDU. `value` is left alone if there is none. */
bool cfitsio_number(fitsfile *file, const char *keyword, double *value, int hdu, Error *error);
