/* What the header of a result takes over from that of its source. */
#include "io/fits/header.h"

#include <stdio.h>
#include <string.h>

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
           !(output->source->tiling && card_is(card, of_compression)) &&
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
static bool adopt_primary_wcs(Cards *cards, Infile *infile)
{
    Cards primary = {.error = cards->error};
    const bool ok = cards_read(&primary, infile, 0);
    for (const char *card = NULL;
         ok && (card = cards_find_after(&primary, card, "CRPIX# CRPIX#@ LTV# CNPIX#"));)
        if (!cards_find(cards, keyword_printed("%.*s", (int)strcspn(card, " ="), card).text))
            cards_copy(cards, card);
    buffer_free(&primary.text);
    return ok;
}

/* An absent keyword counts as 0 in a header that has one of its `companions`. */
static void add_to(Cards *cards, Keyword keyword, const char *companions, int64_t amount)
{
    const char *card = cards_find(cards, keyword.text);
    if (card || cards_find(cards, companions))
        cards_set_real(cards, keyword.text, (card ? card_number(card) : 0) + (double)amount);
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
    Infile *infile = writer->origin->infile;
    if (!copy_true_cards(cards, infile, output) ||
        (output->source->inherits_wcs && is_reframed(output->page) && !adopt_primary_wcs(cards, infile)))
        return FAIL_IN(cards->error, writer->origin->name);
    const OutputPage *page = output->page;
    move_axis(cards, 1, page->shift_x);
    if (output->source->axis_count > 1)
        move_axis(cards, 2, page->shift_y);
    if ((page->shift_x != 0 || page->shift_y != 0) && cards_find(cards, "CPDIS# D2IMDIS#"))
        warn_about(writer->options.warnings, writer->name,
                   "the WCS of HDU %d was moved, but its distortion tables were not", output->source->hdu);
    return !cards->failed;
}
