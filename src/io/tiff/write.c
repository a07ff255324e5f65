/* Writes the samples of all pages first, and their directories after them. So planes lie in one run, as
 * ImageJ wants, metadata may come late, and the choice of BigTIFF is exact. */
#include "io/format.h"
#include "io/raw.h"
#include "io/tiff/encode.h"
#include "io/tiff/ome.h"
#include "io/tiff/plan.h"

/* Our table of chunks and the directory's, and the rest of a directory. */
enum { BYTES_PER_CHUNK = 48, BYTES_PER_DIRECTORY = 1024 };

typedef struct {
    PagePlan *plans;
    Encoder *encoders;  /* by worker */
    int64_t end;        /* of the samples that have a place so far */
    RawLayout raw;      /* of the current page, if it is raw */
    bool one_directory; /* which stands before the samples, and speaks for all pages */
} TiffWriter;

/* Preparing */

static bool check_layout(const TiffLayout *layout, int64_t *table_bytes, Error *error)
{
    if (layout->samples == 0)
        return true;
    if (layout_chunk_count(layout) > INT32_MAX / (int64_t)sizeof(Chunk))
        return FAIL(error, "the image needs more strips or tiles than libtiff can list");
    *table_bytes += BYTES_PER_DIRECTORY + BYTES_PER_CHUNK * layout_chunk_count(layout);
    return TIFFIsCODECConfigured((uint16_t)layout->compression) ||
           FAIL(error, "the installed libtiff lacks this codec; use --compress deflate");
}

static Blocking blocking_for(const PagePlan *plan, const Raster *raster, int level)
{
    const TiffLayout *image = &plan->image;
    if (plan->is_raw)
        return raw_write_blocking(raster, true);
    /* A packet is larger than its piece by the padding of tiles. */
    const int64_t padding = image->tiled ? layout_chunk_bytes(image) * layout_planes(image) : 0;
    return (Blocking){
        .width = min64(image->chunk_width, image->width),
        .height = min64(image->chunk_height, image->height),
        .coded = image->compression != COMPRESSION_NONE,
        .worker_bytes = padding + encoder_bytes(image, level) +
                        (plan->mask.samples ? encoder_bytes(&plan->mask, level) : 0),
    };
}

/* ImageJ reads no BigTIFF: past 4 GiB one directory stands for all. A stack that came so stays so. */
static bool wants_one_directory(const Writer *writer)
{
    const PagePlan *plans = ((const TiffWriter *)writer->state)->plans;
    const TiffPage *last = page_source(writer, writer->page_count - 1);
    const Raster *first = &writer->pages[0].raster;
    if (!last || writer->page_count < 2 || last->file.dialect == DIALECT_PLAIN || ome_is_written(writer) ||
        raw_bytes(first) > UINT32_MAX / 2)
        return false;
    for (int64_t i = 0; i < writer->page_count; i++) {
        const Raster *raster = &writer->pages[i].raster;
        if (!plans[i].is_raw || plans[i].image.planar || raster->width != first->width ||
            raster->height != first->height || raster->channels != first->channels ||
            raster->type != first->type)
            return false;
    }
    const char *description = page_description(page_source(writer, 0));
    return description_planes(description, &writer->pages[0].source->raster) == writer->page_count &&
           (last->is_stacked || (raw_bytes(first) + BYTES_PER_DIRECTORY) * writer->page_count > UINT32_MAX);
}

static bool prepare_tiff(Writer *writer, Error *error)
{
    TiffWriter *state = writer->state = ALLOCATE(TiffWriter, 1, error);
    if (!state || !(state->plans = ALLOCATE(PagePlan, writer->page_count, error)) ||
        !(state->encoders = ALLOCATE(Encoder, writer->options.workers, error)))
        return false;
    for (int i = 0; i < writer->options.workers; i++)
        state->encoders[i].level = writer->options.level;
    int64_t table_bytes = 0;
    for (int64_t i = 0; i < writer->page_count; i++) {
        PagePlan *plan = &state->plans[i];
        *plan = plan_page(writer, i);
        if (writer->pages[i].raster.type == SAMPLE_F16 && ome_is_written(writer))
            return FAIL(error, "OME-TIFF cannot hold f16 samples; use --type f32");
        if (!check_layout(&plan->image, &table_bytes, error) ||
            !check_layout(&plan->mask, &table_bytes, error))
            return false;
        if (writer->pages[i].source)
            table_bytes += page_bytes(writer->pages[i].source, page_source(writer, i));
        writer->blockings[i] = blocking_for(plan, &writer->pages[i].raster, writer->options.level);
    }
    for (int64_t i = 0; i < writer->page_count; i++)
        writer->blockings[i].fixed_bytes = table_bytes;
    state->one_directory = wants_one_directory(writer);
    return true;
}

/* Directories */

/* `end` is set to the offset after them. */
static bool write_directories(Writer *writer, int64_t offset, int64_t *end, Error *error)
{
    const TiffWriter *state = writer->state;
    DirectoryWriter directories = {offset, .error = error};
    plan_directories(&directories, writer, state->plans, state->one_directory);
    const bool done =
        !directories.failed &&
        outfile_write_at(writer->outfile, offset, directories.bytes.data, directories.bytes.length, error) &&
        outfile_write_at(writer->outfile, 0, directories.header, TIFF_HEADER_BYTES, error);
    *end = offset + directories.bytes.length;
    buffer_free(&directories.bytes);
    return done;
}

static bool finish_tiff(Writer *writer, Error *error)
{
    const TiffWriter *state = writer->state;
    int64_t end = 0;
    return write_directories(writer, state->one_directory ? TIFF_HEADER_BYTES : state->end, &end, error);
}

/* Samples */

static void place_raw_page(TiffWriter *state, TiffLayout *layout, const Raster *raster)
{
    state->raw = raw_interleaved(raster, state->end);
    if (layout->planar) {
        state->raw.x_stride = sample_bytes(raster->type);
        state->raw.y_stride = layout_row_bytes(layout);
        state->raw.plane_stride = layout_row_bytes(layout) * layout->height;
    }
    for (int64_t i = 0; i < layout_chunk_count(layout); i++) {
        layout->chunks[i] = (Chunk){state->end, layout_stored_rows(layout, i) * layout_row_bytes(layout)};
        state->end += layout->chunks[i].bytes;
    }
}

static bool allocate_table(TiffLayout *layout, Error *error)
{
    return layout->samples == 0 || (layout->chunks = ALLOCATE(Chunk, layout_chunk_count(layout), error));
}

static bool begin_page(Writer *writer, Error *error)
{
    TiffWriter *state = writer->state;
    PagePlan *plan = &state->plans[writer->current_page];
    if (!allocate_table(&plan->image, error) || !allocate_table(&plan->mask, error))
        return false;
    if (state->end == 0) {
        state->end = TIFF_HEADER_BYTES;
        /* A directory's length does not depend on the offsets in it, so a first copy keeps its place. */
        if (!outfile_make_seekable(writer->outfile, error) ||
            (state->one_directory && !write_directories(writer, TIFF_HEADER_BYTES, &state->end, error)))
            return false;
    }
    if (plan->is_raw)
        place_raw_page(state, &plan->image, &writer->pages[writer->current_page].raster);
    return true;
}

/* A packet holds the lengths of its piece's chunks, then the chunks: the image's, then the mask's. */

static Rect piece_area(const Piece *piece)
{
    return (Rect){piece->x, piece->y, piece->view.width, piece->view.height};
}

static int64_t lengths_bytes(const PagePlan *plan, const Piece *piece)
{
    return divide_up(piece->view.width, plan->image.chunk_width) *
           divide_up(piece->view.height, plan->image.chunk_height) *
           (layout_planes(&plan->image) + plan->mask.samples) * (int64_t)sizeof(int64_t);
}

static bool encode_layer(Encoder *encoder, const TiffLayout *layout, int first_plane, Piece *piece,
                         int64_t *chunks_done, Error *error)
{
    for (ChunkVisit visit = {0};
         layout->samples > 0 && layout_next_chunk(layout, piece_area(piece), &visit);) {
        const View samples = view_planes(chunk_part(&visit, piece->x, piece->y, &piece->view),
                                         first_plane + visit.plane, layout_chunk_samples(layout));
        const int64_t start = piece->packet.length;
        if (!encode_chunk(encoder, layout, visit.chunk, &samples, &piece->packet, error))
            return false;
        ((int64_t *)piece->packet.data)[(*chunks_done)++] = piece->packet.length - start;
    }
    return true;
}

static bool encode_piece(Writer *writer, int worker, Piece *piece, Error *error)
{
    const TiffWriter *state = writer->state;
    const PagePlan *plan = &state->plans[writer->current_page];
    page_flip_channels(&writer->pages[writer->current_page].raster, 1, plan->flipped_bits, &piece->view);
    if (plan->is_raw)
        return raw_encode(&state->raw, piece, error);
    if (!buffer_reserve(&piece->packet, lengths_bytes(plan, piece), error))
        return false;
    piece->packet.length = lengths_bytes(plan, piece);
    int64_t chunks_done = 0;
    return encode_layer(&state->encoders[worker], &plan->image, 0, piece, &chunks_done, error) &&
           encode_layer(&state->encoders[worker], &plan->mask, plan->image.samples, piece, &chunks_done,
                        error);
}

/* Returns the lengths that are left. */
static const int64_t *place_chunks(TiffWriter *state, TiffLayout *layout, const Piece *piece,
                                   const int64_t *lengths)
{
    for (ChunkVisit visit = {0};
         layout->samples > 0 && layout_next_chunk(layout, piece_area(piece), &visit);) {
        layout->chunks[visit.chunk] = (Chunk){state->end, *lengths};
        state->end += *lengths++;
    }
    return lengths;
}

static bool append_piece(Writer *writer, const Piece *piece, Error *error)
{
    TiffWriter *state = writer->state;
    PagePlan *plan = &state->plans[writer->current_page];
    if (plan->is_raw)
        return raw_append(writer->outfile, &state->raw, piece, error);
    const int64_t offset = state->end;
    const int64_t *lengths = place_chunks(state, &plan->image, piece, (const int64_t *)piece->packet.data);
    const void *chunks = place_chunks(state, &plan->mask, piece, lengths);
    return outfile_write_at(writer->outfile, offset, chunks, state->end - offset, error);
}

static void close_tiff(Writer *writer)
{
    TiffWriter *state = writer->state;
    if (!state)
        return;
    for (int64_t i = 0; state->plans && i < writer->page_count; i++) {
        free(state->plans[i].image.chunks);
        free(state->plans[i].mask.chunks);
    }
    for (int i = 0; state->encoders && i < writer->options.workers; i++)
        encoder_close(&state->encoders[i]);
    free(state->plans);
    free(state->encoders);
    free(state);
}

const FormatWriter tiff_writer = {.prepare = prepare_tiff,
                                  .begin_page = begin_page,
                                  .encode = encode_piece,
                                  .append = append_piece,
                                  .finish = finish_tiff,
                                  .close = close_tiff};
