/* Writes raw PGM, PPM, PAM and PFM, one image after the other. */
#include "io/format.h"
#include "io/pnm/header.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

static const char *const suffixes[] = {"pbm", "pgm", "ppm", "pam", "pfm"}; /* by PnmKind */

static PnmKind simplest_kind(const Raster *raster)
{
    if (raster->type == SAMPLE_F32)
        return PNM_PFM;
    if (raster->transparency != TRANSPARENCY_NONE || raster->colour == COLOUR_OTHER)
        return PNM_PAM;
    return raster->channels == 1 ? PNM_PGM : raster->channels == 3 ? PNM_PPM : PNM_PAM;
}

static PnmKind chosen_kind(const Writer *writer, const OutputPage *page)
{
    const PnmKind first = writer->options.format == FORMAT_AUTO ? PNM_PBM : PNM_PGM;
    for (PnmKind kind = first; kind < COUNT_OF(suffixes); kind++)
        if (strcasecmp(path_suffix(writer->path), suffixes[kind]) == 0)
            return kind;
    const PnmHeader *source = native_source(writer, page);
    const PnmKind simplest = simplest_kind(&page->raster);
    return source && source->kind == PNM_PAM && simplest != PNM_PFM ? PNM_PAM : simplest;
}

static bool check_kind(PnmKind kind, const Raster *raster, Error *error)
{
    const PnmKind simplest = simplest_kind(raster);
    const bool has_alpha = raster->transparency != TRANSPARENCY_NONE;
    if (kind == PNM_PFM && simplest != PNM_PFM)
        return FAIL_ADVISING(error, REMEDY_F32, "PFM holds only f32 samples, unlike .%s", suffixes[simplest]);
    if (kind != PNM_PFM && simplest == PNM_PFM)
        return FAIL_ADVISING(error, REMEDY_U8_OR_U16, "a .%s file cannot hold f32 samples, but .pfm can",
                             suffixes[kind]);
    if (kind == PNM_PFM && (has_alpha || (raster->channels != 1 && raster->channels != 3)))
        return FAIL(error, "PFM holds only grey or RGB channels, without alpha; write TIFF instead");
    if (kind < simplest)
        return FAIL(error, "a .%s file cannot hold %s; write .%s instead", suffixes[kind],
                    kind == PNM_PBM ? "shades of grey" : "these channels", suffixes[simplest]);
    if (has_alpha && raster->alpha_channel != raster->channels - 1)
        return FAIL(error, "PAM holds alpha only as the last channel; write TIFF instead");
    return true;
}

static PnmHeader header_for(const Writer *writer, const OutputPage *page)
{
    PnmHeader header = {.kind = chosen_kind(writer, page), .raster = page->raster};
    if (header.kind == PNM_PPM)
        header.raster.channels = 3;
    header.scale = HOST_IS_BIG_ENDIAN ? 1 : -1;
    header.maxval = (int)raster_white(&page->raster);
    return header;
}

static bool prepare_pnm(Writer *writer, Error *error)
{
    const bool seekable = outfile_would_seek(writer->path);
    for (int64_t i = 0; i < writer->page_count; i++) {
        const Raster *raster = &writer->pages[i].raster;
        const PnmKind kind = chosen_kind(writer, &writer->pages[i]);
        if (!check_kind(kind, raster, error))
            return false;
        writer->blockings[i] = raw_write_blocking(raster, seekable || kind == PNM_PFM);
    }
    return true;
}

static const char *comment_of(const InputPage *page)
{
    for (int i = 0; page && i < page->metadata.text_count; i++)
        if (strcmp(page->metadata.texts[i].key, "Comment") == 0)
            return page->metadata.texts[i].value;
    return NULL;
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

static bool format_header(const PnmHeader *header, const char *comment, Buffer *text, Error *error)
{
    const Raster *raster = &header->raster;
    if (header->kind == PNM_PFM)
        return buffer_print(text, error, "P%c\n%" PRId64 " %" PRId64 "\n%.1f\n",
                            raster->channels == 1 ? 'f' : 'F', raster->width, raster->height, header->scale);
    if (!buffer_print(text, error, "P%d\n", 4 + (int)header->kind) || !format_comment(comment, text, error))
        return false;
    if (header->kind != PNM_PAM)
        return buffer_print(text, error, "%" PRId64 " %" PRId64 "\n%d\n", raster->width, raster->height,
                            header->maxval);
    return buffer_print(text, error, "WIDTH %" PRId64 "\nHEIGHT %" PRId64 "\nDEPTH %d\nMAXVAL %d\n",
                        raster->width, raster->height, raster->channels, header->maxval) &&
           format_tuple_type(raster, text, error) && buffer_print(text, error, "ENDHDR\n");
}

static bool begin_image(Writer *writer, Error *error)
{
    const OutputPage *page = &writer->pages[writer->current_page];
    PnmHeader header = header_for(writer, page);
    Buffer text = {0};
    const bool ok = (header.kind != PNM_PFM || outfile_make_seekable(writer->outfile, error)) &&
                    format_header(&header, comment_of(page->source), &text, error) &&
                    outfile_write(writer->outfile, text.data, text.length, error);
    buffer_free(&text);
    header.samples_offset = outfile_size(writer->outfile);
    writer->layout = pnm_layout(&header);
    return ok;
}

static bool encode_pnm(Writer *writer, int worker, Piece *piece, Error *error)
{
    (void)worker;
    if (writer->layout.x_stride > piece->view.planes * writer->layout.plane_stride) { /* grey in a PPM */
        piece->view.planes = 3;
        piece->view.plane_stride = 0;
    }
    return raw_encode(&writer->layout, piece, error);
}

const FormatWriter pnm_writer = {.prepare = prepare_pnm, .begin_page = begin_image, .encode = encode_pnm};
