#include "solve/store.h"

#include "base/descriptor.h"
#include "plan/samples.h"

#include <fcntl.h>
#include <unistd.h>

static int64_t bytes_of(const Store *store)
{
    return store->view.y_stride * store->view.height;
}

bool store_create(Store *store, StoreSpace *space, Rect area, SampleType type, int planes, Error *error)
{
    Store made = {space, area.x, area.y, view_by_lines(NULL, type, area.width, area.height, planes),
                  .file_offset = space->file_bytes};
    const int64_t bytes = bytes_of(&made);
    if (bytes <= space->free_bytes) {
        if (bytes < MIB)
            made.view.data = allocate(bytes, 1, error);
        else if (slab_reserve(&made.slab, bytes, error))
            made.view.data = made.slab.data;
        if (!made.view.data)
            return false;
        space->free_bytes -= bytes;
    } else {
        if (space->file < 0 && (space->file = temporary_open(error)) < 0)
            return false;
        space->file_bytes += bytes;
        space->stores_in_file++;
    }
    *store = made;
    return true;
}

void store_free(Store *store)
{
    StoreSpace *space = store->space;
    if (store->view.data) {
        space->free_bytes += bytes_of(store);
        store->slab.data ? slab_free(&store->slab) : free(store->view.data);
    } else if (space) {
        /* Where this is not supported the file only takes more of the disk. */
        (void)fallocate(space->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, store->file_offset,
                        bytes_of(store));
        if (--space->stores_in_file == 0)
            space->file_bytes = 0;
    }
    *store = (Store){0};
}

void store_space_close(StoreSpace *space)
{
    if (space->file >= 0)
        close(space->file);
}

static bool move_through_file(const Store *store, int64_t x, int64_t y, int plane, const View *view,
                              bool writes, Error *error)
{
    const View *kept = &store->view;
    const int64_t start = store->file_offset + (y - store->y) * kept->y_stride + plane * kept->plane_stride +
                          (x - store->x) * kept->x_stride;
    const bool is_whole =
        view->width == kept->width && view->planes == kept->planes && view->y_stride == kept->y_stride;
    const int64_t lines = is_whole ? 1 : view->height * view->planes;
    const int64_t bytes = is_whole ? view->height * view->y_stride : view->width * view->x_stride;
    for (int64_t line = 0; line < lines; line++) {
        const int64_t offset =
            start + line / view->planes * kept->y_stride + line % view->planes * kept->plane_stride;
        uint8_t *samples = view_line(view, line / view->planes, (int)(line % view->planes));
        if (writes && !temporary_write(store->space->file, offset, samples, bytes, error))
            return false;
        if (!writes && descriptor_read_at(store->space->file, offset, samples, bytes) != bytes)
            return FAIL_ERRNO(error, "cannot read a temporary file");
    }
    return true;
}

bool store_move(const Store *store, int64_t x, int64_t y, int plane, const View *view, bool writes,
                Error *error)
{
    if (!store->view.data)
        return move_through_file(store, x, y, plane, view, writes, error);
    const Rect area = {x - store->x, y - store->y, view->width, view->height};
    const View part = view_planes(view_crop(store->view, area), plane, view->planes);
    view_copy(writes ? &part : view, writes ? view : &part);
    return true;
}

bool store_largest_weight(const Store *store, const Companion *weight, double *largest, Error *error)
{
    View row = view_by_lines(NULL, store->view.type, store->view.width, 1, store->view.planes);
    bool is_read = (row.data = allocate(row.y_stride, 1, error));
    *largest = 0;
    for (int64_t y = 0; is_read && y < store->view.height; y++) {
        is_read = store_read(store, store->x, store->y + y, 0, &row, error);
        *largest = fmax(*largest, largest_weight(weight, &row));
    }
    free(row.data);
    return is_read;
}

/* Whole blocks of about 512 KiB. */
static View piece_shape(const Source *source)
{
    const Raster *raster = &source->raster;
    const Blocking *blocks = &source->blocking;
    const int64_t pixels = 512 * KIB / ((int64_t)raster_planes(raster) * sample_bytes(raster->type));
    const int64_t height = min64(round_up(max64(pixels / raster->width, 1), blocks->height), raster->height);
    const int64_t width =
        blocks->sequential ? raster->width : round_up(max64(pixels / height, 1), blocks->width);
    return view_by_lines(NULL, raster->type, min64(width, raster->width), height, raster_planes(raster));
}

int64_t store_source_bytes(const Source *source, int threads)
{
    const View piece = piece_shape(source);
    const int64_t each = size_sum(source->blocking.worker_bytes, piece.y_stride * piece.height);
    return size_sum(source->blocking.fixed_bytes,
                    size_product(each, source->blocking.sequential ? 1 : threads));
}

typedef struct {
    const Store *store;
    const Source *source;
    View piece;
} Loading;

static bool load_piece(void *context, Worker *worker, int coder, int64_t index, Error *error)
{
    const Loading *loading = context;
    const Store *store = loading->store;
    const Source *source = loading->source;
    const View *kept = &store->view, *piece = &loading->piece;
    const int64_t across = divide_up(kept->width, piece->width);
    const int64_t x = index % across * piece->width, y = index / across * piece->height;
    const Rect area = {x, y, min64(piece->width, kept->width - x), min64(piece->height, kept->height - y)};
    if (kept->data) {
        const View into = view_crop(*kept, area);
        return source->read(source, coder, store->x + x, store->y + y, &into, error);
    }
    if (!slab_reserve(&worker->scratch, piece->y_stride * piece->height, error))
        return false;
    const View into = view_by_lines(worker->scratch.data, kept->type, area.width, area.height, kept->planes);
    return source->read(source, coder, store->x + x, store->y + y, &into, error) &&
           store_move(store, store->x + x, store->y + y, 0, &into, true, error);
}

bool store_source(Store *store, StoreSpace *space, const Source *source, Rect area, Worker *worker,
                  int threads, Error *error)
{
    const Raster *raster = &source->raster;
    const Blocking *blocks = &source->blocking;
    const int64_t step = blocks->sequential ? raster->width : blocks->width;
    const int64_t x = area.x - area.x % step, y = area.y - area.y % blocks->height;
    const Rect whole_blocks = {x, y, min64(round_up(area.x + area.width, step), raster->width) - x,
                               min64(round_up(area.y + area.height, blocks->height), raster->height) - y};
    Loading loading = {store, source, piece_shape(source)};
    const int64_t count = divide_up(whole_blocks.width, loading.piece.width) *
                          divide_up(whole_blocks.height, loading.piece.height);
    return store_create(store, space, whole_blocks, raster->type, raster_planes(raster), error) &&
           (!source->begin || source->begin(source, worker, false, error)) &&
           run_parts(worker, count, blocks->sequential ? 1 : threads, load_piece, &loading, error) &&
           (!source->end || source->end(source, error));
}
