/* A device and the slots on it. While one slot computes, another uploads and a third downloads. */
#pragma once

#include "convolver.cuh"
#include "transfer.cuh"

#include <condition_variable>
#include <memory>

/* A CUDA stream with its buffers and plans, which takes one band at a time. */
struct StreamSlot {
    explicit StreamSlot(int64_t spare_bytes) : transfer(stream), convolver(stream, spare_bytes)
    {
    }

    Stream stream;
    Transfer transfer;
    Convolver convolver;
};

struct GpuCard {
    /* `waiting` is a cudaDeviceSchedule flag. */
    GpuCard(int device, unsigned waiting);

    /* Makes it the calling thread's device. */
    void select() const;

    /* Waits until fewer than `most` slots are busy, and lends one until the pointer is dropped. */
    std::shared_ptr<StreamSlot> borrow_slot(int most);

    const int device;
    int64_t free_bytes; /* when it was opened */

  private:
    std::mutex lock;
    std::condition_variable slot_returned;
    std::vector<std::unique_ptr<StreamSlot>> idle;
    int busy = 0;
};

struct GpuFilter {
    GpuFilter(GpuCard &card, const Convolution &convolution, Tile wanted);

    Outcome convolve(const Convolution &convolution, const Band &band);

    GpuCard &card;
    Spectra spectra;
};
