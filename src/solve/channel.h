/* The way of one channel's samples into the fields of a block, and of the estimate out of them. */
#pragma once

#include "solve/richardson_lucy.h"
#include "solve/volume.h"

/* What the data hold, holes aside. */
typedef struct {
    double least, largest;
    double least_level; /* the least mean of a few neighbours that are not all 0 */
    double least_weight, largest_weight;
    bool has_holes, has_zeros;
} Levels;

typedef struct {
    const Volume *volume;
    int channel;
    Convolution pointwise; /* the volume's, with a stencil of one weight */
    int64_t lead[AXES];    /* a pixel's own place in the estimate is this far beyond its place in the data */
    Levels levels;
    /* The fields hold (number + pedestal) * scale, and the kernel has been divided by `psf_sum`. */
    double pedestal, scale, psf_sum;
} ChannelSamples;

ChannelSamples channel_samples(const Volume *volume, int channel);

/* For each thread that moves samples. */
int64_t samples_thread_bytes(const Volume *volume, int64_t width);

/* Sets the levels, from the data in `box`. */
bool survey_samples(ChannelSamples *samples, const Range box[AXES], Worker *worker, Error *error);

/* Fills `data`, `weights` and, for the first step, `ratio`. */
bool import_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker, Error *error);

typedef struct {
    Tally tally;
    double divergence, weight; /* summed over samples */
} Exported;

void add_exported(Exported *whole, const Exported *part);

/* Stores the results that the block owns. */
bool export_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker,
                  Exported *exported, Error *error);

/* Adds up the divergence at those results, once `ratio` holds the model. */
bool measure_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker,
                   Exported *exported, Error *error);

/* For a channel that is not deconvolved. */
bool copy_channel(const ChannelSamples *samples, Worker *worker, Exported *exported, Error *error);

/* For the estimate between rounds. It moves from the block's fields to the store if `saves`, else back. */
bool create_estimate_store(Store *store, const Iteration *iteration, StoreSpace *space, Error *error);
bool move_estimate(const ChannelSamples *samples, const Iteration *iteration, const Store *store, bool saves,
                   Worker *worker, Error *error);
