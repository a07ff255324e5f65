#include "io/fits/codecs.h"

#include <stdlib.h>

enum { MAGIC = 0xDD99, PLANE_AS_IT_IS = 0, PLANE_AS_TREE = 15, END_OF_PLANES = 0 };

/* Far more than 32-bit samples need, and few enough for no step to overflow. */
enum { MOST_PLANES = 54 };
#define LARGEST (INT64_C(1) << MOST_PLANES)

typedef struct {
    int64_t *values;
    int64_t width, height, pitch;
} Grid;

/* The side of the least square that covers it, among the powers of two. */
static int64_t square_side(const Grid *grid)
{
    int64_t side = 1;
    while (side < max64(grid->width, grid->height))
        side *= 2;
    return side;
}

static Grid reduced(const Grid *grid, int64_t factor)
{
    return (Grid){grid->values, divide_up(grid->width, factor), divide_up(grid->height, factor), grid->pitch};
}

/* Coefficients */

/* Zeros once the end is passed. */
static uint32_t take(Bits *bits, int count)
{
    return bits->position <= bits->end ? bits_take(bits, count) : 0;
}

/* A node has a bit for each of the 2 x 2 cells below it, in a fixed Huffman code of 3 to 6 bits. */
static uint8_t take_node(Bits *bits)
{
    static const uint8_t nodes[] = {1, 2, 4, 8, 3, 5, 10, 12, 15, 6, 7, 9, 11, 13, 0, 14};
    uint32_t code = take(bits, 3);
    if (code < 4)
        return nodes[code];
    code = code << 1 | take(bits, 1);
    if (code < 13)
        return nodes[code - 4];
    code = code << 1 | take(bits, 1);
    return nodes[code < 31 ? code - 17 : 14 + take(bits, 1)];
}

/* Of a cell in a grid of this width, by the nodes above that grid. */
static bool is_set(const uint8_t *nodes, int64_t width, int64_t x, int64_t y)
{
    return nodes[y / 2 * ((width + 1) / 2) + x / 2] >> (3 - 2 * (y & 1) - (x & 1)) & 1;
}

/* Each level comes backward, so it can overwrite the one above it. Only the lowest is left. */
static void read_tree(Bits *bits, const Grid *quarter, uint8_t *nodes)
{
    nodes[0] = take_node(bits);
    for (int64_t factor = square_side(quarter) / 2; factor > 1; factor /= 2) {
        const Grid level = reduced(quarter, factor);
        for (int64_t y = level.height - 1; y >= 0; y--)
            for (int64_t x = level.width - 1; x >= 0; x--)
                nodes[y * level.width + x] = is_set(nodes, level.width, x, y) ? take_node(bits) : 0;
    }
}

static bool read_magnitudes(Bits *bits, const Grid *quarter, uint32_t planes, uint8_t *nodes)
{
    const Grid lowest = reduced(quarter, 2);
    for (int plane = (int)planes - 1; plane >= 0; plane--) {
        const uint32_t form = take(bits, 4);
        if (plane >= MOST_PLANES || bits->position > bits->end ||
            (form != PLANE_AS_TREE && form != PLANE_AS_IT_IS))
            return false;
        if (form == PLANE_AS_TREE)
            read_tree(bits, quarter, nodes);
        for (int64_t i = 0; form == PLANE_AS_IT_IS && i < lowest.width * lowest.height; i++)
            nodes[i] = (uint8_t)take(bits, 4);
        for (int64_t y = 0; y < quarter->height; y++)
            for (int64_t x = 0; x < quarter->width; x++)
                quarter->values[y * quarter->pitch + x] |= (int64_t)is_set(nodes, quarter->width, x, y)
                                                           << plane;
    }
    return true;
}

static bool read_quarters(Bits *bits, const Grid *tile, uint8_t *nodes)
{
    uint32_t planes[3]; /* the two quarters off the diagonal share a number */
    for (int i = 0; i < 3; i++)
        planes[i] = take(bits, 8);
    const Grid first = reduced(tile, 2);
    for (int lower = 0; lower < 2; lower++)
        for (int right = 0; right < 2; right++) {
            const Grid quarter = {tile->values + lower * first.height * tile->pitch + right * first.width,
                                  right ? tile->width / 2 : first.width,
                                  lower ? tile->height / 2 : first.height, tile->pitch};
            if (!read_magnitudes(bits, &quarter, planes[lower + right], nodes))
                return false;
        }
    return take(bits, 4) == END_OF_PLANES;
}

/* The first is the sum of the tile, and stands apart. The signs of the others follow their magnitudes. */
static bool read_coefficients(Bits *bits, const Grid *tile, int64_t scale, uint8_t *nodes)
{
    const uint64_t high = take(bits, 32);
    const int64_t sum = (int64_t)(high << 32 | take(bits, 32));
    const int64_t count = tile->width * tile->height, limit = LARGEST / scale;
    int64_t *values = memset(tile->values, 0, (size_t)count * sizeof *values);
    if (sum < -limit || sum > limit || !read_quarters(bits, tile, nodes))
        return false;
    bits->position = round_up(bits->position, 8);
    for (int64_t i = 0; i < count; i++) {
        if (values[i] > limit)
            return false;
        values[i] *= values[i] != 0 && take(bits, 1) ? -scale : scale;
    }
    values[0] = sum * scale;
    return bits_used_up(bits);
}

/* Smoothing. Within what a lossy tile has rounded away, slopes and twists move toward those that the sums of
 * the neighbouring blocks suggest, as far as that makes no new peak. */

static void nudge(int64_t *coefficient, int64_t weight, int64_t target, int64_t low, int64_t high,
                  int64_t reach)
{
    if (low < high)
        *coefficient += clamp64((clamp64(target, low, high) - weight * *coefficient) / weight, -reach, reach);
}

static void smooth_slope(int64_t *block, int64_t step, int64_t reach)
{
    const int64_t before = block[0] - block[-2 * step], after = block[2 * step] - block[0];
    nudge(block + step, 8, before + after, 4 * min64(max64(before, after), 0),
          4 * max64(min64(before, after), 0), reach);
}

static void smooth_twist(int64_t *block, int64_t pitch, int64_t reach)
{
    int64_t twist = 0, low = INT64_MIN, high = INT64_MAX;
    for (int64_t down = -1; down <= 1; down += 2)
        for (int64_t across = -1; across <= 1; across += 2) {
            const int64_t rise = down * across * (block[2 * (down * pitch + across)] - block[0]);
            const int64_t slopes = 2 * (across * block[pitch] + down * block[1]);
            twist += rise;
            low = max64(low, min64(rise, 0) - slopes);
            high = min64(high, max64(rise, 0) - slopes);
        }
    nudge(block + pitch + 1, 64, twist, 16 * low, 16 * high, reach);
}

static void smooth(const Grid *level, int64_t reach)
{
    for (int64_t y = 0; y < level->height; y += 2)
        for (int64_t x = 0; x < level->width; x += 2) {
            int64_t *block = level->values + y * level->pitch + x;
            const bool is_inner_row = y > 0 && y + 2 < level->height,
                       is_inner_column = x > 0 && x + 2 < level->width;
            if (is_inner_row)
                smooth_slope(block, level->pitch, reach);
            if (is_inner_column)
                smooth_slope(block, 1, reach);
            if (is_inner_row && is_inner_column)
                smooth_twist(block, level->pitch, reach);
        }
}

/* The inverse transform. At each level, a block of 2 x 2 holds its sum, two slopes and a twist. A cell stands
 * for `unit` pixels a side. */

/* The first half of a line goes to the even places, and the second to the odd ones. */
static void interleave(int64_t *line, int64_t count, int64_t step, int64_t *spare)
{
    const int64_t evens = (count + 1) / 2;
    for (int64_t i = evens; i < count; i++)
        spare[i - evens] = line[i * step];
    for (int64_t i = count - 1; i > 0; i--)
        line[i * step] = i % 2 ? spare[i / 2] : line[i / 2 * step];
}

/* To a multiple of a power of two, with halves away from zero. */
static int64_t rounded(int64_t value, int64_t unit)
{
    const int64_t magnitude = (llabs(value) + unit / 2) & -unit;
    return value < 0 ? -magnitude : magnitude;
}

static int64_t toward_zero(int64_t value, int64_t amount)
{
    return value < 0 ? value + amount : value - amount;
}

/* The coder dropped the low bits that follow from the other coefficients. A block at an odd edge lacks some.
 */
static void invert_block(int64_t *block, int64_t pitch, bool is_wide, bool is_tall, int64_t unit)
{
    const int64_t twist = is_wide && is_tall ? rounded(block[pitch + 1], unit) : 0, low_bit = twist & unit;
    const int64_t down = is_tall ? toward_zero(rounded(block[pitch], 2 * unit), low_bit) : 0;
    const int64_t across = is_wide ? toward_zero(rounded(block[1], 2 * unit), low_bit) : 0;
    const int64_t next_bit = (twist ^ down ^ across) & 2 * unit;
    const int64_t sum = low_bit ? block[0] + low_bit - next_bit : toward_zero(block[0], next_bit);
    for (int y = 0; y <= is_tall; y++)
        for (int x = 0; x <= is_wide; x++) {
            const int64_t total =
                sum + (y ? down : -down) + (x ? across : -across) + (x == y ? twist : -twist);
            block[y * pitch + x] = clamp64(total >> (unit > 1 ? 1 : 2), -LARGEST, LARGEST);
        }
}

static void invert_level(const Grid *tile, int64_t unit, int64_t smoothing_reach, int64_t *spare)
{
    const Grid level = reduced(tile, unit);
    for (int64_t y = 0; y < level.height; y++)
        interleave(level.values + y * level.pitch, level.width, 1, spare);
    for (int64_t x = 0; x < level.width; x++)
        interleave(level.values + x, level.height, level.pitch, spare);
    if (smoothing_reach > 0)
        smooth(&level, smoothing_reach);
    for (int64_t y = 0; y < level.height; y += 2)
        for (int64_t x = 0; x < level.width; x += 2)
            invert_block(level.values + y * level.pitch + x, level.pitch, x + 1 < level.width,
                         y + 1 < level.height, unit);
}

bool hcompress_decode(const uint8_t *bytes, int64_t length, bool smooths, int64_t count, void *work)
{
    Bits bits = {bytes, 0, 8 * length};
    const uint32_t magic = take(&bits, 16);
    const int64_t height = take(&bits, 32), width = take(&bits, 32);
    const int64_t scale = max64((int32_t)take(&bits, 32), 1);
    const Grid tile = {work, width, height, width};
    void *spare = tile.values + count;
    if (magic != MAGIC || size_product(width, height) != count ||
        !read_coefficients(&bits, &tile, scale, spare))
        return false;
    const int64_t side = square_side(&tile);
    if (side > 1)
        tile.values[0] = rounded(tile.values[0], 2 * side);
    for (int64_t unit = side / 2; unit > 0; unit /= 2)
        invert_level(&tile, unit, smooths ? scale / 2 : 0, spare);
    return true;
}
