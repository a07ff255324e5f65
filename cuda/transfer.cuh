/* Takes a band's rows to the device and its results back, in their stored types. Rows in page-locked memory
 * cross with no help from the CPU; for others the driver makes a copy. */
#pragma once

#include "batch.cuh"

#include <vector>

int64_t input_row_bytes(const Convolution &convolution, int input, int64_t span);
int64_t result_row_bytes(const Convolution &convolution, int64_t width);

/* Some of the host's rows and their twins on the device. Those lie in the order of the host's addresses, so
 * that rows which are neighbours in memory cross in one copy, and a row that is named twice crosses once. */
class Mirror
{
  public:
    /* Leaves room for at least `room` rows. NULL rows stay NULL. */
    void assign(std::vector<const uint8_t *> rows, int64_t row_bytes, int64_t room);
    uint8_t *twin(const uint8_t *row) const;

    /* Calls `copy` with the host's address, the device's and the bytes of each run of neighbours. */
    template <typename Copy> void for_each_run(Copy copy) const;

  private:
    std::vector<const uint8_t *> host;
    Array<uint8_t> device;
    int64_t bytes_each = 0;
};

class Transfer
{
  public:
    explicit Transfer(const Stream &stream) : stream(stream)
    {
    }

    /* The same band with its rows and tables on the device. */
    Band upload(const Convolution &convolution, const Band &band);

    /* The results of the band that was uploaded last. They are there on return. */
    void download() const;

  private:
    const Stream &stream;
    Mirror inputs[INPUTS], result;
    Table<uint8_t *> twins;
};
