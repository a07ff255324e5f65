/* A sample's own arithmetic is in double precision throughout: it costs less than its way over the bus. */
#include "terms.cuh"

namespace in_double
{
using Real = double;
#include "base/finish.h"
#include "base/load.h"
} // namespace in_double

namespace
{

constexpr int POINTS_PER_BLOCK = 16 * BLOCK_THREADS;

struct Sample {
    double number = 0, coverage = 1, alpha = 1;

    Sample() = default;

    /* `column` is what the boundary rule makes of `position`. */
    __device__ Sample(const SourceRow &row, int64_t position, int64_t column)
    {
        double spare;
        const int64_t x =
            column == OUTSIDE ? clamp64(position, 0, row.convolution->source_width - 1) : column;
        in_double::load_run({&number, &coverage, &alpha, &spare}, &row, x, column == OUTSIDE, 1);
    }
};

/* One pair, as one thread of a block sees it. */
struct PairView {
    const Batch &batch;
    const Convolution &convolution = batch.convolution;
    Pair &pair = batch.pairs[blockIdx.y];
    const Channel &channel = convolution.channels[pair.channel];

    /* Calls `action` for this thread's points in both tiles, with the tile, x, y and the place in a plane. */
    template <typename Action> __device__ void for_each_point(Action action) const
    {
        const int first = blockIdx.x * POINTS_PER_BLOCK;
        const int end = min(first + POINTS_PER_BLOCK, (int)batch.tile.points());
#pragma unroll 1
        for (int point = first + threadIdx.x; point < end; point += BLOCK_THREADS)
#pragma unroll 1
            for (int part = 0; part < 2; part++)
                action(part, point % batch.tile.width, point / batch.tile.width,
                       2 * (blockIdx.y * batch.tile.points() + point) + part);
    }

    __device__ Sample in_tile(int part, int x, int y, double weight_scale) const
    {
        SourceRow row = batch.source_row(pair, part, y);
        row.weight_scale = weight_scale;
        return {row, convolution.left + batch.band.area.x + pair.x[part] + x,
                batch.columns[pair.x[part] + x]};
    }

    __device__ Sample under_origin(int64_t x, int64_t y) const
    {
        const int64_t position = convolution.origin_x + x;
        return {{&convolution, &batch.band, pair.channel, true, y - batch.band.area.y, 1},
                position,
                boundary_index(convolution.boundary[AXIS_X].rule, position, convolution.source_width)};
    }

    __device__ double signal(SignalKind kind, const Sample &sample) const
    {
        return signal_sample(kind, sample.number, sample.coverage, sample.alpha, holes_are_zeros(&channel),
                             channel_is_variance(&channel));
    }
};

__global__ void survey_kernel(const __grid_constant__ Batch batch)
{
    const PairView view = {batch};
    const bool has_weights = channel_takes(&view.channel, &view.convolution.weight);
    Survey found = empty_survey();
    view.for_each_point([&](int part, int x, int y, int64_t) {
        const Sample sample = view.in_tile(part, x, y, 1);
        found.holes += is_hole(sample.number);
        found.uncovered += sample.coverage < 1 || has_weights;
        if (view.signal(SIGNAL_WEIGHT, sample) == 0)
            return;
        const double magnitude = is_hole(sample.number) ? 0 : fabs(sample.number);
        found.largest = fmax(found.largest, magnitude);
        found.least = fmin(found.least, magnitude);
        found.least_nonzero = fmin(found.least_nonzero, magnitude > 0 ? magnitude : INFINITY);
        found.has_negative |= sample.number < 0;
        found.heaviest = fmax(found.heaviest, has_weights ? sample.coverage : 0);
        found.lightest = fmin(found.lightest, sample.coverage);
    });
    Survey &survey = view.pair.survey;
    raise_to(&survey.largest, found.largest);
    raise_to(&survey.heaviest, found.heaviest);
    lower_to(&survey.lightest, found.lightest);
    lower_to(&survey.least, found.least);
    lower_to(&survey.least_nonzero, found.least_nonzero);
    add_to(&survey.holes, (int)found.holes);
    add_to(&survey.uncovered, (int)found.uncovered);
    if (found.has_negative)
        survey.has_negative = true;
}

template <typename Real>
__global__ void fill_kernel(const __grid_constant__ Batch batch, const Terms<Real> terms)
{
    const PairView view = {batch};
    const double weight_scale = survey_weight_scale(&view.convolution, &view.pair.survey),
                 level = view.pair.limits.level;
    view.for_each_point([&](int part, int x, int y, int64_t index) {
        Sample sample = view.in_tile(part, x, y, weight_scale);
        sample.number -= level;
#pragma unroll
        for (int term = 0; term < TERM_COUNT; term++)
            if (terms.planes[term])
                ((Real *)terms.planes[term])[index] = (Real)view.signal(term_signal((Term)term), sample);
    });
}

template <typename Real>
__global__ void finish_kernel(const __grid_constant__ Batch batch, const Terms<Real> terms)
{
    const PairView view = {batch};
    Pair &pair = view.pair;
    const Survey survey = pair.survey;
    const Limits limits = pair.limits;
    const double noise = std::is_same_v<Real, float>
                             ? 0
                             : double_precision_noise(&batch.stencil, survey.largest, batch.round_off);
    const bool reads_origin =
        batch.band.inputs[INPUT_IMAGE].origin_rows &&
        (channel_uses_origin(&batch.convolution, &view.channel) || survey.holes > 0 || !batch.surveys_origin);
    Tally tally = {};
    view.for_each_point([&](int part, int x, int y, int64_t index) {
        if (x >= batch.result_columns(pair, part) || y >= batch.result_rows(pair, part))
            return;
        double values[TERM_COUNT] = {}, *needed[TERM_COUNT] = {values};
        in_double::Sums sums = {&batch.convolution,
                                &batch.band,
                                pair.channel,
                                &batch.stencil,
                                &limits,
                                batch.band.area.x + pair.x[part] + x,
                                batch.band.area.y + pair.y[part] + y,
                                1,
                                needed};
#pragma unroll
        for (int n = 0; n < TERM_COUNT; n++)
            if (terms.planes[n] &&
                (n == TERM_SCALE || needs_term((Term)n, &view.channel, &batch.stencil, &survey))) {
                values[n] = without_noise<double>(((const Real *)terms.planes[n])[index],
                                                  term_signal((Term)n) == SIGNAL_DATA ? noise : 0);
                needed[n] = &values[n];
            }
        if (survey_is_constant(&survey))
            values[TERM_SUM] = survey.largest * batch.stencil.sum;
        const Sample origin = reads_origin ? view.under_origin(sums.x, sums.y) : Sample();
        sums.origin = &origin.number;
        sums.origin_alpha = &origin.alpha;
        if (!in_double::finish_run(&sums, &tally))
            pair.is_declined = true;
    });
    add_to(&pair.tally.too_low, (int)tally.too_low);
    add_to(&pair.tally.too_high, (int)tally.too_high);
    add_to(&pair.tally.stray_alpha, (int)tally.stray_alpha);
    add_to(&pair.tally.unwritable, (int)tally.unwritable);
}

Launch all_points(const Batch &batch)
{
    return {dim3(divide_up(batch.tile.points(), POINTS_PER_BLOCK), batch.pair_count), dim3(BLOCK_THREADS)};
}

} // namespace

void survey_pairs(const Stream &stream, const Batch &batch)
{
    stream.launch(survey_kernel, all_points(batch), batch);
}

template <typename Real> void fill_terms(const Stream &stream, const Batch &batch, const Terms<Real> &terms)
{
    stream.launch(fill_kernel<Real>, all_points(batch), batch, terms);
}

template <typename Real> void finish_pairs(const Stream &stream, const Batch &batch, const Terms<Real> &terms)
{
    stream.launch(finish_kernel<Real>, all_points(batch), batch, terms);
}

template void fill_terms(const Stream &, const Batch &, const Terms<float> &);
template void fill_terms(const Stream &, const Batch &, const Terms<double> &);
template void finish_pairs(const Stream &, const Batch &, const Terms<float> &);
template void finish_pairs(const Stream &, const Batch &, const Terms<double> &);
