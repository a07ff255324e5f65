#include "job/kernels.h"

#include "job/pages.h"
#include "stream/stream.h"

#include <inttypes.h>
#include <string.h>

enum { ALL_PLANES = -1 }; /* as the plane of the only part: the kernel is taken as it is */

/* All that a page's kernel depends on. Keys are compared as bytes, so their padding is zero. */
typedef struct KernelKey {
    Calibration calibration;
    bool is_transposed, is_bottom_up;
    int plane_count;
    int part_count; /* one for each plane, and then any that only add to the size */
    KernelPart parts[];
} KernelKey;

/* One page among those of its file. */
typedef struct {
    const InputPage *input;
    int64_t number;
    ImagePages image;
} PageInFile;

static int64_t key_bytes(int part_count)
{
    return (int64_t)(sizeof(KernelKey) + (size_t)part_count * sizeof(KernelPart));
}

static int64_t kernel_bytes(const Kernel *kernel)
{
    int64_t weights = 0;
    for (int n = 0; n < kernel->plane_count; n++) {
        const KernelPlane *plane = &kernel->planes[n];
        const int64_t slices = plane->through ? 1 : kernel->depth;
        weights +=
            kernel->width + kernel->height + (plane->grid ? kernel->width * kernel->height * slices : 0);
    }
    return weights * (int64_t)sizeof(double);
}

static KernelOptions current_options(const KernelSet *set)
{
    KernelOptions options = set->options;
    options.taken_bytes = PROGRAM_BYTES + set->bytes;
    return options;
}

bool kernels_load(KernelSet *set, const KernelSpec *specs, int count, const KernelOptions *options,
                  const Settings *settings, Error *error)
{
    *set = (KernelSet){.specs = specs,
                       .output_count = kernel_specs_outputs(specs, count),
                       .options = *options,
                       .settings = settings,
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!(set->loaded = ALLOCATE(Kernel, count, error)))
        return false;
    for (; set->count < count; set->count++) {
        const KernelOptions how = current_options(set);
        if (!kernel_load(&set->loaded[set->count], specs[set->count].text, &how, error))
            return false;
        set->bytes += kernel_bytes(&set->loaded[set->count]);
    }
    return true;
}

bool kernels_have_depth(const KernelSet *set)
{
    for (const Kernel *loaded = set->loaded; loaded < set->loaded + set->count; loaded++)
        if (kernel_has_depth(loaded))
            return true;
    return false;
}

KernelOptions kernel_options_for(const KernelSet *set, const InputPage *page)
{
    enum { FIRST_TRANSPOSED_ORIENTATION = 5 };
    KernelOptions options = current_options(set);
    options.image = &page->calibration;
    options.image_is_transposed = page->metadata.orientation >= FIRST_TRANSPOSED_ORIENTATION;
    options.image_is_bottom_up = page->is_bottom_up;
    return options;
}

static bool is_by_channel(const KernelSet *set)
{
    return set->specs[0].channel != ALL_CHANNELS;
}

static bool takes_kernel(const KernelSet *set, const Raster *raster, int channel)
{
    return raster->transparency == TRANSPARENCY_NONE || channel != raster->alpha_channel ||
           set->settings->samples.alpha == ALPHA_PLAIN;
}

static const Kernel *kernel_of_channel(const KernelSet *set, int channel)
{
    for (int spec = 0; spec < set->count; spec++)
        if (set->specs[spec].channel == channel)
            return &set->loaded[spec];
    return NULL;
}

static bool has_channel(const KernelSet *set, const Reader *reader, int channel)
{
    for (const InputPage *page = reader->pages; page < reader->pages + reader->page_count; page++) {
        const int place = channel - page->place.channel;
        const bool is_here = place >= 0 && place < page->raster.channels;
        if (is_here ? takes_kernel(set, &page->raster, place) : channel < page->place.set_channels)
            return true;
    }
    return false;
}

static bool check_channels(const KernelSet *set, const Reader *reader, Error *error)
{
    for (int spec = 0; is_by_channel(set) && spec < set->count; spec++) {
        const int channel = set->specs[spec].channel;
        if (!has_channel(set, reader, channel))
            return FAIL(error, "has no colour channel %d for the kernel %s; channels count from 0", channel,
                        set->specs[spec].text);
        if (set->loaded[spec].plane_count > 1)
            return FAIL(error, "channel %d needs a kernel of one channel, and %s has %d", channel,
                        set->specs[spec].text, set->loaded[spec].plane_count);
    }
    return true;
}

/* The planes that FILE[each] counts are the bands of an image of one page, and otherwise pages or slices. */
static bool counts_bands(const Kernel *loaded, const PageInFile *page)
{
    return loaded->is_per_plane && page->image.count == 1 && loaded->depth == page->image.channels;
}

static bool choose_index(KernelPart *part, const PageInFile *page, int channel, Error *error)
{
    const ImagePages *image = &page->image;
    const Kernel *loaded = part->kernel;
    if (!loaded->is_per_plane)
        return true;
    part->index = (int32_t)(counts_bands(loaded, page)      ? channel
                            : loaded->depth == image->count ? page->number - image->first
                                                            : page->input->place.z);
    return counts_bands(loaded, page) || loaded->depth == image->count || loaded->depth == image->slices ||
           FAIL(error, "has %" PRId64 " planes, but %s has %" PRId64,
                image->count > 1 ? image->count : image->channels, loaded->spec, loaded->depth);
}

static bool matches_by_name(const Kernel *loaded, const PageInFile *page)
{
    return loaded->plane_count == 3 && page->input->channel_names;
}

/* The kernel has a plane for each channel of a hyperstack, where each channel has pages of its own. */
static bool matches_by_place(const Kernel *loaded, const PageInFile *page)
{
    return loaded->plane_count == page->image.channels && page->image.channels > page->input->raster.channels;
}

static bool choose_for_channel(KernelPart *part, const PageInFile *page, int channel, Error *error)
{
    const Kernel *loaded = part->kernel;
    if (matches_by_name(loaded, page)) {
        const int colour = colour_named(page->input->channel_names[channel]);
        part->plane = colour >= 0 ? colour : loaded->plane_count; /* other channels take the mean */
    } else if (loaded->plane_count > 1) {
        part->plane = page->input->place.channel + channel;
    }
    return choose_index(part, page, channel, error);
}

static bool choose(KernelKey *key, const KernelSet *set, int output, const PageInFile *page, Error *error)
{
    const Kernel *loaded = &set->loaded[output];
    if (!is_by_channel(set) && !matches_by_name(loaded, page) && !matches_by_place(loaded, page) &&
        !(counts_bands(loaded, page) && loaded->plane_count == 1)) {
        key->parts[key->part_count++] = (KernelPart){loaded, ALL_PLANES, 0};
        return choose_index(key->parts, page, 0, error);
    }
    const InputPage *input = page->input;
    for (int c = 0; c < input->raster.channels; c++) {
        if (!takes_kernel(set, &input->raster, c))
            continue;
        KernelPart *part = &key->parts[key->part_count++];
        part->kernel = is_by_channel(set) ? kernel_of_channel(set, input->place.channel + c) : loaded;
        if (part->kernel && !choose_for_channel(part, page, c, error))
            return false;
    }
    key->plane_count = key->part_count;
    /* In the other modes, the pages of a hyperstack stay alike in size only if their kernels are. */
    for (int spec = 0; is_by_channel(set) && set->settings->geometry.mode != MODE_SAME && spec < set->count;
         spec++)
        key->parts[key->part_count++].kernel = &set->loaded[spec];
    return true;
}

static bool depends_on_scale(const KernelKey *key)
{
    for (const KernelPart *part = key->parts; part < key->parts + key->part_count; part++)
        if (part->kernel && (part->kernel->needs_image || part->kernel->calibration.unit != UNIT_NONE))
            return true;
    return false;
}

static bool make(PageKernel *entry, const KernelSet *set, const KernelOptions *options, Error *error)
{
    const KernelKey *key = entry->key;
    const Origin *origin = &set->settings->geometry.origin;
    if (key->parts->plane == ALL_PLANES) {
        const Kernel *whole =
            kernel_for_image(&entry->made, key->parts->kernel, key->parts->index, options, error);
        if (!whole)
            return false;
        entry->kernel = *whole;
    } else {
        if (!kernel_join(&entry->made, key->parts, key->part_count, origin, options, error))
            return false;
        entry->kernel = entry->made;
        entry->kernel.plane_count = key->plane_count;
    }
    entry->extent = kernel_extent(&entry->kernel, origin);
    entry->bytes = kernel_bytes(&entry->made);
    return true;
}

static void entry_free(PageKernel *entry)
{
    kernel_free(&entry->made);
    free(entry->key);
    free(entry);
}

static void drop_unused(KernelSet *set)
{
    for (PageKernel **link = &set->cache; *link;) {
        PageKernel *entry = *link;
        if (entry->users > 0) {
            link = &entry->next;
        } else {
            *link = entry->next;
            set->bytes -= entry->bytes;
            entry_free(entry);
        }
    }
}

/* Unused kernels stay until another one is needed, so a batch of like files makes each of them once. */
static PageKernel *find_or_make(KernelSet *set, const KernelKey *key, const KernelOptions *options,
                                Error *error)
{
    const int64_t bytes = key_bytes(key->part_count);
    for (PageKernel *entry = set->cache; entry; entry = entry->next)
        if (entry->key->part_count == key->part_count && memcmp(entry->key, key, (size_t)bytes) == 0)
            return entry;
    drop_unused(set);
    PageKernel *entry = ALLOCATE(PageKernel, 1, error);
    if (!entry)
        return NULL;
    if (!(entry->key = duplicate(key, bytes, error)) || !make(entry, set, options, error)) {
        entry_free(entry);
        return NULL;
    }
    entry->id = entry->bytes > 0 ? (uint64_t)set->count + set->made_count++
                                 : (uint64_t)(key->parts->kernel - set->loaded);
    set->bytes += entry->bytes;
    entry->next = set->cache;
    return set->cache = entry;
}

static PageKernel *acquire(KernelSet *set, int output, const PageInFile *page, Error *error)
{
    const KernelOptions options = kernel_options_for(set, page->input);
    KernelKey *key = allocate(1, key_bytes(page->input->raster.channels + set->count), error);
    PageKernel *entry = NULL;
    if (key && choose(key, set, output, page, error)) {
        if (depends_on_scale(key))
            memcpy(&key->calibration, options.image, sizeof key->calibration);
        key->is_transposed = options.image_is_transposed;
        key->is_bottom_up = options.image_is_bottom_up;
        pthread_mutex_lock(&set->lock);
        if ((entry = find_or_make(set, key, &options, error)))
            entry->users++;
        pthread_mutex_unlock(&set->lock);
    }
    free(key);
    return entry;
}

bool kernels_acquire(KernelSet *set, int output, const Reader *reader, PageKernel **kernels, Error *error)
{
    bool ok = check_channels(set, reader, error);
    for (PageInFile page = {0}; ok && page.number < reader->page_count; page.number++) {
        page.input = &reader->pages[page.number];
        if (page.number == page.image.first + page.image.count)
            page.image = image_pages(reader, page.number);
        ok = (kernels[page.number] = acquire(set, output, &page, error));
    }
    return ok;
}

void kernels_release(KernelSet *set, PageKernel **kernels, int64_t count)
{
    pthread_mutex_lock(&set->lock);
    for (int64_t page = 0; page < count && kernels[page]; page++)
        kernels[page]->users--;
    pthread_mutex_unlock(&set->lock);
}

void kernels_free(KernelSet *set)
{
    drop_unused(set);
    for (int spec = 0; spec < set->count; spec++)
        kernel_free(&set->loaded[spec]);
    free(set->loaded);
    *set = (KernelSet){0};
}
