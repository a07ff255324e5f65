/* CFITSIO, loaded when the first FITS file is met: linking it and the dozens of libraries that it needs would
 * slow the start of every run. */
#pragma once

#include "io/infile.h"

#include <fitsio.h>

/* X(our name, its symbol) */
#define CFITSIO_FUNCTIONS(X) \
    X(open_diskfile, ffdkopn) \
    X(close_file, ffclos) \
    X(status_text, ffgerr) \
    X(move_to_hdu, ffmahd) \
    X(hdu_addresses, ffghadll) \
    X(is_compressed, fits_is_compressed_image) \
    X(image_parameters, ffgiprll) \
    X(read_key, ffgky) \
    X(parse_column_form, ffbnfmll)

typedef struct {
#define DECLARE(name, symbol) __typeof__(symbol) *name;
    CFITSIO_FUNCTIONS(DECLARE)
#undef DECLARE
} Cfitsio;

/* Filled in by the first cfitsio_open. */
extern Cfitsio cfitsio;

/* A file, and the HDU at which it stands, from 0. */
typedef struct {
    fitsfile *file;
    int index;
} Hdu;

/* `infile` must be seekable. Close the file even if this fails. Other threads wait until then: not all builds
 * of CFITSIO are reentrant, and its messages are global in all. */
bool cfitsio_open(Hdu *hdu, const Infile *infile, Error *error);
void cfitsio_close(Hdu *hdu);

/* Whether the status is 0; if not, the error has its text. */
bool hdu_check(const Hdu *hdu, int status, Error *error);

/* A numeric keyword. `value` is left alone if there is none. */
bool hdu_number(const Hdu *hdu, const char *keyword, double *value, Error *error);

/* The same for a size or a count, which is brought into the range from 0 to 2^62. */
bool hdu_size(const Hdu *hdu, const char *keyword, int64_t *value, Error *error);

/* Any keyword's value as text. Returns whether there is one, and leaves "" if not. */
bool hdu_text(const Hdu *hdu, const char *keyword, char text[FLEN_VALUE]);
