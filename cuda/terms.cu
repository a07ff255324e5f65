/* A sample's own arithmetic is in double precision throughout: it costs less than its way over the bus. */
#include "terms.cuh"

namespace
{

constexpr int POINTS_PER_BLOCK = 16 * BLOCK_THREADS;

struct Sample {
    double number; /* NaN if it is missing */
    double coverage;
};

/* One pair, as one thread of a block sees it. */
struct PairView {
    const Batch &batch;
    const Convolution &convolution = batch.convolution;
    Pair &pair = batch.pairs[blockIdx.y];
    const Channel channel = convolution.channels[pair.channel];
    const double white = sample_full_scale(convolution.source_type);

    /* Calls `action` with the x, y and plane index of this thread's points. */
    template <typename Action> __device__ void for_each_point(Action action) const
    {
        const int first = blockIdx.x * POINTS_PER_BLOCK;
        const int end = min(first + POINTS_PER_BLOCK, (int)batch.tile.points());
#pragma unroll 1
        for (int point = first + threadIdx.x; point < end; point += BLOCK_THREADS)
            action(point % batch.tile.width, point / batch.tile.width,
                   blockIdx.y * batch.tile.points() + point);
    }

    __device__ Sample in_tile(int part, int x, int y) const
    {
        return in_row(batch.source_row(pair, part, y), batch.columns[pair.x[part] + x]);
    }

    /* For a result at (x, y) of the band's area. */
    __device__ Sample under_origin(int x, int y) const
    {
        const int64_t column =
            boundary_index(convolution.boundary[AXIS_X].rule, origin_x(x), convolution.source_width);
        return in_row(batch.band.inputs[INPUT_IMAGE].origin_rows[y],
                      column == OUTSIDE ? column : column - batch.band.inputs[INPUT_IMAGE].x);
    }

    __device__ bool keeps_hole(int x, int y) const
    {
        const int64_t origin_y = convolution.origin_y + batch.band.area.y + y;
        return channel.missing == MISSING_KEEP && batch.band.inputs[INPUT_IMAGE].origin_rows &&
               (pair.survey.holes > 0 || !batch.surveys_origin) && origin_x(x) >= 0 &&
               origin_x(x) < convolution.source_width && origin_y >= 0 &&
               origin_y < convolution.source_height && is_hole(under_origin(x, y).number);
    }

  private:
    __device__ int64_t origin_x(int x) const
    {
        return convolution.origin_x + batch.band.area.x + x;
    }

    __device__ Sample in_row(const uint8_t *row, int64_t column) const
    {
        Sample sample = row && column != OUTSIDE ? inside(row, column)
                                                 : beyond(convolution.boundary[row ? AXIS_X : AXIS_Y]);
        if (channel.linear)
            sample.number = srgb_to_light(sample.number, white);
        return sample;
    }

    __device__ Sample beyond(const Boundary &edge) const
    {
        return {edge_value(&edge, channel.role, convolution.source_opaque),
                edge_is_weightless(&edge, channel.role) ? 0.0 : 1.0};
    }

    __device__ Sample inside(const uint8_t *row, int64_t column) const
    {
        const auto stored = [&](int plane) {
            return sample_get(row, convolution.source_type,
                              plane * batch.band.inputs[INPUT_IMAGE].span + column);
        };
        const double value = stored(pair.channel);
        if (role_is_alpha(channel.role))
            return {alpha_in_range(value, convolution.source_opaque), 1};

        const Marking &marking = convolution.source_marking;
        const bool missing = (marking.has_nodata && value == marking.nodata) ||
                             (marking.has_mask && stored(convolution.channel_count) == 0);
        const bool covered = channel.role == ROLE_COVERED;
        return {missing ? NAN : value * channel.scale + channel.offset,
                covered ? alpha_weight(stored(convolution.alpha_channel), convolution.source_opaque,
                                       batch.stencil.has_negative)
                        : 1};
    }
};

__global__ void survey_kernel(const Batch batch)
{
    const PairView view = {batch};
    Survey found = {0, INFINITY, INFINITY, false, 0, 0};
    view.for_each_point([&](int x, int y, int64_t) {
#pragma unroll 1
        for (int part = 0; part < view.pair.tile_count; part++) {
            const Sample sample = view.in_tile(part, x, y);
            const double magnitude = fabs(data_sample(sample.number, 1.0));
            found.holes += is_hole(sample.number);
            found.uncovered += sample.coverage < 1;
            if (lack_sample(sample.number, sample.coverage > 0 ? 1.0 : 0.0, view.channel.missing) > 0)
                continue;
            found.largest = fmax(found.largest, magnitude);
            found.least = fmin(found.least, magnitude);
            found.least_nonzero = fmin(found.least_nonzero, magnitude > 0 ? magnitude : INFINITY);
            found.has_negative |= sample.number < 0;
        }
    });
    Survey &survey = view.pair.survey;
    raise_to(&survey.largest, found.largest);
    lower_to(&survey.least, found.least);
    lower_to(&survey.least_nonzero, found.least_nonzero);
    add_to(&survey.holes, (int)found.holes);
    add_to(&survey.uncovered, (int)found.uncovered);
    if (found.has_negative)
        survey.has_negative = true;
}

__device__ double term_sample(int term, Sample sample, Missing missing)
{
    if (term == TERM_REACH)
        return is_hole(sample.number);
    if (term == TERM_LACK || term == TERM_ABSOLUTE_LACK)
        return lack_sample(sample.number, sample.coverage, missing);
    return data_sample(term == TERM_SCALE ? fabs(sample.number) : sample.number, sample.coverage);
}

template <typename Real> __global__ void fill_kernel(const Batch batch, const Terms<Real> terms)
{
    const PairView view = {batch};
    view.for_each_point([&](int x, int y, int64_t index) {
        const Sample first = view.in_tile(0, x, y), second = view.in_tile(1, x, y);
#pragma unroll
        for (int term = 0; term < MOST_TERMS; term++)
            if (terms.planes[term])
                terms.planes[term][index] = {(Real)term_sample(term, first, view.channel.missing),
                                             (Real)term_sample(term, second, view.channel.missing)};
    });
}

/* Turns the terms at a pixel into its sum, and notes how near that comes to the guard's limits. */
template <typename Real> struct Combiner {
    static constexpr bool IS_SINGLE = std::is_same_v<Real, float>;
    const PairView &view;
    const Terms<Real> &terms;
    const Stencil &stencil = view.batch.stencil;
    const Recipe recipe = recipe_for(&view.channel, &stencil, &view.pair.survey);
    const bool is_constant = survey_is_constant(&view.pair.survey);
    const RoundOff round_off = view.batch.round_off;
    const double noise =
        IS_SINGLE ? 0 : double_precision_noise(stencil.magnitude, view.pair.survey.largest, round_off);
    double least_sum = INFINITY, least_cover = INFINITY;

    /* NaN if the result is missing. */
    __device__ double sum_at(int64_t index, int part)
    {
        const auto term = [&](int which) -> double {
            return part == 0 ? terms.planes[which][index].x : terms.planes[which][index].y;
        };
        if (recipe.reach && term(TERM_REACH) > 0.5)
            return NAN;
        const double sum =
            is_constant ? view.pair.survey.largest * stencil.sum : without_noise(term(TERM_SUM), noise);
        least_sum = fmin(least_sum, fabs(terms.planes[TERM_SCALE] ? term(TERM_SCALE) : sum));
        if (!recipe.weights)
            return sum;

        const double lack = term(TERM_LACK);
        const double cover = stencil.magnitude - (recipe.magnitudes ? term(TERM_ABSOLUTE_LACK) : lack);
        const double absolute_sum = recipe.magnitudes ? without_noise(term(TERM_ABSOLUTE_SUM), noise) : sum;
        /* Only double precision can tell that nothing is in reach. */
        const double share = fmax(cover / stencil.magnitude, 0.0);
        if (IS_SINGLE || share >= LEAST_COVER)
            least_cover = fmin(least_cover, share);
        const double least_share = IS_SINGLE ? single_precision_empty_cover(round_off) : LEAST_COVER;
        const double nothing = view.channel.role == ROLE_COLOUR ? NAN : 0;
        return weighted_sum(sum, lack, absolute_sum, cover, least_share * stencil.magnitude, nothing);
    }
};

struct Storer {
    const PairView &view;
    const SampleType type = view.convolution.result_type;
    const Marking &marking = view.convolution.result_marking;
    int too_low = 0, too_high = 0, unwritable = 0;

    __device__ void store(int x, int y, double sum)
    {
        const Band &band = view.batch.band;
        sample_put(band.result_rows[y], type, view.pair.channel * band.area.width + x,
                   isnan(sum) ? mark() : valid(sum));
    }

  private:
    __device__ double mark()
    {
        if (marking.has_nodata || sample_is_float(type))
            return marking.has_nodata ? marking.nodata : NAN;
        unwritable++;
        return 0;
    }

    __device__ double valid(double sum)
    {
        const Channel &channel = view.channel;
        if (channel.linear)
            sum = light_to_srgb(sum, view.white);
        const double result = scaled_result(sum, channel.absolute, channel.gain, channel.bias);
        const double lowest = sample_lowest(type), highest = sample_highest(type),
                     within = saturated(result, lowest, highest);
        const double stored = type == SAMPLE_F64 ? within : type == SAMPLE_F32 ? (float)within : rint(within);
        if (role_is_alpha(channel.role))
            return sample_is_float(type) ? opaque_if_near(stored, view.convolution.result_opaque, type)
                                         : stored;
        too_low += !sample_is_float(type) && result < lowest - 0.5;
        too_high += !sample_is_float(type) && result > highest + 0.5;
        return marking.has_nodata && stored == marking.nodata ? step_off_nodata(result, marking.nodata, type)
                                                              : stored;
    }
};

template <typename Real>
__global__ void store_kernel(const Batch batch, const __grid_constant__ Terms<Real> terms)
{
    const PairView view = {batch};
    Pair &pair = view.pair;
    Combiner<Real> combiner = {view, terms};
    Storer storer = {view};
    view.for_each_point([&](int tile_x, int tile_y, int64_t index) {
#pragma unroll 1
        for (int part = 0; part < 2; part++) {
            const int x = pair.x[part] + tile_x, y = pair.y[part] + tile_y;
            if (tile_x >= batch.result_columns(pair, part) || tile_y >= batch.result_rows(pair, part))
                continue;
            storer.store(x, y,
                         view.channel.role == ROLE_ALPHA_COPIED ? view.under_origin(x, y).number
                         : view.keeps_hole(x, y)                ? NAN
                                                                : combiner.sum_at(index, part));
        }
    });
    lower_to(&pair.least_sum, combiner.least_sum);
    lower_to(&pair.least_cover, combiner.least_cover);
    add_to(&pair.tally.too_low, storer.too_low);
    add_to(&pair.tally.too_high, storer.too_high);
    add_to(&pair.tally.unwritable, storer.unwritable);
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

template <typename Real>
void store_results(const Stream &stream, const Batch &batch, const Terms<Real> &terms)
{
    stream.launch(store_kernel<Real>, all_points(batch), batch, terms);
}

template void fill_terms(const Stream &, const Batch &, const Terms<float> &);
template void fill_terms(const Stream &, const Batch &, const Terms<double> &);
template void store_results(const Stream &, const Batch &, const Terms<float> &);
template void store_results(const Stream &, const Batch &, const Terms<double> &);
