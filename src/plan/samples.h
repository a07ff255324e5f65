/* What happens to a page's samples: which are holes, and each channel's part. */
#pragma once

#include "base/error.h"
#include "base/raster.h"
#include "base/view.h"
#include "plan/geometry.h"

/* Rounds `*value` to the type, if the type comes near it. */
bool round_to_type(double *value, SampleType type);

/* What marks the holes of a source, once the settings have had their say. */
Marking source_marking(const Raster *source, const SampleSettings *settings);

/* Never QUANTITY_AUTO. */
Quantity source_quantity(const Raster *source, const SampleSettings *settings);

/* Everything but the stencils and the companions. Release with free(convolution->channels). */
bool plan_convolution(Convolution *convolution, const Raster *source, const Raster *result,
                      const Geometry *geometry, const Kernel *kernel, const Settings *settings, Error *error);

/* Whether results depend on the source pixel under the origin, so that bands need their origin rows. */
bool convolution_reads_origin(const Convolution *convolution);
bool channel_reads_origin(const Convolution *convolution, const Channel *channel);

bool convolution_may_have_holes(const Convolution *convolution);

/* Under a negative weight of the kernel, results depend on which weight counts in full. So that tiles agree,
 * the weight image is then read beforehand, to set its `largest`. */
bool convolution_needs_largest_weight(const Convolution *convolution);
double largest_weight(const Companion *weight, const View *view);
