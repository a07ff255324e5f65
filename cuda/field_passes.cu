#include "field_passes.cuh"
#include "library_fft.cuh"
#include "passes.cuh"

template <int Width> PASS(Rows<Width>) rows_from_field(const FieldTiles tiles, float2 *planes)
{
    Rows<Width> block;
    if (block.first_row >= tiles.source_rows(blockIdx.y))
        return;
    float first[POINTS], second[POINTS];
    tiles.load(first, blockIdx.y, 0, block.row, block.fft.place, Width / POINTS);
    tiles.load(second, blockIdx.y, 1, block.row, block.fft.place, Width / POINTS);
#pragma unroll
    for (int i = 0; i < POINTS; i++)
        block.points[i] = {first[i], second[i]};
    block.fft.transform(block.points, FORWARD);
    block.store(planes, tiles.tile.height);
}

template <int Width> PASS(Rows<Width>) rows_to_field(const FieldTiles tiles, const float2 *planes)
{
    Rows<Width> block;
    if (block.first_row >= tiles.result_rows(blockIdx.y))
        return;
    float first[POINTS], second[POINTS];
    block.restore(first, second, planes, tiles.tile.height);
    const auto store = [&](StepKind kind) {
        tiles.store(first, kind, blockIdx.y, 0, block.row, block.fft.place, Width / POINTS);
        tiles.store(second, kind, blockIdx.y, 1, block.row, block.fft.place, Width / POINTS);
    };
    /* The two steps of an iteration get code of their own. */
    if (tiles.step.kind == STEP_RATIO)
        store(STEP_RATIO);
    else if (tiles.step.kind == STEP_UPDATE)
        store(STEP_UPDATE);
    else
        store(tiles.step.kind);
}

template <int Height>
PASS(Columns<Height>)
columns_backward(const FieldTiles tiles, const float2 *spectra, float2 *planes)
{
    Columns<Height> block;
    spectra += blockIdx.y * tiles.tile.points();
#pragma unroll
    for (int i = 0; i < block.POINTS; i++)
        block.points[i] = __ldcg(spectra + block.spectrum_index(i));
    block.fft.transform(block.points, BACKWARD);
    block.store(planes, tiles.tile.width, tiles.result_rows(blockIdx.y));
}

/* The points of a plane are the columns, and the slices their rows. */
template <int Length> PASS(Columns<Length>) filter_along_z(const DepthSum<float> sum)
{
    using Block = Columns<Length>;
    Block block;
    const int64_t point = block.strip * Block::LINES + threadIdx.x % Block::LINES;
    const float2 *sources = sum.sources + (int64_t)blockIdx.y * sum.source_count * sum.points + point;
#pragma unroll
    for (int i = 0; i < Block::POINTS; i++) {
        const unsigned z = block.fft.place + i * Block::Fft::THREADS - sum.first_source;
        block.points[i] = z < (unsigned)sum.source_count ? __ldcg(sources + z * sum.points) : float2{0, 0};
    }
    block.filter(sum.stencil);
    float2 *results = sum.results + (int64_t)blockIdx.y * sum.result_count * sum.points + point;
#pragma unroll
    for (int i = 0; i < Block::POINTS; i++) {
        const int z = block.fft.place + i * Block::Fft::THREADS;
        if (z < sum.result_count)
            results[z * sum.points] = block.points[i];
    }
}

/* Without a transform. A thread makes a few results of one point, which share their sources. */
constexpr int RESULTS_PER_THREAD = 8;

template <typename Real> __global__ void sum_slices(const DepthSum<Real> sum)
{
    const int64_t point = item_index(), pair = blockIdx.z;
    const int z = blockIdx.y * RESULTS_PER_THREAD, lead = sum.first_source - z;
    if (point >= sum.points)
        return;
    Complex<Real> sums[RESULTS_PER_THREAD] = {};
    for (int n = max(lead, 0); n < min(lead + sum.source_count, sum.taps + RESULTS_PER_THREAD - 1); n++) {
        const Complex<Real> source = sum.sources[(pair * sum.source_count + n - lead) * sum.points + point];
#pragma unroll
        for (int i = 0; i < RESULTS_PER_THREAD; i++)
            if (n >= i && n - i < sum.taps) {
                const Complex<Real> product =
                    times(source, sum.stencil[(int64_t)(n - i) * sum.points + point]);
                sums[i] = {sums[i].x + product.x, sums[i].y + product.y};
            }
    }
#pragma unroll
    for (int i = 0; i < RESULTS_PER_THREAD; i++)
        if (z + i < sum.result_count)
            sum.results[(pair * sum.result_count + z + i) * sum.points + point] = sums[i];
}

/* A product with the conjugate correlates. The scale makes up for that of two transforms. */
template <typename Real>
__global__ void conjugate(Complex<Real> *to, const Complex<Real> *from, int64_t count, Real scale)
{
    if (item_index() < count)
        to[item_index()] = {from[item_index()].x * scale, -from[item_index()].y * scale};
}

template <typename Real> __global__ void planes_from_field(const FieldTiles tiles, Complex<Real> *planes)
{
    const int point = (int)item_index();
    if (point >= tiles.tile.points())
        return;
    Real parts[2][1];
    for (int part = 0; part < 2; part++)
        tiles.load(parts[part], blockIdx.y, part, point / tiles.tile.width, point % tiles.tile.width, 1);
    planes[blockIdx.y * tiles.tile.points() + point] = {parts[0][0], parts[1][0]};
}

template <typename Real> __global__ void planes_to_field(const FieldTiles tiles, const Complex<Real> *planes)
{
    const int point = (int)item_index();
    if (point >= tiles.tile.points())
        return;
    const Complex<Real> sums = planes[blockIdx.y * tiles.tile.points() + point];
    const Real parts[2][1] = {{sums.x}, {sums.y}};
    for (int part = 0; part < 2; part++)
        tiles.store(parts[part], tiles.step.kind, blockIdx.y, part, point / tiles.tile.width,
                    point % tiles.tile.width, 1);
}

namespace
{

class FusedPasses : public FieldPasses<float>
{
  public:
    FusedPasses(const Stream &stream, Tile tile, int length) : stream(stream), points((int)tile.points())
    {
        stencil_planes = length;
        most_slices = length > 1 ? length : most_slices;
        make_twiddles(stream);
    }

    void filter(const FieldTiles &tiles, int count, float2 *planes, const float2 *spectrum) override
    {
        load_rows(tiles, count, planes);
        with_length(tiles.tile.height, [&](auto height) {
            stream.launch(filter_columns<height, FieldTiles>,
                          Columns<height>::launch(tiles.tile.width, count), tiles, planes, spectrum, planes);
        });
        store_rows(tiles, count, planes);
    }

    void forward(const FieldTiles &tiles, int count, float2 *spectra, float2 *spare) override
    {
        load_rows(tiles, count, spare);
        with_length(tiles.tile.height, [&](auto height) {
            stream.launch(columns_forward<height, FieldTiles>,
                          Columns<height>::launch(tiles.tile.width, count), tiles, spare, spectra);
        });
    }

    void backward(const FieldTiles &tiles, int count, float2 *spectra, float2 *spare) override
    {
        with_length(tiles.tile.height, [&](auto height) {
            stream.launch(columns_backward<height>, Columns<height>::launch(tiles.tile.width, count), tiles,
                          spectra, spare);
        });
        store_rows(tiles, count, spare);
    }

    void finish_stencil(float2 *stencil, const float2 *spectra, int taps) override
    {
        const FirstRows slices = {{points, stencil_planes}, taps};
        const bool has_depth = with_length(stencil_planes, [&](auto length) {
            stream.launch(columns_forward<length, FirstRows>, Columns<length>::launch(points, 1), slices,
                          spectra, stencil);
        });
        const int64_t count = (int64_t)stencil_planes * points;
        stream.launch(conjugate<float>, thread_per_item(count), stencil, has_depth ? stencil : spectra, count,
                      1 / (float)count);
    }

    void sum_along_z(const DepthSum<float> &sum) override
    {
        with_length(stencil_planes, [&](auto length) {
            stream.launch(filter_along_z<length>, Columns<length>::launch(points, sum.pairs), sum);
        });
    }

  private:
    void load_rows(const FieldTiles &tiles, int count, float2 *planes) const
    {
        with_length(tiles.tile.width, [&](auto width) {
            stream.launch(rows_from_field<width>, Rows<width>::launch(tiles.tile.height, count), tiles,
                          planes);
        });
    }

    void store_rows(const FieldTiles &tiles, int count, const float2 *planes) const
    {
        with_length(tiles.tile.width, [&](auto width) {
            stream.launch(rows_to_field<width>, Rows<width>::launch(tiles.results[AXIS_Y], count), tiles,
                          planes);
        });
    }

    const Stream &stream;
    const int points;
};

template <typename Real> class LibraryPasses : public FieldPasses<Real>
{
  public:
    using Point = Complex<Real>;

    LibraryPasses(const Stream &stream, Tile tile, int taps)
        : stream(stream), group(library_plane_group(tile)), points(tile.points()), fft(stream, tile, group)
    {
        this->stencil_planes = taps;
    }

    void filter(const FieldTiles &tiles, int count, Point *planes, const Point *spectrum) override
    {
        stream.launch(planes_from_field<Real>, every_point(count), tiles, planes);
        for (int first = 0; first < count; first += group)
            fft.convolve(planes + first * points, spectrum);
        stream.launch(planes_to_field<Real>, every_point(count), tiles, planes);
    }

    void forward(const FieldTiles &tiles, int count, Point *spectra, Point *) override
    {
        stream.launch(planes_from_field<Real>, every_point(count), tiles, spectra);
        for (int first = 0; first < count; first += group)
            fft.forward(spectra + first * points);
    }

    void backward(const FieldTiles &tiles, int count, Point *spectra, Point *) override
    {
        for (int first = 0; first < count; first += group)
            fft.backward(spectra + first * points);
        stream.launch(planes_to_field<Real>, every_point(count), tiles, spectra);
    }

    void finish_stencil(Point *stencil, const Point *spectra, int taps) override
    {
        stream.launch(conjugate<Real>, thread_per_item(taps * points), stencil, spectra, taps * points,
                      1 / (Real)points);
    }

    void sum_along_z(const DepthSum<Real> &sum) override
    {
        const dim3 blocks(divide_up(points, BLOCK_THREADS), divide_up(sum.result_count, RESULTS_PER_THREAD),
                          sum.pairs);
        stream.launch(sum_slices<Real>, {blocks, dim3(BLOCK_THREADS)}, sum);
    }

  private:
    Launch every_point(int planes) const
    {
        return {dim3(divide_up(points, BLOCK_THREADS), planes), dim3(BLOCK_THREADS)};
    }

    const Stream &stream;
    const int group;
    const int64_t points;
    const LibraryFft<Real> fft;
};

} // namespace

FieldPasses<float> *fused_field_passes(const Stream &stream, Tile tile, int length)
{
    return new FusedPasses(stream, tile, length);
}

template <typename Real> FieldPasses<Real> *library_field_passes(const Stream &stream, Tile tile, int taps)
{
    return new LibraryPasses<Real>(stream, tile, taps);
}

template FieldPasses<float> *library_field_passes(const Stream &, Tile, int);
template FieldPasses<double> *library_field_passes(const Stream &, Tile, int);
