#include "io/fits/header.h"

#include <inttypes.h>
#include <stdio.h>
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

static void add_table(Cards *cards, const TileTable *table, SampleType type)
{
    char form[32];
    snprintf(form, sizeof form, "1%cB(%" PRId64 ")", table->entry_bytes == 8 ? 'P' : 'Q',
             table->longest_tile_bytes);
    cards_add_text(cards, "XTENSION", "BINTABLE");
    cards_add_integer(cards, "BITPIX", 8);
    cards_add_integer(cards, "NAXIS", 2);
    cards_add_integer(cards, "NAXIS1", table->entry_bytes);
    cards_add_integer(cards, "NAXIS2", table->tile_count);
    cards_add_integer(cards, "PCOUNT", table->heap_bytes);
    cards_add_integer(cards, "GCOUNT", 1);
    cards_add_integer(cards, "TFIELDS", 1);
    cards_add_text(cards, "TTYPE1", "COMPRESSED_DATA");
    cards_add_text(cards, "TFORM1", form);
    cards_add_true(cards, "ZIMAGE");
    cards_add_text(cards, "ZCMPTYPE", "GZIP_2");
    if (sample_is_float(type))
        cards_add_text(cards, "ZQUANTIZ", "NONE");
}

static void add_sample_cards(Cards *cards, const Raster *raster)
{
    const double sign_offset = fits_sign_offset(raster->type);
    if (sign_offset != 0) {
        cards_add_integer(cards, "BSCALE", 1);
        cards_add_integer(cards, "BZERO", (int64_t)sign_offset);
    }
    if (raster->marking.has_nodata && !sample_is_float(raster->type))
        cards_add_integer(cards, "BLANK", (int64_t)(raster->marking.nodata - sign_offset));
}

bool fits_compose_header(Cards *cards, const FitsOutput *output, const TileTable *table,
                         const Cards *inherited)
{
    if (output->tile_rows && output->is_first)
        add_empty_primary(cards);
    if (output->tile_rows)
        add_table(cards, table, output->page->raster.type);
    add_structure(cards, output);
    add_sample_cards(cards, &output->page->raster);
    for (int64_t offset = 0; offset < inherited->text.length; offset += CARD_BYTES)
        cards_copy(cards, (const char *)inherited->text.data + offset);
    return cards_end(cards);
}

/* What the header of a result does not take over from that of its source. */
static const char rewritten[] = "SIMPLE XTENSION BITPIX NAXIS NAXIS# PCOUNT GCOUNT EXTEND BSCALE BZERO BLANK";
static const char stale[] =
    "CHECKSUM DATASUM DATAMIN DATAMAX DATAMEAN DATAAVG DATAMED DATAMEDN DATARMS DATASKEW "
    "DATAKURT DATAP# GOODMIN GOODMAX GOODMEAN IRAF-MIN IRAF-MAX DATASIG DATAMIN# DATAMAX# DATAMEA# DATAMED# "
    "DATARMS# DATASKE# DATAKUR# SNRMIN SNRMAX SNRMEAN MEDIAN HISTWIDE SKEWNESS MEANC#";
static const char of_compression[] =
    "TFIELDS TTYPE# TFORM# TUNIT# THEAP ZIMAGE ZCMPTYPE ZBITPIX ZNAXIS ZNAXIS# ZTILE# ZNAME# ZVAL# ZMASKCMP "
    "ZSIMPLE ZTENSION ZEXTEND ZBLOCKED ZPCOUNT ZGCOUNT ZHECKSUM ZDATASUM ZQUANTIZ ZDITHER# ZBLANK ZSCALE "
    "ZZERO";
static const char of_sections[] = "DATASEC TRIMSEC BIASSEC CCDSEC AMPSEC DETSEC";

static bool is_reframed(const OutputPage *page)
{
    return page->shift_x != 0 || page->shift_y != 0 || page_is_resized(page);
}

static bool is_still_true(const char *card, const FitsOutput *output)
{
    return !card_is(card, rewritten) && !card_is(card, stale) &&
           !(output->source->tile_format && card_is(card, of_compression)) &&
           !(is_reframed(output->page) && card_is(card, of_sections));
}

static bool copy_true_cards(Cards *cards, Infile *infile, const FitsOutput *output)
{
    Cards all = {.error = cards->error};
    const bool ok = cards_read(&all, infile, output->source->header_offset);
    for (int64_t offset = 0; ok && offset < all.text.length; offset += CARD_BYTES)
        if (is_still_true((const char *)all.text.data + offset, output))
            cards_copy(cards, (const char *)all.text.data + offset);
    buffer_free(&all.text);
    return ok;
}

/* Under the INHERIT convention the primary header's cards count where an extension lacks its own. Those
 * that have to move are made its own. */
static void adopt_primary_wcs(Cards *cards, const Cards *primary)
{
    for (const char *card = NULL; (card = cards_find_after(primary, card, "CRPIX# CRPIX#@ LTV# CNPIX#"));)
        if (!cards_find(cards, keyword_printed("%.*s", (int)strcspn(card, " ="), card).text))
            cards_copy(cards, card);
}

/* An absent keyword counts as 0 in a header that has one of its `companions`. */
static void add_to(Cards *cards, Keyword keyword, const char *companions, int64_t amount)
{
    if (cards_find(cards, keyword.text) || cards_find(cards, companions))
        cards_set_real(cards, keyword.text, cards_number_or(cards, keyword.text, 0) + (double)amount);
}

static void move_wcs(Cards *cards, int axis, const char *version, int64_t shift)
{
    char companions[64];
    snprintf(companions, sizeof companions, "CTYPE#%1$s CRVAL#%1$s CDELT#%1$s CD#_#%1$s", version);
    add_to(cards, keyword_printed("CRPIX%d%s", axis, version), companions, -shift);
}

static void move_axis(Cards *cards, int axis, int64_t shift)
{
    if (shift == 0)
        return;
    move_wcs(cards, axis, "", shift);
    for (char version[] = "A"; version[0] <= 'Z'; version[0]++)
        move_wcs(cards, axis, version, shift);
    add_to(cards, keyword_printed("LTV%d", axis), "LTV# LTM#_#", -shift); /* IRAF's physical pixels */
    add_to(cards, keyword_printed("CNPIX%d", axis), "CNPIX#", shift);     /* the corner on a DSS plate */
}

bool fits_inherit_cards(Cards *cards, const Writer *writer, const FitsOutput *output)
{
    if (!copy_true_cards(cards, writer->origin->infile, output))
        return FAIL_IN(cards->error, writer->origin->name);
    if (output->source->inherits_wcs && is_reframed(output->page))
        adopt_primary_wcs(cards, &fits_contents(writer->origin)->primary);
    const OutputPage *page = output->page;
    move_axis(cards, 1, page->shift_x);
    if (output->source->axis_count > 1)
        move_axis(cards, 2, page->shift_y);
    if ((page->shift_x != 0 || page->shift_y != 0) && cards_find(cards, "CPDIS# D2IMDIS#"))
        warn_about(writer->options.warnings, writer->name,
                   "the WCS of HDU %d was moved, but its distortion tables were not", output->source->hdu);
    return !cards->failed;
}
