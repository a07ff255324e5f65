/* A device and the lanes on it. While one lane computes, another uploads and a third downloads. */
#pragma once

#include "convolver.cuh"
#include "transfer.cuh"

#include <condition_variable>
#include <memory>

struct Lane {
    explicit Lane(int64_t spare_bytes) : transfer(stream), convolver(stream, spare_bytes)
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

    /* Waits until fewer than `most` lanes are busy, and lends one until the pointer is dropped. */
    std::shared_ptr<Lane> borrow_lane(int most);

    const int device;
    int64_t free_bytes; /* when it was opened */

  private:
    std::mutex lock;
    std::condition_variable lane_returned;
    std::vector<std::unique_ptr<Lane>> idle;
    int busy = 0;
};

struct GpuFilter {
    GpuFilter(GpuCard &card, const Convolution &convolution, Tile wanted);

    Outcome convolve(const Convolution &convolution, const Band &band);

    GpuCard &card;
    Spectra spectra;
};
