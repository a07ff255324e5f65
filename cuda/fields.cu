#include "field_passes.cuh"
#include "fields.cuh"
#include "fused.cuh"

#include <algorithm>
#include <list>
#include <memory>
#include <vector>

namespace
{

/* The kernels count points in an int, and planes along a grid's y. */
constexpr int64_t MOST_POINTS = 512 * MIB, MOST_PLANES = 65535;

/* Keeps the host a few steps ahead of the card: enough that the card never waits, and progress is still true.
 */
class Pace : Uncopyable
{
  public:
    ~Pace()
    {
        for (cudaEvent_t event : events)
            if (event)
                cudaEventDestroy(event);
    }

    void follow(const Stream &stream)
    {
        cudaEvent_t &event = events[steps++ % COUNT_OF(events)];
        check(event ? cudaEventSynchronize(event)
                    : cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming),
              "working");
        check(cudaEventRecord(event, stream.handle), "working");
    }

  private:
    cudaEvent_t events[8] = {};
    size_t steps = 0;
};

template <typename Real> class CardFields : public FieldDevice
{
  public:
    CardFields(int device, const FieldShape &shape, Tile tile, int64_t most_bytes)
        : device(device), tile(tile), margin{(int)shape.stencils->width - 1, (int)shape.stencils->height - 1},
          taps((int)shape.stencils->depth)
    {
        choose_passes(shape, most_bytes);
        const int64_t plane_bytes = tile.points() * sizeof(Point), buffer_count = taps > 1 ? 2 : 1;
        const int64_t wanted =
            pair_count(cut({}, shape.estimate_size)) * (shape.estimate_size[AXIS_Z] + taps - 1);
        const int64_t affordable = min64(
            min64(most_bytes / 4 / buffer_count / plane_bytes, MOST_POINTS / tile.points()), MOST_PLANES);
        most_planes = (int)min64(wanted, max64(affordable, taps + taps / 4));
        const int64_t planes = most_planes + library_plane_group(tile);
        for (int n = 0; n < 2; n++)
            buffers[n].reserve((n < buffer_count ? planes : 1) * tile.points());
        for (int n = 0; n < 2; n++)
            transform_stencil(shape.stencils[n], spectra[n].reserve(passes->stencil_planes * tile.points()));
        room_bytes = most_bytes - (buffer_count * planes + 2 * passes->stencil_planes + 1) * plane_bytes;

        allocate = [](FieldDevice *self, int64_t bytes, Error *error) {
            void *values = nullptr;
            call(self, error, [&](CardFields &own) { values = own.fields.emplace_back().reserve(bytes); });
            return values;
        };
        copy = [](FieldDevice *self, void *to, const void *from, int64_t bytes, Error *error) {
            return call(self, error,
                        [&](CardFields &own) { own.stream.copy(to, from, bytes), own.stream.wait(); });
        };
        run = [](FieldDevice *self, const FieldStep *step, Error *error) {
            return call(self, error, [&](CardFields &own) { own.take_step(*step); });
        };
        close = [](FieldDevice *self) {
            cudaSetDevice(static_cast<CardFields *>(self)->device);
            delete static_cast<CardFields *>(self);
        };
    }

  private:
    using Point = Complex<Real>;

    template <typename Action> static bool call(FieldDevice *self, Error *error, Action action)
    {
        CardFields &own = *static_cast<CardFields *>(self);
        return catch_failure(error, [&] {
            check(cudaSetDevice(own.device), "working");
            action(own);
        });
    }

    /* A transform along z is three times as fast as direct sums, but the stencil's spectrum is larger. */
    void choose_passes(const FieldShape &shape, int64_t most_bytes)
    {
        int length = taps > 1 ? 256 : 1;
        while (taps > 1 && length < min64(shape.estimate_size[AXIS_Z] + taps - 1, 3 * taps))
            length *= 2;
        const int64_t points = length * tile.points();
        if constexpr (std::is_same_v<Real, float>)
            if (fused_fits(tile) &&
                (taps == 1 || (fused_fits({tile.width, length}) && tile.points() < 16 * MIB &&
                               points <= min64(MOST_POINTS, most_bytes / 8 / sizeof(Point)))))
                passes.reset(fused_field_passes(stream, tile, length));
        if (!passes)
            passes.reset(library_field_passes<Real>(stream, tile, taps));
    }

    FieldTiles cut(FieldStep step, const int64_t size[AXES]) const
    {
        std::copy_n(size, AXES, step.size);
        FieldTiles tiles = {step, tile, {tile.width - margin[AXIS_X], tile.height - margin[AXIS_Y]}, 0, 0, 0,
                            0,    1};
        tiles.across = (int)divide_up(size[AXIS_X], tiles.results[AXIS_X]);
        tiles.count = tiles.across * (int)divide_up(size[AXIS_Y], tiles.results[AXIS_Y]);
        return tiles;
    }

    static int pair_count(const FieldTiles &tiles)
    {
        return (tiles.count + 1) / 2;
    }

    /* The stencil is the source of a step with one result. */
    void transform_stencil(const Stencil &stencil, Point *spectrum)
    {
        std::vector<Real> weights;
        weights.reserve(stencil.width * stencil.height * taps);
        for (int64_t row = 0; row < stencil.height * taps; row++)
            for (int64_t column = 0; column < stencil.width; column++)
                weights.push_back((Real)weight_in_depth(&stencil, column, row));
        Array<Real> on_card;
        FieldStep step = {};
        step.from = {on_card.reserve(weights.size()), {stencil.width, stencil.height, taps}};
        stream.copy(on_card.data(), weights.data(), weights.size() * sizeof(Real));
        const int64_t one[AXES] = {1, 1, 1};
        FieldTiles tiles = cut(step, one);
        tiles.slices = taps;
        passes->forward(tiles, taps, buffers[0].data(), buffers[1].data());
        passes->finish_stencil(spectrum, buffers[0].data(), taps);
        stream.wait();
    }

    void take_step(const FieldStep &step)
    {
        FieldTiles tiles = cut(step, step.size);
        const int64_t slices = step.size[AXIS_Z];
        const int depth =
            (int)divide_up(slices, divide_up(slices, std::min(most_planes, passes->most_slices) - taps + 1));
        const int at_once = most_planes / (depth + taps - 1);
        const Point *spectrum = spectra[step_is_adjoint(step.kind)].data();
        for (int z = 0; z < slices; z += depth)
            for (tiles.first_pair = 0; tiles.first_pair < pair_count(tiles); tiles.first_pair += at_once) {
                const int pairs = std::min(at_once, pair_count(tiles) - tiles.first_pair);
                tiles.first_slice = z;
                tiles.slices = (int)min64(depth, slices - z);
                if (taps == 1)
                    passes->filter(tiles, pairs * tiles.slices, buffers[0].data(), spectrum);
                else
                    filter_in_depth(tiles, pairs, spectrum);
            }
        pace.follow(stream);
    }

    void filter_in_depth(const FieldTiles &results, int pairs, const Point *spectrum)
    {
        int64_t first, end;
        step_source_slices(&results.step, results.first_slice, results.slices + taps - 1, &first, &end);
        FieldTiles sources = results;
        sources.first_slice += (int)first;
        sources.slices = (int)(end - first);
        passes->forward(sources, pairs * sources.slices, buffers[0].data(), buffers[1].data());
        passes->sum_along_z({buffers[0].data(), spectrum, buffers[1].data(), (int)tile.points(), pairs, taps,
                             (int)first, sources.slices, results.slices});
        passes->backward(results, pairs * results.slices, buffers[1].data(), buffers[0].data());
    }

    const int device;
    const Tile tile;
    const int margin[2], taps;
    int most_planes;
    Stream stream;
    Pace pace;
    std::unique_ptr<FieldPasses<Real>> passes;
    Array<Point> buffers[2], spectra[2];
    std::list<Array<uint8_t>> fields;
};

} // namespace

FieldDevice *open_card_fields(int device, const FieldShape &shape, Tile tile, int64_t most_bytes)
{
    if (shape.real_bytes == sizeof(float))
        return new CardFields<float>(device, shape, tile, most_bytes);
    return new CardFields<double>(device, shape, tile, most_bytes);
}
