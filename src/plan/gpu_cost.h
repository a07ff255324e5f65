/* What a GPU can do, how long it takes, and whether that beats the CPU. None of it touches CUDA. */
#pragma once

#include "base/card.h"
#include "plan/passes.h"
#include "plan/plan.h"

/* What CUDA's driver and cuFFT keep resident on the host. */
#define GPU_HOST_BYTES (640 * MIB)

#define CUDA_START_NANOSECONDS 0.28e9 /* with its end */

/* A band is one trip to the card, which takes a fraction of a millisecond however small it is. */
#define LEAST_GPU_BAND_SAMPLES (4 * MIB)

/* On their way through one card: going up, being convolved or coming down, and being written. */
#define BANDS_PER_GPU 3

bool gpu_takes(const Convolution *convolution, const EngineSettings *settings);
bool gpu_takes_tile(int64_t width, int64_t height);

/* The next transform length worth trying along an axis, or 0. The first comes after 0. */
int64_t next_gpu_length(int64_t length, int64_t taps, int64_t results);

/* The transfers and the arithmetic of a whole page. */
double gpu_nanoseconds(const Convolution *convolution, const Tiling *tiling, const ExpectedPasses *expected);

/* One step on fields: of a plane, or of as many slices as a tile is deep. */
double gpu_field_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes);

/* How many times as long a card takes as the H100 that the other functions assume. NULL is that card. */
double card_slowdown(const CardTraits *card, bool in_double);

/* A run is taken to be so many files of so many pages and kernels, all like the one at hand. */
typedef struct {
    int64_t files, pages_per_file;
} Workload;

/* Whether the GPU could pay if it took no time but its start-up's. */
bool gpu_might_pay(const PlanRequest *request, Workload workload, const Plan *on_cpu);
bool gpu_pays(const PlanRequest *request, Workload workload, const Plan *on_cpu, const Plan *on_gpu,
              const CardTraits *card);
