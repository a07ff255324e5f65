/* Makes pages of the directories of a TIFF file, and reads any rectangle of them. */
#include "io/format_table.h"
#include "io/sidecar/sidecar.h"
#include "io/tiff/description.h"
#include "io/tiff/geo.h"

#include <inttypes.h>
#include <string.h>

#define MOST_SHARED_BYTES (64 * MIB) /* of tags that several directories point to */
#define RUN_BYTES (24 * MIB)         /* enough for the rest of a modest run */
#define PAGE_BYTES (int64_t)(sizeof(InputPage) + sizeof(TiffPage))

typedef struct {
    Directory directory;
    int64_t number;
    TiffHandle handle;    /* libtiff reads the layouts, since it knows the mistakes of many writers */
    Buffer model;         /* the entries of the last page's directory, if a like page can be a copy of it */
    int64_t end;          /* of all that has been met in the file */
    int64_t held_bytes;   /* by the pages */
    int64_t needed_bytes; /* 0 until that is more than is allowed; from then on pages are only counted */
} Walk;

static void note_chunks(Walk *walk, TiffLayer *layer)
{
    for (int64_t i = 0; i < layer_chunk_count(layer); i++)
        walk->end =
            max64(walk->end, size_sum(layer->chunks[i].offset + layer->shift, layer->chunks[i].bytes));
    if (layer->codec_bytes > 0) /* each of libtiff's decoders reads all the tags again */
        layer->codec_bytes = size_sum(layer->codec_bytes, 2 * walk->directory.value_bytes);
}

static InputPage *add_page(Reader *reader, const InputPage *like, const TiffPage *page, Error *error)
{
    InputPage *input = reader_add_page(reader, &like->raster, error);
    if (!input)
        return NULL;
    *input = *like;
    input->metadata.native = duplicate(page, sizeof *page, error);
    return input->metadata.native ? input : NULL;
}

static bool add_image(Reader *reader, Walk *walk, Error *error)
{
    TiffPage own = {.number = walk->number};
    if (!layer_describe(&own.image, walk->handle.tiff, error))
        return false;
    const InputPage bare = {.raster = {.width = own.image.width,
                                       .height = own.image.height,
                                       .channels = own.image.samples,
                                       .type = own.image.type}};
    InputPage *input = add_page(reader, &bare, &own, error);
    TiffPage *page = input ? input->metadata.native : NULL;
    if (!page || !layer_find_chunks(&page->image, &walk->handle, error) ||
        !tags_read(&walk->directory, &page->kept, &input->metadata, error))
        return false;
    note_chunks(walk, &page->image);
    walk->held_bytes += (int64_t)sizeof *input + page_bytes(input, page);
    /* The first page is no model, since the sidecars speak of it alone. */
    const Buffer *entries = &walk->directory.entries;
    const bool is_model = reader->page_count > 1 && page->image.access == ACCESS_STORED &&
                          page_bytes(input, NULL) == 0 && input->metadata.text_count == 0;
    return page_interpret(reader, walk->handle.tiff, error) &&
           (!is_model || buffer_append(&walk->model, entries->data, entries->length, error));
}

/* Adds a page like the last, without its texts and profiles. Its chunks lie `shift` bytes after their
 * offsets. */
static bool add_copy(Reader *reader, Walk *walk, int64_t shift, bool is_stacked, Error *error)
{
    InputPage like = reader->pages[reader->page_count - 1];
    TiffPage page = *(TiffPage *)like.metadata.native;
    page.number = walk->number;
    page.is_copy = true;
    page.is_stacked = is_stacked;
    page.image.shift = shift;
    page.kept = is_stacked ? (Exif){0} : page.kept;
    note_chunks(walk, &page.image);
    walk->held_bytes += is_stacked ? 0 : PAGE_BYTES;
    const Raster before = like.raster;
    like.raster.scales = like.raster.offsets = NULL;
    like.metadata.icc_profile = like.metadata.xmp = like.metadata.exif = like.metadata.iptc = (Buffer){0};
    like.metadata.texts = NULL;
    like.metadata.text_count = 0;
    InputPage *input = add_page(reader, &like, &page, error);
    const int64_t bytes = before.channels * (int64_t)sizeof(double);
    return input && (!before.scales || ((input->raster.scales = duplicate(before.scales, bytes, error)) &&
                                        (input->raster.offsets = duplicate(before.offsets, bytes, error))));
}

static bool add_mask(Reader *reader, Walk *walk, Error *error)
{
    TiffHandle *handle = &walk->handle;
    TiffLayer mask;
    if (!layer_describe(&mask, handle->tiff, error))
        return false;
    InputPage *input = reader->page_count > 0 ? &reader->pages[reader->page_count - 1] : NULL;
    TiffPage *page = input ? input->metadata.native : NULL;
    if (!page || page->mask.chunks || mask.width != input->raster.width ||
        mask.height != input->raster.height || mask.samples != 1 || mask.bits > 16)
        return FAIL(error, "a mask page does not match the page before it");
    page->mask = mask;
    page->mask.is_mask = true;
    input->raster.marking.has_mask = true;
    if (!layer_find_chunks(&page->mask, handle, error))
        return false;
    note_chunks(walk, &page->mask);
    return true;
}

/* Whether so many more bytes can be taken. Small needs are left to the planner, which knows the whole. */
static bool has_room(const Reader *reader, Walk *walk, int64_t bytes)
{
    const int64_t needed = walk->held_bytes + bytes, allowed = reader->options.memory_bytes;
    if (walk->needed_bytes > 0 || (allowed > 0 && needed > MIB && needed > allowed))
        walk->needed_bytes =
            max64(walk->needed_bytes, needed + 2 * walk->held_bytes); /* the output's tables too */
    return walk->needed_bytes == 0;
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
    const int parts = layer_planes(first);
    if (planes < 2 || first->access != ACCESS_STORED || layer_chunk_count(first) > parts)
        return true;
    const int64_t start = first->chunks[0].offset;
    const int64_t plane_bytes = size_product(layer_chunk_bytes(first), parts);
    const bool directory_follows = first->directory > start;
    const int64_t room = (directory_follows ? first->directory : infile_size(reader->infile)) - start;
    /* Other programs copy the description along with a single plane. */
    if (room < size_product(plane_bytes, planes))
        return directory_follows || room <= plane_bytes + 1 ||
               FAIL(error, "truncated: the file is too short for its %" PRId64 " planes", planes);
    if (!reader_check_page_count(planes, error))
        return false;
    walk->held_bytes += planes * PAGE_BYTES;
    const bool fits = has_room(reader, walk, 0);
    for (; fits && walk->number < planes; walk->number++)
        if (!add_copy(reader, walk, walk->number * plane_bytes, true, error))
            return false;
    return true;
}

/* Dropping a label or a preview that OME counts among its images would put its numbering out of step. */
static bool is_ome_image(const Reader *reader, int64_t directory)
{
    const TiffPage *first = reader->page_count > 0 ? page_at(reader, 0) : NULL;
    return first && first->dialect == DIALECT_OME && ome_names_directory(page_description(first), directory);
}

static int64_t subfile_type(const Directory *directory)
{
    const bool was_reduced = directory_number(directory, TIFFTAG_OSUBFILETYPE, 0) == OFILETYPE_REDUCEDIMAGE;
    return (int64_t)directory_number(directory, TIFFTAG_SUBFILETYPE, 0) |
           (was_reduced ? FILETYPE_REDUCEDIMAGE : 0);
}

enum { PHOTOSHOP_LAYERS_TAG = 37724 };

/* SubIFDs mostly hold a pyramid, which can be made again. One that cannot be read is nothing to lose. */
static bool has_pictures_below(const Directory *parent)
{
    Directory child = {.infile = parent->infile, .swapped = parent->swapped, .is_big = parent->is_big};
    bool found = false;
    Error ignored;
    for (int i = 0; !found && i < UINT8_MAX; i++) {
        const int64_t offset = (int64_t)directory_number(parent, TIFFTAG_SUBIFD, i);
        if (offset == 0 || !directory_read(&child, offset, &ignored))
            break;
        found = !(subfile_type(&child) & FILETYPE_REDUCEDIMAGE) ||
                directory_number(&child, TIFFTAG_IMAGEWIDTH, 0) >=
                    directory_number(parent, TIFFTAG_IMAGEWIDTH, 0);
    }
    buffer_free(&child.window);
    return found;
}

static bool add_directory(Reader *reader, Walk *walk, Error *error)
{
    const Directory *directory = &walk->directory;
    const int64_t type = subfile_type(directory),
                  table_bytes = directory->chunk_count * (int64_t)sizeof(Chunk);
    if (type & FILETYPE_REDUCEDIMAGE && !is_ome_image(reader, walk->number))
        return true;
    /* libtiff holds a tag twice while it reads it, and so do we. */
    if (!has_room(reader, walk, 3 * directory->value_bytes + 2 * table_bytes)) {
        walk->held_bytes += PAGE_BYTES + table_bytes;
        return true;
    }
    const int64_t strip = (int64_t)directory_number(directory, TIFFTAG_STRIPOFFSETS, 0);
    if (strip > 0 && directory_repeats(directory, &walk->model)) {
        const Chunk model = page_at(reader, reader->page_count - 1)->image.chunks[0];
        return infile_check_holds(reader->infile, strip, model.bytes, error) &&
               add_copy(reader, walk, strip - model.offset, false, error);
    }
    walk->model.length = 0;
    reader->loses_pictures |=
        has_pictures_below(directory) || directory_number(directory, PHOTOSHOP_LAYERS_TAG, 0) != 0;
    handle_close(&walk->handle); /* a used one would walk the whole file to number the directory */
    if (!handle_open_infile(&walk->handle, reader->infile, directory->offset, false, error))
        return false;
    return (type & FILETYPE_MASK ? add_mask : add_image)(reader, walk, error);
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
        walk->end = max64(walk->end, directory->end);
        bytes_left -= directory->count + directory->value_bytes;
        if (bytes_left < 0)
            return FAIL(error, "corrupt TIFF: its directories hold far more than the file does");
        if (!add_directory(reader, walk, error))
            return false;
    }
    if (walk->needed_bytes > 0)
        return true;
    if (reader->page_count == 0)
        return FAIL(error, walk->number
                               ? "its pages are all marked as reduced-resolution copies of another image"
                               : "corrupt TIFF: it has no directory");
    return walk->number > 1 || add_stacked_planes(reader, walk, error);
}

/* Whether another TIFF file begins near this offset. Its own offsets count from its header. */
static bool another_file_follows(Infile *infile, int64_t end)
{
    uint8_t bytes[4 * KIB];
    const int64_t length = min64(infile_size(infile) - end, sizeof bytes);
    Directory first = {.infile = infile};
    Error ignored;
    bool found = false;
    if (length < TIFF_HEADER_BYTES || !infile_read_at(infile, end, bytes, length, &ignored))
        return false;
    for (int64_t i = 0; !found && i + TIFF_HEADER_BYTES <= length; i++)
        found = (memcmp(bytes + i, "II", 2) == 0 || memcmp(bytes + i, "MM", 2) == 0) &&
                format_by_signature(bytes + i, TIFF_HEADER_BYTES, &ignored) == FORMAT_TIFF &&
                directory_read_header(&first, end + i, &ignored) &&
                directory_read(&first, end + i + first.next, &ignored) && first.chunk_count > 0;
    buffer_free(&first.window);
    return found;
}

static bool walk_directories(Reader *reader, Error *error)
{
    Walk walk = {.directory.infile = reader->infile};
    const bool done =
        directory_read_header(&walk.directory, 0, error) && add_directories(reader, &walk, error);
    handle_close(&walk.handle);
    buffer_free(&walk.directory.window);
    buffer_free(&walk.model);
    if (done && walk.needed_bytes > 0) {
        error_set(error, "its tags and its tables of strips or tiles do not fit in memory");
        error->advice = (Advice){REMEDY_MORE_MEMORY, .needed_bytes = walk.needed_bytes + RUN_BYTES};
        return false;
    }
    return done && (!another_file_follows(reader->infile, walk.end) ||
                    FAIL(error, "several TIFF files follow one another; send frames as PNG or PNM, or join "
                                "them with tiffcp"));
}

static int64_t plain_offset(const TiffPage *page)
{
    const TiffLayer *layer = &page->image;
    const bool is_plain = layer_is_raw(layer) && !layer->swapped && layer->int64_kind == INT64_NONE &&
                          !page->flipped_bits && !layer->tiled && layer_chunk_count(layer) == 1 &&
                          layer->chunks->bytes > 0;
    return is_plain ? layer->chunks->offset + layer->shift : 0;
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
        decoder_fit_blocking(&page->image, blocking);
        if (page->mask.samples > 0)
            decoder_fit_blocking(&page->mask, blocking);
        reader->pages[i].plain_offset = plain_offset(page);
    }
}

typedef struct {
    Decoder image, mask; /* of the current page */
} TiffReader;

static bool open_tiff(Reader *reader, Error *error)
{
    if (!infile_make_seekable(reader->infile, error) || !walk_directories(reader, error))
        return false;
    TiffPage *first = page_at(reader, 0);
    if (reader->options.is_mask) {
        first->image.is_mask = true;
        first->flipped_bits = 0;
        reader->pages[0].raster.marking.has_nodata = false;
    }
    choose_blockings(reader);
    const MapGrid grid = geo_grid(&first->kept);
    const char *items =
        layer_needs_unpacking(&first->image) ? NULL : field_text(&first->kept, TIFFTAG_GDAL_METADATA);
    return description_interpret(reader, error) &&
           sidecars_add_to_tags(reader, &grid, gdal_item(items, "NODATA_VALUES"), error);
}

/* Reading */

static bool select_page(Reader *reader, Error *error)
{
    TiffReader *state = reader->state;
    const TiffPage *page = page_at(reader, reader->current_page);
    decoder_close(&state->image);
    decoder_close(&state->mask);
    return decoder_open(&state->image, &page->image, reader->infile, reader->options.workers, error) &&
           decoder_open(&state->mask, &page->mask, reader->infile, reader->options.workers, error);
}

/* Where there is a nodata value, it is what sparse chunks hold. */
static void mark_sparse_chunks(const TiffLayer *layer, const Marking *marking, int64_t x, int64_t y,
                               const View *into)
{
    for (ChunkVisit visit = {0}; layer_next_chunk(layer, x, y, into, &visit);) {
        const View marks = layer->hides_index
                               ? view_planes(visit.part, into->planes - 1, 1)
                               : view_planes(visit.part, visit.plane, layer_chunk_samples(layer));
        if (layer->chunks[visit.chunk].bytes == 0)
            view_fill(&marks, layer->hides_index ? 0 : marking->nodata);
    }
}

static bool read_area(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const TiffReader *state = reader->state;
    const Raster *raster = &reader->pages[reader->current_page].raster;
    const TiffPage *page = page_at(reader, reader->current_page);
    const View channels = view_planes(*into, 0, raster->channels + page->image.hides_index);
    if (!decoder_read(&state->image, worker, x, y, &channels, error))
        return false;
    view_convert_int64(&channels, page->image.int64_kind);
    flip_channels(raster, page->first_flipped, page->flipped_bits, &channels);
    if (raster->marking.has_nodata || page->image.hides_index)
        mark_sparse_chunks(&page->image, &raster->marking, x, y, &channels);
    const View shown = view_planes(*into, into->planes - 1, 1);
    return decoder_read(&state->mask, worker, x, y, &shown, error);
}

static void close_tiff(Reader *reader)
{
    TiffReader *state = reader->state;
    decoder_close(&state->image);
    decoder_close(&state->mask);
    for (int64_t i = 0; i < reader->page_count && page_at(reader, i); i++) {
        TiffPage *page = page_at(reader, i);
        if (!page->is_copy) {
            free(page->image.chunks);
            free(page->image.palette);
            exif_free(&page->kept);
        }
        free(page->mask.chunks);
        free(page);
    }
}

const FormatReader tiff_reader = {.state_bytes = sizeof(TiffReader),
                                  .open = open_tiff,
                                  .select_page = select_page,
                                  .read = read_area,
                                  .close = close_tiff};
