/* Ways to check an option's value and store it in the option's field. Errors do not name the option. */
#pragma once

#include "cli/option_table.h"

/* For any field of the type. */
Setter set_flag;    /* bool */
Setter set_text;    /* const char *, not empty */
Setter set_keyword; /* an enum */
Setter set_finite;  /* double */
Setter set_number;  /* double, NaN and the infinities too */
Setter set_count;   /* int, from 1 to the option's `most` */
Setter set_bytes;   /* int64_t */

/* Each for one option. */
Setter add_kernel, add_hdu, set_zoom, set_missing, set_deconvolution, set_axes, set_origin, set_boundary,
    set_region, set_nodata, set_format, set_compression, set_device, set_tile, set_shard;
