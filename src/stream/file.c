#include "stream/file.h"

#include "stream/flight.h"
#include "stream/output_page.h"
#include "stream/saturation.h"

bool file_geometry(Geometry *geometry, const File *file, int64_t page, int kernel, Error *error)
{
    enum { BOTTOM_UP = 4 }; /* as an EXIF orientation */
    const Request *request = file->run->request;
    const InputPage *input = &file->reader->pages[page];
    const bool seen_bottom_up = input->is_bottom_up && request->kernels[kernel].generated;
    return geometry_plan(geometry, &file->run->extents[kernel], &request->settings.geometry,
                         (int64_t[]){input->raster.width, input->raster.height},
                         seen_bottom_up ? BOTTOM_UP : input->metadata.orientation, error);
}

static bool prepare_output(File *file, int kernel, Error *error)
{
    const Request *request = file->run->request;
    Reader *reader = file->reader;
    Output *output = &file->outputs[kernel];
    const char *path = file->job->outputs[kernel];
    const FormatId format = writer_format(path, request->write_options.format, reader->format);
    const Formats formats = {reader->format, format, format_holds_mask(format)};
    output->pages = ALLOCATE(OutputPage, reader->page_count, error);
    if (!output->pages)
        return false;
    for (int64_t page = 0; page < reader->page_count; page++) {
        Geometry geometry;
        OutputPage *result = &output->pages[page];
        if (!file_geometry(&geometry, file, page, kernel, error) ||
            !plan_output_page(result, &reader->pages[page], &geometry, &request->settings.samples, formats,
                              error))
            return false;
        file->pixels = size_sum(file->pixels, result->raster.width * result->raster.height);
    }
    WriteOptions options = request->write_options;
    options.workers = file->run->threads;
    options.warnings = request->warnings;
    output->writer = writer_prepare(path, output->pages, reader->page_count, reader, &options, error);
    return output->writer;
}

static bool are_alike(const InputPage *one, const InputPage *other)
{
    const Raster *a = &one->raster, *b = &other->raster;
    return a->width == b->width && a->height == b->height && a->channels == b->channels &&
           a->type == b->type && a->transparency == b->transparency &&
           one->blocking.height == other->blocking.height &&
           one->blocking.fixed_bytes == other->blocking.fixed_bytes;
}

static bool can_plan(File *file, int64_t page, Error *error)
{
    Flight *flight = flight_plan(file, page, 0, error);
    if (!flight)
        return false;
    flight_destroy(flight);
    return true;
}

/* A job that cannot be done is refused before its first page is written, which is planned next anyway. Short
 * of memory, all pages are tried, so that the amount in the message is enough for all. */
static bool check_pages(File *file, Error *error)
{
    const Reader *reader = file->reader;
    for (int64_t page = 1; page < reader->page_count; page++)
        if (!are_alike(&reader->pages[page - 1], &reader->pages[page]) && !can_plan(file, page, error) &&
            file->needed_bytes == 0)
            return false;
    if (file->needed_bytes > 0)
        can_plan(file, 0, error);
    return file->needed_bytes == 0;
}

bool file_open(File *file, Error *error)
{
    const Request *request = file->run->request;
    ReadOptions options = request->read_options;
    options.workers = file->run->threads;
    options.warnings = request->warnings;
    file->reader = reader_open(file->job->input, &options, error);
    file->outputs = file->reader ? ALLOCATE(Output, request->kernel_count, error) : NULL;
    if (!file->outputs)
        return false;
    for (int kernel = 0; kernel < request->kernel_count; kernel++)
        if (!prepare_output(file, kernel, error))
            return false;
    return check_pages(file, error);
}

bool file_commit(File *file, Error *error)
{
    const Request *request = file->run->request;
    if (!reader_finish(file->reader, error))
        return false;
    for (int kernel = 0; kernel < request->kernel_count; kernel++) {
        const Output *output = &file->outputs[kernel];
        if (!writer_commit(output->writer, error))
            return false;
        warn_about_saturation(output->writer, &output->tally, &request->kernels[kernel],
                              &request->settings.samples);
    }
    return true;
}

void file_close(File *file)
{
    for (int kernel = 0; file->outputs && kernel < file->run->request->kernel_count; kernel++) {
        if (file->outputs[kernel].writer)
            writer_close(file->outputs[kernel].writer);
        free(file->outputs[kernel].pages);
    }
    free(file->outputs);
    if (file->reader)
        reader_close(file->reader);
    file->outputs = NULL;
    file->reader = NULL;
}
