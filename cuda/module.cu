/* The C face of the module, where exceptions become Errors. */
#include "card.cuh"

extern "C" {
#include "gpu/module.h"
}

template <typename Action> static bool attempt(Error *error, Action action)
{
    try {
        action();
        return true;
    } catch (const Error &cause) {
        *error = cause;
    } catch (const std::bad_alloc &) {
        error_set(error, "out of memory");
    }
    return false;
}

static GpuCard *open_card(int device, Error *error)
{
    GpuCard *card = nullptr;
    attempt(error, [&] { card = new GpuCard(device, cudaDeviceScheduleBlockingSync); });
    return card;
}

static GpuFilter *open_filter(GpuCard *card, const Convolution *convolution, const int64_t tile[2],
                              Error *error)
{
    GpuFilter *filter = nullptr;
    attempt(error, [&] {
        card->select();
        filter = new GpuFilter(*card, *convolution, {(int)tile[AXIS_X], (int)tile[AXIS_Y]});
    });
    return filter;
}

static void close_filter(GpuFilter *filter)
{
    cudaSetDevice(filter->card.device);
    delete filter;
}

static bool lock_pages(GpuCard *card, void *memory, int64_t bytes)
{
    return cudaSetDevice(card->device) == cudaSuccess &&
           cudaHostRegister(memory, bytes, cudaHostRegisterPortable) == cudaSuccess;
}

static void unlock_pages(GpuCard *card, void *memory)
{
    if (cudaSetDevice(card->device) == cudaSuccess)
        cudaHostUnregister(memory);
}

static bool convolve(GpuFilter *filter, const Convolution *convolution, const Band *band,
                     const GpuHandback *handback, Tally *tally, Error *error)
{
    Outcome outcome;
    if (!attempt(error, [&] { outcome = filter->convolve(*convolution, *band); }))
        return false;
    for (const Leftover &leftover : outcome.leftovers)
        if (!handback->convolve(handback->context, leftover.channel, leftover.area, &outcome.tally, error))
            return false;
    tally_add(tally, &outcome.tally);
    return true;
}

extern "C" __attribute__((visibility("default"))) const GpuModule fftconv_cuda_module = {
    PACKAGE_VERSION, open_card, open_filter, close_filter, lock_pages, unlock_pages, convolve};
