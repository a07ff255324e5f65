/* Sweeps raw_read and raw_append over layouts and rectangles, against a sample-by-sample account. */
#include "base/descriptor.h"
#include "io/raw.h"
#include "sweep.h"

#include <string.h>
#include <unistd.h>

typedef enum { INTERLEAVED, BOTTOM_UP, PLANAR, FORTRAN, ORDER_COUNT } Order;

typedef struct {
    Raster raster;
    RawLayout layout;
    uint8_t *bytes; /* of the whole file */
    int64_t size;
} File;

static RawLayout layout_in(Order order, const Raster *raster)
{
    const int64_t start = 3, bytes = sample_bytes(raster->type),
                  plane = bytes * raster->width * raster->height;
    RawLayout layout = raw_interleaved(raster, start);
    if (order == BOTTOM_UP)
        layout = (RawLayout){
            start + (raster->height - 1) * layout.y_stride, layout.x_stride, -layout.y_stride, bytes, 0, 0};
    if (order == PLANAR)
        layout = (RawLayout){start, bytes, bytes * raster->width, plane, 0, 0};
    if (order == FORTRAN)
        layout = (RawLayout){start, bytes * raster->height, bytes, plane, 0, 0};
    layout.swapped = random_below(2);
    layout.sign_flipped = random_below(2);
    return layout;
}

static File random_file(Order order)
{
    static const int64_t widths[] = {1, 7, 300, 9000}, heights[] = {1, 2, 9};
    File file = {.raster = {.width = widths[random_below(COUNT_OF(widths))],
                            .height = heights[random_below(COUNT_OF(heights))],
                            .channels = 1 + (int)random_below(5),
                            .type = (SampleType)random_below(SAMPLE_F64 + 1)}};
    file.layout = layout_in(order, &file.raster);
    file.size = 3 + raw_bytes(&file.raster);
    file.bytes = test_malloc((size_t)file.size);
    for (int64_t i = 0; i < file.size; i++)
        file.bytes[i] = (uint8_t)random_below(256);
    return file;
}

static View random_view(const Raster *raster, Rect area)
{
    const int64_t width = area.width + random_below(2); /* rows with and without gaps */
    void *data = test_malloc((size_t)(width * area.height * raster->channels * sample_bytes(raster->type)));
    const View view = (random_below(2) ? view_by_lines : view_interleaved)(data, raster->type, width,
                                                                           area.height, raster->channels);
    return view_crop(view, (Rect){0, 0, area.width, area.height});
}

static Rect random_area(const Raster *raster)
{
    const int64_t x = random_below(2) * random_below(raster->width), y = random_below(raster->height);
    return (Rect){x, y, random_below(2) ? raster->width - x : 1 + random_below(raster->width - x),
                  1 + random_below(raster->height - y)};
}

static void assert_view_matches(const View *view, const File *file, Rect area)
{
    const RawLayout *layout = &file->layout;
    const int bytes = sample_bytes(view->type), top = HOST_IS_BIG_ENDIAN ? 0 : bytes - 1;
    int64_t wrong = 0;
    for (int64_t y = 0; y < area.height; y++)
        for (int plane = 0; plane < view->planes; plane++)
            for (int64_t x = 0; x < area.width; x++) {
                const uint8_t *stored = file->bytes + layout->offset + (area.x + x) * layout->x_stride +
                                        (area.y + y) * layout->y_stride + plane * layout->plane_stride;
                const uint8_t *sample = view_line(view, y, plane) + x * view->x_stride;
                for (int i = 0; i < bytes; i++)
                    wrong += sample[i] != (stored[layout->swapped ? bytes - 1 - i : i] ^
                                           (layout->sign_flipped && i == top ? 0x80 : 0));
            }
    assert_int_equal(wrong, 0);
}

static Infile *source_of(const File *file)
{
    Error error;
    const int descriptor = temporary_open(&error);
    assert_true(temporary_write(descriptor, 0, file->bytes, file->size, &error));
    return infile_adopt(descriptor, &error);
}

/* Writes the view to a new file, and takes that file's bytes. */
static void write_into(File *file, Rect area, View view)
{
    Error error;
    Outfile *outfile = outfile_open(NULL, &error);
    Piece piece = {.x = area.x, .y = area.y, .view = view};
    assert_true(raw_encode(&file->layout, &piece, &error));
    assert_true(raw_append(outfile, &file->layout, &piece, &error));
    memset(file->bytes, 0, (size_t)file->size);
    assert_in_range(outfile_size(outfile), 1, file->size);
    Infile *written = outfile_reread(outfile, &error);
    assert_true(infile_read(written, file->bytes, outfile_size(outfile), &error));
    infile_close(written);
    buffer_free(&piece.packet);
    outfile_close(outfile);
}

static void test_rectangles_are_read_and_written_in_every_layout(void **state)
{
    (void)state;
    for (int round = 0; round < 600; round++) {
        const Order order = (Order)(round % ORDER_COUNT);
        File file = random_file(order);
        const Rect area = random_area(&file.raster);
        const View view = random_view(&file.raster, area), copy = random_view(&file.raster, area);
        Infile *infile = source_of(&file);
        Error error;
        assert_true(raw_read(infile, &file.layout, area.x, area.y, &view, &error));
        assert_view_matches(&view, &file, area);
        if (order != FORTRAN) { /* which is only ever read */
            view_copy(&copy, &view);
            write_into(&file, area, copy);
            assert_view_matches(&view, &file, area);
        }
        infile_close(infile);
        test_free(view.data);
        test_free(copy.data);
        test_free(file.bytes);
    }
}

static void test_a_file_that_shrinks_is_an_error(void **state)
{
    (void)state;
    File file = random_file(INTERLEAVED);
    Infile *infile = source_of(&file);
    assert_int_equal(ftruncate(infile_descriptor(infile), file.size - 1), 0);
    Error error;
    assert_false(infile_read_at(infile, 0, file.bytes, file.size, &error));
    assert_non_null(strstr(error.message, "shrank"));
    infile_close(infile);
    test_free(file.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rectangles_are_read_and_written_in_every_layout),
        cmocka_unit_test(test_a_file_that_shrinks_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
