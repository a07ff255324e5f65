/* What a page says about itself beside its samples, in a form that every format can read and write. */
#pragma once

#include "base/memory.h"

typedef enum { RESOLUTION_NONE, RESOLUTION_ASPECT, RESOLUTION_PER_INCH, RESOLUTION_PER_CM } ResolutionUnit;

/* Keys are PNG's: Title, Author, Description, Copyright, Software, Comment... Values keep the bytes that the
 * file had, since few formats say which encoding that is. */
typedef struct {
    char *key, *value;
    char *language, *translated_key; /* as in PNG's iTXt; mostly NULL */
} TextEntry;

typedef struct {
    Buffer icc_profile;
    Buffer xmp;  /* as read: write it through xmp_for_output */
    Buffer exif; /* as read, from its byte-order mark on: write it through exif_for_output */
    Buffer iptc; /* IPTC-IIM records */

    int orientation; /* 1 to 8 as in TIFF and EXIF; 0 if the file does not say */
    ResolutionUnit resolution_unit;
    double resolution[2]; /* by axis */

    double gamma; /* sample = light ^ gamma, so about 0.45455; 0 if the file does not say */
    bool has_chromaticities;
    double chromaticities[8]; /* x and y of white, red, green and blue */
    bool is_srgb;
    int srgb_intent;

    TextEntry *texts;
    int text_count;

    const char *placement; /* "georeference" or "WCS" if the page has one; only its own format holds it */
    void *native;          /* whatever else the reader keeps for a writer of the same format; the reader's */
} Metadata;

/* Copies the strings. */
bool metadata_add_text(Metadata *metadata, const char *key, const char *value, Error *error);

/* The same, for an entry that may name its language. */
bool metadata_add_entry(Metadata *metadata, const TextEntry *entry, Error *error);

/* Frees the text, EXIF, XMP and IPTC. */
void metadata_strip(Metadata *metadata);

void metadata_free(Metadata *metadata);

/* Embedded EXIF, XMP and IPTC. Previews never reach an output, since they show the unconvolved picture. */

#define EXIF_LABEL "Exif\0" /* with its NUL, stands before the structure in JPEG and in some PNG files */

/* Unless the page already has one, keeps a copy of the structure and takes from it the orientation, and the
 * resolution if no true one is known. */
bool exif_adopt(Metadata *metadata, const void *structure, int64_t length, Error *error);

/* Unless the page already has one, keeps a copy of the packet. */
bool xmp_adopt(Metadata *metadata, const void *packet, int64_t length, Error *error);

/* Likewise for the IPTC records, which are bare or among Photoshop's "8BIM" resources. */
bool iptc_adopt(Metadata *metadata, const uint8_t *resources, int64_t length, Error *error);

/* Each fills an empty buffer with the block as it is true of a result of this size, or leaves it empty if
 * there is nothing to say. The EXIF holds the page's orientation. */
bool exif_for_output(const Metadata *metadata, int64_t width, int64_t height, Buffer *structure,
                     Error *error);
bool xmp_for_output(const Metadata *metadata, int64_t width, int64_t height, Buffer *packet, Error *error);

/* Appends the IPTC records, if there are any, as a Photoshop resource. */
bool iptc_as_resource(const Metadata *metadata, Buffer *resources, Error *error);
