/* Ways to check an option's value and store it in the option's field. Errors do not name the option. */
#pragma once

#include "cli/option_table.h"

/* For any field of the type. */
Setter set_flag;    /* bool */
Setter set_text;    /* const char *, not empty */
Setter set_keyword; /* an enum */
Setter set_finite;  /* double */
Setter set_bytes;   /* int64_t */

/* Each for one option. */
Setter add_kernel, add_hdu, set_zoom, set_missing, set_deconvolution, set_background, set_axes, set_origin,
    set_boundary, set_region, set_type, set_bias, set_alpha, set_nodata, set_output_nodata, set_format,
    set_compression, set_quality, set_devices, set_tile, set_threads, set_shard;
