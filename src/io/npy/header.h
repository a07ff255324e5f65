/* The start of a NumPy .npy file: a magic string, a length, and a Python dictionary. */
#pragma once

#include "io/raw.h"

typedef enum { NPY_AS_SAMPLES, NPY_BOOL, NPY_HALF, NPY_INT64, NPY_UINT64 } NpyStorage;

typedef struct {
    Raster raster;
    NpyStorage storage;
    bool big_endian, fortran_order;
    bool has_channel_axis; /* even if it is of length 1 */
} NpyHeader;

/* Reads up to the first sample. */
bool npy_read_header(Infile *infile, NpyHeader *header, Error *error);

/* For samples in C order and this machine's byte order. */
bool npy_write_header(Outfile *outfile, const Raster *raster, bool has_channel_axis, Error *error);
