#include "cpu/filter.h"

#include <stdatomic.h>

typedef struct {
    _Atomic(void *) prepared[STENCIL_FORMS][2]; /* in single and in double precision */
    _Atomic bool has_core;
    Core core;
} Entry;

struct Filter {
    const Stencil *stencils;
    int stencil_count;
    Tiling tiling;
    pthread_mutex_t lock; /* held while something is made */
    Entry entries[];
};

Filter *filter_create(const Stencil *stencils, int stencil_count, const Tiling *tiling, Error *error)
{
    Filter *filter = allocate(1, (int64_t)(sizeof(Filter) + (size_t)stencil_count * sizeof(Entry)), error);
    if (filter)
        *filter = (Filter){stencils, stencil_count, *tiling, PTHREAD_MUTEX_INITIALIZER};
    return filter;
}

void filter_destroy(Filter *filter)
{
    for (int n = 0; filter && n < filter->stencil_count; n++)
        for (int form = 0; form < STENCIL_FORMS; form++)
            for (int in_double = 0; in_double < 2; in_double++)
                if (filter->entries[n].prepared[form][in_double])
                    engine_for(&filter->tiling)->release(filter->entries[n].prepared[form][in_double]);
    free(filter);
}

const Tiling *filter_tiling(const Filter *filter)
{
    return &filter->tiling;
}

int64_t notes_bytes(const Tiling *tiling)
{
    return SPOT_BYTES + (int64_t)sizeof(Survey) * tile_rows(tiling);
}

static const void *prepared_form(Filter *filter, const EngineSetup *setup, int stencil, StencilForm form,
                                 Error *error)
{
    _Atomic(void *) *prepared =
        &filter->entries[stencil].prepared[form][setup->loops->real_bytes == sizeof(double)];
    if (!*prepared) {
        pthread_mutex_lock(&filter->lock);
        if (!*prepared)
            *prepared = engine_for(&filter->tiling)->prepare(setup, &filter->stencils[stencil], form, error);
        pthread_mutex_unlock(&filter->lock);
    }
    return *prepared;
}

const void *filter_prepare(EngineSetup *setup, const CpuContext *context, const Loops *loops, int stencil,
                           StencilForm form, Error *error)
{
    const Tiling *tiling = &context->filter->tiling;
    const Tiling own = tiling_for_form(tiling, form);
    Workspace *workspace = context->workspace;
    if (!slab_reserve(&context->worker->scratch, scratch_bytes(tiling), error) ||
        !buffer_pool_reserve(workspace->buffers, &workspace->block,
                             max64(block_bytes(&own, loops->real_bytes), 1), error))
        return NULL;
    *setup = (EngineSetup){tiling, loops, context->worker, workspace->block.data};
    return prepared_form(context->filter, setup, stencil, form, error);
}

/* What the sums along z add. The errors of a sum of spectra do not line up in any one result. */
static double depth_round_off(const Tiling *tiling)
{
    const int64_t taps = tiling->margin_slices + 1;
    return tiling->depth == 0 ? 0 : tiling->sums_slices_first ? tap_round_off(taps) : sqrt((double)taps);
}

bool filter_round_off(RoundOff *round_off, const CpuContext *context, const Loops *loops, int stencil,
                      Error *error)
{
    Filter *filter = context->filter;
    if (filter->tiling.method == METHOD_FFT) {
        *round_off = fft_round_off(&filter->stencils[stencil]);
        round_off->units += depth_round_off(&filter->tiling);
        return true;
    }
    const EngineSetup setup = {.tiling = &filter->tiling, .loops = loops};
    const void *prepared = prepared_form(filter, &setup, stencil, STENCIL_WEIGHTS, error);
    if (!prepared)
        return false;
    *round_off = sums_round_off(filter->tiling.sums_slices_first ? prepared_for_slice(prepared) : prepared);
    round_off->units += depth_round_off(&filter->tiling);
    return true;
}

const Core *filter_core(Filter *filter, int stencil)
{
    Entry *entry = &filter->entries[stencil];
    if (!entry->has_core) {
        pthread_mutex_lock(&filter->lock);
        if (!entry->has_core)
            entry->core = stencil_core(&filter->stencils[stencil]);
        entry->has_core = true;
        pthread_mutex_unlock(&filter->lock);
    }
    return &entry->core;
}

bool cpu_warm_up(const CpuContext *context, Error *error)
{
    const Convolution *convolution = context->convolution;
    const bool in_double = expected_passes(convolution, context->filter->tiling.method).likely_double;
    EngineSetup setup;
    return filter_prepare(&setup, context, in_double ? double_loops() : single_loops(),
                          convolution->channels->stencil, STENCIL_WEIGHTS, error);
}

CpuMemory cpu_memory(const Convolution *convolution, const Tiling *tiling, const ExpectedPasses *expected,
                     bool at_worst)
{
    const int real_bytes = (at_worst ? expected->maybe_double : expected->likely_double) ? 8 : 4;
    const int terms = at_worst ? expected->most_terms : 0, forms = at_worst ? expected->most_forms : 1;
    const bool has_both = real_bytes == sizeof(double) && convolution->precision == PRECISION_AUTO &&
                          convolution->result_type != SAMPLE_F64;
    const Tiling last = tiling_for_form(tiling, (StencilForm)(forms - 1));
    const int64_t block = max64(block_bytes(tiling, real_bytes), block_bytes(&last, real_bytes));
    int64_t filter = 0;
    for (StencilForm form = 0; (int)form < forms; form++) {
        const Tiling own = tiling_for_form(tiling, form);
        filter +=
            filter_bytes(&own, real_bytes) + (has_both ? filter_bytes(&own, sizeof(float)) : 0) + 128 * KIB;
    }
    return (CpuMemory){
        .workspace = buffer_pool_slab_bytes(block) +
                     terms * buffer_pool_slab_bytes(term_bytes(tiling, real_bytes)) +
                     (at_worst ? buffer_pool_slab_bytes(notes_bytes(tiling)) : 0),
        .filter = size_product(filter, convolution->stencil_count),
        .thread = at_worst ? scratch_bytes(tiling) : 0,
    };
}

void workspace_release(Workspace *workspace)
{
    buffer_pool_return(workspace->buffers, &workspace->block);
    buffer_pool_return(workspace->buffers, &workspace->notes);
    for (int term = 0; term < TERM_COUNT; term++)
        buffer_pool_return(workspace->buffers, &workspace->terms[term]);
}
