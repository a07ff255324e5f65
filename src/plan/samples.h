/* What happens to a page's samples: the result's type, how holes are marked, and each channel's part. */
#pragma once

#include "io/page.h"
#include "plan/geometry.h"

typedef struct {
    FormatId input, output;
    bool output_holds_mask;
} Formats;

bool plan_output_page(OutputPage *output, const InputPage *input, const Geometry *geometry,
                      const SampleSettings *settings, Formats formats, Error *error);

/* Everything but the stencils. Release with free(convolution->channels). */
bool plan_convolution(Convolution *convolution, const OutputPage *output, const Geometry *geometry,
                      const Kernel *kernel, const Settings *settings, Error *error);

/* Whether results depend on the source pixel under the origin, so that bands need their origin rows. */
bool convolution_reads_origin(const Convolution *convolution);

bool convolution_may_have_holes(const Convolution *convolution);
