/* What reader.c and writer.c know about each file format. */
#pragma once

#include "io/format.h"

#define SIGNATURE_BYTES 16

typedef struct {
    const char *bytes; /* a question mark stands for any byte, and a space for any blank or a # */
    int length;
} Signature;

typedef enum {
    HOLDS_PAGES = 1 << 0,
    HOLDS_BANDS = 1 << 1, /* any number of channels, not only grey or RGB */
    HOLDS_ALPHA = 1 << 2,
    HOLDS_CMYK = 1 << 3,
    HOLDS_MASK = 1 << 4,
    HOLDS_NODATA = 1 << 5,
    TAKES_QUALITY = 1 << 6,
    STRAIGHTENS_ALPHA = 1 << 9, /* premultiplied colour is divided by alpha */
    HOLDS_FRAMES = 1 << 8,      /* whole images, one after the other */
    NARROWS_HALVES = 1 << 7,    /* its writer takes the pieces of an f16 page as f32 */
} FormatTrait;

typedef struct {
    const char *title; /* for messages */
    const char *suffixes[12];
    Signature signatures[10];
    const FormatReader *reader; /* both NULL if the format was left out of this build */
    const FormatWriter *writer;
    const char *library; /* that an optional format needs */
    unsigned traits;     /* FormatTraits */
    unsigned types;      /* that can be written: a bit for each SampleType */
    unsigned codecs;     /* a bit for each Codec that may be asked for */
} Format;

/* By FormatId. */
extern const Format formats[];

/* The format of a file that starts with these bytes, or FORMAT_AUTO with an error that says what it is. */
FormatId format_by_signature(const uint8_t *bytes, int64_t length, Error *error);

bool format_check_built(FormatId format, Error *error);
