#include "kernel/picture.h"

#include "kernel/weights.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Stored pixel (x, y) becomes weight start + x * x_step + y * y_step of a grid. */
typedef struct {
    int64_t start, x_step, y_step;
} Placement;

typedef struct {
    const InputPage *page;
    Kernel *kernel;
    Placement placement;
    double *line, *cover; /* one stored row: of a channel; of what alpha and the mask leave of each pixel */
} Picture;

static bool is_transposed(int orientation)
{
    return orientation >= 5;
}

static Placement place(const Raster *raster, int orientation)
{
    const bool x_reversed = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool y_reversed = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const int64_t x_step = is_transposed(orientation) ? raster->height : 1;
    const int64_t y_step = is_transposed(orientation) ? 1 : raster->width;
    return (Placement){x_reversed * (raster->width - 1) * x_step + y_reversed * (raster->height - 1) * y_step,
                       x_reversed ? -x_step : x_step, y_reversed ? -y_step : y_step};
}

VECTORISED static void widen_line(const View *band, int64_t y, int plane, double *restrict line)
{
    const uint8_t *samples = view_line(band, y, plane);
    switch (band->type) {
#define WIDEN(name, Stored, lowest, highest) \
    case name: \
        for (int64_t x = 0; x < band->width; x++) \
            line[x] = sample_get(samples, name, x); \
        break;
        SAMPLE_TYPES(WIDEN)
#undef WIDEN
    default:
        break;
    }
}

VECTORISED static void find_cover(const Picture *picture, const View *band, int64_t y)
{
    const Raster *raster = &picture->page->raster;
    const bool has_alpha = raster->transparency == TRANSPARENCY_STRAIGHT;
    const double opaque = raster_opaque(raster);
    if (has_alpha)
        widen_line(band, y, raster->alpha_channel, picture->line);
    for (int64_t x = 0; x < band->width; x++)
        picture->cover[x] = has_alpha ? picture->line[x] / opaque : 1;
    if (!raster->marking.has_mask)
        return;
    widen_line(band, y, raster->channels, picture->line);
    for (int64_t x = 0; x < band->width; x++)
        picture->cover[x] *= picture->line[x];
}

/* Turns the stored values in `line` into weights, and returns whether all are finite. */
VECTORISED static bool weigh_line(const Picture *picture, int channel)
{
    const InputPage *page = picture->page;
    const double nodata = page->raster.marking.has_nodata ? page->raster.marking.nodata : NAN;
    const double scale = page->raster.scales ? page->raster.scales[channel] : 1;
    const double offset = page->raster.offsets ? page->raster.offsets[channel] : 0;
    double *restrict line = picture->line;
    int64_t faults = 0;
    for (int64_t x = 0; x < page->raster.width; x++) {
        const double cover = picture->cover[x], weight = (line[x] * scale + offset) * cover;
        line[x] = line[x] == nodata || cover == 0 ? 0 : weight;
        faults += !(fabs(line[x]) <= DBL_MAX);
    }
    return faults == 0;
}

static bool refuse_line(const double *line, int64_t y, Error *error)
{
    int64_t x = 0;
    while (isfinite(line[x]))
        x++;
    return FAIL(error, "the weight in column %" PRId64 ", row %" PRId64 " (from 0) is not finite; make it 0",
                x, y);
}

VECTORISED static bool take_row(const Picture *picture, const View *band, int64_t top, int64_t y,
                                Error *error)
{
    const Raster *raster = &picture->page->raster;
    const Placement *placement = &picture->placement;
    find_cover(picture, band, y);
    for (int plane = 0; plane < picture->kernel->plane_count; plane++) {
        const int channel =
            plane + (raster->transparency != TRANSPARENCY_NONE && plane >= raster->alpha_channel);
        widen_line(band, y, channel, picture->line);
        if (!weigh_line(picture, channel))
            return refuse_line(picture->line, top + y, error);
        double *row = picture->kernel->planes[plane].grid + placement->start + (top + y) * placement->y_step;
        for (int64_t x = 0; x < band->width; x++)
            row[x * placement->x_step] = picture->line[x];
    }
    return true;
}

static bool read_bands(const Picture *picture, Reader *reader, View band, Error *error)
{
    const int64_t height = picture->page->raster.height;
    for (int64_t top = 0; top < height; top += band.height) {
        band.height = min64(band.height, height - top);
        if (!reader_read(reader, 0, 0, top, &band, error))
            return false;
        for (int64_t y = 0; y < band.height; y++)
            if (!take_row(picture, &band, top, y, error))
                return false;
    }
    return reader_finish(reader, error);
}

static bool fill_grids(Sketch *sketch, Reader *reader, int orientation, Error *error)
{
    const InputPage *page = &reader->pages[reader->current_page];
    const Raster *raster = &page->raster;
    View band = view_by_lines(NULL, raster->type, raster->width, 0, raster_planes(raster));
    band.height = min64(round_up(divide_up(128 * KIB, band.y_stride), page->blocking.height), raster->height);
    const double decoder_bytes = (double)page->blocking.fixed_bytes + (double)page->blocking.worker_bytes;
    if (!sketch_claim(sketch, decoder_bytes + (double)(band.height * band.y_stride), error))
        return false;
    band.data = allocate(band.height, band.y_stride, error);
    double *lines = ALLOCATE(double, 2 * raster->width, error);
    const bool filled = band.data && lines &&
                        read_bands(&(Picture){page, &sketch->kernel, place(raster, orientation), lines,
                                              lines + raster->width},
                                   reader, band, error);
    free(lines);
    free(band.data);
    return filled;
}

static void merge_equal_planes(Kernel *kernel)
{
    const size_t bytes = (size_t)(kernel->width * kernel->height) * sizeof(double);
    for (int plane = 1; plane < kernel->plane_count; plane++)
        if (memcmp(kernel->planes[plane].grid, kernel->planes[0].grid, bytes) != 0)
            return;
    while (kernel->plane_count > 1)
        plane_free(&kernel->planes[--kernel->plane_count]);
}

bool picture_read(Sketch *sketch, Reader *reader, int64_t page, bool as_seen, Error *error)
{
    const InputPage *input = &reader->pages[page];
    const Raster *raster = &input->raster;
    const int orientation = as_seen ? input->metadata.orientation : 0;
    const int colours = raster->channels - (raster->transparency != TRANSPARENCY_NONE);
    if (colours == 0)
        return FAIL(error, "has alpha but no weights");
    const double sides[] = {(double)raster->width, (double)raster->height};
    if (!sketch_make_grids(sketch, sides[is_transposed(orientation)], sides[!is_transposed(orientation)],
                           colours, error) ||
        !reader_select_page(reader, page, error) || !fill_grids(sketch, reader, orientation, error))
        return false;
    merge_equal_planes(&sketch->kernel);
    const bool is_float = sample_is_float(raster->type) && !input->holds_integers;
    sketch->source = is_float || input->raster.scales ? SKETCH_FLOAT_IMAGE : SKETCH_INTEGER_IMAGE;
    return true;
}
