#include "fused.cuh"
#include "line_fft.cuh"
#include "plain.cuh"

extern __shared__ float2 shared_points[];

/* A block of a row pass: a few whole rows of one pair. */
template <int Width> struct Rows {
    using Fft = LineFft<Width, POINTS, 1>;
    static constexpr int THREADS = Width <= 2048 ? 128 : 256;
    static constexpr int LINES = THREADS / Fft::THREADS;
    static constexpr int RESIDENT_BLOCKS = 1024 / THREADS;

    static Launch launch(int rows, int pairs)
    {
        return {dim3(divide_up(rows, LINES), pairs), dim3(THREADS),
                LINES * Fft::SHARED_POINTS * sizeof(float2)};
    }

    const int first_row = blockIdx.x * LINES, row = first_row + threadIdx.x / Fft::THREADS;
    const Fft fft = {shared_points + threadIdx.x / Fft::THREADS * Fft::SHARED_POINTS,
                     (int)(threadIdx.x % Fft::THREADS)};
    float2 points[POINTS];

    __device__ __forceinline__ void load(const float2 *planes, int height)
    {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = __ldcg(planes + first_point(height) + i * Fft::THREADS);
    }

    __device__ __forceinline__ void store(float2 *planes, int height) const
    {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            planes[first_point(height) + i * Fft::THREADS] = points[i];
    }

    __device__ __forceinline__ int first_point(int height) const
    {
        return (blockIdx.y * height + row) * Width + fft.place;
    }
};

/* A block of the column pass: a strip of neighbouring columns of one pair. The grid takes a group of strips
 * through all the pairs before the next, so that their part of the spectrum stays in the cache. */
template <int Height> struct Columns {
    /* Twice the points make for fewer exchanges and twiddles, which are what limits this pass. */
    static constexpr int POINTS = Height <= 256 ? 16 : 32;
    static constexpr int THREADS = 256;
    static constexpr int LINES = THREADS / (Height / POINTS);
    static constexpr int RESIDENT_BLOCKS = 1024 * 16 / POINTS / THREADS;
    static constexpr int GROUP_COLUMNS = SHORTEST_LINE;
    using Fft = LineFft<Height, POINTS, LINES>;
    static constexpr int SHARED_BYTES = LINES * Fft::SHARED_POINTS * sizeof(float2);

    static Launch launch(int width, int pairs)
    {
        return {dim3(GROUP_COLUMNS / LINES, pairs, width / GROUP_COLUMNS), dim3(THREADS), SHARED_BYTES};
    }

    const int strip = blockIdx.z * (GROUP_COLUMNS / LINES) + blockIdx.x;
    const Fft fft = {shared_points + threadIdx.x % LINES, (int)(threadIdx.x / LINES)};
    float2 points[POINTS];

    /* The rows after `rows` are 0. */
    __device__ __forceinline__ void load(const float2 *planes, int width, int rows)
    {
        const float2 *column = planes + first_point(width);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = i * Fft::THREADS < rows - fft.place ? __ldcg(column + i * Fft::THREADS * width)
                                                            : float2{0, 0};
    }

    __device__ __forceinline__ void store(float2 *planes, int width, int rows) const
    {
        float2 *column = planes + first_point(width);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            if (i * Fft::THREADS < rows - fft.place)
                column[i * Fft::THREADS * width] = points[i];
    }

    __device__ __forceinline__ int64_t first_point(int width) const
    {
        return ((int64_t)blockIdx.y * Height + fft.place) * width + strip * LINES + threadIdx.x % LINES;
    }

    /* A spectrum lies in the order in which the threads read it. */
    __device__ __forceinline__ int spectrum_index(int i) const
    {
        return (strip * POINTS + i) * THREADS + threadIdx.x;
    }
};

/* The blocks that share a multiprocessor are as many as leave each thread enough registers. */
#define PASS(Block) static __global__ void __launch_bounds__(Block::THREADS, Block::RESIDENT_BLOCKS)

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

/* Calls `action` with `length` as a constant. Returns whether there are kernels for that length. */
template <int Length = SHORTEST_LINE, typename Action> static bool with_length(int length, Action action)
{
    if (length == Length)
        return action(std::integral_constant<int, Length>()), true;
    if constexpr (Length < LONGEST_LINE)
        return with_length<2 * Length>(length, action);
    else
        return false;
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
    return is_plain_type(convolution.source_type) && is_plain_type(convolution.result_type) &&
           !convolution.source_marking.has_mask && channel.role == ROLE_COLOUR && !channel.linear &&
           channel.scale == 1 && channel.offset == 0;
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
