/* A picture of kernels and of their frequency responses. */
#include "base/memory.h"
#include "io/writer.h"
#include "kernel/spectrum.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    uint8_t red, green, blue;
} Colour;

typedef struct {
    Colour *pixels; /* release with free() */
    int64_t width, height;
} Canvas;

typedef enum { ALIGN_LEFT, ALIGN_MIDDLE, ALIGN_RIGHT } Alignment;

typedef struct {
    Colour colour;
    int scale; /* characters are this many times GLYPH_WIDTH by GLYPH_HEIGHT */
    Alignment alignment;
} Pen;

enum { GLYPH_WIDTH = 6, GLYPH_HEIGHT = 7 };

/* A byte for each of five columns, from the left. Its lowest bit is the top row, its highest a descender. */
static const uint64_t glyphs[128] = {
    ['0'] = 0x3e5149453e, ['1'] = 0x00427f4000, ['2'] = 0x6251494946, ['3'] = 0x4149494936,
    ['4'] = 0x1814127f10, ['5'] = 0x2745454539, ['6'] = 0x3e49494930, ['7'] = 0x0161190503,
    ['8'] = 0x3649494936, ['9'] = 0x064949493e, ['+'] = 0x08083e0808, ['-'] = 0x0008080800,
    ['.'] = 0x0060600000, [','] = 0x00a0600000, [':'] = 0x0066660000, ['/'] = 0x6010080403,
    ['a'] = 0x2054545478, ['c'] = 0x3844444444, ['d'] = 0x384444447f, ['e'] = 0x3854545418,
    ['f'] = 0x047e050500, ['g'] = 0x18a4a4a47c, ['h'] = 0x7f04040478, ['i'] = 0x00447d4000,
    ['k'] = 0x7f10182440, ['l'] = 0x00417f4000, ['m'] = 0x7c047c0478, ['n'] = 0x7c04040478,
    ['o'] = 0x3844444438, ['p'] = 0xfc24242418, ['q'] = 0x18242424fc, ['r'] = 0x7c08040408,
    ['s'] = 0x4854545424, ['t'] = 0x043f444420, ['u'] = 0x3c4040407c, ['v'] = 0x1c2040201c,
    ['w'] = 0x3c4030403c, ['x'] = 0x4428102844, ['y'] = 0x1ca0a0a07c, ['z'] = 0x4464544c44,
};

/* Whatever falls outside the canvas is dropped. */
static void canvas_fill(const Canvas *canvas, Rect area, Colour colour)
{
    for (int64_t y = max64(area.y, 0); y < min64(area.y + area.height, canvas->height); y++)
        for (int64_t x = max64(area.x, 0); x < min64(area.x + area.width, canvas->width); x++)
            canvas->pixels[y * canvas->width + x] = colour;
}

/* A line around the area, outside it. */
static void canvas_outline(const Canvas *canvas, Rect area, int64_t thickness, Colour colour)
{
    const int64_t left = area.x - thickness, width = area.width + 2 * thickness;
    canvas_fill(canvas, (Rect){left, area.y - thickness, width, thickness}, colour);
    canvas_fill(canvas, (Rect){left, area.y + area.height, width, thickness}, colour);
    canvas_fill(canvas, (Rect){left, area.y, thickness, area.height}, colour);
    canvas_fill(canvas, (Rect){area.x + area.width, area.y, thickness, area.height}, colour);
}

static void draw_glyph(const Canvas *canvas, Pen pen, int64_t x, int64_t y, uint64_t glyph)
{
    for (int64_t column = 4; column >= 0; column--)
        for (int64_t row = 0; row < 8; row++, glyph >>= 1)
            if (glyph & 1)
                canvas_fill(canvas, (Rect){x + column * pen.scale, y + row * pen.scale, pen.scale, pen.scale},
                            pen.colour);
}

/* Characters without a glyph are blank. `y` is the top of the text. */
PRINTF_LIKE(5, 6)
static void canvas_print(const Canvas *canvas, Pen pen, int64_t x, int64_t y, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const int64_t step = (int64_t)GLYPH_WIDTH * pen.scale;
    x -= ((int64_t)strlen(text) * step - pen.scale) * pen.alignment / 2;
    for (const char *at = text; *at; at++, x += step)
        draw_glyph(canvas, pen, x, y, glyphs[(uint8_t)*at % COUNT_OF(glyphs)]);
}

static bool canvas_write(const Canvas *canvas, const char *path, Error *error)
{
    const OutputPage page = {
        .raster = {canvas->width, canvas->height, .channels = 3, .type = SAMPLE_U8, .colour = COLOUR_RGB}};
    const WriteOptions options = {.format = writer_format(path, FORMAT_AUTO, FORMAT_PNG), .workers = 1};
    Piece piece = {.view = view_interleaved(canvas->pixels, SAMPLE_U8, canvas->width, canvas->height, 3)};
    Writer *writer = writer_prepare(path, &page, 1, NULL, &options, error);
    const bool written = writer && writer_begin_page(writer, 0, error) &&
                         writer_encode(writer, 0, &piece, error) && writer_append(writer, &piece, error) &&
                         writer_commit(writer, error);
    writer_close(writer);
    buffer_free(&piece.packet);
    return written;
}

/* In pixels. Each plane gets a row: a title, then two panels with a heading above and a colour bar below. */
enum {
    PANEL = 384,
    MARGIN = 28,
    LINE = 26,
    BAR_HEIGHT = 12,
    PANEL_TOP = MARGIN + 2 * LINE + 8,
    BAR_TOP = PANEL_TOP + PANEL + LINE + 10,
    ROW_HEIGHT = BAR_TOP + BAR_HEIGHT + LINE + 8,
    PLOT_WIDTH = 2 * PANEL + 4 * MARGIN,
    THINNEST_KERNEL = 32,
    MOST_PLANES = 4, /* of one kernel */
};

#define LEAST_GAIN_SHOWN 1e-4 /* of the largest */

static const Colour paper = {255, 255, 255}, ink = {30, 30, 30}, faint = {170, 170, 170},
                    marker = {0, 160, 70};

typedef Colour Ramp[5];
static const Ramp signed_ramp = {
    {20, 60, 140}, {110, 165, 220}, {250, 250, 250}, {240, 145, 95}, {150, 15, 35}};
static const Ramp gain_ramp = {{8, 8, 30}, {70, 30, 120}, {185, 60, 105}, {245, 145, 55}, {252, 245, 185}};

static Pen label_pen(Alignment alignment)
{
    return (Pen){ink, 2, alignment};
}

static uint8_t blend(uint8_t from, uint8_t to, double share)
{
    return (uint8_t)lround(from + (to - from) * share);
}

/* `level` runs from 0 to 1. */
static Colour ramp_at(const Ramp ramp, double level)
{
    const double place = fmin(fmax(level, 0), 1) * 4;
    const int step = (int)fmin(place, 3);
    const Colour from = ramp[step], to = ramp[step + 1];
    return (Colour){blend(from.red, to.red, place - step), blend(from.green, to.green, place - step),
                    blend(from.blue, to.blue, place - step)};
}

/* The labels under a panel or its bar. */
static void draw_scale(const Canvas *row, int64_t left, int64_t y, double low, const char *name, double high)
{
    canvas_print(row, label_pen(ALIGN_LEFT), left, y, "%.3g", low + 0.0);
    canvas_print(row, label_pen(ALIGN_MIDDLE), left + PANEL / 2, y, "%s", name);
    canvas_print(row, label_pen(ALIGN_RIGHT), left + PANEL, y, "%.3g", high);
}

static void draw_bar(const Canvas *row, int64_t left, const Ramp ramp, double low, const char *name,
                     double high)
{
    for (int64_t x = 0; x < PANEL; x++)
        canvas_fill(row, (Rect){left + x, BAR_TOP, 1, BAR_HEIGHT}, ramp_at(ramp, (double)x / (PANEL - 1)));
    draw_scale(row, left, BAR_TOP + BAR_HEIGHT + 8, low, name, high);
}

static Rect fit_kernel(const Kernel *kernel)
{
    const int64_t longest = max64(kernel->width, kernel->height);
    const int64_t width = max64(PANEL * kernel->width / longest, THINNEST_KERNEL);
    const int64_t height = max64(PANEL * kernel->height / longest, THINNEST_KERNEL);
    return (Rect){MARGIN + (PANEL - width) / 2, PANEL_TOP + (PANEL - height) / 2, width, height};
}

/* What element (i, j) of `from` covers of `to`, when one is stretched over the other; never empty. */
static Rect stretch(Rect from, Rect to, int64_t i, int64_t j)
{
    const int64_t x = i * to.width / from.width, y = j * to.height / from.height;
    return (Rect){to.x + x, to.y + y, max64((i + 1) * to.width / from.width - x, 1),
                  max64((j + 1) * to.height / from.height - y, 1)};
}

static Rect all_weights(const Kernel *kernel)
{
    return (Rect){0, 0, kernel->width, kernel->height};
}

static double strongest_of(const double *weights, int64_t count, double strongest)
{
    for (int64_t n = 0; n < count; n++)
        strongest = fabs(weights[n]) > fabs(strongest) ? weights[n] : strongest;
    return strongest;
}

/* Where weights share a pixel this one is shown, so that a lone spike is not averaged away. */
static double strongest_weight(const Kernel *kernel, Rect part)
{
    const KernelPlane *plane = kernel->planes;
    if (!plane->grid)
        return strongest_of(plane->across + part.x, part.width, 0) *
               strongest_of(plane->down + part.y, part.height, 0);
    double strongest = 0;
    for (int64_t j = part.y; j < part.y + part.height; j++)
        strongest = strongest_of(plane->grid + j * kernel->width + part.x, part.width, strongest);
    return strongest;
}

/* As large and as exact as the cell allows, if at all. */
static void print_weight(const Canvas *row, Rect cell, double weight, Colour colour)
{
    enum { USUAL_LENGTH = 7 };
    const int scale = cell.width > (int64_t)2 * GLYPH_WIDTH * USUAL_LENGTH ? 2 : 1;
    for (int digits = 3; digits > 0 && cell.width >= (int64_t)GLYPH_WIDTH * USUAL_LENGTH; digits--)
        if ((int64_t)snprintf(NULL, 0, "%.*g", digits, weight) * GLYPH_WIDTH * scale < cell.width - 2) {
            canvas_print(row, (Pen){colour, scale, ALIGN_MIDDLE}, cell.x + cell.width / 2,
                         cell.y + (cell.height - (int64_t)GLYPH_HEIGHT * scale) / 2, "%.*g", digits,
                         weight + 0.0);
            return;
        }
}

static void draw_cells(const Canvas *row, const Kernel *kernel, Rect area, double peak)
{
    const Rect weights = all_weights(kernel);
    const Rect cells = {0, 0, min64(weights.width, area.width), min64(weights.height, area.height)};
    for (int64_t j = 0; j < cells.height; j++)
        for (int64_t i = 0; i < cells.width; i++) {
            const double weight = strongest_weight(kernel, stretch(cells, weights, i, j));
            const double strength = weight == 0 ? 0 : sqrt(fabs(weight) / peak);
            const Rect cell = stretch(cells, area, i, j);
            canvas_fill(row, cell, ramp_at(signed_ramp, 0.5 + copysign(strength, weight) / 2));
            print_weight(row, cell, weight, strength > 0.65 ? paper : ink);
        }
}

/* A box round the weight, and a tick on the edges for its column and its row. */
static void mark_origin(const Canvas *row, const Kernel *kernel, Rect area)
{
    enum { TICK = 7, SMALLEST_BOX = 5 };
    const int64_t x = kernel->origin[AXIS_X], y = kernel->origin[AXIS_Y];
    const Rect cell = stretch(all_weights(kernel), area, x, y);
    const int64_t middle_x = cell.x + cell.width / 2, middle_y = cell.y + cell.height / 2;
    const bool has_column = x >= 0 && x < kernel->width, has_row = y >= 0 && y < kernel->height;
    if (has_column)
        canvas_fill(row, (Rect){middle_x - 1, area.y + area.height, 3, TICK}, marker);
    if (has_row)
        canvas_fill(row, (Rect){area.x - TICK, middle_y - 1, TICK, 3}, marker);
    const int64_t width = max64(cell.width, SMALLEST_BOX), height = max64(cell.height, SMALLEST_BOX);
    if (has_column && has_row) {
        const Rect box = {middle_x - width / 2, middle_y - height / 2, width, height};
        canvas_outline(row, box, 3, paper);
        canvas_outline(row, box, 2, marker);
    }
}

/* Of a kernel with one plane and no depth. */
static void draw_weights(const Canvas *row, const Kernel *kernel, const char *heading)
{
    const Rect area = fit_kernel(kernel);
    const double peak = fabs(strongest_weight(kernel, all_weights(kernel)));
    canvas_print(row, label_pen(ALIGN_LEFT), MARGIN, PANEL_TOP - LINE, "%s", heading);
    draw_cells(row, kernel, area, peak);
    canvas_outline(row, area, 1, faint);
    mark_origin(row, kernel, area);
    canvas_print(row, (Pen){marker, 2, ALIGN_MIDDLE}, MARGIN + PANEL / 2, PANEL_TOP + PANEL + 10,
                 "origin %" PRId64 ",%" PRId64, kernel->origin[AXIS_X], kernel->origin[AXIS_Y]);
    draw_bar(row, MARGIN, signed_ramp, -peak, "root scale", peak);
}

static void draw_response(const Canvas *row, Response response)
{
    const int64_t left = PLOT_WIDTH - MARGIN - PANEL;
    const Totals range = weights_total(response.gains, (int64_t)PANEL * PANEL);
    /* At least a factor of 2, or a flat response would show its round-off. */
    const double lowest = fmin(fmax(range.lowest, range.highest * LEAST_GAIN_SHOWN), range.highest / 2);
    for (int64_t y = 0; y < PANEL; y++)
        for (int64_t x = 0; x < PANEL; x++)
            canvas_fill(row, (Rect){left + x, PANEL_TOP + y, 1, 1},
                        ramp_at(gain_ramp,
                                log(response.gains[y * PANEL + x] / lowest) / log(range.highest / lowest)));
    canvas_print(row, label_pen(ALIGN_LEFT), left, PANEL_TOP - LINE, "frequency response");
    draw_scale(row, left, PANEL_TOP + PANEL + 10, -response.reach, "cycles/pixel", response.reach);
    draw_bar(row, left, gain_ramp, lowest, "gain, log", range.highest);
}

static void draw_title(const Canvas *row, const Kernel *kernel, int place, int plane)
{
    const KernelPlane *weights = &kernel->planes[plane];
    char channel[48] = "", depth[32] = "";
    if (kernel->depth > 1)
        snprintf(depth, sizeof depth, " x %" PRId64, kernel->depth);
    if (kernel->plane_count > 1)
        snprintf(channel, sizeof channel, ", channel %d of %d", plane + 1, kernel->plane_count);
    canvas_print(row, label_pen(ALIGN_LEFT), MARGIN, MARGIN - 6,
                 "kernel %d%s: %" PRId64 " x %" PRId64 "%s, sum %.6g", place + 1, channel, kernel->width,
                 kernel->height, depth, kernel_sums_to_zero(weights) ? 0 : weights->sum);
}

/* Sums a plane over y or z, and leaves the other as the rows. The frequency response of the sum is
 * the section through 0 of the whole response. */
static bool project(KernelBuilder *builder, const Kernel *kernel, int plane, int row_axis, Error *error)
{
    const KernelPlane *from = &kernel->planes[plane];
    const int summed_axis = AXIS_Y + AXIS_Z - row_axis;
    const int64_t width = kernel->width, height = kernel_side(kernel, row_axis);
    const bool has_grid = from->grid || has_two_products(from);
    if (!builder_make_plane(builder, (double)width, (double)height, has_grid ? AS_GRID : AS_FACTORS, error))
        return false;
    KernelPlane *to = builder->kernel.planes;
    if (has_grid) {
        for (int64_t j = 0; j < kernel->height * kernel->depth; j++)
            for (int64_t i = 0, row = row_axis == AXIS_Y ? j % height : j / kernel->height; i < width; i++)
                to->grid[row * width + i] += kernel_weight(kernel, plane, i, j);
    } else {
        const double *summed = plane_factor(from, summed_axis);
        const double sum = summed ? weights_total(summed, kernel_side(kernel, summed_axis)).sum : 1;
        memcpy(to->across, from->across, (size_t)width * sizeof(double));
        for (int64_t j = 0; j < height; j++)
            to->down[j] = plane_factor(from, row_axis)[j] * sum;
    }
    plane_measure(&builder->kernel, to);
    return true;
}

static bool draw_panels(const Canvas *row, const Kernel *kernel, int plane, const Origin *origin,
                        int row_axis, Error *error)
{
    int64_t at[AXES];
    kernel_find_origin(kernel, origin, at);
    KernelBuilder shown = {.kernel.origin = {at[AXIS_X], at[row_axis]}};
    Response response = {0};
    const bool ok = project(&shown, kernel, plane, row_axis, error) &&
                    response_of(&response, &shown.kernel, PANEL, error);
    if (ok) {
        draw_weights(row, &shown.kernel,
                     kernel->depth == 1   ? "weights"
                     : row_axis == AXIS_Y ? "x and y, summed over z"
                                          : "x and z, summed over y");
        draw_response(row, response);
    }
    free(response.gains);
    kernel_free(&shown.kernel);
    return ok;
}

/* A plane with depth takes two. */
static int rows_per_plane(const Kernel *kernel)
{
    return kernel->depth > 1 ? 2 : 1;
}

static int row_count(const Kernel *kernel)
{
    return (int)min64(kernel->plane_count, MOST_PLANES) * rows_per_plane(kernel);
}

bool kernel_plot(const Kernel *kernels, int kernel_count, const Origin *origin, const char *path,
                 Error *error)
{
    Canvas canvas = {.width = PLOT_WIDTH};
    for (int place = 0; place < kernel_count; place++)
        canvas.height += (int64_t)ROW_HEIGHT * row_count(&kernels[place]);
    bool ok = (canvas.pixels = ALLOCATE(Colour, canvas.width * canvas.height, error));
    Canvas row = {canvas.pixels, canvas.width, ROW_HEIGHT};
    for (int place = 0; place < kernel_count; place++) {
        const Kernel *kernel = &kernels[place];
        for (int n = 0; ok && n < row_count(kernel); n++, row.pixels += row.width * row.height) {
            const int plane = n / rows_per_plane(kernel);
            canvas_fill(&row, (Rect){0, 0, row.width, row.height}, paper);
            draw_title(&row, kernel, place, plane);
            ok = draw_panels(&row, kernel, plane, origin, AXIS_Y + n % rows_per_plane(kernel), error);
        }
    }
    ok = ok && canvas_write(&canvas, path, error);
    free(canvas.pixels);
    return ok || FAIL_IN(error, path);
}
