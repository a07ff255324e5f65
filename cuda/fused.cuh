/* Single-precision convolution in three passes over memory, with our own FFT inside each: rows forward;
 * columns forward, times the spectrum and back; rows back. `planes` holds one complex tile for each pair, and
 * under 2^31 points in all. */
#pragma once

#include "batch.cuh"

/* Once on each device, before any of the rest. */
void fused_start(const Stream &stream);

/* Whether there are kernels for this size. */
bool fused_fits(Tile tile);

/* Spoils `plane`. The spectrum is in an order of its own. */
void fused_spectrum(const Stream &stream, Tile tile, float2 *plane, float2 *spectrum);

/* From planes to planes. */
void fused_convolve_planes(const Stream &stream, const Batch &batch, float2 *planes, const float2 *spectrum);

/* Whether the channel's samples may be plain (plain.cuh). */
bool fused_takes_plainly(const Convolution &convolution, const Channel &channel);

/* From source rows to result rows, as if the samples were plain. Notes in each pair the largest and least
 * sample, which tell whether they were, and the least sum. */
void fused_convolve_plain(const Stream &stream, const Batch &batch, float2 *planes, const float2 *spectrum);
