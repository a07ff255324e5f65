#include "io/spool.h"

#include "io/raw.h"

struct Spool {
    Infile *infile;
    RawLayout layout;
};

/* Whole rows, unless the blocks are tiles of which a row would be large. */
static Rect first_piece(const InputPage *page, const RawLayout *layout)
{
    const int64_t height = page->blocking.height * max64(MIB / layout->y_stride / page->blocking.height, 1);
    const int64_t width =
        page->blocking.width * max64(MIB / layout->x_stride / height / page->blocking.width, 1);
    return (Rect){0, 0, page->blocking.sequential ? page->raster.width : min64(width, page->raster.width),
                  min64(height, page->raster.height)};
}

static bool decode_page(Reader *reader, int worker, Outfile *file, const RawLayout *layout, Error *error)
{
    const InputPage *page = &reader->pages[reader->current_page];
    const Raster *raster = &page->raster;
    const Rect piece = first_piece(page, layout);
    Slab slab = {0};
    bool ok = slab_reserve(&slab, size_product(piece.width * layout->x_stride, piece.height), error);
    for (int64_t y = 0; ok && y < raster->height; y += piece.height)
        for (int64_t x = 0; ok && x < raster->width; x += piece.width) {
            const View view =
                view_interleaved(slab.data, raster->type, min64(piece.width, raster->width - x),
                                 min64(piece.height, raster->height - y), raster_planes(raster));
            ok = reader_read(reader, worker, x, y, &view, error) &&
                 raw_append(file, layout, &(Piece){.x = x, .y = y, .view = view}, error);
        }
    slab_free(&slab);
    return ok;
}

static bool fill(Spool *spool, Reader *reader, int worker, Error *error)
{
    Outfile *file = outfile_open(NULL, error);
    spool->layout = raw_interleaved(&reader->pages[reader->current_page].raster, 0);
    if (file && decode_page(reader, worker, file, &spool->layout, error))
        spool->infile = outfile_reread(file, error);
    outfile_close(file);
    return spool->infile;
}

Spool *spool_page(Reader *reader, int worker, Error *error)
{
    Spool *spool = ALLOCATE(Spool, 1, error);
    if (spool && fill(spool, reader, worker, error))
        return spool;
    error_name_file(error, reader->name);
    spool_close(spool);
    return NULL;
}

bool spool_read(Spool *spool, int64_t x, int64_t y, const View *into, Error *error)
{
    return raw_read(spool->infile, &spool->layout, x, y, into, error);
}

void spool_close(Spool *spool)
{
    if (!spool)
        return;
    infile_close(spool->infile);
    free(spool);
}
