#include "cpu/attempt.h"

#include "plan/samples.h"

#include <stdatomic.h>
#include <string.h>

static const struct {
    SignalKind signal;
    StencilForm form;
} factors_of[TERM_COUNT] = {
    [TERM_SUM] = {SIGNAL_DATA, STENCIL_WEIGHTS},
    [TERM_LACK] = {SIGNAL_LACK, STENCIL_WEIGHTS},
    [TERM_ABSOLUTE_SUM] = {SIGNAL_DATA, STENCIL_MAGNITUDES},
    [TERM_ABSOLUTE_LACK] = {SIGNAL_LACK, STENCIL_MAGNITUDES},
    [TERM_REACH] = {SIGNAL_HOLES, STENCIL_SUPPORT},
};

/* Every term but the sum is kept in the workspace. The sum's last pass finishes each row as it comes. */
typedef struct {
    const Group *group;
    const Strategy *strategy;
    const Loops *loops;
    TermParts *parts;
    Workplace place;
    Recipe recipe;

    int passes;
    Term term; /* of the pass under way */
    Signal signal;
    const Layer *layer;
    bool adds_to_plane;

    _Atomic bool too_coarse;
    _Atomic int64_t too_low, too_high, unwritable;
} Work;

static bool is_needed(Term term, Recipe recipe)
{
    return term == TERM_SUM || (term == TERM_LACK    ? recipe.weights
                                : term == TERM_REACH ? recipe.reach
                                                     : recipe.magnitudes);
}

static uint8_t *plane_line(const Work *work, Term term, int tile, int64_t row)
{
    const int64_t *step = work->group->tiling->step;
    return work->parts[term].plane + (tile * step[AXIS_Y] + row) * step[AXIS_X] * work->loops->real_bytes;
}

static void add_spots_of(const Work *work, Term term, Scratch scratch, int tile, int64_t row, void *line)
{
    const Spots *spots = &work->parts[term].spots;
    if (spots->count > 0)
        group_add_spots(work->group, work->loops, spots, factors_of[term].form, tile, row, scratch, line);
}

static void *kept_line(const Work *work, Term term, Scratch scratch, int tile, int64_t row)
{
    const TermParts *parts = &work->parts[term];
    if (parts->plane)
        return plane_line(work, term, tile, row);
    void *line = scratch_line(scratch, SCRATCH_FREE + (int)term);
    work->loops->fill(line, work->group->areas[tile].width, parts->constant);
    add_spots_of(work, term, scratch, tile, row, line);
    return line;
}

/* The survey has seen the samples under the origin if that lies within the stencil. */
static bool may_keep_holes(const Group *group, int tile, int64_t row)
{
    const Convolution *convolution = group->context->convolution;
    if (group->channel->missing != MISSING_KEEP || !convolution_may_have_holes(convolution))
        return false;
    const int64_t line = group_line(group, tile, row + convolution->origin_y - convolution->top);
    return !origin_is_in_stencil(convolution) || group->lines[line].survey.holes > 0;
}

static Finishing finishing_for(const Work *work, int tile, int64_t row)
{
    return (Finishing){
        .window = &work->group->windows[tile],
        .area = work->group->areas[tile],
        .recipe = work->recipe,
        .keeps_holes = may_keep_holes(work->group, tile, row),
        .thresholds = &work->strategy->thresholds,
    };
}

/* The weights come first, and may show that the data's pass in this precision would be wasted. */
static void check_cover(Work *work, Scratch scratch, int tile, int64_t row, const void *line)
{
    const Term of_cover = work->recipe.magnitudes ? TERM_ABSOLUTE_LACK : TERM_LACK;
    if (work->term != of_cover || work->recipe.reach || work->strategy->thresholds.demands.least_cover == 0 ||
        atomic_load_explicit(&work->too_coarse, memory_order_relaxed))
        return;
    const Finishing finishing = finishing_for(work, tile, row);
    if (!work->loops->has_enough_cover(&finishing, row, line, scratch))
        work->too_coarse = true;
}

static void finish_row(Work *work, Scratch scratch, int tile, int64_t row, void *sums)
{
    if (atomic_load_explicit(&work->too_coarse, memory_order_relaxed))
        return;
    void *lines[TERM_COUNT] = {sums};
    for (Term term = TERM_SUM + 1; term < TERM_COUNT; term++)
        if (is_needed(term, work->recipe))
            lines[term] = kept_line(work, term, scratch, tile, row);
    const Finishing finishing = finishing_for(work, tile, row);
    Tally tally = {0};
    if (!work->loops->finish_line(&finishing, row, lines, scratch, &tally))
        work->too_coarse = true;
    if (tally.too_low | tally.too_high | tally.unwritable) {
        work->too_low += tally.too_low;
        work->too_high += tally.too_high;
        work->unwritable += tally.unwritable;
    }
}

static void fill_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    const Work *work = context;
    work->loops->signal_line(&work->group->windows[tile], &work->signal, row, scratch, line);
}

static void emit_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    Work *work = context;
    const int64_t width = work->group->areas[tile].width;
    const bool is_last = work->layer->low == 0;
    if (work->layer->noise > 0 || work->layer->scale != 1)
        work->loops->restore_layer(line, width, work->layer);
    if (work->adds_to_plane)
        work->loops->add(line, plane_line(work, work->term, tile, row), width);
    if (is_last)
        add_spots_of(work, work->term, scratch, tile, row, line);
    check_cover(work, scratch, tile, row, line);
    if (is_last && work->term == TERM_SUM)
        finish_row(work, scratch, tile, row, line);
    else
        memcpy(plane_line(work, work->term, tile, row), line, (size_t)(width * work->loops->real_bytes));
}

static bool convolve_layers(Work *work, Term term, const Layer *layers, int count, Error *error)
{
    const Group *group = work->group;
    Filter *filter = group->context->filter;
    Workspace *workspace = group->context->workspace;
    if (term != TERM_SUM || count > 1) {
        const int64_t bytes = term_bytes(group->tiling, work->loops->real_bytes);
        if (!buffer_pool_reserve(workspace->buffers, &workspace->terms[term], bytes, error))
            return false;
        work->parts[term].plane = workspace->terms[term].data;
    }
    if (!filter_workplace(&work->place, group->context, work->loops, error))
        return false;
    const void *prepared =
        filter_prepared(filter, &work->place, group->channel->stencil, factors_of[term].form, error);
    for (const Layer *layer = layers; prepared && layer < layers + count; layer++) {
        const bool is_whole = layer->low == 0 && isinf(layer->high) && layer->scale == 1;
        work->term = term;
        work->layer = layer;
        work->signal = group_signal(group, factors_of[term].signal, is_whole ? NULL : layer);
        work->adds_to_plane = layer != layers;
        workspace->was_plain =
            work->passes++ == 0 && term == TERM_SUM && is_whole && work->loops == single_loops();
        const bool has_head_start = workspace->has_head_start && workspace->was_plain;
        workspace->has_head_start = false;
        filter_engine(filter)->run(prepared, &work->place,
                                   &(Pass){group->tile_count, group->areas, work, fill_row, emit_row,
                                           .has_head_start = has_head_start});
    }
    return prepared;
}

static double form_total(const Stencil *stencil, StencilForm form)
{
    return form == STENCIL_WEIGHTS ? stencil->sum : stencil->magnitude;
}

static bool convolve_data(Work *work, Term term, Error *error)
{
    const Strategy *strategy = work->strategy;
    work->parts[term] = (TermParts){
        .constant = strategy->constant * form_total(work->group->stencil, factors_of[term].form),
        .spots = strategy->outliers,
    };
    return strategy->layer_count == 0 ||
           convolve_layers(work, term, strategy->layers, strategy->layer_count, error);
}

static bool convolve_gaps(Work *work, Term term, Error *error)
{
    static const Layer whole = {.high = INFINITY, .scale = 1};
    const Group *group = work->group;
    TermParts *parts = &work->parts[term];
    *parts = (TermParts){0};
    if (!group->has_weight && term != TERM_REACH) {
        parts->constant = form_total(group->stencil, factors_of[term].form);
        return true;
    }
    if (group_find_spots(group, work->loops, factors_of[term].signal, 0, &parts->spots))
        return true;
    parts->spots.count = 0;
    return convolve_layers(work, term, &whole, 1, error);
}

static bool convolve_weights(Work *work, Terms *terms, Error *error)
{
    const Group *group = work->group;
    const bool can_share = group->survey.holes == 0;
    if (can_share && terms->shared_loops == work->loops && terms->shared_by->role == group->channel->role &&
        terms->shared_by->stencil == group->channel->stencil)
        return true;
    terms->shared_loops = can_share ? work->loops : NULL;
    terms->shared_by = group->channel;
    return convolve_gaps(work, TERM_LACK, error) &&
           (!work->recipe.magnitudes || convolve_gaps(work, TERM_ABSOLUTE_LACK, error));
}

/* Without a layer for the engine, nothing else brings the rows. */
static void finish_without_engine(Work *work)
{
    const Group *group = work->group;
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->areas[tile].height; row++)
            finish_row(work, scratch, tile, row, kept_line(work, TERM_SUM, scratch, tile, row));
}

Attempt attempt_strategy(const Group *group, const Strategy *strategy, Terms *terms, Tally *tally,
                         Error *error)
{
    const Recipe recipe = recipe_for(group->channel, group->stencil, &group->survey);
    Work work = {.group = group,
                 .strategy = strategy,
                 .loops = strategy->loops,
                 .parts = terms->parts,
                 .recipe = recipe};

    if (recipe.weights && !convolve_weights(&work, terms, error))
        return ATTEMPT_FAILED;
    if (work.too_coarse)
        return ATTEMPT_TOO_COARSE;
    if ((recipe.reach && !convolve_gaps(&work, TERM_REACH, error)) ||
        (recipe.magnitudes && !convolve_data(&work, TERM_ABSOLUTE_SUM, error)) ||
        !convolve_data(&work, TERM_SUM, error))
        return ATTEMPT_FAILED;
    if (strategy->layer_count == 0)
        finish_without_engine(&work);
    if (work.too_coarse)
        return ATTEMPT_TOO_COARSE;
    tally_add(tally,
              &(Tally){.too_low = work.too_low, .too_high = work.too_high, .unwritable = work.unwritable});
    return ATTEMPT_STORED;
}
