/* Richardson-Lucy on a volume, channel by channel and block by block. */
#include "gpu/gpu.h"
#include "plan/samples.h"
#include "solve/channel.h"
#include "solve/cpu_fields.h"
#include "solve/psf.h"

#include <math.h>

/* Single precision keeps the error bound while the data's range is under this, */
#define SINGLE_RANGE 2e4
/* and while every result sheds at least this share of its light on data. */
#define SINGLE_SENSITIVITY 1e-3

/* The work on one channel of a volume. */
typedef struct {
    const Volume *volume;
    ChannelSamples samples;
    Psf psf;
    Blocks blocks;
    FieldShape shape;
    TilePlan tiles[2];
    Iteration iterations[MAX_DEVICES]; /* by device */
    Exported exported[MAX_DEVICES];    /* likewise; the first gets the total */
    int device_count;
    bool is_on_cards;
    Store estimates[2]; /* of the round before and of this one, in turn */
    int round;
} Deconvolution;

static bool is_deconvolved(const Channel *channel)
{
    return !role_is_copied(channel->role);
}

static const Stencil *stencil_of(const Volume *volume, int channel)
{
    return &volume->convolution.stencils[volume->convolution.channels[channel].stencil];
}

static bool begin_channel(Deconvolution *solve, const Volume *volume, int channel, Error *error)
{
    *solve = (Deconvolution){.volume = volume,
                             .samples = channel_samples(volume, channel),
                             .blocks.steps = volume->deconvolution.iterations};
    for (int a = 0; a < AXES; a++) {
        const Axis *axis = &volume->geometry.axes[a];
        const Range wanted = {axis->origin + solve->samples.lead[a], axis->result_size};
        solve->blocks.axes[a] = block_axis(wanted, axis->fold.size - 1, axis->source_size,
                                           axis->boundary.rule == BOUNDARY_WRAP, solve->blocks.steps);
    }
    solve->shape.stencils = solve->psf.stencils;
    return !is_deconvolved(&volume->convolution.channels[channel]) ||
           psf_make(&solve->psf, stencil_of(volume, channel), error);
}

static void close_devices(Deconvolution *solve)
{
    for (int n = 0; n < solve->device_count; n++)
        solve->iterations[n].device->close(solve->iterations[n].device);
    solve->device_count = 0;
}

static void end_channel(Deconvolution *solve)
{
    close_devices(solve);
    store_free(&solve->estimates[0]);
    store_free(&solve->estimates[1]);
    free(solve->psf.weights);
}

static bool plan_both_ways(Deconvolution *solve, Backend backend, int64_t memory_bytes, Error *error)
{
    const Volume *volume = solve->volume;
    const TileRequest request = {.settings = volume->engine,
                                 .backend = backend,
                                 .threads = volume->threads,
                                 .memory_bytes = memory_bytes};
    blocks_measure(&solve->blocks, solve->shape.data_size, solve->shape.estimate_size);
    return plan_field_tiles(&solve->tiles[0], &solve->shape, 0, request, error) &&
           plan_field_tiles(&solve->tiles[1], &solve->shape, 1, request, error);
}

static int64_t engine_bytes(const Deconvolution *solve)
{
    return max64(solve->tiles[0].bytes, solve->tiles[1].bytes);
}

static int64_t bytes_beside_fields(const Deconvolution *solve)
{
    const Volume *volume = solve->volume;
    const int64_t width =
        max64(volume->convolution.source_width, solve->blocks.axes->data.size) + solve->blocks.axes->reach;
    return psf_bytes(stencil_of(volume, solve->samples.channel)) +
           volume->copy_threads * samples_thread_bytes(volume, width);
}

/* Splits the memory between fields and engines: the engines get what one whole block leaves, or else a
 * quarter. Returns the bytes used, or the least that would do if nothing fits; -1 on failure. */
static int64_t plan_on_cpu(Deconvolution *solve, Error *error)
{
    const int64_t beside = bytes_beside_fields(solve), room = solve->volume->memory_bytes - beside,
                  real_bytes = solve->shape.real_bytes;
    const int64_t least_values = blocks_least_values(solve->blocks);
    blocks_plan(&solve->blocks, least_values, 1);
    if (!plan_both_ways(solve, BACKEND_CPU, 0, error))
        return -1;
    const int64_t least_for_engines = engine_bytes(solve),
                  least = least_values * real_bytes + least_for_engines;
    if (least > room)
        return beside + least;
    const int64_t for_whole = room - blocks_whole_values(solve->blocks) * real_bytes;
    const int64_t for_engines = for_whole >= 2 * least_for_engines
                                    ? for_whole
                                    : clamp64(room / 4, least_for_engines, room - least_values * real_bytes);
    blocks_plan(&solve->blocks, (room - for_engines) / real_bytes, 1);
    const int64_t for_fields = blocks_values(&solve->blocks) * real_bytes;
    if (!plan_both_ways(solve, BACKEND_CPU, room - for_fields, error))
        return -1;
    return beside + min64(for_fields + engine_bytes(solve), room);
}

static bool plan_channel(VolumePlan *plan, Deconvolution *solve, Error *error)
{
    const Volume *volume = solve->volume;
    const Convolution *convolution = &volume->convolution;
    solve->blocks.has_weights = convolution_may_have_holes(convolution) || convolution->alpha_channel >= 0;
    solve->shape.real_bytes = convolution->precision == PRECISION_SINGLE ? sizeof(float) : sizeof(double);
    const int64_t bytes = plan_on_cpu(solve, error);
    plan->bytes = max64(plan->bytes, bytes);

    /* Memory was for the worst case, double precision. Time is for the usual one: single, and one block. */
    solve->shape.real_bytes = convolution->precision == PRECISION_DOUBLE ? sizeof(double) : sizeof(float);
    blocks_plan(&solve->blocks, INT64_MAX, 1);
    if (bytes < 0 || !plan_both_ways(solve, volume->backend, volume->memory_bytes, error))
        return false;
    plan->nanoseconds += (solve->tiles[0].nanoseconds + solve->tiles[1].nanoseconds) * solve->blocks.steps;
    plan->tiling = solve->tiles[1].tiling;
    return true;
}

bool plan_deconvolution(VolumePlan *plan, const Volume *volume, Error *error)
{
    const Convolution *convolution = &volume->convolution;
    *plan =
        (VolumePlan){.bytes = volume->copy_threads * samples_thread_bytes(volume, convolution->source_width),
                     .slab_depth = volume->depth,
                     .tiling = {METHOD_DIRECT, {1, 1}, .step = {1, 1}}};
    double each = 0;
    bool planned = true;
    for (int channel = 0, stencil = -1; planned && channel < convolution->channel_count; channel++) {
        if (!is_deconvolved(&convolution->channels[channel]))
            continue;
        if (convolution->channels[channel].stencil == stencil) {
            plan->nanoseconds += each;
            continue;
        }
        Deconvolution solve;
        const double before = plan->nanoseconds;
        planned = begin_channel(&solve, volume, channel, error) && plan_channel(plan, &solve, error);
        end_channel(&solve);
        stencil = convolution->channels[channel].stencil;
        each = plan->nanoseconds - before;
    }
    return planned;
}

static bool single_is_enough(const Deconvolution *solve, double background)
{
    const ChannelSamples *samples = &solve->samples;
    const Levels *levels = &samples->levels;
    const Convolution *convolution = &solve->volume->convolution;
    if (convolution->precision != PRECISION_AUTO)
        return convolution->precision == PRECISION_SINGLE;
    const double level =
        levels->has_zeros && samples->pedestal > 0 ? fmin(levels->least_level, 0) : levels->least_level;
    const int64_t size[AXES] = {convolution->source_width, convolution->source_height, solve->volume->depth};
    const bool fills_holes = convolution->channels[samples->channel].missing == MISSING_INTERPOLATE;
    return levels->largest + samples->pedestal <=
               SINGLE_RANGE * fmax(level + samples->pedestal, background) &&
           !(levels->has_holes && fills_holes) &&
           psf_least_sensitivity(&solve->psf, samples->lead, size) * levels->least_weight >=
               SINGLE_SENSITIVITY * levels->largest_weight;
}

/* Returns the background as the fields have it. */
static double choose_scale_and_precision(Deconvolution *solve)
{
    const DeconvolutionSettings *settings = &solve->volume->deconvolution;
    ChannelSamples *samples = &solve->samples;
    const Levels *levels = &samples->levels;
    samples->psf_sum = solve->psf.sum;
    samples->pedestal = fmax(-levels->least, 0);
    const double background =
        settings->has_background ? fmax(settings->background + samples->pedestal, 0) : 0;
    const double largest = fmax(fmin(levels->largest + samples->pedestal, DBL_MAX), background);
    samples->scale = largest >= DBL_MIN ? ldexp(1, -ilogb(largest) - 1) : 1;
    solve->blocks.has_weights = levels->has_holes || levels->least_weight < levels->largest_weight;
    solve->shape.real_bytes = single_is_enough(solve, background) ? sizeof(float) : sizeof(double);
    return background * samples->scale;
}

static bool add_device(Deconvolution *solve, FieldDevice *device)
{
    if (device)
        solve->iterations[solve->device_count++].device = device;
    return device;
}

static bool open_cards(Deconvolution *solve, Error *error)
{
    const EngineSettings *engine = solve->volume->engine;
    const int cards = (int)max64(engine->device_count, 1);
    blocks_plan(&solve->blocks, INT64_MAX, cards);
    if (!plan_both_ways(solve, BACKEND_CUDA, INT64_MAX, error))
        return false;
    int64_t room = INT64_MAX;
    for (int card = 0; card < min64(cards, block_count(&solve->blocks)); card++) {
        int sharers = 0;
        for (int other = 0; other < cards; other++)
            sharers += engine->devices[other] == engine->devices[card];
        if (!add_device(solve, gpu_open_fields(card, &solve->shape, &solve->tiles[1].tiling, sharers, error)))
            return false;
        room = min64(room, solve->iterations[card].device->room_bytes);
    }
    return blocks_plan(&solve->blocks, room / solve->shape.real_bytes, solve->device_count) ||
           FAIL_ADVISING(error, REMEDY_CPU, "the GPU has too little free memory for this kernel");
}

/* Falls back to the CPU if a GPU cannot start, unless the user asked for one. */
static bool open_devices(Deconvolution *solve, Worker *worker, Error *error)
{
    if (solve->volume->backend == BACKEND_CUDA) {
        solve->is_on_cards = open_cards(solve, error);
        if (solve->is_on_cards || solve->volume->engine->backend == BACKEND_CUDA)
            return solve->is_on_cards;
        close_devices(solve);
    }
    return plan_on_cpu(solve, error) >= 0 &&
           add_device(solve, open_cpu_fields(&solve->shape, solve->tiles, worker, error));
}

static bool run_block(void *context, Worker *worker, int device, int64_t index, Error *error)
{
    Deconvolution *solve = context;
    const Volume *volume = solve->volume;
    const Blocks *blocks = &solve->blocks;
    const ChannelSamples *samples = &solve->samples;
    Iteration *iteration = &solve->iterations[device];
    iteration->block = block_at(blocks, index);
    const int done = solve->round * blocks->steps_per_round,
              last = (int)min64(done + blocks->steps_per_round, blocks->steps);
    if (!import_block(samples, iteration, worker, error) || !iteration_find_sensitivity(iteration, error) ||
        (done > 0 &&
         !move_estimate(samples, iteration, &solve->estimates[(solve->round + 1) % 2], false, worker, error)))
        return false;
    for (int number = done + 1; number <= last; number++) {
        if (!iteration_step(iteration, number, volume->deconvolution.method == DECONVOLVE_RL, error))
            return false;
        volume->progressed(volume, (double)volume->depth / volume->convolution.channel_count / blocks->steps /
                                       (double)block_count(blocks));
    }
    if (last < blocks->steps)
        return move_estimate(samples, iteration, &solve->estimates[solve->round % 2], true, worker, error);
    Exported *exported = &solve->exported[device];
    return export_block(samples, iteration, worker, exported, error) &&
           (!volume->measured || (iteration_model(iteration, error) &&
                                  measure_block(samples, iteration, worker, exported, error)));
}

static bool run_rounds(Deconvolution *solve, double background, Worker *worker, Error *error)
{
    const Blocks *blocks = &solve->blocks;
    for (Iteration *iteration = solve->iterations; iteration < solve->iterations + solve->device_count;
         iteration++) {
        *iteration =
            (Iteration){.device = iteration->device,
                        .real_bytes = solve->shape.real_bytes,
                        .copy_threads = (int)max64(solve->volume->copy_threads / solve->device_count, 1),
                        .blocks = blocks,
                        .fields.background = background};
        if (!iteration_allocate(iteration, error))
            return false;
    }
    const int rounds = (int)divide_up(blocks->steps, blocks->steps_per_round);
    for (int n = 0; n < min64(rounds - 1, 2); n++)
        if (!create_estimate_store(&solve->estimates[n], solve->iterations, solve->volume->space, error))
            return false;
    for (; solve->round < rounds; solve->round++)
        if (!run_parts(worker, block_count(blocks), solve->device_count, run_block, solve, error))
            return false;
    return true;
}

static bool survey(Deconvolution *solve, Worker *worker, Error *error)
{
    const Volume *volume = solve->volume;
    Range box[AXES];
    for (int a = 0; a < AXES; a++)
        box[a] =
            volume->reads_all ? (Range){0, volume->geometry.axes[a].source_size} : solve->blocks.axes[a].data;
    return survey_samples(&solve->samples, box, worker, error);
}

static bool deconvolve_channel(Deconvolution *solve, Worker *worker, Error *error)
{
    const Volume *volume = solve->volume;
    if (!survey(solve, worker, error))
        return false;
    const double background = choose_scale_and_precision(solve);
    if (!open_devices(solve, worker, error) || !run_rounds(solve, background, worker, error))
        return false;
    Exported *total = solve->exported;
    for (int device = 1; device < solve->device_count; device++)
        add_exported(total, &solve->exported[device]);
    const int64_t *size = solve->shape.estimate_size;
    const int64_t tiles =
        block_count(&solve->blocks) * tile_count(&solve->tiles[1].tiling, size[AXIS_X], size[AXIS_Y]);
    total->tally.tiles += tiles;
    total->tally.double_tiles += solve->shape.real_bytes == sizeof(double) ? tiles : 0;
    return !volume->measured ||
           volume->measured(volume, solve->samples.channel,
                            total->weight > 0 ? total->divergence / total->weight : 0, error);
}

bool deconvolve(const Volume *volume, Worker *worker, Tally *tally, Backend *used, Error *error)
{
    const Convolution *convolution = &volume->convolution;
    bool done = true;
    for (int channel = 0; done && channel < convolution->channel_count; channel++) {
        Deconvolution solve;
        const bool is_copied = !is_deconvolved(&convolution->channels[channel]);
        done = begin_channel(&solve, volume, channel, error) &&
               (is_copied ? copy_channel(&solve.samples, worker, solve.exported, error)
                          : deconvolve_channel(&solve, worker, error));
        tally_add(tally, &solve.exported->tally);
        *used = solve.is_on_cards ? BACKEND_CUDA : *used;
        end_channel(&solve);
        volume->progressed(volume, is_copied ? (double)volume->depth / convolution->channel_count : 0);
    }
    return done;
}
