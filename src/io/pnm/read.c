/* Reads PBM, PGM, PPM, PAM and PFM. */
#include "io/format.h"
#include "io/pnm/header.h"

#include <math.h>

#define PIXELS_PER_READ 32768

typedef struct {
    PnmHeader header;
    Infile *spool;    /* the samples of a piped PFM, whose last row comes first */
    int64_t next_row; /* of a plain image */
} PnmReader;

static int64_t bitmap_row_bytes(const PnmHeader *header)
{
    return divide_up(header->raster.width, 8);
}

/* For a plain image, the least that it can take. */
static int64_t stored_bytes(const PnmHeader *header)
{
    if (header->plain)
        return raw_bytes(&header->raster) / sample_bytes(header->raster.type);
    return header->kind == PNM_PBM ? bitmap_row_bytes(header) * header->raster.height
                                   : raw_bytes(&header->raster);
}

static bool describe_page(InputPage *page, PnmHeader *header, Buffer *comments, Error *error)
{
    page->metadata.native = header;
    if (comments->length > 0) {
        comments->data[comments->length - 1] = '\0';
        if (!metadata_add_text(&page->metadata, "Comment", (const char *)comments->data, error))
            return false;
    }
    return header->kind != PNM_PFM || fabs(header->scale) == 1 ||
           page_set_scale(page, 1 / fabs(header->scale), 0, error);
}

static InputPage *add_image(Reader *reader, PnmHeader *header, Error *error)
{
    Buffer comments = {0};
    InputPage *page = pnm_read_header(reader->infile, header, &comments, error)
                          ? reader_add_page(reader, &header->raster, error)
                          : NULL;
    const bool ok = page && describe_page(page, header, &comments, error);
    buffer_free(&comments);
    return ok ? page : NULL;
}

static bool open_pnm(Reader *reader, Error *error)
{
    PnmReader *pnm = reader->state;
    InputPage *page = add_image(reader, &pnm->header, error);
    if (!page)
        return false;
    Infile *infile = reader->infile;
    const PnmHeader *header = &pnm->header;
    const int64_t bytes = stored_bytes(header);
    if (!reader_spool_frames(reader, bytes, error))
        return false;
    if (header->kind == PNM_PFM && infile_size(infile) < 0 &&
        !(infile = pnm->spool = infile_spool_up_to(infile, header->samples_offset + bytes, error)))
        return false;
    page->blocking = raw_read_blocking(&page->raster, infile_size(infile) >= 0 && !header->plain);
    return infile_check_holds(infile, header->samples_offset, bytes, error);
}

static bool read_plain(Reader *reader, int64_t y, const View *into, Error *error)
{
    PnmReader *pnm = reader->state;
    const PnmHeader *header = &pnm->header;
    for (int64_t row = pnm->next_row - y; row < into->height; row++) /* rows before 0 are skipped */
        for (int64_t x = 0; x < into->width; x++)
            for (int plane = 0; plane < into->planes; plane++) {
                int sample = 0;
                if (!pnm_read_plain_sample(reader->infile, header, &sample, error))
                    return false;
                if (row >= 0)
                    sample_put(view_line(into, row, plane) + x * into->x_stride, into->type, 0,
                               header->kind == PNM_PBM ? !sample * UINT8_MAX : sample);
            }
    pnm->next_row = y + into->height;
    return true;
}

/* A set bit is black. */
VECTORISED static void expand_bits(const uint8_t *restrict bits, int64_t bytes, uint8_t *restrict samples)
{
    for (int64_t i = 0; i < bytes; i++)
        for (int bit = 0; bit < 8; bit++)
            samples[8 * i + bit] = bits[i] & 0x80 >> bit ? 0 : UINT8_MAX;
}

static bool read_bitmap(Reader *reader, int64_t x, int64_t y, const View *into, Error *error)
{
    const PnmHeader *header = &((PnmReader *)reader->state)->header;
    uint8_t bits[PIXELS_PER_READ / 8 + 1], samples[8 * sizeof bits];
    for (int64_t row = 0; row < into->height; row++)
        for (int64_t done = 0; done < into->width; done += PIXELS_PER_READ) {
            const View to =
                view_crop(*into, (Rect){done, row, min64(PIXELS_PER_READ, into->width - done), 1});
            const View from = view_interleaved(samples + x % 8, SAMPLE_U8, to.width, 1, 1);
            const int64_t offset =
                header->samples_offset + (y + row) * bitmap_row_bytes(header) + (x + done) / 8;
            const int64_t bytes = divide_up(x % 8 + to.width, 8);
            if (!infile_read_at(reader->infile, offset, bits, bytes, error))
                return false;
            expand_bits(bits, bytes, samples);
            view_copy(&to, &from);
        }
    return true;
}

/* These two return the highest sample. */
static int stretch_line(uint8_t *line, int64_t width, int64_t step, const uint8_t *table)
{
    uint8_t highest = 0;
    for (int64_t at = 0; at < width * step; at += step) {
        highest = line[at] > highest ? line[at] : highest;
        line[at] = table[line[at]];
    }
    return highest;
}

VECTORISED static int check_deep_line(const uint16_t *line, int64_t width, int64_t step)
{
    uint16_t highest = 0;
    for (int64_t x = 0; x < width; x++)
        highest = line[x * step] > highest ? line[x * step] : highest;
    return highest;
}

/* Under 8 bits, samples are stretched. Over that they keep their values. */
static bool apply_maxval(const PnmHeader *header, const View *view, Error *error)
{
    const int maxval = header->maxval;
    if (header->kind == PNM_PBM || header->kind == PNM_PFM || maxval == sample_highest(view->type))
        return true;
    uint8_t table[UINT8_MAX + 1];
    for (int sample = 0; sample <= UINT8_MAX; sample++)
        table[sample] = (uint8_t)((sample * UINT8_MAX + maxval / 2) / maxval);
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++) {
            void *line = view_line(view, y, plane);
            if ((view->type == SAMPLE_U8 ? stretch_line(line, view->width, view->x_stride, table)
                                         : check_deep_line(line, view->width, view->x_stride / 2)) > maxval)
                return FAIL(error, "corrupt: a sample is over the maxval of %d", maxval);
        }
    return true;
}

static bool read_pnm(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)worker;
    const PnmReader *pnm = reader->state;
    const PnmHeader *header = &pnm->header;
    const RawLayout layout = pnm_layout(header);
    Infile *infile = pnm->spool ? pnm->spool : reader->infile;
    const bool ok = header->plain             ? read_plain(reader, y, into, error)
                    : header->kind == PNM_PBM ? read_bitmap(reader, x, y, into, error)
                                              : raw_read(infile, &layout, x, y, into, error);
    return ok && apply_maxval(header, into, error);
}

/* What is left of a plain image is text, which the search for the next frame passes over. */
static bool skip_pnm(Reader *reader, Error *error)
{
    const PnmHeader *header = &((PnmReader *)reader->state)->header;
    return header->plain || infile_seek(reader->infile, header->samples_offset + stored_bytes(header), error);
}

static void close_pnm(Reader *reader)
{
    infile_close(((PnmReader *)reader->state)->spool);
}

const FormatReader pnm_reader = {.state_bytes = sizeof(PnmReader),
                                 .open = open_pnm,
                                 .read = read_pnm,
                                 .skip_frame = skip_pnm,
                                 .close = close_pnm};
