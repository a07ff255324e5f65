/* The parsers of text: kernels, the command line, and what TIFF files say in their tags. */
#include "driver.h"

#include "io/tiff/description.h"
#include "io/tiff/gdal.h"
#include "io/tiff/imagej.h"
#include "kernel/generators.h"
#include "kernel/text.h"

#include <math.h>
#include <string.h>

static void load_kernel(const char *spec, size_t variant)
{
    static const Calibration map = {UNIT_DEGREE, {0.5, 1, 2}, {{-0.3, 0.4}, {0.8, 0.6}}, {3, 2, 30}};
    const KernelOptions options = {
        .image = &map,
        .normalization = variant % (NORMALIZE_NONE + 1),
        .zoom = variant % 5 == 0 ? 1.7 : 1,
        .memory_bytes = FUZZ_KERNEL_BYTES,
    };
    Kernel kernel;
    Error error = {0};
    if (!checked(kernel_load(&kernel, spec, &options, &error), &error))
        return;
    if (kernel.needs_image) {
        Kernel loaded = kernel;
        const bool made = checked(kernel_for_image(&kernel, &loaded, 0, &options, &error), &error);
        kernel_free(&loaded);
        if (!made)
            return;
    }
    require(kernel.width > 0 && kernel.height > 0, "an empty kernel");
    require(isfinite(kernel_weight(&kernel, 0, kernel.width - 1, kernel.height - 1)), "an infinite weight");
    kernel_free(&kernel);
}

/* Whether kernel_load would look for no file. */
static bool stands_alone(const char *spec)
{
    const Generator *generator = generator_find(spec);
    if (generator)
        return generator->arguments;
    KernelBuilder builder = {.memory_bytes = FUZZ_KERNEL_BYTES};
    Error error = {0};
    const bool is_matrix = checked(text_parse_inline(&builder, spec, &error), &error);
    kernel_free(&builder.kernel);
    return is_matrix;
}

void fuzz_kernel(char *input, size_t length)
{
    static const char *const names[] = {"kernel.txt", "kernel.mat"};
    if (stands_alone(input))
        load_kernel(input, length);
    KernelBuilder builder = {.memory_bytes = FUZZ_KERNEL_BYTES};
    Error error = {0};
    const char *name = names[length % (sizeof names / sizeof *names)];
    const bool is_kernel =
        checked(text_parse_file(&builder, (Span){input, input + length}, name, &error), &error);
    kernel_free(&builder.kernel);
    if (is_kernel) {
        put_input(input, length);
        load_kernel(length % 3 == 0 ? "transfer:" INPUT_FILE : INPUT_FILE, length);
    }
}

/* Settings that parse are also used, on a small image with alpha. */
void fuzz_options(char *input, size_t length)
{
    static const char image[] =
        "P7\nWIDTH 5\nHEIGHT 3\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n"
        "any thirty bytes will do here.";
    Options options;
    Error error = {0};
    const Rect *region = &options.settings.geometry.region;
    if (parse_line(&options, input) && size_product(region->width, region->height) <= FUZZ_MOST_SAMPLES) {
        put_input(image, sizeof image - 1);
        convolve_file(&options, length % 2 ? "box:4,7" : "1,-2;3,5", INPUT_FILE, OUTPUT_FILE, &error);
    }
    options_free(&options);
}

static void check_restatement(bool succeeded, Buffer *text, const Error *error)
{
    require(!checked(succeeded, error) || text->length == 0 ||
                strlen((char *)text->data) <= (size_t)text->length,
            "a text without an end");
    buffer_free(text);
}

void fuzz_description(char *input, size_t length)
{
    enum { CHANNELS = 3, PAGES = 2 };
    const InputPage source = {.raster = {.width = 9, .height = 7, .channels = length % 2 ? 1 : CHANNELS}};
    OutputPage page = {.raster = source.raster, .source = &source, .shift_x = -1, .shift_y = 2};
    page.raster.width += 2;
    page.raster.type = length % (SAMPLE_F64 + 1);
    const OutputPage pages[PAGES] = {page, page};
    Buffer text = {0};
    Error error = {0};
    description_planes(input, &source.raster);
    const PageChange change = {pages, PAGES, pages, &(Exif){0}, length % 5 == 0};
    check_restatement(description_restate(input, &change, &text, &error), &text, &error);
    check_restatement(gdal_restate(input, &text, &error), &text, &error);

    double scales[CHANNELS], offsets[CHANNELS];
    Marking marking = {0};
    imagej_value_scale(input, scales, offsets);
    checked(gdal_read_scales(input, CHANNELS, scales, offsets, &error), &error);
    checked(gdal_read_nodata(input, page.raster.type, 8 * sample_bytes(page.raster.type), &marking, &error),
            &error);
}
