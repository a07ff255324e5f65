/* Finds the pages of a TIFF file, and hands each read to the right decoder. */
#include "io/format.h"
#include "io/tiff/decode.h"
#include "io/tiff/imagej.h"
#include "io/tiff/ome.h"
#include "io/tiff/page.h"
#include "io/tiff/tags.h"

#include <inttypes.h>
#include <string.h>

#define MOST_SHARED_BYTES (64 * MIB) /* of tags that several directories point to */

enum { IMAGE, MASK, LAYERS };

typedef struct {
    Cursor cursors[LAYERS];
    Buffer scratch;
} WorkerDecoders;

typedef struct {
    WorkerDecoders *workers;
    Cursor *streams[LAYERS]; /* for each plane of the current page's streamed layers */
    int stream_counts[LAYERS];
} TiffReader;

static const Meaning mask_meaning = {.is_mask = true};

/* Opening */

static FileFacts read_description(const TiffPage *first)
{
    FileFacts facts = {description_dialect(page_description(first)), .scale = 1};
    if (facts.dialect == DIALECT_IMAGEJ)
        imagej_value_scale(page_description(first), &facts.scale, &facts.offset);
    return facts;
}

/* The walk along the directories. libtiff reads the layouts, since it knows the mistakes of many writers. */
typedef struct {
    Directory directory;
    int64_t number;
    TiffHandle handle;
} Walk;

static bool add_page(Reader *reader, Walk *walk, bool is_stacked, Error *error)
{
    TiffHandle *handle = &walk->handle;
    TiffLayer image;
    if (!layer_describe(&image, handle, error))
        return false;
    const Raster raster = {.width = image.layout.width,
                           .height = image.layout.height,
                           .channels = image.layout.samples,
                           .type = image.type};
    InputPage *input = reader_add_page(reader, &raster, error);
    TiffPage *page = input ? ALLOCATE(TiffPage, 1, error) : NULL;
    if (!page)
        return false;
    *page = (TiffPage){.number = walk->number, .image = image, .is_stacked = is_stacked};
    input->metadata.native = page;
    if (!layer_find_chunks(&page->image, handle, error) ||
        !tags_read(&walk->directory, is_stacked, &page->kept, &input->metadata, error))
        return false;
    page->file = reader->page_count > 1 ? page_at(reader, 0)->file : read_description(page);
    return page_interpret(page, input, handle->tiff, error);
}

static bool add_mask(Reader *reader, TiffHandle *handle, Error *error)
{
    TiffLayer mask;
    if (!layer_describe(&mask, handle, error))
        return false;
    InputPage *input = reader->page_count > 0 ? &reader->pages[reader->page_count - 1] : NULL;
    TiffPage *page = input ? input->metadata.native : NULL;
    if (!page || page->mask.layout.chunks || mask.layout.width != input->raster.width ||
        mask.layout.height != input->raster.height || mask.layout.samples != 1 || mask.layout.bits > 16)
        return FAIL(error, "a mask page does not match the page before it");
    page->mask = mask;
    input->raster.marking.has_mask = true;
    return layer_find_chunks(&page->mask, handle, error);
}

/* MetaMorph has one entry of this tag for each plane. */
static int64_t promised_planes(const Reader *reader, const Directory *directory)
{
    enum { METAMORPH_PLANES = 33629 };
    for (int i = 0; i < directory->count; i++)
        if (directory_entry(directory, i).tag == METAMORPH_PLANES)
            return directory_entry(directory, i).count;
    return description_planes(page_description(page_at(reader, 0)), &reader->pages[0].raster);
}

/* The planes of a stack may follow the first with no directories of their own. */
static bool add_stacked_planes(Reader *reader, Walk *walk, Error *error)
{
    const TiffLayer *first = &page_at(reader, 0)->image;
    const int64_t planes = promised_planes(reader, &walk->directory);
    const int parts = layout_planes(&first->layout);
    if (planes < 2 || first->access != ACCESS_STORED || layout_chunk_count(&first->layout) > parts)
        return true;
    const int64_t start = first->layout.chunks[0].offset;
    const int64_t plane_bytes = size_product(layout_chunk_bytes(&first->layout), parts);
    const bool directory_follows = first->directory > start;
    const int64_t room = (directory_follows ? first->directory : infile_size(reader->infile)) - start;
    /* Other programs copy the description along with a single plane. */
    if (room < size_product(plane_bytes, planes))
        return directory_follows || room <= plane_bytes + 1 ||
               FAIL(error, "truncated: the file is too short for its %" PRId64 " planes", planes);
    if (!reader_check_page_count(planes, error))
        return false;
    for (int64_t i = 1; i < planes; i++) {
        walk->number = i;
        if (!add_page(reader, walk, true, error))
            return false;
        for (int part = 0; part < parts; part++)
            page_at(reader, i)->image.layout.chunks[part].offset += i * plane_bytes;
    }
    return true;
}

/* Dropping a label or a preview that OME counts among its images would put its numbering out of step. */
static bool is_ome_image(const Reader *reader, int64_t directory)
{
    const TiffPage *first = reader->page_count > 0 ? page_at(reader, 0) : NULL;
    return first && first->file.dialect == DIALECT_OME &&
           ome_names_directory(page_description(first), directory);
}

static int64_t subfile_type(const Directory *directory)
{
    const bool was_reduced = directory_number(directory, TIFFTAG_OSUBFILETYPE, 0) == OFILETYPE_REDUCEDIMAGE;
    return (int64_t)directory_number(directory, TIFFTAG_SUBFILETYPE, 0) |
           (was_reduced ? FILETYPE_REDUCEDIMAGE : 0);
}

static bool add_directory(Reader *reader, Walk *walk, Error *error)
{
    const int64_t type = subfile_type(&walk->directory);
    if (type & FILETYPE_REDUCEDIMAGE && !is_ome_image(reader, walk->number))
        return true;
    return handle_select(&walk->handle, walk->directory.offset, error) &&
           (type & FILETYPE_MASK ? add_mask(reader, &walk->handle, error)
                                 : add_page(reader, walk, false, error));
}

static bool add_directories(Reader *reader, Walk *walk, Error *error)
{
    Directory *directory = &walk->directory;
    int64_t bytes_left = infile_size(reader->infile) + MOST_SHARED_BYTES, landmark = 0;
    for (; directory->next != 0; walk->number++) {
        if (directory->next == landmark)
            return FAIL(error, "corrupt TIFF: its directories form a loop");
        if ((walk->number & (walk->number - 1)) == 0) /* Brent's way of finding a loop */
            landmark = directory->next;
        if (!directory_read(directory, directory->next, error))
            return false;
        bytes_left -= directory->count + directory->value_bytes;
        if (bytes_left < 0)
            return FAIL(error, "corrupt TIFF: its directories hold far more than the file does");
        if (!add_directory(reader, walk, error))
            return false;
    }
    if (reader->page_count == 0)
        return FAIL(error, walk->number
                               ? "its pages are all marked as reduced-resolution copies of another image"
                               : "corrupt TIFF: it has no directory");
    return walk->number > 1 || add_stacked_planes(reader, walk, error);
}

static void fit_blocking(Blocking *blocking, const TiffLayer *layer, const Meaning *meaning)
{
    const TiffLayout *layout = &layer->layout;
    const bool is_raw = decode_is_raw(layer, meaning);
    if (layout->tiled || !is_raw)
        blocking->width = clamp64(layout->chunk_width, blocking->width, layout->width);
    if (layout->tiled || (layer->access != ACCESS_STORED && !layer->streamed))
        blocking->height = clamp64(layout->chunk_height, blocking->height, layout->height);
    if (is_raw)
        return;
    blocking->coded = true;
    blocking->sequential |= layer->streamed;
    const int64_t streams = layer->streamed ? layout_planes(layout) : 0;
    blocking->fixed_bytes = size_sum(blocking->fixed_bytes, size_product(cursor_bytes(layer), streams));
    blocking->worker_bytes = size_sum(blocking->worker_bytes + decode_scratch_bytes(layer, meaning),
                                      layer->streamed ? 0 : cursor_bytes(layer));
}

static void choose_blockings(Reader *reader)
{
    int64_t table_bytes = 0;
    for (int64_t i = 0; i < reader->page_count; i++)
        table_bytes += page_bytes(&reader->pages[i], page_at(reader, i));
    for (int64_t i = 0; i < reader->page_count; i++) {
        const TiffPage *page = page_at(reader, i);
        Blocking *blocking = &reader->pages[i].blocking;
        *blocking = (Blocking){.width = 1, .height = 1, .fixed_bytes = table_bytes};
        fit_blocking(blocking, &page->image, &page->meaning);
        if (page->mask.layout.chunks)
            fit_blocking(blocking, &page->mask, &mask_meaning);
    }
}

static bool open_tiff(Reader *reader, Error *error)
{
    TiffReader *state = reader->state = ALLOCATE(TiffReader, 1, error);
    if (!state || !(state->workers = ALLOCATE(WorkerDecoders, reader->options.workers, error)) ||
        !infile_make_seekable(reader->infile, error))
        return false;
    Walk walk = {.directory.infile = reader->infile};
    const bool opened = handle_open_infile(&walk.handle, reader->infile, false, error) &&
                        directory_read_header(&walk.directory, 0, error) &&
                        add_directories(reader, &walk, error);
    handle_close(&walk.handle);
    buffer_free(&walk.directory.entries);
    if (opened)
        choose_blockings(reader);
    return opened && description_interpret(reader, error);
}

/* Reading */

static void release_decoders(const Reader *reader)
{
    TiffReader *state = reader->state;
    for (int layer = 0; layer < LAYERS; layer++) {
        for (; state->stream_counts[layer] > 0; state->stream_counts[layer]--)
            cursor_close(&state->streams[layer][state->stream_counts[layer] - 1]);
        free(state->streams[layer]);
        state->streams[layer] = NULL;
    }
    for (int i = 0; state->workers && i < reader->options.workers; i++) {
        cursor_close(&state->workers[i].cursors[IMAGE]);
        cursor_close(&state->workers[i].cursors[MASK]);
        buffer_free(&state->workers[i].scratch);
    }
}

static bool select_page(Reader *reader, Error *error)
{
    TiffReader *state = reader->state;
    const TiffPage *page = page_at(reader, reader->current_page);
    release_decoders(reader);
    for (int i = 0; i < LAYERS; i++) {
        const TiffLayer *layer = i == MASK ? &page->mask : &page->image;
        if (!layer->streamed)
            continue;
        state->streams[i] = ALLOCATE(Cursor, layout_planes(&layer->layout), error);
        if (!state->streams[i])
            return false;
        state->stream_counts[i] = layout_planes(&layer->layout);
    }
    return true;
}

static Decoder decoder_for(const Reader *reader, int worker, int layer)
{
    const TiffReader *state = reader->state;
    const TiffPage *page = page_at(reader, reader->current_page);
    WorkerDecoders *own = &state->workers[worker];
    return (Decoder){layer == MASK ? &page->mask : &page->image,
                     layer == MASK ? &mask_meaning : &page->meaning, reader->infile,
                     state->streams[layer] ? state->streams[layer] : &own->cursors[layer], &own->scratch};
}

/* With a palette, that is its first colour. */
static void fill_sparse_with_stored_zero(const TiffPage *page, int64_t x, int64_t y, const View *channels)
{
    fill_sparse_chunks(&page->image.layout, x, y, channels, 0);
    TiffLayout indices = page->image.layout;
    indices.samples = 1;
    for (int plane = 0; page->meaning.palette && plane < 3; plane++) {
        const View primary = view_planes(*channels, plane, 1);
        fill_sparse_chunks(&indices, x, y, &primary, page->meaning.palette[plane]);
    }
}

static bool read_area(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const Raster *raster = &reader->pages[reader->current_page].raster;
    const TiffPage *page = page_at(reader, reader->current_page);
    const View channels = view_planes(*into, 0, raster->channels + page->meaning.hides_index);
    const Decoder image = decoder_for(reader, worker, IMAGE);
    if (!decode_area(&image, x, y, &channels, error))
        return false;
    if (page->meaning.ycbcr)
        convert_ycbcr(page->meaning.ycbcr, &channels);
    fill_sparse_with_stored_zero(page, x, y, &channels);
    page_flip_channels(raster, page->first_flipped, page->flipped_bits, &channels);
    if (raster->marking.has_nodata)
        fill_sparse_chunks(&page->image.layout, x, y, &channels, raster->marking.nodata);
    if (!page->mask.layout.chunks)
        return true;
    const View shown = view_planes(*into, raster->channels, 1);
    const Decoder mask = decoder_for(reader, worker, MASK);
    fill_sparse_chunks(&page->mask.layout, x, y, &shown, 0);
    return decode_area(&mask, x, y, &shown, error);
}

static void close_tiff(Reader *reader)
{
    TiffReader *state = reader->state;
    if (!state)
        return;
    release_decoders(reader);
    for (int64_t i = 0; i < reader->page_count; i++)
        page_free(page_at(reader, i));
    free(state->workers);
    free(state);
}

const FormatReader tiff_reader = {
    .open = open_tiff, .select_page = select_page, .read = read_area, .close = close_tiff};
