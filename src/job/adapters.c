#include "job/adapters.h"

/* Decodes a sequential page into a temporary file, about 1 MiB of rows at a time. */
static bool spool_page(InputFile *file, const Source *source, Error *error)
{
    const Raster *raster = &source->raster;
    const RawLayout layout = raw_interleaved(raster, 0);
    const int64_t rows =
        min64(round_up(max64(MIB / layout.y_stride, 1), source->blocking.height), raster->height);
    Outfile *spool = outfile_open(NULL, error);
    Slab slab = {0};
    bool ok = spool && slab_reserve(&slab, rows * layout.y_stride, error);
    for (int64_t y = 0; ok && y < raster->height; y += rows) {
        const View view = view_interleaved(slab.data, raster->type, raster->width,
                                           min64(rows, raster->height - y), raster_planes(raster));
        ok = reader_read(file->reader, 0, 0, y, &view, error) &&
             outfile_write(spool, slab.data, view.height * view.y_stride, error);
    }
    file->spool = ok ? outfile_reread(spool, error) : NULL;
    slab_free(&slab);
    outfile_close(spool);
    return file->spool || FAIL_IN(error, file->reader->name);
}

static bool begin_reading(const Source *source, struct Worker *worker, bool rewinds, Error *error)
{
    (void)worker;
    InputFile *file = source->context;
    if (file->spool && file->is_read_again)
        return true;
    infile_close(file->spool);
    file->spool = NULL;
    if (!reader_select_page(file->reader, source->page, error))
        return false;
    return !(rewinds || file->is_read_again) || !source->blocking.sequential ||
           spool_page(file, source, error);
}

static bool read_piece(const Source *source, int coder, int64_t x, int64_t y, const View *into, Error *error)
{
    const InputFile *file = source->context;
    const RawLayout layout = raw_interleaved(&source->raster, 0);
    return file->spool ? raw_read(file->spool, &layout, x, y, into, error)
                       : reader_read(file->reader, coder, x, y, into, error);
}

static const uint8_t *borrow_rows(const Source *source, int64_t y, int64_t height)
{
    const InputFile *file = source->context;
    return reader_borrow(file->reader, source->page, y, height);
}

static bool give_back_rows(const Source *source, int64_t y, int64_t height, Error *error)
{
    const InputFile *file = source->context;
    return reader_give_back(file->reader, source->page, y, height, error);
}

Source file_source(InputFile *file, int64_t page)
{
    const InputPage *input = &file->reader->pages[page];
    return (Source){input->raster,
                    input->blocking,
                    file,
                    page,
                    begin_reading,
                    read_piece,
                    .borrow = reader_lends(file->reader, page) ? borrow_rows : NULL,
                    .give_back = give_back_rows};
}

bool file_source_finish(const Source *source, Error *error)
{
    const InputFile *file = source->context;
    return reader_finish(file->reader, error);
}

void input_file_close(InputFile *file)
{
    infile_close(file->spool);
    reader_close(file->reader);
}

static bool begin_writing(const Sink *sink, Error *error)
{
    return writer_begin_page(sink->context, sink->page, error);
}

static bool encode_piece(const Sink *sink, int coder, Piece *piece, Error *error)
{
    return writer_encode(sink->context, coder, piece, error);
}

static bool append_piece(const Sink *sink, const Piece *piece, Error *error)
{
    return writer_append(sink->context, piece, error);
}

Sink file_sink(Writer *writer, int64_t page)
{
    return (Sink){writer->pages[page].raster,
                  writer->blockings[page],
                  writer,
                  page,
                  begin_writing,
                  encode_piece,
                  append_piece};
}
