/* Writes raw PGM, PPM, PAM and PFM, one image after the other. */
#include "io/format.h"
#include "io/pnm/header.h"

#include <stdatomic.h>
#include <string.h>
#include <strings.h>

typedef struct {
    PnmHeader header;
    const char *comment;
    int64_t header_offset;
    atomic_bool over_maxval; /* a result is over the maxval that was kept from the input */
} PnmWriter;

static const char *const suffixes[] = {"pbm", "pgm", "ppm", "pam", "pfm"}; /* by PnmKind */

static const PnmHeader *source_header(const Writer *writer, const OutputPage *page)
{
    return page->source && writer->origin->format == FORMAT_PNM ? page->source->metadata.native : NULL;
}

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
    const PnmHeader *source = source_header(writer, page);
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
    if (header.kind == PNM_PFM)
        header.scale = HOST_IS_BIG_ENDIAN ? 1 : -1;
    else if (page->raster.type == SAMPLE_U16 && page->raster.white > UINT8_MAX)
        header.maxval = (int)page->raster.white; /* else 12-bit pictures would turn dark */
    else
        header.maxval = (int)sample_highest(page->raster.type);
    return header;
}

static bool has_kept_maxval(const PnmHeader *header)
{
    return header->raster.type == SAMPLE_U16 && header->maxval != UINT16_MAX;
}

static bool needs_seeking(const PnmHeader *header)
{
    return header->kind == PNM_PFM || has_kept_maxval(header);
}

static bool prepare_pnm(Writer *writer, Error *error)
{
    const bool seekable = outfile_would_seek(writer->path);
    for (int64_t i = 0; i < writer->page_count; i++) {
        const OutputPage *page = &writer->pages[i];
        if (!check_kind(chosen_kind(writer, page), &page->raster, error))
            return false;
        const PnmHeader header = header_for(writer, page);
        writer->blockings[i] = raw_write_blocking(&page->raster, seekable || needs_seeking(&header));
    }
    return true;
}

static bool write_header(Writer *writer, Error *error)
{
    PnmWriter *pnm = writer->state;
    Buffer text = {0};
    const bool ok = pnm_format_header(&pnm->header, pnm->comment, &text, error) &&
                    outfile_write_at(writer->outfile, pnm->header_offset, text.data, text.length, error);
    pnm->header.samples_offset = pnm->header_offset + text.length;
    buffer_free(&text);
    return ok;
}

/* Gives up a kept maxval that the results did not fit. */
static bool end_image(Writer *writer, Error *error)
{
    PnmWriter *pnm = writer->state;
    pnm->header.maxval = UINT16_MAX;
    return !atomic_exchange(&pnm->over_maxval, false) || write_header(writer, error);
}

static const char *comment_of(const InputPage *page)
{
    for (int i = 0; page && i < page->metadata.text_count; i++)
        if (strcmp(page->metadata.texts[i].key, "Comment") == 0)
            return page->metadata.texts[i].value;
    return NULL;
}

static bool begin_image(Writer *writer, Error *error)
{
    if (!end_image(writer, error))
        return false;
    PnmWriter *pnm = writer->state;
    const OutputPage *page = &writer->pages[writer->current_page];
    pnm->header = header_for(writer, page);
    pnm->comment = comment_of(page->source);
    pnm->header_offset = outfile_size(writer->outfile);
    return (!needs_seeking(&pnm->header) || outfile_make_seekable(writer->outfile, error)) &&
           write_header(writer, error);
}

/* Grey fills all three channels of a PPM. */
static Piece in_stored_channels(const PnmWriter *pnm, Piece piece)
{
    if (piece.view.planes != pnm->header.raster.channels) {
        piece.view.planes = pnm->header.raster.channels;
        piece.view.plane_stride = 0;
    }
    return piece;
}

static bool encode_pnm(Writer *writer, int worker, Piece *piece, Error *error)
{
    (void)worker;
    PnmWriter *pnm = writer->state;
    if (has_kept_maxval(&pnm->header) && pnm_highest_sample(&piece->view) > pnm->header.maxval) {
        /* A higher maxval would make it transparent. */
        if (pnm->header.raster.transparency != TRANSPARENCY_NONE)
            return FAIL(error, "a result is over the maxval of %d; write PNG or TIFF instead",
                        pnm->header.maxval);
        atomic_store(&pnm->over_maxval, true);
    }
    const RawLayout layout = pnm_layout(&pnm->header);
    Piece stored = in_stored_channels(pnm, *piece);
    const bool ok = raw_encode(&layout, &stored, error);
    piece->packet = stored.packet;
    return ok;
}

static bool append_pnm(Writer *writer, const Piece *piece, Error *error)
{
    const PnmWriter *pnm = writer->state;
    const RawLayout layout = pnm_layout(&pnm->header);
    const Piece stored = in_stored_channels(pnm, *piece);
    return raw_append(writer->outfile, &layout, &stored, error);
}

const FormatWriter pnm_writer = {.state_bytes = sizeof(PnmWriter),
                                 .prepare = prepare_pnm,
                                 .begin_page = begin_image,
                                 .encode = encode_pnm,
                                 .append = append_pnm,
                                 .finish = end_image};
