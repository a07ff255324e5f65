/* The C face of the module, where exceptions become Errors. */
#include "card.cuh"
#include "fields.cuh"

extern "C" {
#include "gpu/module.h"
}

static bool describe_card(int device, CardTraits *traits, Error *error)
{
    const auto attribute = [&](cudaDeviceAttr which) {
        int value;
        check(cudaDeviceGetAttribute(&value, which, device), "describing the card");
        return value;
    };
    return catch_failure(error, [&] {
        const int capability =
            10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
        *traits = {attribute(cudaDevAttrMultiProcessorCount),
                   capability <= 80 ? 64 : 128,
                   1e3 * attribute(cudaDevAttrClockRate),
                   2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth) /
                       8,
                   attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
                   attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor)};
    });
}

static GpuCard *open_card(int device, Error *error)
{
    GpuCard *card = nullptr;
    catch_failure(error, [&] { card = new GpuCard(device, cudaDeviceScheduleBlockingSync); });
    return card;
}

static GpuFilter *open_filter(GpuCard *card, const Convolution *convolution, const int64_t tile[2],
                              Error *error)
{
    GpuFilter *filter = nullptr;
    catch_failure(error, [&] {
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
    if (!catch_failure(error, [&] { outcome = filter->convolve(*convolution, *band); }))
        return false;
    for (const Leftover &leftover : outcome.leftovers)
        if (!handback->convolve(handback->context, leftover.channel, leftover.area, &outcome.tally, error))
            return false;
    tally_add(tally, &outcome.tally);
    return true;
}

static FieldDevice *open_fields(GpuCard *card, const FieldShape *shape, const int64_t tile[2], int sharers,
                                Error *error)
{
    FieldDevice *fields = nullptr;
    catch_failure(error, [&] {
        card->select();
        size_t free, total;
        check(cudaMemGetInfo(&free, &total), "measuring memory");
        const int64_t for_cufft = 256 * MIB; /* its plans and code, and the rounding of allocations */
        fields = open_card_fields(card->device, *shape, {(int)tile[AXIS_X], (int)tile[AXIS_Y]},
                                  ((int64_t)free - for_cufft) / sharers);
    });
    return fields;
}

extern "C" __attribute__((visibility("default")))
const GpuModule fftconv_cuda_module = {PACKAGE_VERSION, describe_card, open_card, open_filter, close_filter,
                                       lock_pages,      unlock_pages,  convolve,  open_fields};
