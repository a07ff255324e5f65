#include "job/bundles.h"

enum { LEAST_PAGES = 8, MOST_PAGES = 256 };
#define BUNDLE_SAMPLES (128 * KIB)
#define LEAST_FREE_BYTES (32 * MIB) /* a bundle must not be why a job is refused */

static bool rasters_can_join(const Raster *a, const Raster *b)
{
    return raster_planes(b) == 1 && !b->scales && !b->holds_labels && b->transparency == TRANSPARENCY_NONE &&
           !raster_difference(a, b);
}

/* A bundle has one coder. */
static int64_t codec_bytes(const Blocking *blocking)
{
    return size_sum(blocking->fixed_bytes, blocking->worker_bytes);
}

static bool joins_first_page(const OpenFile *file, int64_t number)
{
    const InputPage *first = file->image.reader->pages, *page = first + number;
    bool joins = rasters_can_join(&first->raster, &page->raster) &&
                 codec_bytes(&page->blocking) <= codec_bytes(&first->blocking) && !page->is_per_beam &&
                 page->is_bottom_up == first->is_bottom_up &&
                 page->metadata.orientation == first->metadata.orientation;
    for (const OutputFile *output = file->outputs; output < file->outputs + file->output_count; output++)
        joins = joins && output->kernels[number] == output->kernels[0] &&
                output->kernels[0]->kernel.plane_count == 1 &&
                rasters_can_join(&output->pages->raster, &output->pages[number].raster) &&
                codec_bytes(&output->writer->blockings[number]) <= codec_bytes(output->writer->blockings);
    return joins;
}

int choose_bundle_size(const OpenFile *file, int64_t free_bytes)
{
    const Reader *reader = file->image.reader;
    int64_t samples = reader->pages->raster.width * reader->pages->raster.height;
    int64_t for_codecs = codec_bytes(&reader->pages->blocking);
    for (const OutputFile *output = file->outputs; output < file->outputs + file->output_count; output++) {
        samples = size_sum(samples, output->pages->raster.width * output->pages->raster.height);
        for_codecs = size_sum(for_codecs, codec_bytes(output->writer->blockings));
    }
    const int64_t size = min64(min64(2 * BUNDLE_SAMPLES / samples, MOST_PAGES), reader->page_count / 2);
    bool joins = size >= LEAST_PAGES && free_bytes - for_codecs >= LEAST_FREE_BYTES * file->output_count &&
                 !file->inputs[INPUT_WEIGHT] && !file->inputs[INPUT_MASK];
    for (int64_t number = 0; joins && number < reader->page_count; number++)
        joins = joins_first_page(file, number);
    return joins ? (int)size : 0;
}

static bool read_bundle(const Source *source, int coder, int64_t x, int64_t y, const View *into, Error *error)
{
    const InputFile *file = source->context;
    for (int n = 0; n < into->planes; n++) {
        const View page = view_planes(*into, n, 1);
        if (!reader_select_page(file->reader, source->page + n, error) ||
            !reader_read(file->reader, coder, x, y, &page, error))
            return false;
    }
    return true;
}

static bool write_bundle(const Sink *sink, const Piece *bundle, Error *error)
{
    Writer *writer = sink->context;
    Piece page = {0};
    bool ok = true;
    for (int n = 0; ok && n < bundle->view.planes; n++) {
        page.view = view_planes(bundle->view, n, 1);
        page.packet.length = 0;
        ok = writer_begin_page(writer, sink->page + n, error) && writer_encode(writer, 0, &page, error) &&
             writer_append(writer, &page, error);
    }
    buffer_free(&page.packet);
    return ok;
}

/* A bundle is read and written in one piece. */
static void bundle_up(Raster *raster, Blocking *blocking, int count)
{
    raster->channels = count;
    *blocking =
        (Blocking){raster->width, raster->height, .sequential = true, .fixed_bytes = codec_bytes(blocking)};
}

void describe_bundle(StreamPage *page, int output_count, int count)
{
    Source *source = &page->inputs[INPUT_IMAGE];
    bundle_up(&source->raster, &source->blocking, count);
    *source = (Source){source->raster, source->blocking, source->context, source->page, .read = read_bundle};
    for (int n = 0; n < output_count; n++) {
        Sink *sink = &page->outputs[n].sink;
        bundle_up(&sink->raster, &sink->blocking, count);
        *sink = (Sink){sink->raster, sink->blocking, sink->context, sink->page, .append = write_bundle};
    }
}
