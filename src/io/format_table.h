/* What reader.c and writer.c know about each file format. */
#pragma once

#include "io/format.h"

#define SIGNATURE_BYTES 16

typedef struct {
    const char *bytes; /* a question mark stands for any byte, and a space for any blank or a # */
    int length;
} Signature;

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
