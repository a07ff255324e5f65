/* Convolves a band that lies in device memory, taking each pair of tiles the cheapest way that the guard
 * allows: as plain samples, with all its terms in single precision, in double, or not at all. */
#pragma once

#include "transformer.cuh"

#include <vector>

/* Results that the CPU must make. */
struct Leftover {
    int channel;
    Rect area;
};

struct Outcome {
    Tally tally = {};
    std::vector<Leftover> leftovers;
};

class Convolver
{
  public:
    /* The plain passes are so short that their starts and ends count, so their batches may take up to
     * `spare_bytes`. That changes no result. */
    Convolver(const Stream &stream, int64_t spare_bytes)
        : stream(stream), spare_bytes(spare_bytes), transformer(stream)
    {
    }

    /* Adds to `outcome`. The band's tables lie in device memory too. The results are ready on return. */
    void convolve(Spectra &spectra, const Convolution &convolution, const Band &band, Outcome &outcome);

  private:
    struct Rounds;

    const Stream &stream;
    const int64_t spare_bytes;
    Transformer transformer;
    Table<Channel> channels;
    Table<Pair> pairs;
    Array<int> columns;
};
