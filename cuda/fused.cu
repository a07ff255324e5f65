#include "fused.cuh"
#include "passes.cuh"
#include "plain.cuh"

template <int Width>
PASS(Rows<Width>)
rows_from_source(const Batch batch, const PlainRules rules, float2 *planes)
{
    Rows<Width> block;
    Pair &pair = batch.pairs[blockIdx.y];
    if (block.first_row >= batch.source_rows(pair, 0))
        return;
    const PlainRow<Width / POINTS> samples = {batch, rules, pair, block.row, block.fft.place};
    samples.load(block.points);
    samples.survey(block.points);
    block.fft.transform(block.points, FORWARD);
    block.store(planes, batch.tile.height);
}

template <int Width>
PASS(Rows<Width>)
rows_to_result(const Batch batch, const PlainRules rules, const float2 *planes)
{
    Rows<Width> block;
    Pair &pair = batch.pairs[blockIdx.y];
    if (block.first_row >= batch.result_rows(pair, 0))
        return;
    float first[POINTS], second[POINTS];
    block.restore(first, second, planes, batch.tile.height);
    const PlainRow<Width / POINTS> samples = {batch, rules, pair, block.row, block.fft.place};
    const float least_first = samples.store(0, first), least_second = samples.store(1, second);
    lower_to(&pair.least_sum, fminf(least_first, least_second));
}

template <int Width> PASS(Rows<Width>) rows_in_place(float2 *planes, int height, Direction direction)
{
    Rows<Width> block;
    block.load(planes, height);
    block.fft.transform(block.points, direction);
    block.store(planes, height);
}

static void transform_rows(const Stream &stream, Tile tile, int rows, int pairs, float2 *planes,
                           Direction direction)
{
    with_length(tile.width, [&](auto width) {
        stream.launch(rows_in_place<width>, Rows<width>::launch(rows, pairs), planes, tile.height, direction);
    });
}

static void run_column_pass(const Stream &stream, const Batch &batch, float2 *planes, const float2 *spectrum)
{
    with_length(batch.tile.height, [&](auto height) {
        const Launch shape = Columns<height>::launch(batch.tile.width, batch.pair_count);
        stream.launch(filter_columns<height, Batch>, shape, batch, planes, spectrum, planes);
    });
}

void fused_start(const Stream &stream)
{
    make_twiddles(stream);
}

bool fused_fits(Tile tile)
{
    return with_length(tile.width, [](auto) {}) && with_length(tile.height, [](auto) {});
}

void fused_spectrum(const Stream &stream, Tile tile, float2 *plane, float2 *spectrum)
{
    transform_rows(stream, tile, tile.height, 1, plane, FORWARD);
    with_length(tile.height, [&](auto height) {
        stream.launch(columns_forward<height, FirstRows>, Columns<height>::launch(tile.width, 1),
                      FirstRows{tile, tile.height}, plane, spectrum);
    });
}

void fused_convolve_planes(const Stream &stream, const Batch &batch, float2 *planes, const float2 *spectrum)
{
    transform_rows(stream, batch.tile, batch.tile.height, batch.pair_count, planes, FORWARD);
    run_column_pass(stream, batch, planes, spectrum);
    transform_rows(stream, batch.tile, batch.step_y(), batch.pair_count, planes, BACKWARD);
}

bool fused_takes_plainly(const Convolution &convolution, const Channel &channel)
{
    return convolution.precision != PRECISION_DOUBLE && is_plain_type(convolution.source_type) &&
           is_plain_type(convolution.result_type) && channel_loads_plainly(&convolution, &channel) &&
           !channel.encodes && !channel_uses_origin(&convolution, &channel);
}

void fused_convolve_plain(const Stream &stream, const Batch &batch, float2 *planes, const float2 *spectrum)
{
    const PlainRules rules(batch.convolution);
    with_length(batch.tile.width, [&](auto width) {
        const int pairs = batch.pair_count;
        stream.launch(rows_from_source<width>, Rows<width>::launch(batch.tile.height, pairs), batch, rules,
                      planes);
        run_column_pass(stream, batch, planes, spectrum);
        stream.launch(rows_to_result<width>, Rows<width>::launch(batch.step_y(), pairs), batch, rules,
                      planes);
    });
}
