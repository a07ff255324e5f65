/* The EXIF, XMP and IPTC blocks that files embed: what they tell a reader, and how a writer keeps them true.
 * Previews never reach an output, since they show the picture as it was before it was blurred. */
#pragma once

#include "io/metadata.h"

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
