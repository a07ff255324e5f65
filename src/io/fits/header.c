/* Makes the headers of an output. */
#include "io/fits/output.h"
#include "io/fits/wcs.h"

#include <inttypes.h>
#include <string.h>

/* Channels, then pages, are further axes. A source's own are kept, those of length 1 too. */
static int list_axes(const FitsOutput *output, int64_t axes[FITS_MOST_AXES])
{
    const Raster *raster = &output->page->raster;
    int count = 2;
    axes[0] = raster->width;
    axes[1] = raster->height;
    if (output->source) {
        for (; count < output->source->axis_count; count++)
            axes[count] = output->source->axes[count];
        return output->source->axis_count == 1 && raster->height == 1 ? 1 : count;
    }
    if (raster->channels > 1)
        axes[count++] = raster->channels;
    if (output->page_count > 1)
        axes[count++] = output->page_count;
    return count;
}

/* A compressed image has these cards too, under names that start with Z. */
static void add_structure(Cards *cards, const FitsOutput *output)
{
    const char *z = output->tile_rows ? "Z" : "";
    int64_t axes[FITS_MOST_AXES];
    const int axis_count = list_axes(output, axes);
    const bool is_primary =
        output->is_first || (output->tile_rows && output->source && output->source->was_primary);
    if (is_primary)
        cards_add_true(cards, keyword_printed("%sSIMPLE", z).text);
    else
        cards_add_text(cards, output->tile_rows ? "ZTENSION" : "XTENSION", "IMAGE");
    cards_add_integer(cards, keyword_printed("%sBITPIX", z).text, fits_bitpix(output->page->raster.type));
    cards_add_integer(cards, keyword_printed("%sNAXIS", z).text, axis_count);
    for (int axis = 0; axis < axis_count; axis++)
        cards_add_integer(cards, keyword_printed("%sNAXIS%d", z, axis + 1).text, axes[axis]);
    if (!is_primary) {
        cards_add_integer(cards, keyword_printed("%sPCOUNT", z).text, 0);
        cards_add_integer(cards, keyword_printed("%sGCOUNT", z).text, 1);
    } else {
        cards_add_true(cards, keyword_printed("%sEXTEND", z).text);
    }
    for (int axis = 0; output->tile_rows && axis < axis_count; axis++)
        cards_add_integer(cards, keyword_printed("ZTILE%d", axis + 1).text,
                          axis == 0   ? axes[0]
                          : axis == 1 ? output->tile_rows
                                      : 1);
}

static void add_empty_primary(Cards *cards)
{
    cards_add_true(cards, "SIMPLE");
    cards_add_integer(cards, "BITPIX", 8);
    cards_add_integer(cards, "NAXIS", 0);
    cards_add_true(cards, "EXTEND");
    cards_end(cards);
}

void fits_set_heap(Cards *cards, const FitsOutput *output)
{
    cards_set(cards, "PCOUNT", "%20" PRId64, output->heap_bytes);
    cards_set(cards, "TFORM1", "'1%cB(%" PRId64 ")'", output->entry_bytes == 8 ? 'P' : 'Q',
              output->longest_tile_bytes);
}

static void add_table(Cards *cards, const FitsOutput *output)
{
    cards_add_text(cards, "XTENSION", "BINTABLE");
    cards_add_integer(cards, "BITPIX", 8);
    cards_add_integer(cards, "NAXIS", 2);
    cards_add_integer(cards, "NAXIS1", output->entry_bytes);
    cards_add_integer(cards, "NAXIS2", output->tile_count);
    cards_add_integer(cards, "PCOUNT", 0);
    cards_add_integer(cards, "GCOUNT", 1);
    cards_add_integer(cards, "TFIELDS", 1);
    cards_add_text(cards, "TTYPE1", "COMPRESSED_DATA");
    cards_add_text(cards, "TFORM1", "");
    cards_add_true(cards, "ZIMAGE");
    cards_add_text(cards, "ZCMPTYPE", "GZIP_2");
    if (sample_is_float(output->page->raster.type))
        cards_add_text(cards, "ZQUANTIZ", "NONE");
}

static void add_sample_cards(Cards *cards, const Raster *raster)
{
    const double sign_offset = fits_sign_offset(raster->type);
    if (raster->scales) {
        cards_set_real(cards, "BSCALE", raster->scales[0]);
        cards_set_real(cards, "BZERO", raster->offsets[0] + sign_offset * raster->scales[0]);
    } else if (sign_offset != 0) {
        cards_add_integer(cards, "BSCALE", 1);
        cards_add_integer(cards, "BZERO", (int64_t)sign_offset);
    }
    if (raster->marking.has_nodata && !sample_is_float(raster->type))
        cards_add_integer(cards, "BLANK", (int64_t)(raster->marking.nodata - sign_offset));
}

/* What the header of a result does not take over from that of its source. */
static const char rewritten[] = "SIMPLE XTENSION BITPIX NAXIS NAXIS# PCOUNT GCOUNT EXTEND BSCALE BZERO BLANK";
static const char stale[] =
    "CHECKSUM DATASUM DATAMIN DATAMAX DATAMEAN DATAAVG DATAMED DATAMEDN DATARMS DATASKEW "
    "DATAKURT DATAP# GOODMIN GOODMAX GOODMEAN IRAF-MIN IRAF-MAX DATASIG DATAMIN# DATAMAX# DATAMEA# DATAMED# "
    "DATARMS# DATASKE# DATAKUR# SNRMIN SNRMAX SNRMEAN MEDIAN HISTWIDE SKEWNESS MEANC#";
static const char of_compression[] =
    "TFIELDS TTYPE# TFORM# TUNIT# TSCAL# TZERO# TNULL# TDIM# TDISP# TBCOL# "
    "THEAP ZIMAGE ZCMPTYPE ZBITPIX ZNAXIS ZNAXIS# ZTILE# ZNAME# ZVAL# ZMASKCMP "
    "ZSIMPLE ZTENSION ZEXTEND ZBLOCKED ZPCOUNT ZGCOUNT ZHECKSUM ZDATASUM ZQUANTIZ ZDITHER# ZBLANK ZSCALE "
    "ZZERO";
static const char of_sections[] = "DATASEC TRIMSEC BIASSEC CCDSEC AMPSEC DETSEC";

/* The cards of text that are kept when metadata is stripped: they say what the samples are and where. */
static const char of_pixels[] =
    "EXTNAME HDUNAME BUNIT BTYPE ROWORDER BAYERPAT CTYPE* CUNIT* PS#_* WCSNAME* RADESYS* RADECSYS EQUINOX* "
    "SPECSYS* "
    "SSYSOBS* TIMESYS DATE-OBS WAT#_# DP# DQ# CPDIS# CQDIS# D2IM# D2IMDIS# PLTDECSN PTYPE#";

static bool holds_text(const char *card)
{
    const char *value = memchr(card, '=', CARD_BYTES), *end = card + CARD_BYTES;
    if (!value || card[0] == ' ' || card_is(card, "COMMENT HISTORY CONTINUE"))
        return true;
    while (++value < end && *value == ' ')
        continue;
    return value < end && *value == '\'';
}

static bool is_stripped(const char *card, const Writer *writer)
{
    return writer->options.strips && holds_text(card) && !card_is(card, of_pixels);
}

static bool is_kept(const char *card, const Writer *writer, const FitsOutput *output)
{
    if (card_is(card, rewritten) || card_is(card, stale) || is_stripped(card, writer) ||
        (page_is_reframed(output->page) && card_is(card, of_sections)))
        return false;
    const bool is_reserved =
        (output->source->tile_format || output->tile_rows) && card_is(card, of_compression);
    if (is_reserved && !output->source->tile_format)
        warn_about(writer->options.warnings, writer->name,
                   "%.*s is dropped: compressed images reserve that keyword", (int)strcspn(card, " ="), card);
    return !is_reserved;
}

/* A long string goes on in CONTINUE cards, which stay or go with its first. */
static bool copy_kept_cards(Cards *cards, const Writer *writer, const FitsOutput *output)
{
    Cards all = {.error = cards->error};
    const bool ok = cards_read(&all, fits_contents(writer->origin)->infile, output->source->header_offset);
    bool keeps = true;
    for (const char *card = NULL; ok && (card = cards_find_after(&all, card, "*"));) {
        keeps = card_is(card, "CONTINUE") ? keeps : is_kept(card, writer, output);
        if (keeps)
            cards_copy(cards, card);
    }
    buffer_free(&all.text);
    return ok || FAIL_IN(cards->error, writer->origin->name);
}

static void follow_frame(Cards *cards, const Writer *writer, const FitsOutput *output)
{
    const OutputPage *page = output->page;
    if (page->shift_x == 0 && page->shift_y == 0)
        return;
    if (cards_say(cards, "INHERIT", "T"))
        wcs_adopt(cards, &fits_contents(writer->origin)->primary);
    wcs_move(cards, 1, page->shift_x);
    if (output->source->axis_count > 1)
        wcs_move(cards, 2, page->shift_y);
    if (cards_find(cards, "CPDIS# D2IMDIS#"))
        warn_about(writer->options.warnings, writer->name,
                   "the WCS of HDU %d was moved, but its distortion tables were not", output->source->hdu);
}

bool fits_compose_header(Cards *cards, const Writer *writer, const FitsOutput *output)
{
    if (output->tile_rows && output->is_first)
        add_empty_primary(cards);
    if (output->tile_rows)
        add_table(cards, output);
    add_structure(cards, output);
    add_sample_cards(cards, &output->page->raster);
    if (output->source) {
        if (!copy_kept_cards(cards, writer, output))
            return false;
        follow_frame(cards, writer, output);
    }
    if (output->page->beam.major > 0)
        wcs_set_beam(cards, &output->page->beam);
    if (writer->options.history && !writer->options.strips)
        cards_add_history(cards, writer->options.history);
    return cards_end(cards);
}

bool fits_revise_primary(Cards *cards, const Writer *writer)
{
    const FitsContents *contents = fits_contents(writer->origin);
    const Beam *beam = &writer->pages[0].beam;
    const bool has_stale_beam = beam->major > 0 && cards_find(&contents->primary, "BMAJ") &&
                                contents->picked_count == contents->image_count;
    if (!has_stale_beam && !writer->options.strips)
        return true;
    for (const char *card = NULL; (card = cards_find_after(&contents->primary, card, "*"));)
        if (!card_is(card, "CHECKSUM") && !is_stripped(card, writer))
            cards_copy(cards, card);
    if (has_stale_beam)
        wcs_set_beam(cards, beam);
    return cards_end(cards);
}
