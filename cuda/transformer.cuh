/* Circular convolution of complex tiles, by the fused kernels where there are some and else by cuFFT. */
#pragma once

#include "library_fft.cuh"

#include <map>
#include <mutex>
#include <tuple>

/* The spectra of some stencils for one tile size on one device, each made when it is first needed. */
struct Spectra {
    const Stencil *const stencils;
    const Tile tile;
    const bool fused; /* in single precision */

    std::mutex lock{};
    std::map<std::tuple<int, StencilForm, size_t>, Array<uint8_t>>
        made{}; /* by stencil, form and size of Real */
};

/* The work area and the plans of one stream. */
class Transformer
{
  public:
    explicit Transformer(const Stream &stream) : stream(stream)
    {
    }

    /* Planes are convolved this many at a time: enough to fill the device, whatever the band. */
    static int batch_size(Tile tile);

    /* Room for `count` tiles. Any other call may spoil it, except convolve(). */
    template <typename Real> Complex<Real> *planes(Tile tile, int64_t count)
    {
        return (Complex<Real> *)area.reserve(count * tile.points() * sizeof(Complex<Real>));
    }

    template <typename Real> const Complex<Real> *spectrum(Spectra &spectra, int stencil, StencilForm form);

    /* `planes` has room for batch_size() tiles. */
    template <typename Real>
    void convolve(const Spectra &spectra, const Batch &batch, Complex<Real> *planes,
                  const Complex<Real> *spectrum);

  private:
    template <typename Real> using Plans = std::map<std::pair<int, int>, LibraryFft<Real>>;

    template <typename Real> const LibraryFft<Real> &plan(Tile tile);
    template <typename Real>
    void make_spectrum(const Spectra &spectra, const Stencil &stencil, StencilForm form,
                       Complex<Real> *spectrum);
    Stencil upload(const Stencil &stencil, StencilForm form);

    const Stream &stream;
    Array<uint8_t> area;
    Array<double> weights;
    std::tuple<Plans<float>, Plans<double>> plans;
};
