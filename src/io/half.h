/* Half-precision samples, which exist only in files. */
#pragma once

#include "base/view.h"

/* Whether a half holds this number exactly. */
bool half_holds(double value);

/* Rounds to nearest even, saturates at 65,504 and keeps NaN. Only samples that equal `nodata`, which is NaN
 * or a number that a half holds, come out as it. `to` may be `from`. */
void halves_from_floats(void *to, const void *from, int64_t count, float nodata);

/* The same in place: the view of f32 becomes one of f16. It is interleaved, or its lines have no gaps. */
void view_narrow_to_half(View *view, float nodata);
