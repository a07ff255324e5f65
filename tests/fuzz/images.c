/* Image files: each page is read, convolved and written, and what was written must be readable. */
#include "driver.h"

#include <string.h>
#include <zlib.h>

/* An input's length picks one. */
static const char command_lines[][80] = {
    "-k identity",
    "-k identity --compress=none",
    "-k box:3 --mode=full",
    "-k box:2 --region=1x1+0+0",
    "-k 1,2;3,5 --boundary=wrap --method=fft --hdu=1",
    "-k identity --format=tiff --compress=lzw --linear",
    "-k box:3 --mode=valid --type=f32 --format=fits",
    "-k identity --type=u8 --rescale --format=png",
    "-k identity --type=u8 --format=jpeg",
    "-k identity --format=npy",
    "-k identity --format=pnm",
    "-k box:3 --mode=full --type=f16 --format=exr",
};

/* A valid file may be very large once decoded, and that is slow but no fault. */
static bool opens_and_is_small(ReadOptions options)
{
    enum { SAMPLES_PER_PAGE = 1000 }; /* as much work as starting a page */
    Error error = {0};
    options.workers = 1;
    Reader *reader = reader_open(INPUT_FILE, &options, &error);
    if (!checked(reader, &error))
        return false;
    int64_t samples = 0;
    for (int64_t page = 0; page < reader->page_count && samples <= FUZZ_MOST_SAMPLES; page++) {
        const Raster *raster = &reader->pages[page].raster;
        samples += raster->width * raster->height * raster->channels + SAMPLES_PER_PAGE;
    }
    reader_close(reader);
    return samples <= FUZZ_MOST_SAMPLES;
}

/* Other HDUs of FITS were copied as they were, damaged or not. */
static void read_output_back(ReadOptions read)
{
    Options options = {
        .read = read,
        .kernel.zoom = 1,
        .settings.samples = {.gain = 1, .missing = MISSING_PROPAGATE},
        .write = {.format = FORMAT_TIFF, .codec = CODEC_NONE},
    };
    static const char *const axes[] = {NULL, "zyx", "zyxc"}; /* an array does not say that it has pages */
    Error error;
    for (size_t n = 0; n < COUNT_OF(axes); n++) {
        error = (Error){0};
        options.read.axes = axes[n];
        if (convolve_file(&options, "identity", OUTPUT_FILE, "/dev/null", &error))
            return;
        require(error.advice.remedy == REMEDY_NAME_AXES, error.message);
    }
    require(false, error.message);
}

void fuzz_image(char *input, size_t length)
{
    char line[sizeof *command_lines];
    memcpy(line, command_lines[length % (sizeof command_lines / sizeof line)], sizeof line);
    Options options;
    require(parse_line(&options, line), line);
    put_input(input, length);
    Error error = {0};
    if (opens_and_is_small(options.read) &&
        convolve_file(&options, options.kernels->text, INPUT_FILE, OUTPUT_FILE, &error))
        read_output_back(options.read);
    options_free(&options);
}

/* Mends the checksums of the chunks, which would stop nearly every mutation. */
void fuzz_png(char *input, size_t length)
{
    enum { SIGNATURE_BYTES = 8, FIELD_BYTES = 4, FRAME_BYTES = 12 };
    for (size_t at = SIGNATURE_BYTES; at + FRAME_BYTES <= length;) {
        uint32_t field;
        memcpy(&field, input + at, FIELD_BYTES);
        const size_t body_bytes = be32toh(field);
        if (body_bytes > length - at - FRAME_BYTES)
            break;
        field = htobe32(crc32_z(0, (const Bytef *)input + at + FIELD_BYTES, FIELD_BYTES + body_bytes));
        at += FRAME_BYTES + body_bytes;
        memcpy(input + at - FIELD_BYTES, &field, FIELD_BYTES);
    }
    fuzz_image(input, length);
}
