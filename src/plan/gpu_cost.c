/* The figures are those of an H100 on PCIe 5; card_slowdown() scales them to another card. */
#include "plan/gpu_cost.h"

#include <stddef.h>

#define CUFFT_START_NANOSECONDS 0.35e9 /* loading it, and the first plan */
#define BUS_BYTE_NANOSECONDS 0.025
#define BAND_NANOSECONDS 2e5
#define STEP_NANOSECONDS 3e4
#define FUSED_POINT_NANOSECONDS 0.008 /* for each real sample of a tile */
#define CUFFT_POINT_NANOSECONDS 0.04  /* likewise; twice that in double precision */

/* Of one core, for each byte of samples. */
#define READ_NANOSECONDS 0.15
#define WRITE_NANOSECONDS 0.3
#define DECODE_NANOSECONDS 1.5
#define ENCODE_NANOSECONDS 3.0

/* Of the arithmetic, when a file's one writer is the limit: the two compete for memory, and wait for each
 * other. */
#define UNHIDDEN_SHARE 0.8

/* The CPUs of the hosts that were timed take this much longer than plan/cost.c reckons. */
#define HOST_SLOWDOWN 1.6

/* The lengths of cuda/line_fft.cuh. */
enum { SHORTEST_FUSED = 256, LONGEST_FUSED = 4096 };

/* The kernels count a tile's points in an int. */
bool gpu_takes_tile(int64_t width, int64_t height)
{
    return size_product(width, height) <= 256 * MIB;
}

/* A mask joins the channels of a pixel, which the GPU finishes at different times. */
bool gpu_takes(const Convolution *convolution, const EngineSettings *settings)
{
    const Stencil *stencil = convolution->stencils;
    const bool has_tile =
        settings->tile_width > 0
            ? gpu_takes_tile(settings->tile_width, settings->tile_height)
            : gpu_takes_tile(next_gpu_length(0, stencil->width, 1), next_gpu_length(0, stencil->height, 1));
    return has_tile && !convolution->result_marking.has_mask &&
           (settings->method == METHOD_AUTO || settings->method == METHOD_FFT);
}

int64_t next_gpu_length(int64_t length, int64_t taps, int64_t results)
{
    if (length >= min64(max64(results + taps - 1, SHORTEST_FUSED), max64(4 * taps, LONGEST_FUSED)))
        return 0;
    int64_t next = max64(2 * length, 1);
    while (next < taps)
        next *= 2;
    return next;
}

double card_slowdown(const CardTraits *card, bool in_double)
{
    const double h100_lane_hertz = 132 * 128 * 1.98e9, h100_bytes_per_second = 3.35e12;
    const double double_load = 0.3; /* the share of its time in which an H100 is busy with doubles */
    const int64_t column_block_bytes = 35 * KIB;
    if (!card)
        return 1;
    const double arithmetic = h100_lane_hertz / (card->multiprocessors * card->lanes * card->hertz);
    /* A lone block of the column pass cannot load while another computes. */
    const double crowding = card->shared_bytes < 2 * column_block_bytes ? 1.3 : 1;
    return fmax(h100_bytes_per_second / card->memory_bytes_per_second,
                arithmetic * (in_double ? double_load * card->double_ratio / 2 : crowding));
}

static bool is_fused_length(int64_t length)
{
    return length >= SHORTEST_FUSED && length <= LONGEST_FUSED && (length & (length - 1)) == 0;
}

static bool needs_cufft(const Tiling *tiling, const ExpectedPasses *expected)
{
    return expected->likely_double || !is_fused_length(tiling->tile[AXIS_X]) ||
           !is_fused_length(tiling->tile[AXIS_Y]);
}

static double source_bytes(const Convolution *convolution)
{
    return (double)convolution->width * (double)convolution->height * convolution->channel_count *
           sample_bytes(convolution->source_type);
}

static double result_bytes(const Convolution *convolution)
{
    return source_bytes(convolution) / sample_bytes(convolution->source_type) *
           sample_bytes(convolution->result_type);
}

static double busy_nanoseconds(const Convolution *convolution, const Tiling *tiling,
                               const ExpectedPasses *expected, const CardTraits *card)
{
    const double bands = (double)divide_up(convolution->height, tiling->band_height);
    const double overlap =
        (bands - 1) * (double)(convolution->stencils->height - 1) / (double)convolution->height;
    const double bus_bytes = source_bytes(convolution) * (1 + overlap) + result_bytes(convolution);
    const double points = (double)round_up(tile_count(tiling, convolution->width, convolution->height), 2) *
                          (double)(tiling->tile[AXIS_X] * tiling->tile[AXIS_Y]) * convolution->channel_count;
    const double each = needs_cufft(tiling, expected)
                            ? CUFFT_POINT_NANOSECONDS * (1 + expected->likely_double)
                            : FUSED_POINT_NANOSECONDS;
    return bands * BAND_NANOSECONDS + bus_bytes * BUS_BYTE_NANOSECONDS +
           points * each * card_slowdown(card, expected->likely_double);
}

double gpu_nanoseconds(const Convolution *convolution, const Tiling *tiling, const ExpectedPasses *expected)
{
    return busy_nanoseconds(convolution, tiling, expected, NULL) +
           needs_cufft(tiling, expected) * CUFFT_START_NANOSECONDS;
}

double gpu_field_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
{
    const bool is_fused =
        !needs_cufft(tiling, &(ExpectedPasses){.likely_double = real_bytes == sizeof(double)});
    const double points = (double)(round_up(tile_count(tiling, convolution->width, convolution->height), 2) *
                                   tiling->tile[AXIS_X] * tiling->tile[AXIS_Y]);
    /* Long lines take more stages, and tall columns are read in narrow strips. */
    const double stretch = (tiling->tile[AXIS_X] > 2048 ? 1.1 : 1) * (tiling->tile[AXIS_Y] > 2048   ? 1.5
                                                                      : tiling->tile[AXIS_Y] > 1024 ? 1.2
                                                                                                    : 1);
    const double each =
        is_fused ? FUSED_POINT_NANOSECONDS * stretch : CUFFT_POINT_NANOSECONDS * real_bytes / sizeof(float);
    return STEP_NANOSECONDS +
           points * each * (tiling->depth > 0 ? (double)(tiling->depth + source_slices(tiling)) : 1);
}

/* By the clock, if convolving a page keeps a thread for `nanoseconds`. The threads share all the work, but
 * a file is written by one at a time, and some are read so too. */
static double run_nanoseconds(const PlanRequest *request, Workload workload, double nanoseconds)
{
    const Convolution *convolution = request->convolution;
    const double reading =
        source_bytes(convolution) * (READ_NANOSECONDS + request->reading.coded * DECODE_NANOSECONDS);
    const double writing = result_bytes(convolution) * WRITE_NANOSECONDS;
    const double encoding = result_bytes(convolution) * request->writing.coded * ENCODE_NANOSECONDS;
    const double in_turn = fmax(request->reading.sequential ? reading : 0, writing) /
                           (double)min64(workload.files, request->threads);
    const double shared = (reading + writing + encoding + nanoseconds) / request->threads;
    return (double)workload.files * (double)workload.pages_per_file *
           fmax(in_turn + UNHIDDEN_SHARE * nanoseconds / request->threads, shared);
}

bool gpu_might_pay(const PlanRequest *request, Workload workload, const Plan *on_cpu)
{
    return CUDA_START_NANOSECONDS + run_nanoseconds(request, workload, 0) <
           run_nanoseconds(request, workload, HOST_SLOWDOWN * on_cpu->nanoseconds);
}

bool gpu_pays(const PlanRequest *request, Workload workload, const Plan *on_cpu, const Plan *on_gpu,
              const CardTraits *card)
{
    const ExpectedPasses expected = expected_passes(request->convolution, METHOD_FFT);
    const double start =
        CUDA_START_NANOSECONDS + needs_cufft(&on_gpu->tiling, &expected) * CUFFT_START_NANOSECONDS;
    const double page = busy_nanoseconds(request->convolution, &on_gpu->tiling, &expected, card);
    /* A card's streams overlap about half of that. */
    const double on_cards = (double)workload.files * (double)workload.pages_per_file * page / 2 /
                            (double)max64(request->settings->device_count, 1);
    return start + fmax(on_cards, run_nanoseconds(request, workload, page)) <
           run_nanoseconds(request, workload, HOST_SLOWDOWN * on_cpu->nanoseconds);
}
