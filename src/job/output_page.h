/* The type of a result, and how it marks its holes. */
#pragma once

#include "io/page.h"
#include "plan/geometry.h"

typedef struct {
    FormatId input, output;
    bool output_holds_mask;
} Formats;

bool plan_output_page(OutputPage *output, const InputPage *input, const Geometry *geometry,
                      const SampleSettings *settings, Formats formats, Error *error);
