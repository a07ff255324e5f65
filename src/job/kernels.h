/* The kernels of a run: as the user gave them, and as each page needs them. */
#pragma once

#include "io/reader.h"
#include "plan/geometry.h"

#include <pthread.h>

typedef struct {
    const char *text;
    int channel; /* either all specs of a run name a channel, and make one output, or none does */
} KernelSpec;

/* The kernel of all pages that have one pixel size, plane and set of channels. */
typedef struct PageKernel {
    Kernel kernel; /* borrows its weights from `made`, or from a loaded kernel */
    uint64_t id;   /* never that of other weights, unlike its address */
    int64_t bytes; /* of `made` */
    KernelExtent extent;
    Kernel made;
    struct KernelKey *key;
    int64_t users;
    struct PageKernel *next;
} PageKernel;

typedef struct {
    const KernelSpec *specs;
    Kernel *loaded; /* by spec; those that depend on the image are unfinished */
    int count, output_count;
    _Atomic int64_t bytes; /* of all kernels that exist just now */
    KernelOptions options;
    const Settings *settings;
    pthread_mutex_t lock; /* for the rest */
    PageKernel *cache;
    uint64_t made_count;
} KernelSet;

static inline int kernel_specs_outputs(const KernelSpec *specs, int count)
{
    return specs[0].channel == ALL_CHANNELS ? count : 1;
}

/* Reads every kernel file, once. `specs` and `settings` must outlive the set. Call kernels_free even after a
 * failure. */
bool kernels_load(KernelSet *set, const KernelSpec *specs, int count, const KernelOptions *options,
                  const Settings *settings, Error *error);

bool kernels_have_depth(const KernelSet *set);

/* Fills `kernels`, by page, for one output of a file. From any thread. Release them even after a failure. */
bool kernels_acquire(KernelSet *set, int output, const Reader *reader, PageKernel **kernels, Error *error);

/* Stops at the first NULL. */
void kernels_release(KernelSet *set, PageKernel **kernels, int64_t count);

/* The set's options, told about the image that a kernel is for. */
KernelOptions kernel_options_for(const KernelSet *set, const InputPage *page);

void kernels_free(KernelSet *set);
