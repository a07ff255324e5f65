/* Makes the header of each part of an OpenEXR output. */
#pragma once

#include "io/exr/part.h"

typedef struct {
    char text[16];
} ChannelName;

/* The name of a plane: the source's, or else one made in `made`. */
const char *header_channel_name(const OutputPage *page, int plane, ChannelName *made);

bool header_add_part(exr_context_t context, const Writer *writer, int page, Error *error);
