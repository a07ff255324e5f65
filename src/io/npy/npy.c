/* Reads and writes NumPy arrays of shape (H, W) or (H, W, C). */
#include "io/format.h"
#include "io/npy/header.h"

#include <string.h>

/* In Fortran order each column of a rectangle is a read of its own, so flat rectangles are dear. */
#define FORTRAN_BLOCK_HEIGHT 128

typedef struct {
    NpyHeader header;
    RawLayout layout;
} NpyReader;

static SampleType stored_type(const NpyHeader *header)
{
    return header->storage == NPY_HALF ? SAMPLE_U16 : header->raster.type;
}

static bool open_npy(Reader *reader, Error *error)
{
    NpyReader *npy = reader->state = ALLOCATE(NpyReader, 1, error);
    if (!npy || !npy_read_header(reader->infile, &npy->header, error))
        return false;
    InputPage *page = reader_add_page(reader, &npy->header.raster, error);
    if (!page || (npy->header.fortran_order && !infile_make_seekable(reader->infile, error)))
        return false;
    page->holds_integers = npy->header.storage == NPY_INT64 || npy->header.storage == NPY_UINT64;
    if (page->holds_integers && !reader->options.takes_64_bit_integers)
        return FAIL(error, "64-bit integer samples are not supported; save the array with .astype(float)");
    Raster stored = page->raster;
    stored.type = stored_type(&npy->header);
    RawLayout *layout = &npy->layout;
    *layout = raw_interleaved(&stored, infile_position(reader->infile));
    layout->swapped = npy->header.big_endian != HOST_IS_BIG_ENDIAN;
    page->blocking = raw_read_blocking(&stored, infile_size(reader->infile) >= 0);
    if (npy->header.fortran_order) {
        layout->y_stride = sample_bytes(stored.type);
        layout->x_stride = layout->y_stride * stored.height;
        layout->plane_stride = layout->x_stride * stored.width;
        page->blocking.height = min64(FORTRAN_BLOCK_HEIGHT, stored.height);
    }
    return infile_check_holds(reader->infile, layout->offset, raw_bytes(&stored), error);
}

/* Each stored value stands at the start of its sample's place. */
static void widen(const View *view, NpyStorage storage)
{
    const int64_t width = view->width, step = view->x_stride;
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++) {
            uint8_t *sample = view_line(view, y, plane);
            for (int64_t x = 0; x < width; x++, sample += step)
                if (storage == NPY_BOOL) {
                    *sample = *sample ? UINT8_MAX : 0;
                } else if (storage == NPY_HALF) {
                    uint16_t half;
                    memcpy(&half, sample, sizeof half);
                    *(float *)sample = float_from_half(half);
                } else {
                    uint64_t bits;
                    memcpy(&bits, sample, sizeof bits);
                    *(double *)sample = storage == NPY_INT64 ? (double)(int64_t)bits : (double)bits;
                }
        }
}

static bool read_npy(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)worker;
    const NpyReader *npy = reader->state;
    View stored = *into;
    stored.type = stored_type(&npy->header);
    if (!raw_read(reader->infile, &npy->layout, x, y, &stored, error))
        return false;
    if (npy->header.storage != NPY_AS_SAMPLES)
        widen(into, npy->header.storage);
    return true;
}

static void close_reader(Reader *reader)
{
    free(reader->state);
}

const FormatReader npy_reader = {.open = open_npy, .read = read_npy, .close = close_reader};

static bool prepare_npy(Writer *writer, Error *error)
{
    writer->blockings[0] = raw_write_blocking(&writer->pages[0].raster, outfile_would_seek(writer->path));
    writer->state = ALLOCATE(RawLayout, 1, error);
    return writer->state;
}

static bool begin_npy(Writer *writer, Error *error)
{
    const Raster *raster = &writer->pages[0].raster;
    const Reader *origin = writer->origin;
    const NpyReader *npy = origin && origin->format == FORMAT_NPY ? origin->state : NULL;
    if (!npy_write_header(writer->outfile, raster,
                          raster->channels > 1 || (npy && npy->header.has_channel_axis), error))
        return false;
    *(RawLayout *)writer->state = raw_interleaved(raster, outfile_size(writer->outfile));
    return true;
}

static bool encode_npy(Writer *writer, int worker, Piece *piece, Error *error)
{
    (void)worker;
    return raw_encode(writer->state, piece, error);
}

static bool append_npy(Writer *writer, const Piece *piece, Error *error)
{
    return raw_append(writer->outfile, writer->state, piece, error);
}

static void close_writer(Writer *writer)
{
    free(writer->state);
}

const FormatWriter npy_writer = {
    .prepare = prepare_npy,
    .begin_page = begin_npy,
    .encode = encode_npy,
    .append = append_npy,
    .close = close_writer,
};
