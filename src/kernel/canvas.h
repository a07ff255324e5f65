/* A small RGB picture to draw on. Whatever falls outside it is dropped. */
#pragma once

#include "base/error.h"
#include "base/view.h"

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

void canvas_fill(const Canvas *canvas, Rect area, Colour colour);

/* A line around the area, outside it. */
void canvas_outline(const Canvas *canvas, Rect area, int64_t thickness, Colour colour);

/* Knows the characters that the plot uses; others are blank. `y` is the top of the text. */
PRINTF_LIKE(5, 6)
void canvas_print(const Canvas *canvas, Pen pen, int64_t x, int64_t y, const char *format, ...);

/* In the format of the path's suffix, else as PNG. */
bool canvas_write(const Canvas *canvas, const char *path, Error *error);
