#include "io/pnm/header.h"

#include "base/size.h"
#include "base/span.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#define MOST_COMMENT_BYTES (64 * KIB)

typedef struct {
    Infile *infile;
    Buffer *comments; /* NULL drops them */
    int last_byte;    /* the one that ended the last word */
} Scanner;

typedef struct {
    char text[64];
} Word;

/* After the #. Returns the byte that ends the line. */
static int read_comment(const Scanner *scanner, Error *error)
{
    Buffer *kept = scanner->comments;
    int byte = infile_read_byte(scanner->infile, error);
    if (byte == ' ')
        byte = infile_read_byte(scanner->infile, error);
    for (;; byte = infile_read_byte(scanner->infile, error)) {
        const bool ends = byte < 0 || byte == '\n' || byte == '\r';
        const char character = ends ? '\n' : (char)byte;
        if (kept && kept->length < MOST_COMMENT_BYTES && !buffer_append(kept, &character, 1, error))
            return INFILE_FAILED;
        if (ends)
            return byte;
    }
}

ALWAYS_INLINE int next_byte(const Scanner *scanner, Error *error)
{
    const int byte = infile_read_byte(scanner->infile, error);
    return byte == '#' ? read_comment(scanner, error) : byte;
}

ALWAYS_INLINE int next_visible_byte(const Scanner *scanner, Error *error)
{
    int byte = ' ';
    while (is_blank((char)byte))
        byte = next_byte(scanner, error);
    return byte;
}

static bool check_is_byte(int byte, Error *error)
{
    return byte == INFILE_END ? fail_truncated(error) : byte != INFILE_FAILED;
}

/* Also takes the one blank after the word. */
static bool read_word(Scanner *scanner, Word *word, Error *error)
{
    size_t length = 0;
    int byte = next_visible_byte(scanner, error);
    for (; byte >= 0 && !is_blank((char)byte); byte = next_byte(scanner, error)) {
        if (length == sizeof word->text - 1 || !isgraph(byte))
            return FAIL(error, "corrupt PNM header");
        word->text[length++] = (char)byte;
    }
    word->text[length] = '\0';
    scanner->last_byte = byte;
    return check_is_byte(byte, error);
}

static bool read_count(Scanner *scanner, const char *what, int64_t *count, Error *error)
{
    Word word;
    if (!read_word(scanner, &word, error))
        return false;
    *count = strtoll(word.text, NULL, 10);
    return word.text[strspn(word.text, "0123456789")] == '\0' ||
           FAIL(error, "corrupt PNM header: the %s is '%s'", what, word.text);
}

static bool read_small_count(Scanner *scanner, const char *what, int *count, Error *error)
{
    int64_t wide = 0;
    const bool ok = read_count(scanner, what, &wide, error);
    *count = (int)min64(wide, INT_MAX);
    return ok;
}

/* libvips pads the header's last line with blanks, to align the samples. */
static bool skip_padding(const Scanner *scanner, Error *error)
{
    char ahead[16] = "";
    if (infile_peek(scanner->infile, ahead, sizeof ahead - 1, error) < 0)
        return false;
    const int64_t blanks = (int64_t)strspn(ahead, " ");
    return scanner->last_byte != ' ' || ahead[blanks] != '\n' ||
           infile_read(scanner->infile, ahead, blanks + 1, error);
}

static bool read_scale(Scanner *scanner, double *scale, Error *error)
{
    Word word;
    if (!read_word(scanner, &word, error))
        return false;
    char *end = NULL;
    *scale = strtod(word.text, &end);
    return (*end == '\0' && isnormal(*scale)) ||
           FAIL(error, "corrupt PFM header: the scale is '%s'", word.text);
}

static bool read_fields(Scanner *scanner, PnmHeader *header, Error *error)
{
    if (!read_count(scanner, "width", &header->raster.width, error) ||
        !read_count(scanner, "height", &header->raster.height, error))
        return false;
    if (header->kind == PNM_PFM)
        return read_scale(scanner, &header->scale, error) && skip_padding(scanner, error);
    return header->kind == PNM_PBM || read_small_count(scanner, "maxval", &header->maxval, error);
}

/* The rest of the line is free text, of which a few spellings mean something. */
static bool read_tuple_type(const Scanner *scanner, Raster *raster, Error *error)
{
    char line[256] = "";
    size_t length = 0;
    for (int byte = scanner->last_byte; byte != '\n'; byte = infile_read_byte(scanner->infile, error)) {
        if (!check_is_byte(byte, error))
            return false;
        if (length < sizeof line - 1)
            line[length++] = (char)byte;
    }
    if (strstr(line, "CMYK"))
        raster->colour = COLOUR_CMYK;
    if (strstr(line, "_ALPHA"))
        raster->transparency = TRANSPARENCY_STRAIGHT;
    return true;
}

static bool read_pam_field(Scanner *scanner, const char *name, PnmHeader *header, Error *error)
{
    if (strcmp(name, "WIDTH") == 0)
        return read_count(scanner, "width", &header->raster.width, error);
    if (strcmp(name, "HEIGHT") == 0)
        return read_count(scanner, "height", &header->raster.height, error);
    if (strcmp(name, "DEPTH") == 0)
        return read_small_count(scanner, "depth", &header->raster.channels, error);
    if (strcmp(name, "MAXVAL") == 0)
        return read_small_count(scanner, "maxval", &header->maxval, error);
    if (strcmp(name, "TUPLTYPE") == 0)
        return read_tuple_type(scanner, &header->raster, error);
    return FAIL(error, "corrupt PAM header: unknown field '%s'", name);
}

static bool read_pam_fields(Scanner *scanner, PnmHeader *header, Error *error)
{
    for (Word name; read_word(scanner, &name, error);) {
        if (strcmp(name.text, "ENDHDR") == 0)
            return true;
        if (!read_pam_field(scanner, name.text, header, error))
            return false;
    }
    return false;
}

static bool read_magic(Scanner *scanner, PnmHeader *header, Error *error)
{
    static const struct {
        const char *magic;
        PnmKind kind;
        bool plain;
        int channels;
    } variants[] = {
        {"P1", PNM_PBM, true, 1},  {"P2", PNM_PGM, true, 1},  {"P3", PNM_PPM, true, 3},
        {"P4", PNM_PBM, false, 1}, {"P5", PNM_PGM, false, 1}, {"P6", PNM_PPM, false, 3},
        {"P7", PNM_PAM, false, 0}, {"Pf", PNM_PFM, false, 1}, {"PF", PNM_PFM, false, 3},
    };
    Word word;
    if (!read_word(scanner, &word, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(variants); i++)
        if (strcmp(word.text, variants[i].magic) == 0) {
            *header = (PnmHeader){.kind = variants[i].kind, .plain = variants[i].plain};
            header->raster.channels = variants[i].channels;
            header->maxval = header->kind == PNM_PBM;
            return true;
        }
    return FAIL(error, "'%s' does not start a PNM image", word.text);
}

static bool complete_raster(PnmHeader *header, Error *error)
{
    Raster *raster = &header->raster;
    if (header->kind != PNM_PFM && (header->maxval < 1 || header->maxval > UINT16_MAX))
        return FAIL(error, "corrupt PNM header: the maxval is not from 1 to 65535");
    raster->type = header->kind == PNM_PFM ? SAMPLE_F32 : header->maxval > UINT8_MAX ? SAMPLE_U16 : SAMPLE_U8;
    if (raster->channels == 1)
        raster->transparency = TRANSPARENCY_NONE;
    const int colours = raster->channels - (raster->transparency != TRANSPARENCY_NONE);
    raster->alpha_channel = colours;
    raster->white = raster->opaque = raster->type == SAMPLE_U16 ? header->maxval : 0;
    if (raster->colour != COLOUR_CMYK || colours != 4)
        raster->colour = colours == 3 ? COLOUR_RGB : COLOUR_GREY;
    return true;
}

/* One blank ends a header, but one that was written with CR LF throughout ends in both. */
static bool skip_line_feed(const Scanner *scanner, Error *error)
{
    char next = '\0';
    return infile_peek(scanner->infile, &next, 1, error) >= 0 &&
           (scanner->last_byte != '\r' || next != '\n' || infile_read(scanner->infile, &next, 1, error));
}

bool pnm_read_header(Infile *infile, PnmHeader *header, Buffer *comments, Error *error)
{
    Scanner scanner = {.infile = infile, .comments = comments};
    char start[4] = "";
    if (infile_peek(infile, start, sizeof start, error) < 0 || !read_magic(&scanner, header, error) ||
        !(header->kind == PNM_PAM ? read_pam_fields : read_fields)(&scanner, header, error))
        return false;
    if (memcmp(start + 2, "\r\n", 2) == 0 && !skip_line_feed(&scanner, error))
        return false;
    header->samples_offset = infile_position(infile);
    return complete_raster(header, error);
}

bool pnm_read_plain_sample(Infile *infile, const PnmHeader *header, int *sample, Error *error)
{
    const Scanner scanner = {.infile = infile};
    int byte = next_visible_byte(&scanner, error);
    if (!check_is_byte(byte, error))
        return false;
    int value = 0;
    while (byte >= '0' && byte <= '9' && value <= header->maxval) {
        value = 10 * value + (byte - '0');
        byte = header->kind == PNM_PBM ? ' ' : next_byte(&scanner, error); /* bits need no blanks */
    }
    *sample = value;
    if (byte == INFILE_FAILED)
        return false;
    return (value <= header->maxval && (is_blank(byte) || byte == INFILE_END)) ||
           FAIL(error, "corrupt: a sample is not a whole number from 0 to %d", header->maxval);
}

bool pnm_skip_text(Infile *infile, Error *error)
{
    int byte = ' ';
    while (byte >= 0 && (is_blank((char)byte) || is_digit((char)byte)))
        byte = next_byte(&(Scanner){.infile = infile}, error);
    return byte == INFILE_END || (byte >= 0 && infile_seek(infile, infile_position(infile) - 1, error));
}

static bool format_comment(const char *comment, Buffer *text, Error *error)
{
    while (comment && *comment) {
        const int length =
            (int)min64((int64_t)strcspn(comment, "\r\n"), 200); /* netpbm's PAM lines are short */
        if (!buffer_print(text, error, "# %.*s\n", length, comment))
            return false;
        comment += length + strspn(comment + length, "\r\n");
    }
    return true;
}

static bool format_tuple_type(const Raster *raster, Buffer *text, Error *error)
{
    const bool has_alpha = raster->transparency != TRANSPARENCY_NONE;
    const int colours = raster->channels - has_alpha;
    const char *name = raster->colour == COLOUR_CMYK && colours == 4  ? "CMYK"
                       : raster->colour == COLOUR_RGB && colours == 3 ? "RGB"
                       : colours == 1                                 ? "GRAYSCALE"
                                                                      : "BANDS";
    return buffer_print(text, error, "TUPLTYPE %s%s\n", name, has_alpha ? "_ALPHA" : "");
}

bool pnm_format_header(const PnmHeader *header, const char *comment, Buffer *text, Error *error)
{
    const Raster *raster = &header->raster;
    const int digits = header->maxval > UINT8_MAX ? 5 : 3;
    if (header->kind == PNM_PFM)
        return buffer_print(text, error, "P%c\n%" PRId64 " %" PRId64 "\n%.1f\n",
                            raster->channels == 1 ? 'f' : 'F', raster->width, raster->height, header->scale);
    if (!buffer_print(text, error, "P%d\n", 4 + (int)header->kind) || !format_comment(comment, text, error))
        return false;
    if (header->kind != PNM_PAM)
        return buffer_print(text, error, "%" PRId64 " %" PRId64 "\n%*d\n", raster->width, raster->height,
                            digits, header->maxval);
    return buffer_print(text, error, "WIDTH %" PRId64 "\nHEIGHT %" PRId64 "\nDEPTH %d\nMAXVAL %*d\n",
                        raster->width, raster->height, raster->channels, digits, header->maxval) &&
           format_tuple_type(raster, text, error) && buffer_print(text, error, "ENDHDR\n");
}

RawLayout pnm_layout(const PnmHeader *header)
{
    RawLayout layout = raw_interleaved(&header->raster, header->samples_offset);
    const bool big_endian = header->kind != PNM_PFM || header->scale > 0;
    layout.swapped = header->raster.type != SAMPLE_U8 && big_endian != HOST_IS_BIG_ENDIAN;
    if (header->kind == PNM_PFM) { /* bottom row first */
        layout.offset += (header->raster.height - 1) * layout.y_stride;
        layout.y_stride = -layout.y_stride;
    }
    return layout;
}

ALWAYS_INLINE int highest_in_line(const uint8_t *line, int64_t width, int64_t step, bool deep)
{
    uint16_t highest = 0;
    for (int64_t x = 0; x < width; x++) {
        const uint16_t sample = deep ? *(const uint16_t *)(line + x * step) : line[x * step];
        highest = sample > highest ? sample : highest;
    }
    return highest;
}

VECTORISED int pnm_highest_sample(const View *view)
{
    const bool deep = view->type == SAMPLE_U16;
    const int64_t step = view->x_stride;
    int64_t highest = 0;
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++) {
            const uint8_t *line = view_line(view, y, plane);
            highest = max64(highest, step == 1           ? highest_in_line(line, view->width, 1, false)
                                     : deep && step == 2 ? highest_in_line(line, view->width, 2, true)
                                                         : highest_in_line(line, view->width, step, deep));
        }
    return (int)highest;
}
