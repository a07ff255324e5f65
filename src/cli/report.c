#include "cli/report.h"

#include "cli/option_table.h"
#include "io/outfile.h"

#include <math.h>
#include <string.h>

static void put_pair(Json *json, const char *key, double x, double y)
{
    json_open(json, key, '[');
    json_number(json, NULL, x);
    json_number(json, NULL, y);
    json_close(json, ']');
}

static void put_size(Json *json, int64_t width, int64_t height)
{
    json_integer(json, "width", width);
    json_integer(json, "height", height);
}

/* Sums are the mean over the planes. */
static void put_kernel(Json *json, const char *spec, const Kernel *kernel, const Origin *origin)
{
    double sum = 0, magnitude = 0, centroid_offset[2];
    bool separable = true;
    for (int plane = 0; plane < kernel->plane_count; plane++) {
        sum += kernel->planes[plane].sum / kernel->plane_count;
        magnitude += kernel->planes[plane].magnitude / kernel->plane_count;
        separable = separable && kernel->planes[plane].across;
    }
    int64_t x = 0, y = 0;
    kernel_origin(kernel, origin, &x, &y);
    kernel_centroid_offset(kernel, x, y, centroid_offset);

    json_open(json, NULL, '{');
    json_text(json, "spec", spec);
    put_size(json, kernel->width, kernel->height);
    json_integer(json, "planes", kernel->plane_count);
    json_number(json, "sum", sum);
    json_number(json, "magnitude", magnitude);
    put_pair(json, "origin", (double)x, (double)y);
    put_pair(json, "centroid_offset", centroid_offset[AXIS_X], centroid_offset[AXIS_Y]);
    json_boolean(json, "separable", separable);
    json_close(json, '}');
}

Json explain_begin(const Options *options, const Kernel *kernels)
{
    Json json = {.stream = stdout, .spread_depth = 3};
    json_open(&json, NULL, '{');
    json_open(&json, "kernels", '[');
    for (int i = 0; i < options->kernel_count; i++)
        put_kernel(&json, options->kernels[i], &kernels[i], &options->settings.geometry.origin);
    json_close(&json, ']');
    json_open(&json, "plans", '[');
    return json;
}

static void put_image(Json *json, const char *key, const char *path, FormatId format, const Raster *raster)
{
    json_open(json, key, '{');
    json_text(json, "path", path);
    json_text(json, "format", format_names[format]);
    put_size(json, raster->width, raster->height);
    json_integer(json, "channels", raster->channels);
    json_text(json, "type", sample_type_names[raster->type]);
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
    const PlannedFiles files = planned_files(plan);
    json_open(json, NULL, '{');
    put_image(json, "input", files.job->input, files.reader->format, &plan->input);
    put_image(json, "output", files.writer->path, files.writer->format, &plan->output);
    json_integer(json, "page", plan->page);
    json_integer(json, "kernel", plan->output_index + 1);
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

static void print_stats(FILE *stream, const RunStats *stats, double kernel_seconds, double total_seconds)
{
    static const char *const stage_names[STAGE_COUNT] = {"plan", "read", "convolve", "encode", "write"};
    Json json = {.stream = stream};
    json_open(&json, NULL, '{');
    put_engine(&json, stats->backend, stats->method, stats->threads);
    json_integer(&json, "files", stats->files);
    json_integer(&json, "failed_files", stats->failed_files);
    json_integer(&json, "pages", stats->pages);
    json_integer(&json, "samples", stats->samples);
    json_integer(&json, "tiles", stats->tally.tiles);
    json_integer(&json, "double_tiles", stats->tally.double_tiles);
    json_integer(&json, "saturated_samples", stats->tally.too_low + stats->tally.too_high);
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
                    outfile_commit(outfile, NULL, error);
    outfile_close(outfile);
    return ok || FAIL_IN(error, path);
}

bool write_stats(const char *path, const RunStats *stats, double kernel_seconds, double total_seconds,
                 Error *error)
{
    char line[2048] = "";
    FILE *stream = fmemopen(line, sizeof line - 1, "w");
    if (!stream)
        return FAIL_ERRNO(error, "cannot write the statistics");
    print_stats(stream, stats, kernel_seconds, total_seconds);
    fclose(stream);
    if (strcmp(path, "-") != 0)
        return write_text(path, line, strlen(line), error);
    fputs(line, stderr);
    return true;
}
