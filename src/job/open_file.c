#include "job/open_file.h"

#include "io/sidecar/sidecar.h"
#include "job/output_page.h"
#include "job/pages.h"
#include "plan/samples.h"

/* As in EXIF. Only a generated kernel follows an image that is seen bottom up. */
static int seen_orientation(const InputPage *input, const Kernel *kernel)
{
    enum { BOTTOM_UP = 4 };
    return input->is_bottom_up && kernel->generated ? BOTTOM_UP : input->metadata.orientation;
}

static bool page_geometry(Geometry *geometry, const OpenFile *file, const OutputFile *output, int64_t page,
                          Error *error)
{
    const InputPage *input = &file->image.reader->pages[page];
    const PageKernel *kernel = output->kernels[page];
    return geometry_plan(geometry, &kernel->extent, &file->request->settings.geometry,
                         (int64_t[]){input->raster.width, input->raster.height},
                         seen_orientation(input, &kernel->kernel), error);
}

typedef enum { BEAM_IS_TRUE, BEAM_IS_CONVOLVED, BEAM_IS_STALE } BeamFate;

/* What becomes of a radio map's beam. `beam` and `area_ratio` are those of BEAM_IS_CONVOLVED. */
static BeamFate follow_beam(const OpenFile *file, const OutputFile *output, int64_t page, Beam *beam,
                            double *area_ratio)
{
    const Settings *settings = &file->request->settings;
    const InputPage *input = &file->image.reader->pages[page];
    const Kernel *kernel = &output->kernels[page]->kernel;
    if ((input->calibration.beam.major == 0 && !input->is_per_beam) || kernel->width * kernel->height == 1 ||
        settings->samples.combine != COMBINE_NONE || settings->samples.missing == MISSING_FILL)
        return BEAM_IS_TRUE;
    const KernelOptions options = kernel_options_for(file->request->kernels, input);
    return settings->deconvolution.method == DECONVOLVE_NONE &&
                   kernel_convolved_beam(kernel, &options, beam, area_ratio)
               ? BEAM_IS_CONVOLVED
               : BEAM_IS_STALE;
}

static bool any_sums_to_zero(const OutputFile *output, int64_t page_count)
{
    for (int64_t page = 0; page < page_count; page++) {
        const Kernel *kernel = &output->kernels[page]->kernel;
        for (int plane = 0; plane < kernel->plane_count; plane++)
            if (kernel_sums_to_zero(&kernel->planes[plane]) && kernel->offset == 0)
                return true;
    }
    return false;
}

/* The solver refuses pages that do not lie along z. A single page has other causes, and other cures. */
static bool check_depth(const Kernel *kernel, const Reader *reader, Error *error)
{
    if (kernel->depth == 1 || reader->page_count > 1 || reader->pages->place.lacks_slices)
        return true;
    const int channels = reader->pages->raster.channels;
    if (channels == 1)
        return FAIL(error, "the kernel has depth, but the image is one plane, with no z axis");
    error_set(error, "the kernel has depth, but the image has %d channels and no z axis", channels);
    const Remedy for_slices = reader->format == FORMAT_NPY ? REMEDY_NAME_AXES : REMEDY_SLICES_AS_PAGES;
    const bool may_be_colour = !kernel->generated && kernel->depth == channels;
    error->advice = (Advice){for_slices, may_be_colour ? REMEDY_KERNEL_FOR_EACH : REMEDY_NONE, 0};
    return false;
}

static bool plan_pages(const OpenFile *file, OutputFile *output, Error *error)
{
    const Request *request = file->request;
    const Reader *reader = file->image.reader;
    const char *path = file->job->outputs[output->number];
    const FormatId format = writer_format(path, request->write_options.format, reader->format);
    const OutputRules rules = {
        .settings = &request->settings,
        .path = path,
        .input_format = reader->format,
        .format = format,
        .records_meaning = format_has(format, HOLDS_NODATA) ||
                           (reader->format != FORMAT_TIFF && sidecars_follow(reader, format, path)),
        .sums_to_zero = any_sums_to_zero(output, reader->page_count),
        .has_companions = file->inputs[INPUT_WEIGHT] || file->inputs[INPUT_MASK],
    };
    bool has_stale_beam = false;
    for (int64_t page = 0; page < reader->page_count; page++) {
        Geometry geometry;
        double area_ratio;
        if (!page_geometry(&geometry, file, output, page, error) ||
            !plan_output_page(&output->pages[page], &reader->pages[page], &geometry, &rules, error))
            return false;
        has_stale_beam |=
            follow_beam(file, output, page, &output->pages[page].beam, &area_ratio) == BEAM_IS_STALE;
    }
    if (output->pages->raster.scales && !rules.records_meaning)
        warn_about(request->warnings, path,
                   "holds counts whose scale and offset it cannot record; write TIFF or FITS to keep them");
    if (has_stale_beam)
        warn_about(
            request->warnings, reader->name,
            "its beam (BMAJ, BMIN, BPA) is not the result's, and samples per beam are not rescaled; only "
            "a blur by gaussian or beam, on a map with a WCS and one beam, does that");
    return true;
}

static Writer *prepare_writer(const OpenFile *file, const OutputFile *output, Writer *of_first_frame,
                              Error *error)
{
    const Request *request = file->request;
    Reader *reader = file->image.reader;
    if (of_first_frame)
        return writer_next_frame(of_first_frame, output->pages, reader, error);
    WriteOptions options = request->write_options;
    options.workers = reader->options.workers;
    options.warnings = request->warnings;
    options.history = request->histories ? request->histories[output->number] : NULL;
    options.has_type = request->settings.samples.has_type;
    options.type = request->settings.samples.type;
    return writer_prepare(file->job->outputs[output->number], output->pages, reader->page_count, reader,
                          &options, error);
}

static bool add_output(OpenFile *file, int number, const OpenFile *first_frame, Error *error)
{
    const Reader *reader = file->image.reader;
    Writer *of_first_frame = first_frame ? first_frame->outputs[file->output_count].writer : NULL;
    OutputFile *output = &file->outputs[file->output_count++];
    output->number = number;
    return (output->kernels = ALLOCATE(PageKernel *, reader->page_count, error)) &&
           (output->pages = allocate_dense(reader->page_count, sizeof(OutputPage), error)) &&
           kernels_acquire(file->request->kernels, number, reader, output->kernels, error) &&
           check_depth(&output->kernels[0]->kernel, reader, error) && plan_pages(file, output, error) &&
           (output->writer = prepare_writer(file, output, of_first_frame, error));
}

static bool add_companion(OpenFile *file, Input kind, InputFile *companion, Error *error)
{
    file->inputs[kind] = companion;
    return (file->companion_pages[kind] = ALLOCATE(int64_t, file->image.reader->page_count, error)) &&
           companion_match(companion->reader, file->image.reader, file->companion_pages[kind], error);
}

static bool check_pages(const Reader *reader, const Settings *settings, Error *error)
{
    for (const InputPage *page = reader->pages; page < reader->pages + reader->page_count; page++) {
        if (page->raster.alpha_is_doubtful && !settings->samples.has_alpha)
            return FAIL_ADVISING(error, REMEDY_NAME_ALPHA,
                                 "the band that is labelled alpha may well be data");
        if (settings->deconvolution.method != DECONVOLVE_NONE &&
            source_quantity(&page->raster, &settings->samples) != QUANTITY_DATA)
            return FAIL_ADVISING(error, REMEDY_PICK_HDUS,
                                 "HDU %d holds uncertainties, which cannot be deconvolved", page->hdu);
    }
    return true;
}

/* Only FITS carries the other HDUs of a FITS file over. */
static bool check_nothing_is_lost(const OpenFile *file, Error *error)
{
    const Reader *reader = file->image.reader;
    const int replaced_by = file->job->replaced_by;
    if (replaced_by == 0)
        return true;
    const FormatId format = writer_format(file->job->outputs[replaced_by - 1],
                                          file->request->write_options.format, reader->format);
    const bool drops_hdus =
        format != FORMAT_FITS && (reader->images_passed_over > 0 || reader->options.hdu_count > 0);
    return !(reader->loses_pictures || drops_hdus) ||
           FAIL_ADVISING(error, REMEDY_OTHER_OUTPUT, "holds further images, which replacing it would lose");
}

static bool prepare(OpenFile *file, InputFile *companions, const OpenFile *first_frame, Error *error)
{
    bool ok = check_pages(file->image.reader, &file->request->settings, error) &&
              check_nothing_is_lost(file, error);
    for (Input kind = INPUT_WEIGHT; ok && kind < INPUTS; kind++)
        ok = !companions[kind].reader || add_companion(file, kind, &companions[kind], error);
    for (int number = 0; ok && number < file->request->kernels->output_count; number++)
        ok = !file->job->outputs[number] || add_output(file, number, first_frame, error);
    return ok;
}

OpenFile *open_file_create(const Request *request, const Job *job, Reader *reader, InputFile *companions,
                           const OpenFile *first_frame, Error *error)
{
    const size_t outputs = (size_t)request->kernels->output_count;
    OpenFile *file = allocate(1, (int64_t)(sizeof(OpenFile) + outputs * sizeof(OutputFile)), error);
    if (!file) {
        reader_close(reader);
        return NULL;
    }
    *file = (OpenFile){.request = request, .job = job, .image.reader = reader, .inputs = {&file->image}};
    if (prepare(file, companions, first_frame, error))
        return file;
    open_file_close(file);
    return NULL;
}

bool open_file_describe(const OpenFile *file, int64_t number, StreamPage *page, Error *error)
{
    const InputPage *input = &file->image.reader->pages[number];
    page->place = input->place;
    for (Input kind = INPUT_IMAGE; kind < INPUTS; kind++)
        if (file->inputs[kind])
            page->inputs[kind] = file_source(
                file->inputs[kind], kind == INPUT_IMAGE ? number : file->companion_pages[kind][number]);
    for (int n = 0; n < file->output_count; n++) {
        const OutputFile *output = &file->outputs[n];
        StreamOutput *described = &page->outputs[n];
        *described = (StreamOutput){.sink = file_sink(output->writer, number),
                                    .kernel = &output->kernels[number]->kernel,
                                    .kernel_id = output->kernels[number]->id,
                                    .orientation = seen_orientation(input, &output->kernels[number]->kernel),
                                    .settings = file->request->settings};
        Beam beam;
        double area_ratio;
        if (input->is_per_beam && follow_beam(file, output, number, &beam, &area_ratio) == BEAM_IS_CONVOLVED)
            described->settings.samples.gain *= area_ratio;
        if (!page_geometry(&described->geometry, file, output, number, error))
            return false;
    }
    return true;
}

void open_file_close(OpenFile *file)
{
    if (!file)
        return;
    for (OutputFile *output = file->outputs; output < file->outputs + file->output_count; output++) {
        writer_close(output->writer);
        if (output->kernels)
            kernels_release(file->request->kernels, output->kernels, file->image.reader->page_count);
        free(output->kernels);
        free(output->pages);
    }
    for (Input kind = INPUT_IMAGE; kind < INPUTS; kind++)
        free(file->companion_pages[kind]);
    input_file_close(&file->image);
    free(file);
}
