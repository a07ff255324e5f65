#include "io/jpeg/mask.h"

#include "io/inflate.h"

#include <endian.h>
#include <string.h>

bool jpeg_mask_find(JpegMask *mask, Infile *infile, int64_t pixels, Error *error)
{
    uint32_t stored;
    uint8_t before[2];
    const int64_t end = infile_size(infile) - (int64_t)sizeof stored;
    if (end < 0)
        return true;
    if (!infile_read_at(infile, end, &stored, sizeof stored, error))
        return false;
    const int64_t offset = le32toh(stored);
    if (offset < end / 2 || offset >= end)
        return true;
    if (!infile_read_at(infile, offset - 2, before, sizeof before, error))
        return false;
    if (memcmp(before, "\xFF\xD9", sizeof before) == 0) /* the picture's end */
        *mask = (JpegMask){infile, offset, end, .bytes = divide_up(pixels, 8)};
    return true;
}

static int64_t supply(void *context, uint8_t *bytes, int64_t length, Error *error)
{
    JpegMask *mask = context;
    length = min64(length, mask->end - mask->offset);
    mask->offset += length;
    return infile_read_at(mask->infile, mask->offset - length, bytes, length, error) ? length : -1;
}

static bool inflate_bits(JpegMask *mask, Error *error)
{
    Inflater *inflater = ALLOCATE(Inflater, 1, error);
    if (!inflater)
        return false;
    inflater_start(inflater, supply, mask, "the appended mask");
    const bool is_whole = buffer_reserve(&mask->bits, mask->bytes, error) &&
                          inflater_read_rows(inflater, mask->bits.data, mask->bytes, error) &&
                          inflater_read(inflater, &(uint8_t){0}, 1, error) >= 0; /* on to the checksum */
    mask->bits.length = is_whole ? mask->bytes : 0;
    free(inflater);
    return is_whole;
}

bool jpeg_mask_read(JpegMask *mask, int64_t y, const View *into, Error *error)
{
    if (mask->bits.length == 0 && !inflate_bits(mask, error))
        return false;
    for (int64_t row = 0, bit = y * into->width; row < into->height; row++)
        for (int64_t x = 0; x < into->width; x++, bit++)
            view_line(into, row, 0)[x * into->x_stride] = mask->bits.data[bit / 8] >> bit % 8 & 1;
    return true;
}
