#include "kernel/canvas.h"

#include "io/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A byte for each of five columns, from the left. Its lowest bit is the top row, its highest a descender. */
static const uint64_t glyphs[128] = {
    ['0'] = 0x3e5149453e, ['1'] = 0x00427f4000, ['2'] = 0x6251494946, ['3'] = 0x4149494936,
    ['4'] = 0x1814127f10, ['5'] = 0x2745454539, ['6'] = 0x3e49494930, ['7'] = 0x0161190503,
    ['8'] = 0x3649494936, ['9'] = 0x064949493e, ['+'] = 0x08083e0808, ['-'] = 0x0008080800,
    ['.'] = 0x0060600000, [','] = 0x00a0600000, [':'] = 0x0066660000, ['/'] = 0x6010080403,
    ['a'] = 0x2054545478, ['c'] = 0x3844444444, ['e'] = 0x3854545418, ['f'] = 0x047e050500,
    ['g'] = 0x18a4a4a47c, ['h'] = 0x7f04040478, ['i'] = 0x00447d4000, ['k'] = 0x7f10182440,
    ['l'] = 0x00417f4000, ['m'] = 0x7c047c0478, ['n'] = 0x7c04040478, ['o'] = 0x3844444438,
    ['p'] = 0xfc24242418, ['q'] = 0x18242424fc, ['r'] = 0x7c08040408, ['s'] = 0x4854545424,
    ['t'] = 0x043f444420, ['u'] = 0x3c4040407c, ['w'] = 0x3c4030403c, ['x'] = 0x4428102844,
    ['y'] = 0x1ca0a0a07c,
};

void canvas_fill(const Canvas *canvas, Rect area, Colour colour)
{
    for (int64_t y = max64(area.y, 0); y < min64(area.y + area.height, canvas->height); y++)
        for (int64_t x = max64(area.x, 0); x < min64(area.x + area.width, canvas->width); x++)
            canvas->pixels[y * canvas->width + x] = colour;
}

void canvas_outline(const Canvas *canvas, Rect area, int64_t thickness, Colour colour)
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

void canvas_print(const Canvas *canvas, Pen pen, int64_t x, int64_t y, const char *format, ...)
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

bool canvas_write(const Canvas *canvas, const char *path, Error *error)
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
