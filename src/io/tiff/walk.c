/* Walks along the directories of a TIFF file, and makes pages of them. */
#include "io/format_table.h"
#include "io/tiff/imagej.h"
#include "io/tiff/ome.h"
#include "io/tiff/page.h"
#include "io/tiff/tags.h"

#include <inttypes.h>
#include <string.h>

#define MOST_SHARED_BYTES (64 * MIB) /* of tags that several directories point to */
#define RUN_BYTES (24 * MIB)         /* enough for the rest of a modest run */
#define PAGE_BYTES (int64_t)(sizeof(InputPage) + sizeof(TiffPage))

static FileFacts read_description(const TiffPage *first)
{
    FileFacts facts = {description_dialect(page_description(first)), .scale = 1};
    if (facts.dialect == DIALECT_IMAGEJ)
        imagej_value_scale(page_description(first), &facts.scale, &facts.offset);
    return facts;
}

typedef struct {
    Directory directory;
    int64_t number;
    TiffHandle handle;    /* libtiff reads the layouts, since it knows the mistakes of many writers */
    Buffer model;         /* the entries of the handle's directory, if it is a page of uncompressed samples */
    int64_t end;          /* of all that has been met in the file */
    int64_t held_bytes;   /* by the pages */
    int64_t needed_bytes; /* 0 until that is more than is allowed; from then on pages are only counted */
} Walk;

typedef enum { OWN_DIRECTORY, REPEATED_DIRECTORY, NO_DIRECTORY } PageKind;

static void note_chunks(Walk *walk, TiffLayer *layer)
{
    for (int64_t i = 0; i < layout_chunk_count(&layer->layout); i++)
        walk->end = max64(walk->end, size_sum(layer->layout.chunks[i].offset, layer->layout.chunks[i].bytes));
    if (layer->codec_bytes > 0) /* each of libtiff's decoders reads all the tags again */
        layer->codec_bytes = size_sum(layer->codec_bytes, 2 * walk->directory.value_bytes);
}

/* Pages after the first mostly have no tags but numbers, which need not be read again. */
static bool read_tags(Reader *reader, const Walk *walk, PageKind kind, Error *error)
{
    InputPage *input = &reader->pages[reader->page_count - 1];
    TiffPage *page = input->metadata.native;
    if (kind == OWN_DIRECTORY || page_at(reader, reader->page_count - 2)->kept.count > 0 ||
        page_bytes(input - 1, NULL) > 0)
        return tags_read(&walk->directory, page->is_stacked, &page->kept, &input->metadata, error);
    input->metadata = input[-1].metadata;
    input->metadata.native = page;
    return true;
}

/* Unless it has its own directory, the page is like the one before and lies `shift` bytes after it. */
static bool add_page(Reader *reader, Walk *walk, PageKind kind, int64_t shift, Error *error)
{
    TiffLayer image;
    if (kind != OWN_DIRECTORY)
        image = page_at(reader, reader->page_count - 1)->image;
    else if (!layer_describe(&image, &walk->handle, error))
        return false;
    const Raster raster = {.width = image.layout.width,
                           .height = image.layout.height,
                           .channels = image.layout.samples,
                           .type = image.type};
    InputPage *input = reader_add_page(reader, &raster, error);
    TiffPage *page = input ? ALLOCATE(TiffPage, 1, error) : NULL;
    if (!page)
        return false;
    *page = (TiffPage){.number = walk->number, .image = image, .is_stacked = kind == NO_DIRECTORY};
    input->metadata.native = page;
    if (!(kind == OWN_DIRECTORY ? layer_find_chunks(&page->image, &walk->handle, error)
                                : layer_shift(&page->image, shift, reader->infile, error)) ||
        !read_tags(reader, walk, kind, error))
        return false;
    const bool is_first = reader->page_count == 1;
    page->file = is_first ? read_description(page) : page_at(reader, 0)->file;
    note_chunks(walk, &page->image);
    walk->held_bytes += (int64_t)sizeof *input + page_bytes(input, page);
    return page_interpret(page, input, walk->handle.tiff, is_first ? reader->sidecars : NULL, error);
}

static bool add_mask(Reader *reader, Walk *walk, Error *error)
{
    TiffHandle *handle = &walk->handle;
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
    walk->held_bytes += planes * PAGE_BYTES;
    const bool fits = has_room(reader, walk, 0);
    for (; fits && walk->number < planes; walk->number++)
        if (!add_page(reader, walk, NO_DIRECTORY, plane_bytes, error))
            return false;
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
    if (directory_repeats(directory, &walk->model)) {
        const int64_t before = page_at(reader, reader->page_count - 1)->image.layout.chunks[0].offset;
        return add_page(reader, walk, REPEATED_DIRECTORY,
                        (int64_t)directory_number(directory, TIFFTAG_STRIPOFFSETS, 0) - before, error);
    }
    walk->model.length = 0;
    reader->loses_pictures |= has_pictures_below(directory);
    handle_close(&walk->handle); /* a used one would walk the whole file to number the directory */
    if (!handle_open_infile(&walk->handle, reader->infile, directory->offset, false, error))
        return false;
    if (type & FILETYPE_MASK)
        return add_mask(reader, walk, error);
    return add_page(reader, walk, OWN_DIRECTORY, 0, error) &&
           (page_at(reader, reader->page_count - 1)->image.access != ACCESS_STORED ||
            buffer_append(&walk->model, directory->entries.data, directory->entries.length, error));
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

bool walk_directories(Reader *reader, Error *error)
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
