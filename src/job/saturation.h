#pragma once

#include "io/writer.h"
#include "kernel/kernel.h"

/* If over 1% of an output's samples did not fit its type: says so, and what would have kept them. */
void warn_about_saturation(const Writer *writer, const Tally *tally, const Kernel *kernel,
                           const SampleSettings *settings);
