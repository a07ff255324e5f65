#include "job/file_ends.h"

static bool begin_reading(const Source *source, struct Worker *worker, bool rewinds, Error *error)
{
    (void)worker;
    InputFile *file = source->context;
    if (file->spool && file->is_read_again)
        return true;
    spool_close(file->spool);
    file->spool = NULL;
    if (!reader_select_page(file->reader, source->page, error))
        return false;
    return !(rewinds || file->is_read_again) || !source->blocking.sequential ||
           (file->spool = spool_page(file->reader, 0, error));
}

static bool read_piece(const Source *source, int coder, int64_t x, int64_t y, const View *into, Error *error)
{
    const InputFile *file = source->context;
    return file->spool ? spool_read(file->spool, x, y, into, error)
                       : reader_read(file->reader, coder, x, y, into, error);
}

Source file_source(InputFile *file, int64_t page)
{
    const InputPage *input = &file->reader->pages[page];
    return (Source){input->raster, input->blocking, file, page, begin_reading, read_piece, NULL};
}

bool file_source_finish(const Source *source, Error *error)
{
    const InputFile *file = source->context;
    return reader_finish(file->reader, error);
}

void input_file_close(InputFile *file)
{
    spool_close(file->spool);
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
