#include "cli/report.h"

#include "base/processor.h"
#include "base/span.h"
#include "cli/option_table.h"
#include "cpu/engines/line_fft.h"
#include "io/outfile.h"
#include "job/open_file.h"
#include "plan/samples.h"
#include "solve/solve.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A byte that is not UTF-8 becomes U+FFFD. */
static void put_string(FILE *stream, const char *text)
{
    fputc('"', stream);
    while (*text) {
        const int length = utf8_length(text);
        if (length == 0)
            fputs("\\ufffd", stream);
        else if (*text == '"' || *text == '\\')
            fprintf(stream, "\\%c", *text);
        else if ((uint8_t)*text < ' ' || *text == 0x7F)
            fprintf(stream, "\\u%04x", *text);
        else
            fwrite(text, 1, (size_t)length, stream);
        text += length > 0 ? length : 1;
    }
    fputc('"', stream);
}

static bool is_spread(const Json *json)
{
    return json->depth > 0 && json->depth <= json->spread_depth;
}

static void begin_member(Json *json, const char *key)
{
    if (json->after_member)
        fputs(is_spread(json) ? "," : ", ", json->stream);
    if (is_spread(json))
        fprintf(json->stream, "\n%*s", 2 * json->depth, "");
    if (key)
        fprintf(json->stream, "\"%s\": ", key);
    json->after_member = true;
}

/* `key` is NULL at the top and in an array. `bracket` is '{' or '[', and then '}' or ']'. */
static void json_open(Json *json, const char *key, char bracket)
{
    begin_member(json, key);
    fputc(bracket, json->stream);
    json->depth++;
    json->after_member = false;
}

static void json_close(Json *json, char bracket)
{
    if (is_spread(json) && json->after_member)
        fprintf(json->stream, "\n%*s", 2 * (json->depth - 1), "");
    fputc(bracket, json->stream);
    json->after_member = true;
    if (--json->depth == 0)
        fputc('\n', json->stream);
}

static void json_text(Json *json, const char *key, const char *text)
{
    begin_member(json, key);
    put_string(json->stream, text);
}

static void json_number(Json *json, const char *key, double value)
{
    begin_member(json, key);
    if (isfinite(value))
        fprintf(json->stream, "%.12g", value);
    else
        fputs("null", json->stream);
}

static void json_integer(Json *json, const char *key, int64_t value)
{
    begin_member(json, key);
    fprintf(json->stream, "%" PRId64, value);
}

static void put_numbers(Json *json, const char *key, const double *numbers, int count)
{
    json_open(json, key, '[');
    for (int i = 0; i < count; i++)
        json_number(json, NULL, numbers[i]);
    json_close(json, ']');
}

static void put_size(Json *json, int64_t width, int64_t height)
{
    json_integer(json, "width", width);
    json_integer(json, "height", height);
}

/* Sums are the mean over the planes. */
static void put_weights(Json *json, const Kernel *kernel, const Origin *origin)
{
    double sum = 0, magnitude = 0;
    bool separable = true;
    for (int plane = 0; plane < kernel->plane_count; plane++) {
        sum += kernel->planes[plane].sum / kernel->plane_count;
        magnitude += kernel->planes[plane].magnitude / kernel->plane_count;
        separable = separable && kernel->planes[plane].across;
    }
    int64_t at[AXES];
    double origin_at[AXES], centroid_offset[AXES];
    kernel_find_origin(kernel, origin, at);
    for (int axis = 0; axis < AXES; axis++) {
        origin_at[axis] = (double)at[axis];
        centroid_offset[axis] = kernel_centroid(kernel, axis) - origin_at[axis];
    }

    const int axes = kernel->depth > 1 ? AXES : 2;
    put_size(json, kernel->width, kernel->height);
    json_integer(json, "depth", kernel->depth);
    json_integer(json, "planes", kernel->plane_count);
    json_number(json, "sum", sum);
    json_number(json, "magnitude", magnitude);
    put_numbers(json, "origin", origin_at, axes);
    put_numbers(json, "centroid_offset", centroid_offset, axes);
    begin_member(json, "separable");
    fputs(separable ? "true" : "false", json->stream);
}

static void put_kernel(Json *json, const KernelSpec *spec, const Kernel *kernel, const Origin *origin)
{
    json_open(json, NULL, '{');
    json_text(json, "spec", spec->text);
    if (spec->channel != ALL_CHANNELS)
        json_integer(json, "channel", spec->channel);
    if (kernel_is_finished(kernel))
        put_weights(json, kernel, origin);
    json_close(json, '}');
}

static void explain_begin(Json *json, const Options *options, const Kernel *kernels)
{
    *json = (Json){.stream = stdout, .spread_depth = 3};
    json_open(json, NULL, '{');
    json_open(json, "kernels", '[');
    for (int i = 0; i < options->kernel_count; i++)
        put_kernel(json, &options->kernels[i], &kernels[i], &options->settings.geometry.origin);
    json_close(json, ']');
    json_open(json, "plans", '[');
}

/* Of a kernel for each plane, the first is shown. One that depends on the image is made for `input`. */
static bool finish_kernel(Kernel *made, const Kernel *loaded, const KernelSet *kernels,
                          const ImageName *input, ReadOptions options, Error *error)
{
    if (!loaded->needs_image)
        return kernel_for_image(made, loaded, 0, &kernels->options, error);
    if (!input || !is_existing_file(input->path))
        return FAIL_USAGE(error, "%s: depends on the image, so it can be shown only with an input file",
                          loaded->spec);
    options.workers = 1;
    if (input->hdu) {
        options.hdus = &input->hdu;
        options.hdu_count = 1;
    }
    Reader *reader = reader_open(input->path, &options, error);
    if (!reader)
        return false;
    KernelOptions how = kernel_options_for(kernels, reader->pages);
    how.warnings = NULL; /* the job gives them */
    const bool ok = kernel_for_image(made, loaded, 0, &how, error) || FAIL_IN(error, input->path);
    reader_close(reader);
    return ok;
}

bool show_kernels(Json *explanation, const KernelSet *kernels, const Batch *batch, const Options *options,
                  Error *error)
{
    const bool plots =
        options->plot_path && !(options->write.never_replaces && is_existing_file(options->plot_path));
    if (!plots && !options->explain)
        return true;
    const ImageName *input = batch->job_count > 0 ? batch->jobs->inputs : NULL;
    Kernel *shown = duplicate(kernels->loaded, kernels->count * (int64_t)sizeof(Kernel), error);
    bool ok = shown;
    for (int n = 0; ok && n < kernels->count; n++) {
        Kernel made;
        if (kernel_is_finished(&shown[n]))
            continue;
        if (finish_kernel(&made, &shown[n], kernels, input, options->read, error))
            shown[n] = made;
        else /* --explain goes on without its weights, and its job will tell why */
            ok = input && !plots;
    }
    ok = ok && (!plots || kernel_plot(shown, kernels->count, &options->settings.geometry.origin,
                                      options->plot_path, error));
    if (ok && options->explain)
        explain_begin(explanation, options, shown);
    for (int n = 0; shown && n < kernels->count; n++)
        if (shown[n].planes != kernels->loaded[n].planes)
            kernel_free(&shown[n]);
    free(shown);
    return ok;
}

/* What the image does not have is left out. */
static void put_image(Json *json, const char *path, FormatId format, const Raster *raster, Marking marking)
{
    json_text(json, "path", path);
    json_text(json, "format", format_names[format]);
    put_size(json, raster->width, raster->height);
    json_integer(json, "channels", raster->channels);
    json_text(json, "type", sample_type_names[raster->type]);
    if (marking.has_nodata && isfinite(marking.nodata))
        json_number(json, "nodata", marking.nodata);
    if (raster->scales) {
        put_numbers(json, "scale", raster->scales, raster->channels);
        put_numbers(json, "offset", raster->offsets, raster->channels);
    }
}

static void put_input(Json *json, const OpenFile *file, const InputPage *page)
{
    const Calibration *calibration = &page->calibration;
    json_open(json, "input", '{');
    put_image(json, file->job->inputs->path, file->image.reader->format, &page->raster,
              source_marking(&page->raster, &file->request->settings.samples));
    if (calibration->unit != UNIT_NONE) {
        put_numbers(json, "pixel_size", calibration->pixel_size,
                    calibration->pixel_size[AXIS_Z] > 0 && calibration->unit == UNIT_METRE ? AXES : 2);
        json_text(json, "pixel_unit", calibration->unit == UNIT_METRE ? "m" : "deg");
    }
    json_close(json, '}');
}

static void put_geometry(Json *json, const PlanReport *plan)
{
    json_open(json, "stencil", '{');
    put_size(json, plan->stencil_width, plan->stencil_height);
    json_close(json, '}');
    json_open(json, "padding", '{');
    json_integer(json, "left", plan->pad_left);
    json_integer(json, "top", plan->pad_top);
    json_integer(json, "right", plan->pad_right);
    json_integer(json, "bottom", plan->pad_bottom);
    json_close(json, '}');
    json_open(json, "tile", '{');
    put_size(json, plan->tile_width, plan->tile_height);
    json_integer(json, "count", plan->tile_count);
    json_close(json, '}');
}

static void put_engine(Json *json, Backend backend, Method method, int threads)
{
    json_text(json, "backend", backend_names[backend]);
    json_text(json, "method", method_names[method]);
    json_integer(json, "threads", threads);
}

void explain_plan(Json *json, const PlanReport *plan)
{
    const OpenFile *file = planned_file(plan);
    const OutputFile *output = &file->outputs[plan->output_index];
    const Raster *result = &output->pages[plan->page].raster;
    json_open(json, NULL, '{');
    put_input(json, file, &file->image.reader->pages[plan->page]);
    json_open(json, "output", '{');
    put_image(json, output->writer->path, output->writer->format, result, result->marking);
    json_close(json, '}');
    json_integer(json, "page", plan->page);
    json_integer(json, "kernel", output->number + 1);
    put_geometry(json, plan);
    put_engine(json, plan->backend, plan->method, plan->threads);
    json_integer(json, "memory_bytes", plan->memory_bytes);
    json_close(json, '}');
}

void explain_end(Json *json)
{
    json_close(json, ']');
    json_close(json, '}');
}

static void put_seconds(Json *json, const char *key, double seconds)
{
    json_number(json, key, round(seconds * 1e6) / 1e6);
}

/* The place of the -k, from 1, of an output that is counted among those that the job does not skip. */
static int kernel_place(const Job *job, int output)
{
    int place = 0;
    while (output >= 0)
        output -= job->outputs[place++] != NULL;
    return place;
}

static void put_divergences(Json *json, const Batch *batch, const Buffer *divergences)
{
    const Divergence *all = (const Divergence *)divergences->data;
    json_open(json, "divergences", '[');
    for (const Divergence *plane = all; plane < all + divergences->length / sizeof *all; plane++) {
        json_open(json, NULL, '{');
        json_text(json, "input", batch->jobs[plane->job].inputs->path);
        json_integer(json, "page", plane->page);
        json_integer(json, "channel", plane->channel);
        json_integer(json, "kernel", kernel_place(&batch->jobs[plane->job], plane->output));
        json_number(json, "per_sample", plane->per_sample);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_stats(FILE *stream, const RunStats *stats, const Batch *batch, const Buffer *divergences,
                        double kernel_seconds, double total_seconds)
{
    static const char *const stage_names[STAGE_COUNT] = {"plan", "read", "convolve", "encode", "write"};
    Json json = {.stream = stream};
    json_open(&json, NULL, '{');
    put_engine(&json, stats->backend, stats->method, stats->threads);
    json_text(&json, "simd", instruction_set_names[this_processor()->instruction_set]);
    json_text(&json, "fftw_plans", line_fft_plans());
    json_integer(&json, "files", stats->files);
    json_integer(&json, "failed_files", stats->failed_files);
    json_integer(&json, "pages", stats->pages);
    json_integer(&json, "samples", stats->samples);
    json_integer(&json, "tiles", stats->tally.tiles);
    json_integer(&json, "double_tiles", stats->tally.double_tiles);
    json_integer(&json, "saturated_samples", stats->tally.too_low + stats->tally.too_high);
    if (divergences->length > 0)
        put_divergences(&json, batch, divergences);
    json_open(&json, "seconds", '{');
    put_seconds(&json, "total", total_seconds);
    put_seconds(&json, "kernel", kernel_seconds);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        put_seconds(&json, stage_names[stage], stats->stage_seconds[stage]);
    json_close(&json, '}');
    json_close(&json, '}');
}

static bool write_text(const char *path, const char *text, size_t length, Error *error)
{
    Outfile *outfile = outfile_open(path, error);
    const bool ok = outfile && outfile_write(outfile, text, (int64_t)length, error) &&
                    outfile_commit(outfile, NULL, NULL, error);
    outfile_close(outfile);
    return ok || FAIL_IN(error, path);
}

bool write_stats(const char *path, const RunStats *stats, const Batch *batch, const Buffer *divergences,
                 double kernel_seconds, double total_seconds, Error *error)
{
    char *line = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&line, &length);
    if (stream)
        print_stats(stream, stats, batch, divergences, kernel_seconds, total_seconds);
    bool ok = (stream && fclose(stream) == 0) || FAIL_ERRNO(error, "cannot write the statistics");
    if (ok && strcmp(path, "-") == 0)
        fputs(line, stderr);
    else
        ok = ok && write_text(path, line, length, error);
    free(line);
    return ok;
}
