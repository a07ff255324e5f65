/* The parsers of text: kernels, the command line, and what TIFF files say in their tags. */
#include "driver.h"

#include "io/directory.h"
#include "kernel/generators.h"
#include "kernel/text.h"

#include <math.h>
#include <stdio.h>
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

/* The text is the description, GDAL's items and the nodata value of a small TIFF, or else its FILE.aux.xml.
 */
void fuzz_description(char *input, size_t length)
{
    static const int numbers[][2] = {{TIFFTAG_IMAGEWIDTH, 2},
                                     {TIFFTAG_IMAGELENGTH, 2},
                                     {TIFFTAG_BITSPERSAMPLE, 8},
                                     {TIFFTAG_STRIPOFFSETS, 4},
                                     {TIFFTAG_STRIPBYTECOUNTS, 4}};
    static const int texts[] = {TIFFTAG_IMAGEDESCRIPTION, TIFFTAG_GDAL_METADATA, TIFFTAG_GDAL_NODATA};
    Error error = {0};
    DirectoryWriter tiff = {.error = &error};
    tiff.failed = !buffer_append(&tiff.bytes, tiff.header, sizeof tiff.header, &error);
    for (int page = 0; page < 2; page++) {
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            directory_add_number(&tiff, numbers[i][0], TIFF_SHORT, numbers[i][1]);
        for (size_t i = 0; page == 0 && i < COUNT_OF(texts); i++)
            directory_add(&tiff, texts[i], TIFF_ASCII, (int64_t)length + 1, input);
        directory_end_page(&tiff);
    }
    require(!tiff.failed, "no memory");
    put_input(memcpy(tiff.bytes.data, tiff.header, sizeof tiff.header), (size_t)tiff.bytes.length);
    buffer_free(&tiff.bytes);
    buffer_free(&tiff.entries);
    FILE *aux = strstr(input, "<PAM") ? fopen(INPUT_FILE ".aux.xml", "w") : NULL;
    require(!aux || (fputs(input, aux) >= 0 && fclose(aux) == 0), "cannot write");
    Options options;
    char line[] = "-k x --mode=full --type=f32 --strip";
    if (length % 4 > 0)
        *strrchr(line, ' ') = '\0';
    if (parse_line(&options, line))
        convolve_file(&options, "box:3", INPUT_FILE, length % 3 ? OUTPUT_FILE : OUTPUT_FILE ".ome.tif",
                      &error);
    options_free(&options);
    remove(INPUT_FILE ".aux.xml");
}
