#include "library_fft.cuh"

#include <cufftXt.h>
#include <dlfcn.h>

#define QUOTED(text) #text
#define LIBRARY_NAME(major) "libcufft.so." QUOTED(major)
#define FUNCTION(name) decltype(&::name) name = (decltype(&::name))find(#name)

namespace
{

struct Library {
    void *handle = dlopen(LIBRARY_NAME(CUFFT_VER_MAJOR), RTLD_NOW | RTLD_LOCAL);
    FUNCTION(cufftCreate);
    FUNCTION(cufftDestroy);
    FUNCTION(cufftMakePlanMany64);
    FUNCTION(cufftSetStream);
    FUNCTION(cufftXtExec);

    void *find(const char *name) const
    {
        void *function = handle ? dlsym(handle, name) : nullptr;
        if (!function)
            fail("cannot load cuFFT: %s", dlerror());
        return function;
    }
};

const Library &library()
{
    static const Library loaded{};
    return loaded;
}

void check_library(cufftResult status, const char *action)
{
    if (status == CUFFT_ALLOC_FAILED)
        fail("cuFFT cannot %s: out of memory", action);
    if (status != CUFFT_SUCCESS)
        fail("cuFFT cannot %s (status %d)", action, (int)status);
}

template <typename Point>
__global__ void multiply(Point *planes, const Point *spectrum, int64_t points, int count)
{
    const int64_t index = item_index();
    if (index >= points)
        return;
    const Point factor = spectrum[index];
    for (int plane = 0; plane < count; plane++)
        planes[plane * points + index] = times(planes[plane * points + index], factor);
}

} // namespace

template <typename Real>
LibraryFft<Real>::LibraryFft(const Stream &stream, Tile tile, int count)
    : stream(stream), tile(tile), count(count)
{
    /* cuFFT refuses an axis of length 1 beside another. */
    long long lengths[] = {tile.height == 1 ? tile.width : tile.height, tile.width};
    const int rank = tile.height == 1 || tile.width == 1 ? 1 : 2;
    const cufftType type = std::is_same_v<Real, float> ? CUFFT_C2C : CUFFT_Z2Z;
    size_t work_bytes;
    check_library(library().cufftCreate(&plan), "start");
    cufftResult status = library().cufftMakePlanMany64(plan, rank, lengths, nullptr, 1, 0, nullptr, 1, 0,
                                                       type, count, &work_bytes);
    if (status == CUFFT_SUCCESS)
        status = library().cufftSetStream(plan, stream.handle);
    if (status != CUFFT_SUCCESS)
        library().cufftDestroy(plan);
    check_library(status, "make a plan");
}

template <typename Real> LibraryFft<Real>::~LibraryFft()
{
    library().cufftDestroy(plan);
}

template <typename Real> void LibraryFft<Real>::execute(Complex<Real> *planes, int direction) const
{
    check_library(library().cufftXtExec(plan, planes, planes, direction), "transform");
}

template <typename Real> void LibraryFft<Real>::forward(Complex<Real> *planes) const
{
    execute(planes, CUFFT_FORWARD);
}

template <typename Real> void LibraryFft<Real>::backward(Complex<Real> *planes) const
{
    execute(planes, CUFFT_INVERSE);
}

template <typename Real>
void LibraryFft<Real>::convolve(Complex<Real> *planes, const Complex<Real> *spectrum) const
{
    execute(planes, CUFFT_FORWARD);
    stream.launch(multiply<Complex<Real>>, thread_per_item(tile.points()), planes, spectrum, tile.points(),
                  count);
    execute(planes, CUFFT_INVERSE);
}

template class LibraryFft<float>;
template class LibraryFft<double>;
