/* What the user can change to get round an error or a warning. The program words it, in cli/console.c, since
 * only it knows what the options are called. */
#pragma once

#include <stdint.h>

typedef enum {
    REMEDY_NONE,
    /* Files. */
    REMEDY_NAME_AXES,
    REMEDY_SLICES_AS_PAGES,
    REMEDY_PICK_HDUS,
    REMEDY_NO_HDUS,
    REMEDY_OTHER_OUTPUT,
    REMEDY_NAME_FORMAT,
    REMEDY_QUALITY,
    REMEDY_NO_QUALITY,
    REMEDY_DEFLATE,
    REMEDY_NO_COMPRESSION,
    /* Kernels and geometry. */
    REMEDY_NORMALIZE,
    REMEDY_NORMALIZE_ABS,
    REMEDY_KEEP_SUM,
    REMEDY_KERNEL_FOR_EACH,
    REMEDY_GIVE_ORIGIN,
    REMEDY_ZOOM_TO_IMAGE,
    REMEDY_GIVE_ZOOM,
    REMEDY_OTHER_MODE,
    REMEDY_OTHER_REGION,
    REMEDY_FEWER_SHARDS,
    /* Samples. */
    REMEDY_NAME_ALPHA,
    REMEDY_NO_COMBINING,
    REMEDY_OUTPUT_NODATA,
    REMEDY_MARK_MISSING,
    REMEDY_U8,
    REMEDY_U8_OR_U16,
    REMEDY_F16_OR_F32,
    REMEDY_F32,
    REMEDY_RESCALE,
    REMEDY_ABSOLUTE,
    REMEDY_LARGER_BIAS,
    REMEDY_SMALLER_GAIN,
    /* Engines. */
    REMEDY_ANY_METHOD,
    REMEDY_LARGER_TILE,
    REMEDY_CPU,
    REMEDY_MORE_MEMORY,
} Remedy;

typedef struct {
    Remedy remedy, alternative;
    int64_t needed_bytes; /* with REMEDY_MORE_MEMORY; 0 if not known */
} Advice;
