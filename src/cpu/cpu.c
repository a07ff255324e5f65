/* Convolves each term that a group of tiles needs, in single precision if that may do and else in double.
 * The other terms are kept in the workspace, and the last pass of the sum finishes each row as it comes. */
#include "cpu/group.h"
#include "plan/samples.h"

#include <stdatomic.h>
#include <string.h>

/* What the channels of a group of tiles pass on to each other. */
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
    Group *group;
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

static int64_t result_slices(const Group *group)
{
    return group->windows->first.band->more_slices + 1;
}

static uint8_t *plane_line(const Passes *passes, Term term, int tile, int64_t row)
{
    const int64_t *step = passes->group->tiling->step;
    return passes->parts[term].plane + (tile * step[AXIS_Y] * max64(passes->group->tiling->depth, 1) + row) *
                                           step[AXIS_X] * passes->split->loops->real_bytes;
}

static void add_spots(const Passes *passes, Term term, Scratch scratch, int tile, int64_t row, void *line)
{
    const Group *group = passes->group;
    if (passes->parts[term].spot_count > 0)
        passes->split->loops->add_spots(line, group->areas[tile].width, group_line(group, tile, row),
                                        &passes->parts[term], group->stencil,
                                        term_form(term, group->channel, group->stencil), scratch);
}

static void *kept_line(const Passes *passes, Term term, Scratch scratch, int tile, int64_t row)
{
    if (passes->parts[term].plane)
        return plane_line(passes, term, tile, row);
    void *line = scratch_line(scratch, SCRATCH_FREE + (int)term);
    passes->split->loops->fill(line, passes->group->areas[tile].width, passes->parts[term].constant);
    add_spots(passes, term, scratch, tile, row, line);
    return line;
}

/* The survey has seen the samples under the origin if that lies within the stencil. */
static bool origin_row_has_holes(const Group *group, int tile, int64_t row)
{
    const Convolution *convolution = group->context->convolution;
    const Rect area = group->areas[tile];
    const int64_t within =
        (convolution->origin_z - convolution->front) * (area.height + group->stencil->height - 1) +
        convolution->origin_y - convolution->top;
    return group->lines[group_line(group, tile, first_source_row(group->stencil, area, row) + within)].holes >
           0;
}

static OriginUse origin_use(const Group *group)
{
    const Convolution *convolution = group->context->convolution;
    if (!channel_reads_origin(convolution, group->channel))
        return ORIGIN_UNREAD;
    if (channel_uses_origin(convolution, group->channel) || !origin_is_in_stencil(convolution))
        return ORIGIN_READ;
    return group->survey.holes > 0 ? ORIGIN_READ_FOR_HOLES : ORIGIN_UNREAD;
}

static Finishing finishing_for(const Passes *passes, int tile, int64_t row)
{
    const Group *group = passes->group;
    const bool reads_origin =
        passes->origin_use == ORIGIN_READ ||
        (passes->origin_use == ORIGIN_READ_FOR_HOLES && origin_row_has_holes(group, tile, row));
    return (Finishing){&group->windows[tile], &group->areas[tile], reads_origin, &passes->split->limits,
                       group->lines ? &group->lines[group_line(group, tile, 0)] : NULL};
}

static void list_kept_lines(const Passes *passes, Term first, Scratch scratch, int tile, int64_t row,
                            void **lines)
{
    for (Term term = first; term < TERM_COUNT; term++)
        if (passes->needs[term])
            lines[term] = kept_line(passes, term, scratch, tile, row);
}

/* Whether double precision would be faster than summing the doubtful results directly, at about a
 * multiply-add for each weight and a load for each row. Direct sums are not tried at all where the sum may
 * then prove too small, or where weights far apart may underflow. */
static bool has_too_many_doubts(const Passes *passes)
{
    const Group *group = passes->group;
    const Stencil *stencil = group->stencil;
    const Limits *limits = &passes->split->limits;
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    const bool may_settle = limits->least_sum == 0 && limits->empty_cover == LEAST_COVER;
    int64_t room = may_settle ? 24 * group_results(group) * result_slices(group) /
                                    (stencil->depth * stencil->height * (stencil->width + 200))
                              : 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->areas[tile].height * result_slices(group) && room >= 0; row++) {
            void *lines[TERM_COUNT] = {scratch_line(scratch, SCRATCH_FREE)};
            list_kept_lines(passes, TERM_COVER, scratch, tile, row, lines);
            const Finishing finishing = finishing_for(passes, tile, row);
            room -= passes->split->loops->count_doubts(&finishing, row, lines, scratch);
        }
    return room < 0;
}

static void finish_row(Passes *passes, Scratch scratch, int tile, int64_t row, void *sums)
{
    if (passes->is_too_coarse)
        return;
    void *lines[TERM_COUNT] = {sums};
    list_kept_lines(passes, TERM_SUM + 1, scratch, tile, row, lines);
    const Finishing finishing = finishing_for(passes, tile, row);
    Tally tally = {0};
    if (!passes->split->loops->finish_line(&finishing, row, lines, scratch, &tally))
        passes->is_too_coarse = true;
    if (tally.too_low | tally.too_high | tally.unwritable | tally.stray_alpha) {
        pthread_mutex_lock(&passes->lock);
        tally_add(&passes->tally, &tally);
        pthread_mutex_unlock(&passes->lock);
    }
}

static const void *fill_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    const Passes *passes = context;
    return passes->split->loops->signal_line(&passes->group->windows[tile], &passes->signal, row, scratch,
                                             line);
}

static bool repeats_row(void *context, int tile, int64_t row)
{
    const Passes *passes = context;
    return window_repeats_row(&passes->group->windows[tile], row);
}

static void emit_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    Passes *passes = context;
    const Loops *loops = passes->split->loops;
    const int64_t width = passes->group->areas[tile].width;
    const bool is_last = passes->layer->low == 0;
    if (passes->layer->noise > 0 || passes->layer->scale != 1)
        loops->restore_layer(line, width, passes->layer);
    if (passes->adds_to_plane)
        loops->add(line, plane_line(passes, passes->term, tile, row), width);
    if (is_last)
        add_spots(passes, passes->term, scratch, tile, row, line);
    if (is_last && passes->term == TERM_SUM)
        finish_row(passes, scratch, tile, row, line);
    else
        memcpy(plane_line(passes, passes->term, tile, row), line, (size_t)(width * loops->real_bytes));
}

static bool convolve_layers(Passes *passes, Term term, const Layer *layers, int count, Error *error)
{
    Group *group = passes->group;
    const Loops *loops = passes->split->loops;
    Workspace *workspace = group->context->workspace;
    if (term != TERM_SUM || count > 1) {
        if (!buffer_pool_reserve(workspace->buffers, &workspace->terms[term],
                                 term_bytes(group->tiling, loops->real_bytes), error))
            return false;
        passes->parts[term].plane = workspace->terms[term].data;
    }
    EngineSetup setup;
    const void *prepared = filter_prepare(&setup, group->context, loops, group->channel->stencil,
                                          term_form(term, group->channel, group->stencil), error);
    for (const Layer *layer = layers; prepared && layer < layers + count; layer++) {
        const bool is_whole = layer->low == 0 && isinf(layer->high) && layer->scale == 1;
        passes->term = term;
        passes->layer = layer;
        passes->signal = group_signal(group, term_signal(term), is_whole ? NULL : layer);
        passes->signal.level = passes->split->limits.level;
        passes->adds_to_plane = layer != layers;
        workspace->was_plain = passes->count++ == 0 && term == TERM_SUM && is_whole &&
                               loops == single_loops() && passes->signal.level == 0;
        const Pass pass = {group->tile_count,
                           group->areas,
                           passes,
                           fill_row,
                           emit_row,
                           repeats_row,
                           .has_head_start = group->has_head_start && workspace->was_plain,
                           .depth = result_slices(group),
                           .end_slice = result_slices(group) + group->tiling->margin_slices};
        group->has_head_start = false;
        engine_for(group->tiling)->run(prepared, &setup, &pass);
    }
    return prepared;
}

static bool convolve_term(Passes *passes, Term term, Error *error)
{
    static const Layer whole = {.high = INFINITY, .scale = 1};
    const Group *group = passes->group;
    const Split *split = passes->split;
    const SignalKind signal = term_signal(term);
    const Stencil *stencil = group->stencil;
    const double total =
        term_form(term, group->channel, stencil) == STENCIL_WEIGHTS ? stencil->sum : stencil->magnitude;
    TermParts *parts = &passes->parts[term];
    if (signal == SIGNAL_DATA) {
        *parts = split->rest;
        parts->constant *= total;
        return split->layer_count == 0 ||
               convolve_layers(passes, term, split->layers, split->layer_count, error);
    }
    *parts = (TermParts){0};
    if (signal == SIGNAL_WEIGHT && !survey_has_weight(&group->survey))
        return true;
    if (signal == SIGNAL_ALPHA || !group_find_spots(group, split->loops, signal, 0, parts))
        return convolve_layers(passes, term, &whole, 1, error);
    parts->constant = signal == SIGNAL_WEIGHT ? total : 0;
    return true;
}

/* Whether the covers that an earlier channel left serve this one too. If not, it is about to make its own. */
static bool shares_covers(Terms *terms, const Group *group, const Loops *loops)
{
    const Convolution *convolution = group->context->convolution;
    const bool has_own_holes = sample_is_float(convolution->source_type) ||
                               convolution->source_marking.has_nodata || convolution->mask.planes > 1;
    const bool can_share = (group->survey.holes == 0 || !has_own_holes) && convolution->weight.planes <= 1;
    if (can_share && terms->cover_loops == loops && terms->cover_channel->role == group->channel->role &&
        terms->cover_channel->stencil == group->channel->stencil)
        return true;
    terms->cover_loops = can_share ? loops : NULL;
    terms->cover_channel = group->channel;
    return false;
}

/* Rows are normally finished as the engine emits them, but constant or copied data needs no engine. */
static void finish_without_engine(Passes *passes)
{
    const Group *group = passes->group;
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->areas[tile].height * result_slices(group); row++)
            finish_row(passes, scratch, tile, row, kept_line(passes, TERM_SUM, scratch, tile, row));
}

/* `*is_stored` stays false if the split's limits were not met. The tally counts only what is stored. */
static bool convolve_split(Group *group, const Split *split, Terms *terms, bool *is_stored, Tally *tally,
                           Error *error)
{
    Passes passes = {.group = group,
                     .split = split,
                     .parts = terms->parts,
                     .origin_use = origin_use(group),
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    for (Term term = 0; term < TERM_COUNT; term++)
        passes.needs[term] = needs_term(term, group->channel, group->stencil, &group->survey);
    const bool has_covers =
        (passes.needs[TERM_COVER] || passes.needs[TERM_ALPHA]) && shares_covers(terms, group, split->loops);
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

static bool convolve_channel(Group *group, Terms *terms, Tally *tally, Error *error)
{
    const CpuContext *context = group->context;
    const Channel *channel = group->channel;
    bool is_stored = false;
    if (role_is_copied(channel->role)) {
        const bool is_exact_in_single = channel->gain == 1 && channel->bias == 0 && channel->scale == 1 &&
                                        channel->offset == 0 && !channel->encodes &&
                                        sample_bytes(context->convolution->source_type) <= 2;
        const Split nothing = {.loops = is_exact_in_single ? single_loops() : double_loops()};
        return convolve_split(group, &nothing, terms, &is_stored, tally, error);
    }
    RoundOff round_off;
    Split split;
    if (!filter_round_off(&round_off, context, single_loops(), channel->stencil, error) ||
        !group_survey(group, round_off, error))
        return false;
    context->workspace->was_plain = false;
    tally->tiles += group->tile_count;
    const bool is_covered = channel->role == ROLE_COVERED && group->survey.uncovered > 0;
    if (!(is_covered && terms->alpha_needs_double) && split_in_single(&split, group, round_off)) {
        if (!convolve_split(group, &split, terms, &is_stored, tally, error))
            return false;
        terms->alpha_needs_double |= is_covered && !is_stored;
    }
    if (is_stored || !filter_round_off(&round_off, context, double_loops(), channel->stencil, error))
        return is_stored;
    split_in_double(&split, group, round_off);
    if (split.layer_count > 0 || context->convolution->result_type == SAMPLE_F64)
        tally->double_tiles += group->tile_count;
    return convolve_split(group, &split, terms, &is_stored, tally, error);
}

bool cpu_convolve(const CpuContext *context, const Band *band, const Rect *areas, int area_count,
                  int first_channel, int channel_count, Tally *tally, Error *error)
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
        Group group = {context,    tiling,        channel, &convolution->stencils[channel->stencil],
                       area_count, .areas = areas};
        for (int tile = 0; tile < area_count; tile++)
            group.windows[tile] = window_of(convolution, band, c, areas[tile], false);
        if (!convolve_channel(&group, &terms, tally, error))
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
