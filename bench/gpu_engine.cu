/* Times the GPU engine without files or start-up, for bench/gpu.py:
 *
 *     gpu_engine SIDE TAPS...
 *
 * For a square f32 image and each square kernel it prints a line of JSON with the times at the best tile:
 * on the device, beside plain tiled cuFFT; and from page-locked memory and back, beside a two-way copy. */
#include "card.cuh"
#include "fused.cuh"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <future>
#include <random>

constexpr int STREAMING_THREADS = 4, STREAMED_TAPS = 63;

/* The median, after a run that makes plans and spectra. `action` returns when the device has finished. */
template <typename Action> static double median_seconds(Action action)
{
    std::vector<double> times(11);
    action();
    for (double &time : times) {
        const auto start = std::chrono::steady_clock::now();
        action();
        time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

struct Image {
    explicit Image(int side) : side(side)
    {
        std::minstd_rand random;
        std::generate_n(source.reserve(pixels), pixels, [&] { return 1 + (float)random() / random.max(); });
        result.reserve(pixels);
    }

    const int side;
    const int64_t pixels = (int64_t)side * side;
    Array<float, Place::PINNED> source, result;
};

/* The image and a random kernel, with the default settings. */
struct Problem : Uncopyable {
    Problem(const Image &image, int taps) : image(image), weights((size_t)taps * taps)
    {
        std::minstd_rand random;
        stencil.width = stencil.height = taps;
        stencil.depth = 1;
        stencil.grid[0] = stencil.grid[1] = weights.data();
        double squares = 0;
        for (double &weight : weights) {
            weight = 2.0 * random() / random.max() / weights.size();
            stencil.sum = stencil.magnitude += weight;
            squares += weight * weight;
        }
        stencil.peakedness = sqrt(squares) / stencil.sum;
        channel.missing = MISSING_KEEP;
        channel.scale = channel.gain = 1;
        convolution.source_width = convolution.source_height = convolution.width = convolution.height =
            image.side;
        convolution.left = convolution.top = -(taps / 2);
        convolution.source_type = convolution.result_type = SAMPLE_F32;
        convolution.alpha_channel = -1;
        convolution.channel_count = convolution.stencil_count = 1;
        convolution.channels = &channel;
        convolution.stencils = &stencil;

        for (int y = 0; y < image.side + taps - 1; y++)
            source_rows.push_back(
                (uint8_t *)(image.source.data() + inside(y + convolution.top) * image.side));
        for (int y = 0; y < image.side; y++)
            result_rows.push_back((uint8_t *)(image.result.data() + (int64_t)y * image.side));
    }

    Band band(int64_t y, int64_t height) const
    {
        const Rect area = {0, y, image.side, min64(height, image.side - y)};
        return {area,
                {{0, image.side, &source_rows[y], &source_rows[y - convolution.top]}},
                &result_rows[y],
                0,
                0};
    }

    /* Holds some results against direct sums, and spoils them all for the next contender. */
    void verify(const char *contender) const
    {
        for (int n = 0; n < 24; n++) {
            const int64_t x = inside(n * (image.side / 22) - 7),
                          y = inside(n * 5 % 24 * (image.side / 22) - 7);
            double sum = 0;
            for (int64_t j = 0; j < stencil.height; j++)
                for (int64_t i = 0; i < stencil.width; i++)
                    sum += weights[j * stencil.width + i] *
                           ((const float *)source_rows[y + j])[inside(convolution.left + x + i)];
            if (!(fabs(((const float *)result_rows[y])[x] - sum) < 3e-6 * sum))
                fail("%s is wrong at %d, %d", contender, (int)x, (int)y);
        }
        std::fill_n(image.result.data(), image.pixels, NAN);
    }

    int64_t inside(int64_t position) const
    {
        return clamp64(position, 0, image.side - 1);
    }

    const Image &image;
    std::vector<double> weights;
    std::vector<uint8_t *> source_rows, result_rows;
    Stencil stencil = {};
    Channel channel = {};
    Convolution convolution = {};
};

/* Overlap-save as one would write it around cuFFT: two tiles to a transform, all in one batch. */
struct TiledCufft {
    Tile tile;
    int side, taps;
    int step_x = tile.width - taps + 1, step_y = tile.height - taps + 1, across = divide_up(side, step_x);
    int pairs = divide_up(across * divide_up(side, step_y), 2);

    /* Of the results of the calling thread's point, in one part of its transform. */
    __device__ int2 position(int part) const
    {
        const int index = 2 * blockIdx.z + part;
        return {index % across * step_x + (int)item_index(), index / across * step_y + (int)blockIdx.y};
    }

    __device__ int64_t point() const
    {
        return ((int64_t)blockIdx.z * tile.height + blockIdx.y) * tile.width + item_index();
    }
};

static __global__ void pack(const TiledCufft grid, const float *source, float2 *planes)
{
    const auto sample = [&](int2 at) {
        const auto inside = [&](int position) {
            return min(max(position - grid.taps / 2, 0), grid.side - 1);
        };
        return source[(int64_t)inside(at.y) * grid.side + inside(at.x)];
    };
    planes[grid.point()] = {sample(grid.position(0)), sample(grid.position(1))};
}

static __global__ void unpack(const TiledCufft grid, const float2 *planes, float *result)
{
    if (item_index() >= grid.step_x)
        return;
    const float2 sums = planes[grid.point()];
    for (int part = 0; part < 2; part++)
        if (const int2 at = grid.position(part); at.x < grid.side && at.y < grid.side)
            result[(int64_t)at.y * grid.side + at.x] = part == 0 ? sums.x : sums.y;
}

static double time_tiled_cufft(const Problem &problem, Tile tile)
{
    const Image &image = problem.image;
    const TiledCufft grid = {tile, image.side, (int)problem.stencil.width};
    const Stream stream;
    Array<float> source, result;
    stream.copy(source.reserve(image.pixels), image.source.data(), image.pixels * sizeof(float));
    result.reserve(image.pixels);

    Transformer transformer(stream);
    Spectra spectra = {&problem.stencil, tile, false};
    const float2 *spectrum = transformer.spectrum<float>(spectra, 0, STENCIL_WEIGHTS);
    float2 *planes = transformer.planes<float>(tile, grid.pairs);
    const LibraryFft<float> fft(stream, tile, grid.pairs);
    const int threads = std::min(tile.width, BLOCK_THREADS);
    const double time = median_seconds([&] {
        stream.launch(pack, {dim3(tile.width / threads, tile.height, grid.pairs), dim3(threads)}, grid,
                      source.data(), planes);
        fft.convolve(planes, spectrum);
        stream.launch(unpack, {dim3(tile.width / threads, grid.step_y, grid.pairs), dim3(threads)}, grid,
                      planes, result.data());
        stream.wait();
    });
    stream.copy(image.result.data(), result.data(), image.pixels * sizeof(float));
    stream.wait();
    problem.verify("tiled cuFFT");
    return time;
}

/* With the guard, which the peers lack. */
static double time_resident(const Problem &problem, Tile tile)
{
    StreamSlot slot(1024 * MIB);
    Spectra spectra = {&problem.stencil, tile, fused_fits(tile)};
    const Band band = problem.band(0, problem.image.side),
               resident = slot.transfer.upload(problem.convolution, band);
    Outcome outcome;
    const double time =
        median_seconds([&] { slot.convolver.convolve(spectra, problem.convolution, resident, outcome); });
    slot.transfer.download();
    problem.verify("the resident engine");
    return time;
}

static double time_streamed(GpuCard &card, const Problem &problem, Tile tile)
{
    GpuFilter filter(card, problem.convolution, tile);
    const int64_t height = tile.height - problem.stencil.height + 1;
    const double time = median_seconds([&] {
        std::atomic<int64_t> next_row = 0;
        std::future<void> threads[STREAMING_THREADS];
        for (auto &thread : threads)
            thread = std::async(std::launch::async, [&] {
                for (int64_t y; (y = next_row.fetch_add(height)) < problem.image.side;)
                    filter.convolve(problem.convolution, problem.band(y, height));
            });
        for (auto &thread : threads)
            thread.get();
    });
    problem.verify("the streamed engine");
    return time;
}

static double time_two_way_copy(const Image &image)
{
    const Stream up, down;
    Array<float> source, result;
    return median_seconds([&] {
        up.copy(source.reserve(image.pixels), image.source.data(), image.pixels * sizeof(float));
        down.copy(image.result.data(), result.reserve(image.pixels), image.pixels * sizeof(float));
        up.wait();
        down.wait();
    });
}

/* Tries the tiles that keep at least half of each axis, and are not far larger than that. */
template <typename Timer> static void report_best(const char *name, int taps, int shortest, Timer timer)
{
    double best = INFINITY;
    Tile best_tile = {};
    while (shortest < 2 * taps - 2)
        shortest *= 2;
    const int longest = std::min(std::max(4 * shortest, 1024), 4096);
    for (int width = shortest; width <= longest; width *= 2)
        for (int height = shortest; height <= longest; height *= 2)
            if (const double time = timer(Tile{width, height}); time < best)
                best = time, best_tile = {width, height};
    printf(", \"%s\": {\"seconds\": %g, \"tile\": \"%dx%d\"}", name, best, best_tile.width, best_tile.height);
}

int main(int argc, char **argv)
try {
    if (argc < 3)
        fail("usage: %s SIDE TAPS...", argv[0]);
    GpuCard card(0, cudaDeviceScheduleSpin); /* as the peers wait */
    const Image image(atoi(argv[1]));
    for (int n = 2; n < argc; n++) {
        const int taps = atoi(argv[n]);
        const Problem problem(image, taps);
        printf("{\"taps\": %d, \"copy_seconds\": %g", taps, time_two_way_copy(image));
        if (taps == STREAMED_TAPS)
            report_best("streamed", taps, 256, [&](Tile tile) { return time_streamed(card, problem, tile); });
        report_best("resident", taps, 256, [&](Tile tile) { return time_resident(problem, tile); });
        report_best("tiled_cufft", taps, 128, [&](Tile tile) { return time_tiled_cufft(problem, tile); });
        puts("}");
    }
    return 0;
} catch (const Error &error) {
    fprintf(stderr, "gpu_engine: %s\n", error.message);
    return 1;
}
