/* Reads and writes NumPy arrays of shape (H, W) or (H, W, C). */
#include "io/format.h"
#include "io/raw.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef enum { NPY_AS_SAMPLES, NPY_BOOL, NPY_HALF, NPY_INT64, NPY_UINT64 } NpyStorage;

typedef struct {
    Raster raster;
    NpyStorage storage;
    bool big_endian, fortran_order;
    bool has_channel_axis; /* even if it is of length 1 */
} NpyHeader;

#define BLANKS " \t\r\n"
#define MOST_DICTIONARY_BYTES (64 * KIB)

static const char *const type_codes[] = {"u1", "i1", "u2", "i2", "u4",
                                         "i4", "f4", "f8", "f2"}; /* by SampleType */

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

static bool set_type(NpyHeader *header, const char *code, Error *error)
{
    static const struct {
        const char *code;
        NpyStorage storage;
        SampleType type;
    } converted[] = {{"b1", NPY_BOOL, SAMPLE_U8},
                     {"f2", NPY_HALF, SAMPLE_F32},
                     {"i8", NPY_INT64, SAMPLE_F64},
                     {"u8", NPY_UINT64, SAMPLE_F64}};
    for (size_t n = 0; n < COUNT_OF(converted); n++)
        if (strcmp(code, converted[n].code) == 0) {
            header->storage = converted[n].storage;
            header->raster.type = converted[n].type;
            return true;
        }
    for (SampleType type = 0; type < COUNT_OF(type_codes); type++)
        if (strcmp(code, type_codes[type]) == 0) {
            header->raster.type = type;
            return true;
        }
    const char *what = code[0] == 'c' ? "complex" : code[0] == 'f' ? "extended-precision" : "non-numeric";
    return FAIL(error, "%s samples ('%s') are not supported; save the array with .astype(float)", what, code);
}

static bool parse_type(const char *value, NpyHeader *header, Error *error)
{
    if (*value == '[')
        return FAIL(error, "structured arrays are not supported; save one field");
    char code[8] = "";
    if ((*value != '\'' && *value != '"') || !value[1])
        return fail_corrupt(error);
    const char order = value[1];
    header->big_endian = order == '>' || (order != '<' && HOST_IS_BIG_ENDIAN);
    if (sscanf(value + (strchr("<>|=", order) ? 2 : 1), "%7[a-zA-Z0-9]", code) != 1)
        return fail_corrupt(error);
    return set_type(header, code, error);
}

static bool parse_shape(const char *value, NpyHeader *header, Error *error)
{
    if (*value++ != '(')
        return fail_corrupt(error);
    int64_t lengths[] = {1, 1, 1};
    size_t axes = 0;
    for (value += strspn(value, BLANKS); isdigit((unsigned char)*value); axes++) {
        char *end = NULL;
        lengths[axes % COUNT_OF(lengths)] = strtoll(value, &end, 10);
        value = end + strspn(end, "L," BLANKS); /* Python 2 wrote 480L */
    }
    if (*value != ')')
        return fail_corrupt(error);
    if (axes != 2 && axes != 3)
        return FAIL(error, "the array is %zu-dimensional; reshape it to (H, W) or (H, W, C)", axes);
    header->raster.height = lengths[0];
    header->raster.width = lengths[1];
    header->raster.channels = (int)min64(lengths[2], INT_MAX);
    header->raster.colour = lengths[2] == 3 ? COLOUR_RGB : COLOUR_GREY;
    header->has_channel_axis = axes == 3;
    return true;
}

static bool parse_dictionary(const char *dictionary, NpyHeader *header, Error *error)
{
    const char *order = value_of(dictionary, "fortran_order");
    *header = (NpyHeader){.fortran_order = strncmp(order, "True", 4) == 0};
    if (!header->fortran_order && strncmp(order, "False", 5) != 0)
        return fail_corrupt(error);
    return parse_type(value_of(dictionary, "descr"), header, error) &&
           parse_shape(value_of(dictionary, "shape"), header, error);
}

/* A magic string, a length and a Python dictionary. */
static bool read_header(Infile *infile, NpyHeader *header, Error *error)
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
                    parse_dictionary(dictionary, header, error);
    free(dictionary);
    return ok;
}

static bool write_header(Outfile *outfile, const Raster *raster, bool has_channel_axis, Error *error)
{
    enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 }; /* a multiple of 64 that holds the longest dictionary */
    char channels[16] = "", dictionary[HEADER_BYTES - PREFIX_BYTES];
    if (has_channel_axis)
        snprintf(channels, sizeof channels, ", %d", raster->channels);
    const char order = sample_bytes(raster->type) == 1 ? '|' : HOST_IS_BIG_ENDIAN ? '>' : '<';
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '%c%s', 'fortran_order': False, 'shape': (%d, %d%s), }", order,
             type_codes[raster->type], (int)raster->height, (int)raster->width, channels);
    char text[HEADER_BYTES + 1] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, sizeof dictionary, 0};
    snprintf(text + PREFIX_BYTES, sizeof dictionary + 1, "%-*s\n", (int)sizeof dictionary - 1, dictionary);
    return outfile_write(outfile, text, HEADER_BYTES, error);
}

/* In Fortran order each column of a rectangle is a read of its own, so flat rectangles are dear. */
#define FORTRAN_BLOCK_HEIGHT 128

typedef struct {
    NpyHeader header;
    RawLayout layout;
} NpyReader;

static SampleType stored_type(const NpyHeader *header)
{
    return header->storage == NPY_HALF ? SAMPLE_U16 : header->raster.type;
}

static bool open_npy(Reader *reader, Error *error)
{
    NpyReader *npy = reader->state = ALLOCATE(NpyReader, 1, error);
    if (!npy || !read_header(reader->infile, &npy->header, error))
        return false;
    InputPage *page = reader_add_page(reader, &npy->header.raster, error);
    if (!page || (npy->header.fortran_order && !infile_make_seekable(reader->infile, error)))
        return false;
    page->holds_integers = npy->header.storage == NPY_INT64 || npy->header.storage == NPY_UINT64;
    if (page->holds_integers && !reader->options.takes_64_bit_integers)
        return FAIL(error, "64-bit integer samples are not supported; save the array with .astype(float)");
    Raster stored = page->raster;
    stored.type = stored_type(&npy->header);
    RawLayout *layout = &npy->layout;
    *layout = raw_interleaved(&stored, infile_position(reader->infile));
    layout->swapped = npy->header.big_endian != HOST_IS_BIG_ENDIAN;
    page->blocking = raw_read_blocking(&stored, infile_size(reader->infile) >= 0);
    if (npy->header.fortran_order) {
        layout->y_stride = sample_bytes(stored.type);
        layout->x_stride = layout->y_stride * stored.height;
        layout->plane_stride = layout->x_stride * stored.width;
        page->blocking.height = min64(FORTRAN_BLOCK_HEIGHT, stored.height);
    }
    return infile_check_holds(reader->infile, layout->offset, raw_bytes(&stored), error);
}

/* Each stored value stands at the start of its sample's place. */
static void widen(const View *view, NpyStorage storage)
{
    const int64_t width = view->width, step = view->x_stride;
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++) {
            uint8_t *sample = view_line(view, y, plane);
            for (int64_t x = 0; x < width; x++, sample += step)
                if (storage == NPY_BOOL) {
                    *sample = *sample ? UINT8_MAX : 0;
                } else if (storage == NPY_HALF) {
                    uint16_t half;
                    memcpy(&half, sample, sizeof half);
                    *(float *)sample = float_from_half(half);
                } else {
                    uint64_t bits;
                    memcpy(&bits, sample, sizeof bits);
                    *(double *)sample = storage == NPY_INT64 ? (double)(int64_t)bits : (double)bits;
                }
        }
}

static bool read_npy(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)worker;
    const NpyReader *npy = reader->state;
    View stored = *into;
    stored.type = stored_type(&npy->header);
    if (!raw_read(reader->infile, &npy->layout, x, y, &stored, error))
        return false;
    if (npy->header.storage != NPY_AS_SAMPLES)
        widen(into, npy->header.storage);
    return true;
}

static void close_reader(Reader *reader)
{
    free(reader->state);
}

const FormatReader npy_reader = {.open = open_npy, .read = read_npy, .close = close_reader};

static bool prepare_npy(Writer *writer, Error *error)
{
    writer->blockings[0] = raw_write_blocking(&writer->pages[0].raster, outfile_would_seek(writer->path));
    writer->state = ALLOCATE(RawLayout, 1, error);
    return writer->state;
}

static bool begin_npy(Writer *writer, Error *error)
{
    const Raster *raster = &writer->pages[0].raster;
    const Reader *origin = writer->origin;
    const NpyReader *npy = origin && origin->format == FORMAT_NPY ? origin->state : NULL;
    if (!write_header(writer->outfile, raster, raster->channels > 1 || (npy && npy->header.has_channel_axis),
                      error))
        return false;
    *(RawLayout *)writer->state = raw_interleaved(raster, outfile_size(writer->outfile));
    return true;
}

static bool encode_npy(Writer *writer, int worker, Piece *piece, Error *error)
{
    (void)worker;
    return raw_encode(writer->state, piece, error);
}

static bool append_npy(Writer *writer, const Piece *piece, Error *error)
{
    return raw_append(writer->outfile, writer->state, piece, error);
}

static void close_writer(Writer *writer)
{
    free(writer->state);
}

const FormatWriter npy_writer = {
    .prepare = prepare_npy,
    .begin_page = begin_npy,
    .encode = encode_npy,
    .append = append_npy,
    .close = close_writer,
};
