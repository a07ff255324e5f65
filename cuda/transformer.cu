#include "fused.cuh"
#include "transformer.cuh"

constexpr int64_t BATCH_POINTS = 2 * MIB;

/* Turned about the tile's corner, so that a tile's results start at that corner. The division by the
 * number of points that a pair of transforms needs happens here, once. */
template <typename Real>
__global__ void place_stencil(const Stencil stencil, StencilForm form, Tile tile, Complex<Real> *plane)
{
    const int index = (int)item_index();
    if (index >= tile.points())
        return;
    const int i = (tile.width - index % tile.width) % tile.width,
              j = (tile.height - index / tile.width) % tile.height;
    const double weight = i < stencil.width && j < stencil.height ? stencil_at(&stencil, form, i, j) : 0;
    plane[index] = {(Real)(weight / (double)tile.points()), 0};
}

int Transformer::batch_size(Tile tile)
{
    return (int)clamp64(BATCH_POINTS / tile.points(), 1, 1024);
}

template <typename Real> const LibraryFft<Real> &Transformer::plan(Tile tile)
{
    return std::get<Plans<Real>>(plans)
        .try_emplace({tile.width, tile.height}, stream, tile, batch_size(tile))
        .first->second;
}

/* A copy whose numbers of this form lie on the device. */
Stencil Transformer::upload(const Stencil &stencil, StencilForm form)
{
    const int kept = form != STENCIL_WEIGHTS;
    Stencil copy = stencil;
    if (stencil.grid[kept]) {
        copy.grid[kept] = weights.reserve(stencil.width * stencil.height);
        stream.copy(copy.grid[kept], stencil.grid[kept], stencil.width * stencil.height * sizeof(double));
        return copy;
    }
    if (stencil_has_two_products(&stencil)) {
        const int64_t count = 2 * (stencil.width + stencil.height);
        const double *first = stencil.products[0][AXIS_X];
        double *on_device = weights.reserve(count);
        stream.copy(on_device, first, count * sizeof(double));
        for (auto &product : copy.products)
            for (double *&factor : product)
                factor = on_device + (factor - first);
        return copy;
    }
    copy.across[kept] = weights.reserve(stencil.width + stencil.height);
    copy.down[kept] = copy.across[kept] + stencil.width;
    stream.copy(copy.across[kept], stencil.across[kept], stencil.width * sizeof(double));
    stream.copy(copy.down[kept], stencil.down[kept], stencil.height * sizeof(double));
    return copy;
}

template <typename Real>
void Transformer::make_spectrum(const Spectra &spectra, const Stencil &stencil, StencilForm form,
                                Complex<Real> *spectrum)
{
    const Tile tile = spectra.tile;
    Complex<Real> *plane = planes<Real>(tile, batch_size(tile));
    stream.launch(place_stencil<Real>, thread_per_item(tile.points()), upload(stencil, form), form, tile,
                  plane);
    if constexpr (std::is_same_v<Real, float>)
        if (spectra.fused)
            return fused_spectrum(stream, tile, plane, spectrum);
    plan<Real>(tile).forward(plane);
    stream.copy(spectrum, plane, tile.points() * sizeof *plane);
}

template <typename Real>
const Complex<Real> *Transformer::spectrum(Spectra &spectra, int stencil, StencilForm form)
{
    const std::lock_guard<std::mutex> guard(spectra.lock);
    Array<uint8_t> &kept = spectra.made[{stencil, form, sizeof(Real)}];
    if (!kept.data()) {
        Array<uint8_t> fresh; /* so that a failure leaves nothing half made */
        auto *points = (Complex<Real> *)fresh.reserve(spectra.tile.points() * sizeof(Complex<Real>));
        make_spectrum<Real>(spectra, spectra.stencils[stencil], form, points);
        stream.wait(); /* other streams will read it */
        kept.swap(fresh);
    }
    return (const Complex<Real> *)kept.data();
}

template <typename Real>
void Transformer::convolve(const Spectra &spectra, const Batch &batch, Complex<Real> *planes,
                           const Complex<Real> *spectrum)
{
    if constexpr (std::is_same_v<Real, float>)
        if (spectra.fused)
            return fused_convolve_planes(stream, batch, planes, spectrum);
    plan<Real>(spectra.tile).convolve(planes, spectrum);
}

template const float2 *Transformer::spectrum<float>(Spectra &, int, StencilForm);
template const double2 *Transformer::spectrum<double>(Spectra &, int, StencilForm);
template void Transformer::convolve<float>(const Spectra &, const Batch &, float2 *, const float2 *);
template void Transformer::convolve<double>(const Spectra &, const Batch &, double2 *, const double2 *);
