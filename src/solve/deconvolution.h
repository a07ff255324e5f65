/* Richardson-Lucy on a volume, channel by channel and block by block. */
#pragma once

#include "solve/volume.h"

/* Whether the data's least sample or largest weight matters, wherever it lies. */
bool deconvolution_reads_all(const Raster *image, bool has_weight);

/* Fails if the kernel is no PSF. */
bool plan_deconvolution(VolumePlan *plan, const Volume *volume, Error *error);

/* Sets `*used` if it is a card. */
bool deconvolve(const Volume *volume, Worker *worker, Tally *tally, Backend *used, Error *error);
