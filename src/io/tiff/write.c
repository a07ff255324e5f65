/* Writes the samples of all pages first, and their directories after them. So planes lie in one run, as
 * ImageJ wants, metadata may come late, and the choice of BigTIFF is exact. */
#include "io/raw.h"
#include "io/tiff/description.h"
#include "io/tiff/predictor.h"

#include <string.h>
#include <zstd.h>

/* Our table of chunks and the directory's, and the rest of a directory. */
enum { BYTES_PER_CHUNK = 48, BYTES_PER_DIRECTORY = 1024 };

typedef struct {
    PagePlan *plans;
    int64_t end; /* of the samples that have a place so far */
} TiffWriter;

/* Encoding */

/* The fastest levels whose files are about as small as other programs make them. */
enum { ZSTD_LEVEL = 3, LZMA_PRESET = 2 };

/* The most memory that an encoder holds for this layout. */
static int64_t encoder_bytes(const TiffLayer *layer, int level)
{
    const int codec = layer->compression;
    if (codec == COMPRESSION_NONE)
        return 0;
    const int64_t buffers = 2 * layer_chunk_bytes(layer) + layer_row_bytes(layer);
    if (codec == COMPRESSION_ADOBE_DEFLATE)
        return buffers + deflater_bytes(level);
    if (codec == COMPRESSION_ZSTD)
        return 2 * buffers + (level <= 3 ? 4 : level <= 12 ? 56 : level <= 19 ? 100 : 850) * MIB;
    if (codec == COMPRESSION_WEBP)
        return 16 * buffers + 4 * MIB;
    return 2 * buffers + (codec == COMPRESSION_LZMA ? 20 : 1) * MIB;
}

ALWAYS_INLINE uint8_t pack_bits(const uint8_t *flags, int64_t stride, int count)
{
    unsigned byte = 0;
    for (int i = 0; i < count; i++)
        byte |= (unsigned)(flags[i * stride] != 0) << (7 - i);
    return (uint8_t)byte;
}

static void put_mask_row(const View *mask, uint8_t *bits)
{
    /* One byte tells 1 from 0: an integer's lowest, and a float's highest. */
    const bool last_byte_tells = sample_is_float(mask->type) != HOST_IS_BIG_ENDIAN;
    const uint8_t *flags = mask->data + (last_byte_tells ? sample_bytes(mask->type) - 1 : 0);
    const int64_t width = mask->width, stride = mask->x_stride;
    for (int64_t i = 0; i < width / 8; i++)
        bits[i] = pack_bits(flags + 8 * i * stride, stride, 8);
    if (width % 8)
        bits[width / 8] = pack_bits(flags + width / 8 * 8 * stride, stride, (int)(width % 8));
}

static void put_row(const TiffLayer *layer, const View *from, uint8_t *row, uint8_t *line)
{
    const bool is_differenced = layer->predictor == PREDICTOR_HORIZONTAL;
    const View to = view_interleaved(is_differenced ? line : row, from->type, from->width, 1, from->planes);
    view_copy(&to, from);
    if (is_differenced)
        predictor_apply(row, line, to.width * to.planes, to.planes, layer->bits / 8);
    else if (layer->predictor == PREDICTOR_FLOATINGPOINT)
        predictor_apply_float(row, line, layer->chunk_width * to.planes, to.planes, layer->bits / 8);
}

/* Appends the chunk as it is before compression. */
static bool append_rows(Buffer *line, const TiffLayer *layer, int64_t rows, const View *samples, Buffer *to,
                        Error *error)
{
    const int64_t row_bytes = layer_row_bytes(layer);
    if (!buffer_reserve(to, rows * row_bytes, error) ||
        (layer->predictor != PREDICTOR_NONE && !buffer_reserve(line, row_bytes, error)))
        return false;
    uint8_t *start = to->data + to->length;
    to->length += rows * row_bytes;
    if (samples->width < layer->chunk_width || samples->height < rows) /* a tile's padding */
        memset(start, 0, (size_t)(rows * row_bytes));
    for (int64_t y = 0; y < samples->height; y++) {
        const View row = view_row(samples, y);
        view_prefetch_after(samples, y);
        if (layer->bits == 1)
            put_mask_row(&row, start + y * row_bytes);
        else
            put_row(layer, &row, start + y * row_bytes, line->data);
    }
    return true;
}

static void describe_strip(TIFF *tiff, const TiffLayer *layer, int64_t rows)
{
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)layer->chunk_width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)rows);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)rows);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, layer_chunk_samples(layer));
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, layer->bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, layer->sample_format);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, layer->compression);
    if (layer->compression == COMPRESSION_LZMA)
        TIFFSetField(tiff, TIFFTAG_LZMAPRESET, LZMA_PRESET);
    else if (layer->compression == COMPRESSION_WEBP)
        TIFFSetField(tiff, TIFFTAG_WEBP_LOSSLESS, true);
}

/* libtiff only encodes into files, so the chunk becomes the one strip of a file whose header is dropped. */
static bool encode_by_libtiff(Coder *coder, const TiffLayer *layer, int64_t rows, Buffer *packet,
                              Error *error)
{
    TiffHandle handle;
    bool done = handle_open_encoder(&handle, error);
    if (done) {
        describe_strip(handle.tiff, layer, rows);
        handle.encoded = packet;
        done = handle_check(
            &handle, TIFFWriteEncodedStrip(handle.tiff, 0, coder->samples.data, coder->samples.length) > 0,
            error);
    }
    handle_close(&handle);
    return done;
}

/* In one call, so that the frame states its size. Bio-Formats needs that, and libtiff leaves it out. */
static bool encode_zstd(Coder *coder, int level, Buffer *packet, Error *error)
{
    const size_t length = (size_t)coder->samples.length, room = ZSTD_compressBound(length);
    if (!coder->zstd && !(coder->zstd = ZSTD_createCCtx()))
        return FAIL(error, "out of memory");
    if (!buffer_reserve(packet, (int64_t)room, error))
        return false;
    const size_t written = ZSTD_compressCCtx(coder->zstd, packet->data + packet->length, room,
                                             coder->samples.data, length, level ? level : ZSTD_LEVEL);
    if (ZSTD_isError(written)) /* with room enough, there is no other cause */
        return FAIL(error, "out of memory");
    packet->length += (int64_t)written;
    return true;
}

/* Appends the chunk to the packet. `samples` is its part of the image, with its planes only. */
static bool encode_chunk(Coder *coder, int level, const TiffLayer *layer, const View *samples, Buffer *packet,
                         Error *error)
{
    const int64_t rows = layer->tiled ? layer->chunk_height : samples->height;
    if (layer->compression == COMPRESSION_NONE)
        return append_rows(&coder->scratch, layer, rows, samples, packet, error);
    coder->samples.length = 0;
    if (!append_rows(&coder->scratch, layer, rows, samples, &coder->samples, error))
        return false;
    if (layer->compression == COMPRESSION_ZSTD)
        return encode_zstd(coder, level, packet, error);
    if (layer->compression != COMPRESSION_ADOBE_DEFLATE)
        return encode_by_libtiff(coder, layer, rows, packet, error);
    const int64_t predicted_row_bytes = layer->predictor == PREDICTOR_NONE ? 0 : layer_row_bytes(layer);
    return deflate_chunk(&coder->deflater, level, predicted_row_bytes, &coder->samples, packet, error);
}

/* Preparing */

static bool check_layout(const TiffLayer *layer, int64_t *table_bytes, Error *error)
{
    if (layer->samples == 0)
        return true;
    if (layer_chunk_count(layer) > INT32_MAX / (int64_t)sizeof(Chunk))
        return FAIL(error, "the image needs more strips or tiles than libtiff can list");
    *table_bytes += BYTES_PER_DIRECTORY + BYTES_PER_CHUNK * layer_chunk_count(layer);
    return TIFFIsCODECConfigured((uint16_t)layer->compression) ||
           FAIL_ADVISING(error, REMEDY_DEFLATE, "the installed libtiff lacks this codec");
}

static Blocking blocking_for(const PagePlan *plan, int level)
{
    const TiffLayer *image = &plan->image;
    if (plan->is_raw)
        return raw_write_blocking(&plan->page->raster, true);
    /* A packet is larger than its piece by the padding of tiles. */
    const int64_t padding = image->tiled ? layer_chunk_bytes(image) * layer_planes(image) : 0;
    return (Blocking){
        .width = min64(image->chunk_width, image->width),
        .height = min64(image->chunk_height, image->height),
        .coded = image->compression != COMPRESSION_NONE,
        .worker_bytes = padding + encoder_bytes(image, level) +
                        (plan->mask.samples ? encoder_bytes(&plan->mask, level) : 0),
    };
}

/* ImageJ reads no BigTIFF: past 4 GiB one directory stands for all. A stack that came so stays so. */
static bool wants_one_directory(const Writer *writer, const PagePlan *plans)
{
    const TiffPage *last = page_source(writer, writer->page_count - 1);
    const Raster *first = &writer->pages[0].raster;
    if (!last || writer->page_count < 2 || last->dialect == DIALECT_PLAIN || ome_is_written(writer) ||
        raw_bytes(first) > UINT32_MAX / 2)
        return false;
    for (int64_t i = 0; i < writer->page_count; i++)
        if (!plans[i].is_raw || plans[i].image.planar || !rasters_are_alike(&writer->pages[i].raster, first))
            return false;
    const char *description = page_description(page_source(writer, 0));
    return description_planes(description, &writer->pages[0].source->raster) == writer->page_count &&
           (last->is_stacked || (raw_bytes(first) + BYTES_PER_DIRECTORY) * writer->page_count > UINT32_MAX);
}

static bool prepare_tiff(Writer *writer, Error *error)
{
    TiffWriter *state = writer->state;
    if (!(state->plans = allocate_dense(writer->page_count, sizeof(PagePlan), error)))
        return false;
    int64_t table_bytes = 0;
    for (int64_t i = 0; i < writer->page_count; i++) {
        PagePlan *plan = &state->plans[i];
        *plan = plan_page(writer, i);
        if (writer->pages[i].raster.type == SAMPLE_F16 && ome_is_written(writer))
            return FAIL_ADVISING(error, REMEDY_F32, "OME-TIFF cannot hold f16 samples");
        if (!check_layout(&plan->image, &table_bytes, error) ||
            !check_layout(&plan->mask, &table_bytes, error))
            return false;
        if (plan->page->source)
            table_bytes += page_bytes(plan->page->source, plan->source);
        writer->blockings[i] = blocking_for(plan, writer->options.level);
    }
    for (int64_t i = 0; i < writer->page_count; i++)
        writer->blockings[i].fixed_bytes = table_bytes;
    state->plans[0].one_directory = wants_one_directory(writer, state->plans);
    return true;
}

/* After the samples so far, unless one directory stands before all samples. */
static bool write_directories(Writer *writer, Error *error)
{
    TiffWriter *state = writer->state;
    const bool is_one = state->plans[0].one_directory;
    DirectoryWriter all = {is_one ? TIFF_HEADER_BYTES : state->end, .error = error};
    plan_directories(&all, state->plans, is_one ? 1 : writer->page_count);
    const bool done =
        !all.failed &&
        outfile_write_at(writer->outfile, all.offset, all.bytes.data, all.bytes.length, error) &&
        outfile_write_at(writer->outfile, 0, all.header, TIFF_HEADER_BYTES, error);
    state->end = all.offset + all.bytes.length;
    buffer_free(&all.bytes);
    return done;
}

/* Samples */

static void place_raw_page(Writer *writer, const TiffLayer *layer)
{
    TiffWriter *state = writer->state;
    const int64_t bytes = layer->bits / 8, row_bytes = layer_row_bytes(layer);
    writer->layout = (RawLayout){state->end, bytes * layer_chunk_samples(layer), row_bytes,
                                 .plane_stride = layer->planar ? row_bytes * layer->height : bytes};
    Chunk *chunk = layer->chunks;
    for (int plane = 0; plane < layer_planes(layer); plane++)
        for (int64_t y = 0; y < layer->height; y += layer->chunk_height, chunk++) {
            *chunk = (Chunk){state->end, min64(layer->chunk_height, layer->height - y) * row_bytes};
            state->end += chunk->bytes;
        }
}

static bool allocate_table(TiffLayer *layer, Error *error)
{
    return layer->samples == 0 || (layer->chunks = ALLOCATE(Chunk, layer_chunk_count(layer), error));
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
            (plan->one_directory && !write_directories(writer, error)))
            return false;
    }
    if (plan->is_raw)
        place_raw_page(writer, &plan->image);
    return true;
}

/* A packet holds the chunks of its piece: the image's, then the mask's. Each chunk's length goes into the
 * table when it is encoded, and its offset when it is appended. */

static bool encode_layer(const Writer *writer, int worker, const TiffLayer *layer, int first_plane,
                         Piece *piece, Error *error)
{
    for (ChunkVisit visit = {0}; layer_next_chunk(layer, piece->x, piece->y, &piece->view, &visit);) {
        const View samples = view_planes(visit.part, first_plane + visit.plane, layer_chunk_samples(layer));
        const int64_t start = piece->packet.length;
        if (!encode_chunk(&writer->coders[worker], writer->options.level, layer, &samples, &piece->packet,
                          error))
            return false;
        layer->chunks[visit.chunk].bytes = piece->packet.length - start;
    }
    return true;
}

static bool encode_piece(Writer *writer, int worker, Piece *piece, Error *error)
{
    const TiffWriter *state = writer->state;
    const PagePlan *plan = &state->plans[writer->current_page];
    flip_channels(&plan->page->raster, 1, plan->flipped_bits, &piece->view);
    if (plan->is_raw)
        return raw_encode(&writer->layout, piece, error);
    piece->packet.length = 0;
    return encode_layer(writer, worker, &plan->image, 0, piece, error) &&
           encode_layer(writer, worker, &plan->mask, plan->image.samples, piece, error);
}

static void place_chunks(TiffWriter *state, const TiffLayer *layer, const Piece *piece)
{
    for (ChunkVisit visit = {0}; layer_next_chunk(layer, piece->x, piece->y, &piece->view, &visit);) {
        layer->chunks[visit.chunk].offset = state->end;
        state->end += layer->chunks[visit.chunk].bytes;
    }
}

static bool append_piece(Writer *writer, const Piece *piece, Error *error)
{
    TiffWriter *state = writer->state;
    const PagePlan *plan = &state->plans[writer->current_page];
    if (plan->is_raw)
        return raw_append(writer->outfile, &writer->layout, piece, error);
    const int64_t offset = state->end;
    place_chunks(state, &plan->image, piece);
    place_chunks(state, &plan->mask, piece);
    return outfile_write_at(writer->outfile, offset, piece->packet.data, piece->packet.length, error);
}

static void close_tiff(Writer *writer)
{
    TiffWriter *state = writer->state;
    for (int64_t i = 0; state->plans && i < writer->page_count; i++) {
        free(state->plans[i].image.chunks);
        free(state->plans[i].mask.chunks);
    }
    free(state->plans);
}

const FormatWriter tiff_writer = {.state_bytes = sizeof(TiffWriter),
                                  .prepare = prepare_tiff,
                                  .begin_page = begin_page,
                                  .encode = encode_piece,
                                  .append = append_piece,
                                  .finish = write_directories,
                                  .close = close_tiff};
