/* Reads and writes NumPy arrays. Their axes are named by letters: y and x span a page, c is its channels, and
 * t and z count the pages. */
#include "io/format.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define MOST_DICTIONARY_BYTES (64 * KIB)

/* Where y runs faster than x, each column of a rectangle is a system call, so flat rectangles are dear. */
#define COLUMN_BLOCK_HEIGHT 128

enum { MOST_AXES = 5 };
enum { HEADER_BYTES = 128 }; /* of an output: a multiple of 64 that holds the longest dictionary */

typedef struct {
    char code[3];
    SampleType type; /* once it is read */
    Int64Kind int64;
} NpyType;

/* The first ones are by SampleType. */
static const NpyType npy_types[] = {
    {"u1", .type = SAMPLE_U8},  {"i1", .type = SAMPLE_I8},        {"u2", .type = SAMPLE_U16},
    {"i2", .type = SAMPLE_I16}, {"u4", .type = SAMPLE_U32},       {"i4", .type = SAMPLE_I32},
    {"f4", .type = SAMPLE_F32}, {"f8", .type = SAMPLE_F64},       {"f2", .type = SAMPLE_F32},
    {"b1", .type = SAMPLE_U8},  {"i8", SAMPLE_F64, INT64_SIGNED}, {"u8", SAMPLE_F64, INT64_UNSIGNED}};

typedef struct {
    int rank;
    char letters[MOST_AXES + 1];
    int64_t lengths[MOST_AXES];
    const NpyType *storage;
    bool big_endian, fortran_order;
    int64_t offset, bytes;      /* of the samples */
    int64_t strides[MOST_AXES]; /* in bytes */
    /* If pages are interleaved sample by sample, this many samples follow one another at each pixel. The
     * strides then describe a temporary copy in which the pages lie apart. Otherwise 1. */
    int64_t interleaving;
} Array;

static SampleType stored_type(const Array *array)
{
    return array->storage == &npy_types[SAMPLE_F16] ? SAMPLE_F16 : array->storage->type;
}

/* The header */

static bool fail_corrupt(Error *error)
{
    return FAIL(error, "corrupt NPY header");
}

/* What stands after the key and its colon, or "". */
static const char *value_of(const char *dictionary, const char *key)
{
    const char *found = strstr(dictionary, key);
    if (!found)
        return "";
    const char *after = found + strlen(key);
    after += strspn(after, "'\"" BLANKS);
    return *after == ':' ? after + 1 + strspn(after + 1, BLANKS) : "";
}

static bool parse_type(const char *value, Array *array, Error *error)
{
    if (*value == '[')
        return FAIL(error, "structured arrays are not supported; save one field");
    char code[8] = "";
    if (sscanf(value, "%*['\"<>|=]%7[a-zA-Z0-9]", code) != 1)
        return fail_corrupt(error);
    const char order = value[1];
    array->big_endian = order == '>' || (order != '<' && HOST_IS_BIG_ENDIAN);
    for (array->storage = npy_types; array->storage < npy_types + COUNT_OF(npy_types); array->storage++)
        if (strcmp(code, array->storage->code) == 0)
            return true;
    const char *what = code[0] == 'c' ? "complex" : code[0] == 'f' ? "extended-precision" : "non-numeric";
    return FAIL(error, "%s samples ('%s') are not supported; save the array with .astype(float)", what, code);
}

static bool parse_shape(const char *value, Array *array, Error *error)
{
    if (*value++ != '(')
        return fail_corrupt(error);
    for (value += strspn(value, BLANKS); isdigit((unsigned char)*value); array->rank++) {
        char *end = NULL;
        array->lengths[array->rank % MOST_AXES] = strtoll(value, &end, 10);
        value = end + strspn(end, "L," BLANKS); /* Python 2 wrote 480L */
    }
    if (*value != ')')
        return fail_corrupt(error);
    return (array->rank >= 1 && array->rank <= MOST_AXES) ||
           FAIL(error, "the array has %d axes; reshape it to have from 1 to 5", array->rank);
}

static bool parse_dictionary(const char *dictionary, Array *array, Error *error)
{
    const char *order = value_of(dictionary, "fortran_order");
    array->fortran_order = strncmp(order, "True", 4) == 0;
    if (!array->fortran_order && strncmp(order, "False", 5) != 0)
        return fail_corrupt(error);
    return parse_type(value_of(dictionary, "descr"), array, error) &&
           parse_shape(value_of(dictionary, "shape"), array, error);
}

/* A magic string, a length and a Python dictionary. */
static bool read_header(Infile *infile, Array *array, Error *error)
{
    uint8_t start[8], size[4] = {0};
    if (!infile_read(infile, start, sizeof start, error))
        return false;
    const int version = start[6];
    if (version < 1 || version > 3)
        return FAIL(error, "NPY version %d is not supported", version);
    if (!infile_read(infile, size, version == 1 ? 2 : 4, error))
        return false;
    const int64_t length = size[0] | size[1] << 8 | size[2] << 16 | (int64_t)size[3] << 24;
    if (length > MOST_DICTIONARY_BYTES)
        return fail_corrupt(error);
    char *dictionary = allocate(length + 1, 1, error);
    const bool ok = dictionary && infile_read(infile, dictionary, length, error) &&
                    parse_dictionary(dictionary, array, error);
    free(dictionary);
    return ok;
}

/* For samples in C order and this machine's byte order. */
static bool write_header(Outfile *outfile, const Array *array, Error *error)
{
    enum { PREFIX_BYTES = 10 };
    char shape[64] = "", dictionary[HEADER_BYTES - PREFIX_BYTES];
    for (int axis = 0, at = 0; axis < array->rank; axis++)
        at += snprintf(shape + at, sizeof shape - (size_t)at, "%s%d%s", axis ? ", " : "",
                       (int)array->lengths[axis], array->rank == 1 ? "," : "");
    const char order = sample_bytes(stored_type(array)) == 1 ? '|' : HOST_IS_BIG_ENDIAN ? '>' : '<';
    snprintf(dictionary, sizeof dictionary, "{'descr': '%c%.2s', 'fortran_order': False, 'shape': (%.50s), }",
             order, array->storage->code, shape);
    char text[HEADER_BYTES + 1] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, sizeof dictionary, 0};
    snprintf(text + PREFIX_BYTES, sizeof dictionary + 1, "%-*s\n", (int)sizeof dictionary - 1, dictionary);
    return outfile_write(outfile, text, HEADER_BYTES, error);
}

/* Where the samples lie */

static int64_t along(const Array *array, char letter, const int64_t *values, int64_t if_absent)
{
    const char *found = strchr(array->letters, letter);
    return found ? values[found - array->letters] : if_absent;
}

static bool counts_pages(char letter)
{
    return letter == 't' || letter == 'z';
}

static void lay_out(Array *array)
{
    int fastest[MOST_AXES] = {0}, inner = 0; /* `inner` axes run faster than both y and x */
    for (int n = 0; n < array->rank; n++)
        fastest[n] = array->fortran_order ? n : array->rank - 1 - n;
    int64_t inner_samples = 1;
    array->interleaving = 1;
    for (; !strchr("yx", array->letters[fastest[inner]]); inner++)
        inner_samples = size_product(inner_samples, array->lengths[fastest[inner]]);
    for (int n = 0; n < inner; n++)
        if (counts_pages(array->letters[fastest[n]]) && array->lengths[fastest[n]] > 1)
            array->interleaving = inner_samples;
    array->bytes = sample_bytes(stored_type(array));
    for (int n = 0; n < array->rank; n++) {
        const int axis = fastest[(n + (array->interleaving > 1 ? inner : 0)) % array->rank];
        array->strides[axis] = array->bytes;
        array->bytes = size_product(array->bytes, array->lengths[axis]);
    }
}

static RawLayout page_layout(const Array *array, int64_t page)
{
    RawLayout layout = {.offset = array->offset,
                        .x_stride = along(array, 'x', array->strides, 0),
                        .y_stride = along(array, 'y', array->strides, array->bytes),
                        .plane_stride = along(array, 'c', array->strides, array->bytes),
                        .swapped = array->big_endian != HOST_IS_BIG_ENDIAN};
    for (int axis = array->rank - 1; axis >= 0; axis--)
        if (counts_pages(array->letters[axis])) {
            layout.offset += page % array->lengths[axis] * array->strides[axis];
            page /= array->lengths[axis];
        }
    return layout;
}

/* Whether pages, rows and pixels come in the order in which a pipe can carry them. */
static bool is_sequential(const Array *array)
{
    const char *within_page = array->letters + strspn(array->letters, "tz");
    return !array->fortran_order && strstr("yxc", within_page);
}

static Blocking with_tall_blocks(Blocking blocking, const Array *array, int64_t height)
{
    const RawLayout layout = page_layout(array, 0);
    if (layout.y_stride < layout.x_stride)
        blocking.height = min64(COLUMN_BLOCK_HEIGHT, height);
    if (array->interleaving > 1)
        blocking.fixed_bytes = RAW_TRANSPOSE_BYTES;
    return blocking;
}

/* Reading */

typedef struct {
    Array array;
    Infile *apart; /* the copy of an array whose pages are interleaved */
} NpyReader;

static bool name_axes(Array *array, const ReadOptions *options, Error *error)
{
    const int64_t height = array->lengths[0], last = array->lengths[2];
    const bool may_be_channels = options->is_kernel ? last <= 4 && last < height : last <= 4 || last < height;
    const char *letters = options->axes                            ? options->axes
                          : array->rank < 3                        ? &"yx"[2 - array->rank]
                          : array->rank == 3 && may_be_channels    ? "yxc"
                          : array->rank == 3 && options->is_kernel ? "zyx"
                                                                   : NULL;
    if (!letters && options->is_kernel)
        return FAIL(error, "the array has %d axes, and a kernel has at most 3", array->rank);
    if (!letters)
        return FAIL_ADVISING(error, REMEDY_NAME_AXES,
                             "the array's shape does not tell which of its %d axes span the image",
                             array->rank);
    if (array->rank == 2) /* one plane of such a stack, as a mask may be */
        letters = strchr(letters, 'y') < strchr(letters, 'x') ? "yx" : "xy";
    if (strlen(letters) != (size_t)array->rank)
        return FAIL_ADVISING(error, REMEDY_NAME_AXES, "the array has %d axes, and %s names %zu", array->rank,
                             letters, strlen(letters));
    memcpy(array->letters, letters, (size_t)array->rank);
    return true;
}

static int64_t plain_offset(const Array *array, const Raster *raster, int64_t page)
{
    const RawLayout layout = page_layout(array, page), plain = raw_interleaved(raster, 0);
    const bool is_plain = array->storage == &npy_types[raster->type] && array->interleaving == 1 &&
                          !layout.swapped && layout.x_stride == plain.x_stride &&
                          layout.y_stride == plain.y_stride;
    return is_plain ? layout.offset : 0;
}

static bool add_pages(Reader *reader, const Array *array, Error *error)
{
    const int64_t channels = along(array, 'c', array->lengths, 1);
    const Raster raster = {.width = along(array, 'x', array->lengths, 1),
                           .height = along(array, 'y', array->lengths, 1),
                           .channels = (int)min64(channels, INT_MAX),
                           .type = array->storage->type,
                           .colour = channels == 3 ? COLOUR_RGB : COLOUR_GREY};
    char letters[MOST_AXES] = "";
    int64_t lengths[MOST_AXES] = {0}, count = 1;
    for (int axis = 0, n = 0; axis < array->rank; axis++)
        if (counts_pages(array->letters[axis])) {
            letters[n] = array->letters[axis];
            count = size_product(count, lengths[n++] = array->lengths[axis]);
        }
    const bool seekable = infile_size(reader->infile) >= 0 || !is_sequential(array);
    if (!reader_check_page_count(count, error))
        return false;
    for (int64_t n = 0; n < count; n++) {
        InputPage *page = reader_add_page(reader, &raster, error);
        if (!page)
            return false;
        page->holds_integers = array->storage->int64;
        page->plain_offset = plain_offset(array, &raster, n);
        page->blocking = with_tall_blocks(raw_read_blocking(&raster, seekable), array, raster.height);
    }
    reader_set_places(reader, 0, letters, lengths);
    return true;
}

/* numpy.save may have been called several times on one file. */
static bool check_is_alone(Reader *reader, Error *error)
{
    const Array *array = &((const NpyReader *)reader->state)->array;
    char next[6] = "";
    return infile_seek(reader->infile, array->offset + array->bytes, error) &&
           infile_peek(reader->infile, next, sizeof next, error) >= 0 &&
           (memcmp(next, "\x93NUMPY", sizeof next) != 0 ||
            FAIL(error, "holds several arrays, one after the other; save them as one"));
}

static bool open_npy(Reader *reader, Error *error)
{
    NpyReader *npy = reader->state;
    if (!read_header(reader->infile, &npy->array, error) || !name_axes(&npy->array, &reader->options, error))
        return false;
    Array *array = &npy->array;
    array->offset = infile_position(reader->infile);
    lay_out(array);
    return add_pages(reader, array, error) &&
           (is_sequential(array) || infile_make_seekable(reader->infile, error)) &&
           infile_check_holds(reader->infile, array->offset, array->bytes, error);
}

static bool select_npy(Reader *reader, Error *error)
{
    NpyReader *npy = reader->state;
    const Array *array = &npy->array;
    if (array->interleaving == 1 || npy->apart)
        return true;
    const int64_t pixels = array->bytes / sample_bytes(stored_type(array)) / array->interleaving;
    Outfile *copy = outfile_open(NULL, error);
    if (copy && raw_transpose(copy, reader->infile, array->offset, stored_type(array), pixels,
                              array->interleaving, error))
        npy->apart = outfile_reread(copy, error);
    outfile_close(copy);
    return npy->apart;
}

/* Of booleans or halves. Each stored value stands at the start of its sample's place. */
static void widen(View view)
{
    for (int64_t y = 0; y < view.height; y++)
        for (int plane = 0; plane < view.planes; plane++) {
            uint8_t *sample = view_line(&view, y, plane);
            for (int64_t x = 0; x < view.width; x++, sample += view.x_stride)
                if (view.type == SAMPLE_U8) {
                    *sample = *sample ? UINT8_MAX : 0;
                } else {
                    uint16_t half;
                    memcpy(&half, sample, sizeof half);
                    *(float *)sample = float_from_half(half);
                }
        }
}

static bool read_npy(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)worker;
    const NpyReader *npy = reader->state;
    const RawLayout layout = page_layout(&npy->array, reader->current_page);
    View stored = *into;
    stored.type = stored_type(&npy->array);
    if (!raw_read(npy->apart ? npy->apart : reader->infile, &layout, x, y, &stored, error))
        return false;
    if (stored.type == SAMPLE_F16 || npy->array.storage->code[0] == 'b')
        widen(*into);
    view_convert_int64(into, npy->array.storage->int64);
    return true;
}

static void close_reader(Reader *reader)
{
    infile_close(((NpyReader *)reader->state)->apart);
}

const FormatReader npy_reader = {.state_bytes = sizeof(NpyReader),
                                 .open = open_npy,
                                 .select_page = select_npy,
                                 .read = read_npy,
                                 .finish = check_is_alone,
                                 .close = close_reader};

/* Writing */

typedef struct {
    Array array;
    Outfile *apart; /* holds the pages until they can be interleaved */
} NpyWriter;

static bool check_pages_alike(const Writer *writer, Error *error)
{
    const Raster *first = &writer->pages[0].raster;
    for (int64_t n = 1; n < writer->page_count; n++) {
        const Raster *raster = &writer->pages[n].raster;
        if (raster->width != first->width || raster->height != first->height ||
            raster->channels != first->channels || raster->type != first->type)
            return FAIL(error, "NPY cannot hold pages that differ in size or type; write TIFF instead");
    }
    return true;
}

/* An array keeps its axes. Other images become ([pages,] height, width[, channels]). */
static void shape_output(Array *array, const Writer *writer)
{
    const Raster *raster = &writer->pages[0].raster;
    const Reader *origin = writer->origin;
    *array = (Array){.storage = &npy_types[raster->type],
                     .big_endian = HOST_IS_BIG_ENDIAN,
                     .lengths = {writer->page_count}};
    snprintf(array->letters, sizeof array->letters, "%syx%s", writer->page_count > 1 ? "z" : "",
             raster->channels > 1 ? "c" : "");
    const NpyReader *source = origin && origin->format == FORMAT_NPY ? origin->state : NULL;
    if (source && (source->array.rank > 1 || raster->height == 1)) {
        memcpy(array->letters, source->array.letters, sizeof array->letters);
        memcpy(array->lengths, source->array.lengths, sizeof array->lengths);
    }
    for (char letter; (letter = array->letters[array->rank]); array->rank++)
        if (letter == 'y' || letter == 'x' || letter == 'c')
            array->lengths[array->rank] = letter == 'y'   ? raster->height
                                          : letter == 'x' ? raster->width
                                                          : raster->channels;
    lay_out(array);
}

static bool prepare_npy(Writer *writer, Error *error)
{
    NpyWriter *npy = writer->state;
    if (!check_pages_alike(writer, error))
        return false;
    shape_output(&npy->array, writer);
    const Raster *raster = &writer->pages[0].raster;
    const bool seekable = !is_sequential(&npy->array) || outfile_would_seek(writer->path);
    for (int64_t n = 0; n < writer->page_count; n++)
        writer->blockings[n] =
            with_tall_blocks(raw_write_blocking(raster, seekable), &npy->array, raster->height);
    return true;
}

static bool begin_npy(Writer *writer, Error *error)
{
    NpyWriter *npy = writer->state;
    Array *array = &npy->array;
    array->offset = HEADER_BYTES;
    writer->layout = page_layout(array, writer->current_page);
    return writer->current_page > 0 ||
           ((is_sequential(array) || outfile_make_seekable(writer->outfile, error)) &&
            write_header(writer->outfile, array, error) &&
            (array->interleaving == 1 || (npy->apart = outfile_open(NULL, error))));
}

static bool append_npy(Writer *writer, const Piece *piece, Error *error)
{
    const NpyWriter *npy = writer->state;
    return raw_append(npy->apart ? npy->apart : writer->outfile, &writer->layout, piece, error);
}

static bool finish_npy(Writer *writer, Error *error)
{
    const NpyWriter *npy = writer->state;
    const Array *array = &npy->array;
    if (!npy->apart)
        return true;
    const int64_t pixels = array->bytes / sample_bytes(stored_type(array)) / array->interleaving;
    Infile *pages = outfile_reread(npy->apart, error);
    const bool done = pages && raw_transpose(writer->outfile, pages, array->offset, stored_type(array),
                                             array->interleaving, pixels, error);
    infile_close(pages);
    return done;
}

static void close_writer(Writer *writer)
{
    outfile_close(((NpyWriter *)writer->state)->apart);
}

const FormatWriter npy_writer = {sizeof(NpyWriter), prepare_npy, begin_npy,   NULL,
                                 append_npy,        finish_npy,  close_writer};
