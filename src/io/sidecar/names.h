/* Where the sidecars of an image lie. */
#pragma once

#include "io/page.h"

#include <limits.h>

typedef enum {
    SIDECAR_AUX,
    SIDECAR_MASK,
    SIDECAR_OVERVIEWS,
    SIDECAR_PROJECTION,
    SIDECAR_WORLD,        /* x.tfw; these three are in the order in which GDAL tries them */
    SIDECAR_LONG_WORLD,   /* x.tifw */
    SIDECAR_COMMON_WORLD, /* x.wld */
    SIDECAR_KINDS
} SidecarKind;

static inline bool format_has_sidecars(FormatId format)
{
    return format == FORMAT_TIFF || format == FORMAT_PNG || format == FORMAT_JPEG || format == FORMAT_PNM;
}

/* Whether there is such a file, with its suffix in lower or in upper case. If there is none, `path` is the
 * name that a new one should get, or empty if it can have none. */
bool sidecar_exists(const char *image, SidecarKind kind, char path[PATH_MAX]);

/* False if the image's directory is known to hold no sidecar. This keeps a large batch from looking for each
 * one, which takes as long as convolving a tiny image. */
bool sidecars_may_exist(const char *image, bool is_output);
