/* The warning that much of an output has saturated, and its remedy. */
#pragma once

#include "io/writer.h"
#include "kernel/kernel.h"

/* All zero before the first page. */
typedef struct {
    double samples, saturated; /* of colour, in all pages */
    /* Of the page where the most saturated: */
    int64_t most;
    SampleType type;
    Remedy remedy;
} Saturation;

void saturation_add(Saturation *saturation, const OutputPage *page, const Tally *tally, const Kernel *kernel,
                    const SampleSettings *settings);

void saturation_warn(const Saturation *saturation, const Writer *writer);
