/* Convolves each term that a tile needs, in single precision if that may do and else in double.
 * The other terms are kept in the workspace, and the last pass of the sum finishes each row as it comes. */
#include "cpu/tile.h"
#include "plan/samples.h"

#include <stdatomic.h>
#include <string.h>

/* What the channels of a tile pass on to each other. */
typedef struct {
    TermParts parts[TERM_COUNT];
    /* What the covers were made for, if other channels would have the same. */
    const Loops *cover_loops;
    const Channel *cover_channel;
    bool alpha_needs_double;
} Terms;

typedef enum { ORIGIN_UNREAD, ORIGIN_READ_FOR_HOLES, ORIGIN_READ } OriginUse;

/* The passes over one channel in one precision. */
typedef struct {
    Tile *tile;
    const Split *split;
    TermParts *parts;
    bool needs[TERM_COUNT];
    OriginUse origin_use;

    int count;
    Term term; /* of the pass under way */
    Signal signal;
    const Layer *layer;
    bool adds_to_plane;

    _Atomic bool is_too_coarse;
    pthread_mutex_t lock; /* of the tally */
    Tally tally;
} Passes;

static int64_t result_slices(const Tile *tile)
{
    return tile->window.first.band->more_slices + 1;
}

static int64_t result_rows(const Tile *tile)
{
    return tile->area.height * result_slices(tile);
}

static uint8_t *plane_line(const Passes *passes, Term term, int64_t row)
{
    return passes->parts[term].plane +
           row * passes->tile->tiling->step[AXIS_X] * passes->split->loops->real_bytes;
}

static void add_spots(const Passes *passes, Term term, Scratch scratch, int64_t row, void *line)
{
    const Tile *tile = passes->tile;
    if (passes->parts[term].spot_count > 0)
        passes->split->loops->add_spots(line, tile->area.width, row, &passes->parts[term], tile->stencil,
                                        term_form(term, tile->channel, tile->stencil), scratch);
}

static void *kept_line(const Passes *passes, Term term, Scratch scratch, int64_t row)
{
    if (passes->parts[term].plane)
        return plane_line(passes, term, row);
    void *line = scratch_line(scratch, SCRATCH_FREE + (int)term);
    passes->split->loops->fill(line, passes->tile->area.width, passes->parts[term].constant);
    add_spots(passes, term, scratch, row, line);
    return line;
}

/* The survey has seen the samples under the origin if that lies within the stencil. */
static bool origin_row_has_holes(const Tile *tile, int64_t row)
{
    const Convolution *convolution = tile->context->convolution;
    const Rect area = tile->area;
    const int64_t within =
        (convolution->origin_z - convolution->front) * (area.height + tile->stencil->height - 1) +
        convolution->origin_y - convolution->top;
    return tile->lines[first_source_row(tile->stencil, area, row) + within].holes > 0;
}

static OriginUse origin_use(const Tile *tile)
{
    const Convolution *convolution = tile->context->convolution;
    if (!channel_reads_origin(convolution, tile->channel))
        return ORIGIN_UNREAD;
    if (channel_uses_origin(convolution, tile->channel) || !origin_is_in_stencil(convolution))
        return ORIGIN_READ;
    return tile->survey.holes > 0 ? ORIGIN_READ_FOR_HOLES : ORIGIN_UNREAD;
}

static Finishing finishing_for(const Passes *passes, int64_t row)
{
    const Tile *tile = passes->tile;
    const bool reads_origin =
        passes->origin_use == ORIGIN_READ ||
        (passes->origin_use == ORIGIN_READ_FOR_HOLES && origin_row_has_holes(tile, row));
    return (Finishing){&tile->window, &tile->area, reads_origin, &passes->split->limits, tile->lines};
}

static void list_kept_lines(const Passes *passes, Term first, Scratch scratch, int64_t row, void **lines)
{
    for (Term term = first; term < TERM_COUNT; term++)
        if (passes->needs[term])
            lines[term] = kept_line(passes, term, scratch, row);
}

/* Whether double precision would be faster than summing the doubtful results directly, at about a
 * multiply-add for each weight and a load for each row. Direct sums are not tried at all where the sum may
 * then prove too small, or where weights far apart may underflow. */
static bool has_too_many_doubts(const Passes *passes)
{
    const Tile *tile = passes->tile;
    const Stencil *stencil = tile->stencil;
    const Limits *limits = &passes->split->limits;
    const Scratch scratch = scratch_of(tile->context->worker, tile->tiling);
    const bool may_settle = limits->least_sum == 0 && limits->empty_cover == LEAST_COVER;
    int64_t room = may_settle ? 24 * tile->area.width * result_rows(tile) /
                                    (stencil->depth * stencil->height * (stencil->width + 200))
                              : 0;
    for (int64_t row = 0; row < result_rows(tile) && room >= 0; row++) {
        void *lines[TERM_COUNT] = {scratch_line(scratch, SCRATCH_FREE)};
        list_kept_lines(passes, TERM_COVER, scratch, row, lines);
        const Finishing finishing = finishing_for(passes, row);
        room -= passes->split->loops->count_doubts(&finishing, row, lines, scratch);
    }
    return room < 0;
}

static void finish_row(Passes *passes, Scratch scratch, int64_t row, void *sums)
{
    if (passes->is_too_coarse)
        return;
    void *lines[TERM_COUNT] = {sums};
    list_kept_lines(passes, TERM_SUM + 1, scratch, row, lines);
    const Finishing finishing = finishing_for(passes, row);
    Tally tally = {0};
    if (!passes->split->loops->finish_line(&finishing, row, lines, scratch, &tally))
        passes->is_too_coarse = true;
    if (tally.too_low | tally.too_high | tally.unwritable | tally.stray_alpha) {
        pthread_mutex_lock(&passes->lock);
        tally_add(&passes->tally, &tally);
        pthread_mutex_unlock(&passes->lock);
    }
}

static const void *fill_row(void *context, Scratch scratch, int64_t row, void *line)
{
    const Passes *passes = context;
    return passes->split->loops->signal_line(&passes->tile->window, &passes->signal, row, scratch, line);
}

static bool repeats_row(void *context, int64_t row)
{
    const Passes *passes = context;
    return window_repeats_row(&passes->tile->window, row);
}

static void emit_row(void *context, Scratch scratch, int64_t row, void *line)
{
    Passes *passes = context;
    const Loops *loops = passes->split->loops;
    const int64_t width = passes->tile->area.width;
    const bool is_last = passes->layer->low == 0;
    if (passes->layer->noise > 0 || passes->layer->scale != 1)
        loops->restore_layer(line, width, passes->layer);
    if (passes->adds_to_plane)
        loops->add(line, plane_line(passes, passes->term, row), width);
    if (is_last)
        add_spots(passes, passes->term, scratch, row, line);
    if (is_last && passes->term == TERM_SUM)
        finish_row(passes, scratch, row, line);
    else
        memcpy(plane_line(passes, passes->term, row), line, (size_t)(width * loops->real_bytes));
}

static bool convolve_layers(Passes *passes, Term term, const Layer *layers, int count, Error *error)
{
    Tile *tile = passes->tile;
    const Loops *loops = passes->split->loops;
    Workspace *workspace = tile->context->workspace;
    if (term != TERM_SUM || count > 1) {
        if (!buffer_pool_reserve(workspace->buffers, &workspace->terms[term],
                                 term_bytes(tile->tiling, loops->real_bytes), error))
            return false;
        passes->parts[term].plane = workspace->terms[term].data;
    }
    EngineSetup setup;
    const void *prepared = filter_prepare(&setup, tile->context, loops, tile->channel->stencil,
                                          term_form(term, tile->channel, tile->stencil), error);
    for (const Layer *layer = layers; prepared && layer < layers + count; layer++) {
        const bool is_whole = layer->low == 0 && isinf(layer->high) && layer->scale == 1;
        passes->term = term;
        passes->layer = layer;
        passes->signal = tile_signal(tile, term_signal(term), is_whole ? NULL : layer);
        passes->signal.level = passes->split->limits.level;
        passes->adds_to_plane = layer != layers;
        workspace->was_plain = passes->count++ == 0 && term == TERM_SUM && is_whole &&
                               loops == single_loops() && passes->signal.level == 0;
        const Pass pass = {tile->area.width,
                           tile->area.height,
                           passes,
                           fill_row,
                           emit_row,
                           repeats_row,
                           .has_head_start = tile->has_head_start && workspace->was_plain,
                           .depth = result_slices(tile),
                           .end_slice = result_slices(tile) + tile->tiling->margin_slices};
        tile->has_head_start = false;
        engine_for(tile->tiling)->run(prepared, &setup, &pass);
    }
    return prepared;
}

static bool convolve_term(Passes *passes, Term term, Error *error)
{
    static const Layer whole = {.high = INFINITY, .scale = 1};
    const Tile *tile = passes->tile;
    const Split *split = passes->split;
    const SignalKind signal = term_signal(term);
    const Stencil *stencil = tile->stencil;
    const double total =
        term_form(term, tile->channel, stencil) == STENCIL_WEIGHTS ? stencil->sum : stencil->magnitude;
    TermParts *parts = &passes->parts[term];
    if (signal == SIGNAL_DATA) {
        *parts = split->rest;
        parts->constant *= total;
        return split->layer_count == 0 ||
               convolve_layers(passes, term, split->layers, split->layer_count, error);
    }
    *parts = (TermParts){0};
    if (signal == SIGNAL_WEIGHT && !survey_has_weight(&tile->survey))
        return true;
    if (signal == SIGNAL_ALPHA || !tile_find_spots(tile, split->loops, signal, 0, parts))
        return convolve_layers(passes, term, &whole, 1, error);
    parts->constant = signal == SIGNAL_WEIGHT ? total : 0;
    return true;
}

/* Whether the covers that an earlier channel left serve this one too. If not, it is about to make its own. */
static bool shares_covers(Terms *terms, const Tile *tile, const Loops *loops)
{
    const Convolution *convolution = tile->context->convolution;
    const bool has_own_holes = sample_is_float(convolution->source_type) ||
                               convolution->source_marking.has_nodata || convolution->mask.planes > 1;
    const bool can_share = (tile->survey.holes == 0 || !has_own_holes) && convolution->weight.planes <= 1;
    if (can_share && terms->cover_loops == loops && terms->cover_channel->role == tile->channel->role &&
        terms->cover_channel->stencil == tile->channel->stencil)
        return true;
    terms->cover_loops = can_share ? loops : NULL;
    terms->cover_channel = tile->channel;
    return false;
}

/* Rows are normally finished as the engine emits them, but constant or copied data needs no engine. */
static void finish_without_engine(Passes *passes)
{
    const Tile *tile = passes->tile;
    const Scratch scratch = scratch_of(tile->context->worker, tile->tiling);
    for (int64_t row = 0; row < result_rows(tile); row++)
        finish_row(passes, scratch, row, kept_line(passes, TERM_SUM, scratch, row));
}

/* `*is_stored` stays false if the split's limits were not met. The tally counts only what is stored. */
static bool convolve_split(Tile *tile, const Split *split, Terms *terms, bool *is_stored, Tally *tally,
                           Error *error)
{
    Passes passes = {.tile = tile,
                     .split = split,
                     .parts = terms->parts,
                     .origin_use = origin_use(tile),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    for (Term term = 0; term < TERM_COUNT; term++)
        passes.needs[term] = needs_term(term, tile->channel, tile->stencil, &tile->survey);
    const bool has_covers =
        (passes.needs[TERM_COVER] || passes.needs[TERM_ALPHA]) && shares_covers(terms, tile, split->loops);
    for (Term term = has_covers ? TERM_REACH : TERM_COVER; term < TERM_COUNT; term++)
        if (passes.needs[term] && !convolve_term(&passes, term, error))
            return false;
    if (split->loops == single_loops() && passes.needs[TERM_COVER] && split->limits.least_cover > 0 &&
        has_too_many_doubts(&passes))
        return true;
    if ((passes.needs[TERM_ABSOLUTE_SUM] && !convolve_term(&passes, TERM_ABSOLUTE_SUM, error)) ||
        !convolve_term(&passes, TERM_SUM, error))
        return false;
    if (split->layer_count == 0)
        finish_without_engine(&passes);
    *is_stored = !passes.is_too_coarse;
    if (*is_stored)
        tally_add(tally, &passes.tally);
    return true;
}

static bool convolve_channel(Tile *tile, Terms *terms, Tally *tally, Error *error)
{
    const CpuContext *context = tile->context;
    const Channel *channel = tile->channel;
    bool is_stored = false;
    if (role_is_copied(channel->role)) {
        const bool is_exact_in_single = channel->gain == 1 && channel->bias == 0 && channel->scale == 1 &&
                                        channel->offset == 0 && !channel->decodes && !channel->encodes &&
                                        sample_bytes(context->convolution->source_type) <= 2;
        const Split nothing = {.loops = is_exact_in_single ? single_loops() : double_loops()};
        return convolve_split(tile, &nothing, terms, &is_stored, tally, error);
    }
    RoundOff round_off;
    Split split;
    if (!filter_round_off(&round_off, context, single_loops(), channel->stencil, error) ||
        !tile_survey(tile, round_off, error))
        return false;
    context->workspace->was_plain = false;
    tally->tiles++;
    const bool is_covered = channel->role == ROLE_COVERED && tile->survey.uncovered > 0;
    if (!(is_covered && terms->alpha_needs_double) && split_in_single(&split, tile, round_off)) {
        if (!convolve_split(tile, &split, terms, &is_stored, tally, error))
            return false;
        terms->alpha_needs_double |= is_covered && !is_stored;
    }
    if (is_stored || !filter_round_off(&round_off, context, double_loops(), channel->stencil, error))
        return is_stored;
    split_in_double(&split, tile, round_off);
    if (split.layer_count > 0 || context->convolution->result_type == SAMPLE_F64)
        tally->double_tiles++;
    return convolve_split(tile, &split, terms, &is_stored, tally, error);
}

bool cpu_convolve(const CpuContext *context, const Band *band, Rect area, int first_channel,
                  int channel_count, Tally *tally, Error *error)
{
    const Convolution *convolution = context->convolution;
    const Tiling *tiling = filter_tiling(context->filter);
    Workspace *workspace = context->workspace;
    if (!buffer_pool_reserve(workspace->buffers, &workspace->notes, notes_bytes(tiling), error) ||
        !slab_reserve(&context->worker->scratch, scratch_bytes(tiling), error))
        return false;
    Terms terms = {0};
    for (int c = first_channel; c < first_channel + channel_count; c++) {
        const Channel *channel = &convolution->channels[c];
        Tile tile = {context, tiling,
                     channel, &convolution->stencils[channel->stencil],
                     area,    .window = window_of(convolution, band, c, area, false)};
        if (!convolve_channel(&tile, &terms, tally, error))
            return false;
    }
    return true;
}

bool cpu_joins_channels(const Convolution *convolution)
{
    return convolution->result_marking.has_mask || convolution->alpha_channel >= 0 ||
           (convolution->channel_count <= 4 &&
            (convolution->weight.planes == 1 || convolution->mask.planes == 1));
}
