/* Convolution by cuFFT, for double precision and for the sizes that have no fused kernels. The library is
 * loaded on first use: that and its first plan take as long as starting CUDA. */
#pragma once

#include "batch.cuh"

#include <cufft.h>

/* One plan and its work area, for one stream. It always transforms `count` planes, since another count may
 * round differently. */
template <typename Real> class LibraryFft : Uncopyable
{
  public:
    LibraryFft(const Stream &stream, Tile tile, int count);
    ~LibraryFft();

    /* All in place. */
    void forward(Complex<Real> *planes) const;
    void backward(Complex<Real> *planes) const;
    void convolve(Complex<Real> *planes, const Complex<Real> *spectrum) const;

  private:
    void execute(Complex<Real> *planes, int direction) const;

    const Stream &stream;
    const Tile tile;
    const int count;
    cufftHandle plan = 0;
};
