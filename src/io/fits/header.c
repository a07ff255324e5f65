#include "io/fits/header.h"

#include <inttypes.h>
#include <stdio.h>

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
