/* What a page says about itself beside its samples, in a form that every format can read and write. */
#pragma once

#include "base/memory.h"

typedef enum { RESOLUTION_NONE, RESOLUTION_ASPECT, RESOLUTION_PER_INCH, RESOLUTION_PER_CM } ResolutionUnit;

typedef struct {
    char *key,
        *value; /* UTF-8. Keys are PNG's: Title, Author, Description, Copyright, Software, Comment... */
} TextEntry;

typedef struct {
    Buffer icc_profile, xmp;
    Buffer exif;     /* a whole TIFF structure from its byte-order mark on, as in PNG's eXIf */
    int orientation; /* 1 to 8 as in TIFF and EXIF; 0 if the file does not say */
    ResolutionUnit resolution_unit;
    double resolution[2]; /* by axis */
    TextEntry *texts;
    int text_count;
    const char *placement; /* "georeference" or "WCS" if the page has one; only its own format holds it */
    void *native;          /* whatever else the reader keeps for a writer of the same format; the reader's */
} Metadata;

bool metadata_add_text(Metadata *metadata, const char *key, const char *value, Error *error);
void metadata_free(Metadata *metadata);
