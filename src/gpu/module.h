/* What the CUDA module, built from cuda/, offers. Any thread may call, and several at once. */
#pragma once

#include "base/card.h"
#include "base/field.h"

#define GPU_MODULE_FILE "fftconv-cuda.so"
#define GPU_MODULE_SYMBOL "fftconv_cuda_module"

/* A device, with a few slots on it: each has a stream and buffers, and takes one band at a time. */
typedef struct GpuCard GpuCard;

/* Some stencils, ready on a card for one tile size. */
typedef struct GpuFilter GpuFilter;

/* Where a card leaves the rare tiles that it cannot do well enough. */
typedef struct {
    void *context;
    bool (*convolve)(void *context, int channel, Rect area, Tally *tally, Error *error);
} GpuHandback;

typedef struct {
    const char *version; /* the package's: the program and the module must be of one build */

    /* Starts only the driver. */
    bool (*describe_card)(int device, CardTraits *traits, Error *error);

    /* Starts CUDA, which takes some tenths of a second. A card stays open until the process ends. */
    GpuCard *(*open_card)(int device, Error *error);

    /* The tile shrinks if the card is short of memory. The stencils must outlive the filter. */
    GpuFilter *(*open_filter)(GpuCard *card, const Convolution *convolution, const int64_t tile[2],
                              Error *error);
    void (*close_filter)(GpuFilter *filter);

    /* Locked pages cross the bus directly, to any card. Unlock them before they are unmapped. */
    bool (*lock_pages)(GpuCard *card, void *memory, int64_t bytes);
    void (*unlock_pages)(GpuCard *card, void *memory);

    /* For any convolution with the filter's stencils, unless its result has a mask. Waits for a free slot,
     * and returns with the result rows filled. Adds to `tally` only if it succeeds. */
    bool (*convolve)(GpuFilter *filter, const Convolution *convolution, const Band *band,
                     const GpuHandback *handback, Tally *tally, Error *error);

    /* Takes one of `sharers` equal parts of the memory that the card has free. */
    FieldDevice *(*open_fields)(GpuCard *card, const FieldShape *shape, const int64_t tile[2], int sharers,
                                Error *error);
} GpuModule;
