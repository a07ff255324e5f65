/* Richardson-Lucy on a volume, channel by channel and block by block. */
#pragma once

#include "solve/volume.h"

/* Fails if the kernel is no PSF. */
bool plan_deconvolution(VolumePlan *plan, const Volume *volume, Error *error);

/* Sets `*used` if it is a card. */
bool deconvolve(const Volume *volume, Worker *worker, Tally *tally, Backend *used, Error *error);
