#include "io/raw.h"

#define STAGE_BYTES (64 * KIB)    /* holds the largest pixel, and stays in cache */
#define RECODE_BYTES (256 * KIB)  /* still in cache after it is read */
#define CALL_COST_BYTES (2 * KIB) /* copying this much takes about as long as one more system call */

RawLayout raw_interleaved(const Raster *raster, int64_t offset)
{
    const View view = view_interleaved(NULL, raster->type, raster->width, 1, raster_planes(raster));
    return (RawLayout){offset, view.x_stride, view.y_stride, view.plane_stride, false, false};
}

int64_t raw_bytes(const Raster *raster)
{
    return size_product(raw_interleaved(raster, 0).y_stride, raster->height);
}

Blocking raw_read_blocking(const Raster *raster, bool seekable)
{
    return (Blocking){.width = seekable ? 1 : raster->width, .height = 1, .sequential = !seekable};
}

Blocking raw_write_blocking(const Raster *raster, bool seekable)
{
    return (Blocking){.width = seekable ? 1 : raster->width, .height = 1, .any_order = seekable};
}

/* Swaps bytes and flips sign bits. The directions differ only in which byte holds the sign by then. */
static void recode(const RawLayout *layout, uint8_t *data, int64_t length, SampleType type, bool encoding)
{
    const int bytes = sample_bytes(type);
    if (layout->swapped)
        samples_swap_bytes(data, data, length / bytes, bytes);
    if (!layout->sign_flipped)
        return;
    const bool big_endian = HOST_IS_BIG_ENDIAN != (encoding && layout->swapped);
    uint8_t signs[64] = {0};
    for (size_t i = big_endian ? 0 : (size_t)bytes - 1; i < sizeof signs; i += (size_t)bytes)
        signs[i] = 0x80;
    int64_t done = 0;
    for (; done + (int64_t)sizeof signs <= length; done += sizeof signs)
        for (size_t i = 0; i < sizeof signs; i++)
            data[done + (int64_t)i] ^= signs[i];
    for (int64_t i = 0; done + i < length; i++)
        data[done + i] ^= signs[i];
}

/* A view, and the file's layout with its offset at the view's first sample. */
typedef struct {
    View view;
    RawLayout file;
} Mapping;

/* How many planes lie together in each pixel of the file. */
static int planes_per_pixel(const RawLayout *layout, const View *view)
{
    return layout->plane_stride < min64(layout->x_stride, llabs(layout->y_stride)) ? view->planes : 1;
}

static bool runs_along_columns(const RawLayout *layout)
{
    return llabs(layout->y_stride) < layout->x_stride;
}

static View upside_down(View view)
{
    view.data = view_line(&view, view.height - 1, 0);
    view.y_stride = -view.y_stride;
    return view;
}

static View transposed(View v)
{
    return (View){v.data, v.type, v.height, v.width, v.planes, v.y_stride, v.x_stride, v.plane_stride};
}

/* The planes from `plane` on that share pixels, turned so that the file runs along rows, downward. */
static Mapping in_file_order(const RawLayout *layout, int64_t x, int64_t y, const View *view, int plane)
{
    Mapping mapping = {view_planes(*view, plane, planes_per_pixel(layout, view)), *layout};
    mapping.file.offset += x * layout->x_stride + y * layout->y_stride + plane * layout->plane_stride;
    if (layout->y_stride < 0) {
        mapping.view = upside_down(mapping.view);
        mapping.file.offset += (view->height - 1) * layout->y_stride;
        mapping.file.y_stride = -layout->y_stride;
    } else if (runs_along_columns(layout)) {
        mapping.view = transposed(mapping.view);
        mapping.file.x_stride = layout->y_stride;
        mapping.file.y_stride = layout->x_stride;
    }
    return mapping;
}

static int64_t row_bytes(const View *view)
{
    return view->width * view->planes * sample_bytes(view->type);
}

static bool has_packed_rows(const View *view)
{
    const View row = view_crop(*view, (Rect){0, 0, view->width, 1});
    return view_is_packed(&row);
}

/* How many rows follow one another without a gap, in both the view and the file. */
static int64_t rows_per_run(const Mapping *mapping)
{
    const View *view = &mapping->view;
    return view_is_packed(view) && mapping->file.y_stride == row_bytes(view) ? view->height : 1;
}

static bool read_run(Infile *infile, const RawLayout *layout, int64_t offset, uint8_t *data, int64_t length,
                     SampleType type, Error *error)
{
    const int64_t step = layout->swapped || layout->sign_flipped ? RECODE_BYTES : length;
    for (int64_t done = 0; done < length; done += step) {
        const int64_t part = min64(step, length - done);
        if (!infile_read_at(infile, offset + done, data + done, part, error))
            return false;
        recode(layout, data + done, part, type, false);
    }
    return true;
}

static bool read_directly(Infile *infile, const Mapping *mapping, Error *error)
{
    const View *view = &mapping->view;
    const int64_t rows = rows_per_run(mapping);
    for (int64_t y = 0; y < view->height; y += rows)
        if (!read_run(infile, &mapping->file, mapping->file.offset + y * mapping->file.y_stride,
                      view_line(view, y, 0), rows * row_bytes(view), view->type, error))
            return false;
    return true;
}

/* Through a buffer, which takes several rows at once if the gaps between them are small. */
static bool read_staged(Infile *infile, const Mapping *mapping, Error *error)
{
    _Alignas(64) uint8_t stage[STAGE_BYTES];
    const View *view = &mapping->view;
    const RawLayout *file = &mapping->file;
    const int64_t columns = min64(view->width, STAGE_BYTES / file->x_stride);
    const bool small_gaps = file->y_stride - columns * file->x_stride <= CALL_COST_BYTES;
    const int64_t rows = small_gaps ? max64(STAGE_BYTES / file->y_stride, 1) : 1;
    for (int64_t y = 0; y < view->height; y += rows)
        for (int64_t x = 0; x < view->width; x += columns) {
            const Rect part = {x, y, min64(columns, view->width - x), min64(rows, view->height - y)};
            const View to = view_crop(*view, part);
            View from = view_interleaved(stage, to.type, to.width, to.height, to.planes);
            from.y_stride = file->y_stride;
            const int64_t offset = file->offset + y * file->y_stride + x * file->x_stride;
            const int64_t length = (to.height - 1) * file->y_stride + row_bytes(&to);
            if (!read_run(infile, file, offset, stage, length, to.type, error))
                return false;
            view_copy(&to, &from);
        }
    return true;
}

bool raw_read(Infile *infile, const RawLayout *layout, int64_t x, int64_t y, const View *into, Error *error)
{
    for (int plane = 0; plane < into->planes; plane += planes_per_pixel(layout, into)) {
        const Mapping mapping = in_file_order(layout, x, y, into, plane);
        const bool direct = has_packed_rows(&mapping.view) &&
                            rows_per_run(&mapping) * row_bytes(&mapping.view) >= CALL_COST_BYTES;
        if (!(direct ? read_directly : read_staged)(infile, &mapping, error))
            return false;
    }
    return true;
}

/* The piece's samples at `data`, in the order of the file and without gaps. */
static View packed_like_file(const RawLayout *layout, const View *piece, uint8_t *data)
{
    const int together = planes_per_pixel(layout, piece);
    const bool by_columns = runs_along_columns(layout);
    const View shape = by_columns ? transposed(*piece) : *piece;
    View view = view_interleaved(data, shape.type, shape.width, shape.height, together);
    if (together < piece->planes)
        view.plane_stride = view.y_stride * view.height;
    view.planes = piece->planes;
    return by_columns ? transposed(view) : layout->y_stride < 0 ? upside_down(view) : view;
}

bool raw_encode(const RawLayout *layout, Piece *piece, Error *error)
{
    const View *view = &piece->view;
    const int64_t length = row_bytes(view) * view->height;
    const bool in_order = view_is_packed(view) && planes_per_pixel(layout, view) == view->planes &&
                          layout->y_stride >= layout->x_stride;
    if (!in_order) {
        if (!buffer_reserve(&piece->packet, length, error))
            return false;
        piece->packet.length = length;
        const View packed = packed_like_file(layout, view, piece->packet.data);
        view_copy(&packed, view);
    }
    recode(layout, in_order ? view->data : piece->packet.data, length, view->type, true);
    return true;
}

bool raw_append(Outfile *outfile, const RawLayout *layout, const Piece *piece, Error *error)
{
    const View view =
        piece->packet.length > 0 ? packed_like_file(layout, &piece->view, piece->packet.data) : piece->view;
    for (int plane = 0; plane < view.planes; plane += planes_per_pixel(layout, &view)) {
        const Mapping mapping = in_file_order(layout, piece->x, piece->y, &view, plane);
        const int64_t rows = rows_per_run(&mapping);
        for (int64_t y = 0; y < mapping.view.height; y += rows)
            if (!outfile_write_at(outfile, mapping.file.offset + y * mapping.file.y_stride,
                                  view_line(&mapping.view, y, 0), rows * row_bytes(&mapping.view), error))
                return false;
    }
    return true;
}

bool raw_transpose(Outfile *to, Infile *from, int64_t offset, SampleType type, int64_t rows, int64_t columns,
                   Error *error)
{
    enum { LEAST_SIDE = 512 }; /* of a tile, where the matrix allows */
    const int64_t bytes = sample_bytes(type), room = RAW_TRANSPOSE_BYTES / bytes;
    const int64_t width = min64(rows, max64(room / columns, LEAST_SIDE)),
                  height = min64(columns, room / width);
    const RawLayout source = {offset, columns * bytes, bytes, INT64_MAX, false, false};
    const RawLayout result = {offset, bytes, rows * bytes, INT64_MAX, false, false};
    uint8_t *tile = allocate(width * height, bytes, error);
    bool ok = tile;
    for (int64_t y = 0; ok && y < columns; y += height)
        for (int64_t x = 0; ok && x < rows; x += width) {
            const View view =
                view_interleaved(tile, type, min64(width, rows - x), min64(height, columns - y), 1);
            ok = raw_read(from, &source, x, y, &view, error) &&
                 raw_append(to, &result, &(Piece){.x = x, .y = y, .view = view}, error);
        }
    free(tile);
    return ok;
}
