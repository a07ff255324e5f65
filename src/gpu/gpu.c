#include "gpu/gpu.h"

#include "gpu/loader.h"

#include <pthread.h>

/* CUDA's own state is the process's, and so is this. */
static struct {
    int devices[MAX_DEVICES], card_count;

    pthread_mutex_t lock;
    const GpuModule *module;
    pthread_t starter;
    bool is_starting, has_starter, has_failed;
    Error failure;

    pthread_once_t opening;
    GpuCard *cards[MAX_DEVICES];
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER, .opening = PTHREAD_ONCE_INIT};

bool gpu_begin(const EngineSettings *settings, bool plans_only, Error *error)
{
    gpu.card_count = (int)max64(settings->device_count, 1);
    for (int n = 0; n < settings->device_count; n++)
        gpu.devices[n] = settings->devices[n];
    /* The default of 8 queues adds half to CUDA's start-up. Without the setting it is only slower. */
    (void)setenv("CUDA_DEVICE_MAX_CONNECTIONS", "2", false);
    if (settings->backend != BACKEND_CUDA)
        return true;
    if (settings->method == METHOD_DIRECT || settings->method == METHOD_SEPARABLE)
        return FAIL_USAGE_ADVISING(error, REMEDY_CPU, "the CUDA backend has only the fft method");
    return plans_only || gpu_start(error);
}

/* Always false. */
static bool give_up(const Error *cause)
{
    pthread_mutex_lock(&gpu.lock);
    if (!gpu.has_failed)
        gpu.failure = *cause;
    gpu.has_failed = true;
    pthread_mutex_unlock(&gpu.lock);
    return false;
}

bool gpu_is_possible(Error *error)
{
    pthread_mutex_lock(&gpu.lock);
    if (!gpu.module && !gpu.has_failed) {
        gpu.module = load_gpu_module(&gpu.failure);
        gpu.has_failed = !gpu.module;
    }
    const bool possible = !gpu.has_failed || FAIL(error, "cannot use the GPU: %s", gpu.failure.message);
    pthread_mutex_unlock(&gpu.lock);
    return possible;
}

static void open_cards(void)
{
    Error error;
    for (int n = 0; n < gpu.card_count; n++) {
        gpu.cards[n] = gpu.module->open_card(gpu.devices[n], &error);
        if (!gpu.cards[n]) {
            give_up(&error);
            return;
        }
    }
}

/* Whoever comes second waits for the first. */
static void *open_cards_once(void *unused)
{
    pthread_once(&gpu.opening, open_cards);
    return unused;
}

bool gpu_start(Error *error)
{
    if (!gpu_is_possible(error))
        return false;
    pthread_mutex_lock(&gpu.lock);
    if (!gpu.is_starting)
        gpu.has_starter = pthread_create(&gpu.starter, NULL, open_cards_once, NULL) == 0;
    gpu.is_starting = true;
    pthread_mutex_unlock(&gpu.lock);
    return true;
}

bool gpu_describe(CardTraits *traits, Error *error)
{
    return gpu_start(error) && gpu.module->describe_card(gpu.devices[0], traits, error);
}

void gpu_finish(void)
{
    if (gpu.has_starter)
        pthread_join(gpu.starter, NULL);
    gpu.has_starter = false;
}

bool gpu_prepare(GpuFilters *filters, const Convolution *convolution, const Tiling *tiling, Error *error)
{
    open_cards_once(NULL);
    pthread_mutex_lock(&gpu.lock);
    for (int n = 0; n < gpu.card_count && !gpu.has_failed; n++) {
        if (!filters->on_card[n])
            filters->on_card[n] =
                gpu.module->open_filter(gpu.cards[n], convolution, tiling->tile, &gpu.failure);
        gpu.has_failed = !filters->on_card[n];
    }
    pthread_mutex_unlock(&gpu.lock);
    return gpu_is_possible(error);
}

void gpu_release(GpuFilters *filters)
{
    for (int n = 0; n < MAX_DEVICES && filters->on_card[n]; n++)
        gpu.module->close_filter(filters->on_card[n]);
    *filters = (GpuFilters){0};
}

static void unlock_pages(void *pages)
{
    gpu.module->unlock_pages(gpu.cards[0], pages);
}

void gpu_lock_slab(Slab *slab)
{
    if (!slab->unlock && gpu.module->lock_pages(gpu.cards[0], slab->data, slab->bytes))
        slab->unlock = unlock_pages;
}

bool gpu_convolve(const GpuFilters *filters, int64_t turn, const Convolution *convolution, const Band *band,
                  const GpuHandback *handback, Tally *tally, Error *error)
{
    if (!gpu_is_possible(error))
        return false;
    if (gpu.module->convolve(filters->on_card[turn % gpu.card_count], convolution, band, handback, tally,
                             error))
        return true;
    give_up(error);
    return gpu_is_possible(error);
}

FieldDevice *gpu_open_fields(int card, const FieldShape *shape, const Tiling *tiling, int sharers,
                             Error *error)
{
    if (gpu_is_possible(error))
        open_cards_once(NULL);
    return gpu_is_possible(error)
               ? gpu.module->open_fields(gpu.cards[card], shape, tiling->tile, sharers, error)
               : NULL;
}
