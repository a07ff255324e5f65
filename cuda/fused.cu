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
    block.load(planes, batch.tile.height);
    block.fft.transform(block.points, BACKWARD);
    float first[POINTS], second[POINTS];
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        first[i] = block.points[i].x, second[i] = block.points[i].y;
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

/* `to` is `from`. If the compiler knew, it would keep 16 addresses from the loads to the stores, and spill.
 */
template <int Height>
PASS(Columns<Height>)
convolve_columns(const Batch batch, const float2 *from, const float2 *spectrum, float2 *to)
{
    Columns<Height> block;
    block.load(from, batch.tile.width, batch.source_rows(batch.pairs[blockIdx.y], 0));
    block.fft.transform(block.points, FORWARD);
#pragma unroll
    for (int i = 0; i < block.POINTS; i++)
        block.points[i] = times(block.points[i], __ldcg(spectrum + block.spectrum_index(i)));
    block.fft.transform(block.points, BACKWARD);
    block.store(to, batch.tile.width, batch.result_rows(batch.pairs[blockIdx.y], 0));
}

template <int Height>
PASS(Columns<Height>)
columns_to_spectrum(const float2 *plane, int width, float2 *spectrum)
{
    Columns<Height> block;
    block.load(plane, width, Height);
    block.fft.transform(block.points, FORWARD);
#pragma unroll
    for (int i = 0; i < block.POINTS; i++)
        spectrum[block.spectrum_index(i)] = block.points[i];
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
        stream.launch(convolve_columns<height>, shape, batch, planes, spectrum, planes);
    });
}

void fused_start(const Stream &stream)
{
    for (int points : {16, 32})
        stream.launch(fill_twiddles, thread_per_item(2 * LONGEST_LINE), points);
    stream.wait();
}

bool fused_fits(Tile tile)
{
    int device, most_shared_bytes, shared_bytes = 0;
    check(cudaGetDevice(&device), "describing the card");
    check(cudaDeviceGetAttribute(&most_shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
          "describing the card");
    return with_length(tile.width, [](auto) {}) &&
           with_length(tile.height, [&](auto height) { shared_bytes = Columns<height>::SHARED_BYTES; }) &&
           shared_bytes <= most_shared_bytes;
}

void fused_spectrum(const Stream &stream, Tile tile, float2 *plane, float2 *spectrum)
{
    transform_rows(stream, tile, tile.height, 1, plane, FORWARD);
    with_length(tile.height, [&](auto height) {
        stream.launch(columns_to_spectrum<height>, Columns<height>::launch(tile.width, 1), plane, tile.width,
                      spectrum);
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
