/* The type, range and marks of a result, which follow from its source, the settings and the output's format;
 * and the warning that the type was too narrow. */
#pragma once

#include "io/writer.h"
#include "plan/geometry.h"

/* What all pages of one output have in common. */
typedef struct {
    const Settings *settings;
    const char *path;
    FormatId input_format, format;
    bool records_meaning; /* nodata, scale and offset, in the file or beside it */
    bool sums_to_zero;    /* the kernel of any page or channel does */
    bool has_companions;  /* a weight image or a mask, which may add holes */
} OutputRules;

/* The result borrows from `input`. */
bool plan_output_page(OutputPage *output, const InputPage *input, const Geometry *geometry,
                      const OutputRules *rules, Error *error);

/* All zero before the first page. */
typedef struct {
    double samples, saturated; /* of colour, in all pages */
    /* Of the page where the most saturated: */
    int64_t most;
    SampleType type;
    Remedy remedy;
} Saturation;

void saturation_add(Saturation *saturation, const OutputPage *page, int64_t like_pages, const Tally *tally,
                    const Kernel *kernel, const SampleSettings *settings);

void saturation_warn(const Saturation *saturation, const Writer *writer);
