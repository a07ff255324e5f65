/* Scans the text of a PNM file: its header, and the samples of the plain kinds. */
#include "io/pnm/header.h"

#include "base/size.h"
#include "base/span.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#define MOST_COMMENT_BYTES (64 * KIB)

/* The first failure stays in `error` and sets `failed`, so that a run of calls needs one check. */
typedef struct {
    Infile *infile;
    Error *error;
    Buffer *comments; /* NULL drops them */
    int byte;         /* the last one read, or INFILE_END */
    bool failed;
} Scanner;

typedef struct {
    char text[64];
} Word;

ALWAYS_INLINE int next_raw_byte(Scanner *scanner)
{
    scanner->byte = scanner->failed ? INFILE_FAILED : infile_read_byte(scanner->infile, scanner->error);
    scanner->failed = scanner->byte == INFILE_FAILED;
    return scanner->byte;
}

/* After the #. Returns the byte that ends the line. */
static int read_comment(Scanner *scanner)
{
    Buffer *kept = scanner->comments;
    if (next_raw_byte(scanner) == ' ')
        next_raw_byte(scanner);
    for (;; next_raw_byte(scanner)) {
        const bool ends = scanner->byte < 0 || scanner->byte == '\n' || scanner->byte == '\r';
        const char character = ends ? '\n' : (char)scanner->byte;
        if (kept && kept->length < MOST_COMMENT_BYTES && !buffer_append(kept, &character, 1, scanner->error))
            scanner->failed = true;
        if (ends)
            return scanner->byte;
    }
}

ALWAYS_INLINE int next_byte(Scanner *scanner)
{
    return next_raw_byte(scanner) == '#' ? read_comment(scanner) : scanner->byte;
}

static void reject(Scanner *scanner, const char *what, Word word)
{
    if (!scanner->failed)
        error_set(scanner->error, "corrupt PNM header: '%s' is no valid %s", word.text, what);
    scanner->failed = true;
}

/* Also takes the one blank after the word. */
static Word read_word(Scanner *scanner)
{
    Word word = {""};
    while (is_blank((char)next_byte(scanner)))
        continue;
    for (size_t length = 0; scanner->byte > ' ' && scanner->byte <= '~' && length < sizeof word.text - 1;
         next_byte(scanner))
        word.text[length++] = (char)scanner->byte;
    if (scanner->byte == INFILE_END && !scanner->failed)
        scanner->failed = !fail_truncated(scanner->error);
    if (!is_blank((char)scanner->byte))
        reject(scanner, "word", word);
    return word;
}

static int read_count(Scanner *scanner, const char *what)
{
    const Word word = read_word(scanner);
    if (word.text[strspn(word.text, "0123456789")] != '\0')
        reject(scanner, what, word);
    return (int)min64(strtoll(word.text, NULL, 10), INT_MAX);
}

/* A header ends in one blank, unless that was `last` and is followed by `spaces` or fewer and a line feed. */
static void skip_line_end(Scanner *scanner, int last, int spaces)
{
    char ahead[16] = "";
    if (scanner->failed || scanner->byte != last)
        return;
    scanner->failed = infile_peek(scanner->infile, ahead, spaces + 1, scanner->error) < 0;
    if (ahead[strspn(ahead, " ")] == '\n')
        while (next_raw_byte(scanner) == ' ')
            continue;
}

static void read_fields(Scanner *scanner, PnmHeader *header)
{
    header->raster.width = read_count(scanner, "width");
    header->raster.height = read_count(scanner, "height");
    if (header->kind != PNM_PFM) {
        header->maxval = header->kind == PNM_PBM ? 1 : read_count(scanner, "maxval");
        return;
    }
    const Word word = read_word(scanner);
    char *end = NULL;
    header->scale = strtod(word.text, &end);
    if (*end != '\0' || !isnormal(header->scale))
        reject(scanner, "scale", word);
    skip_line_end(scanner, ' ', 14); /* libvips pads the line, to align the samples */
}

/* The rest of the line is free text, of which a few spellings mean something. */
static void read_tuple_type(Scanner *scanner, Raster *raster)
{
    char line[256] = "";
    for (size_t length = 0; scanner->byte >= 0 && scanner->byte != '\n'; next_raw_byte(scanner))
        if (length < sizeof line - 1)
            line[length++] = (char)scanner->byte;
    if (strstr(line, "CMYK"))
        raster->colour = COLOUR_CMYK;
    if (strstr(line, "_ALPHA"))
        raster->transparency = TRANSPARENCY_STRAIGHT;
}

static void read_pam_fields(Scanner *scanner, PnmHeader *header)
{
    for (Word name = read_word(scanner); !scanner->failed && strcmp(name.text, "ENDHDR") != 0;
         name = read_word(scanner))
        if (strcmp(name.text, "WIDTH") == 0)
            header->raster.width = read_count(scanner, "width");
        else if (strcmp(name.text, "HEIGHT") == 0)
            header->raster.height = read_count(scanner, "height");
        else if (strcmp(name.text, "DEPTH") == 0)
            header->raster.channels = read_count(scanner, "depth");
        else if (strcmp(name.text, "MAXVAL") == 0)
            header->maxval = read_count(scanner, "maxval");
        else if (strcmp(name.text, "TUPLTYPE") == 0)
            read_tuple_type(scanner, &header->raster);
        else
            reject(scanner, "field", name);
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

bool pnm_read_header(Infile *infile, PnmHeader *header, Buffer *comments, Error *error)
{
    Scanner scanner = {.infile = infile, .error = error, .comments = comments};
    const char magic = read_word(&scanner).text[1]; /* the signature vouches for it: 1 to 7, f or F */
    const bool has_carriage_returns = scanner.byte == '\r';
    *header = (PnmHeader){.kind = magic == '7'  ? PNM_PAM
                                  : magic > '7' ? PNM_PFM
                                                : (PnmKind)((magic - '1') % 3),
                          .plain = magic <= '3'};
    header->raster.channels = header->kind == PNM_PAM ? 0 : header->kind == PNM_PPM || magic == 'F' ? 3 : 1;
    (header->kind == PNM_PAM ? read_pam_fields : read_fields)(&scanner, header);
    if (has_carriage_returns) /* then its last line ends in CR LF too */
        skip_line_end(&scanner, '\r', 0);
    header->samples_offset = infile_position(infile);
    return !scanner.failed && complete_raster(header, error);
}

bool pnm_read_plain_sample(Infile *infile, const PnmHeader *header, int *sample, Error *error)
{
    Scanner scanner = {.infile = infile, .error = error};
    int byte = ' ', value = 0;
    while (is_blank((char)byte))
        byte = next_byte(&scanner);
    if (byte == INFILE_END)
        return fail_truncated(error);
    while (is_digit((char)byte) && value <= header->maxval) {
        value = 10 * value + (byte - '0');
        byte = header->kind == PNM_PBM ? ' ' : next_byte(&scanner); /* bits need no blanks */
    }
    *sample = value;
    return !scanner.failed &&
           ((value <= header->maxval && (is_blank((char)byte) || byte == INFILE_END)) ||
            FAIL(error, "corrupt: a sample is not a whole number from 0 to %d", header->maxval));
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
