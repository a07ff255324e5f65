/* Reads FITS: the planes of the picked images are the pages. */
#include "io/fits/decompress.h"
#include "io/fits/wcs.h"
#include "io/inflate.h"

#include <string.h>
#include <strings.h>

static Quantity quantity_of(const char *name)
{
    if (strcasecmp(name, "VAR") == 0 || strcasecmp(name, "VARIANCE") == 0)
        return QUANTITY_VARIANCE;
    return strcasecmp(name, "ERR") == 0 ? QUANTITY_SIGMA : QUANTITY_AUTO;
}

/* The third axis, unless that is polarisation, which radio cubes may have before their spectrum. */
static int z_axis(const Cards *cards, const FitsImage *image)
{
    return cards_say(cards, "CTYPE3", "STOKES") && image->axis_count > 3 ? 4 : 3;
}

/* Fills in what all the pages of an image have in common. */
static void describe_pages(const Cards *cards, FitsImage *image, InputPage *page)
{
    const CardValue unit = cards_text(cards, "BUNIT");
    image->raster.quantity = quantity_of(image->name.text);
    page->raster = image->raster;
    page->blocking =
        image->tile_format ? decompress_blocking(image) : raw_read_blocking(&image->raster, true);
    page->hdu = image->hdu;
    page->extver = image->version;
    page->holds_integers = image->int64;
    page->is_bottom_up = !cards_say(cards, "ROWORDER", "TOP-DOWN");
    page->is_per_beam = strcasestr(unit.text, "beam") && strpbrk(unit.text, "/-"); /* Jy/beam, Jy beam-1 */
    page->metadata.native = image;
    page->metadata.placement = wcs_is_present(cards) ? "WCS" : NULL;
    wcs_read_calibration(cards, z_axis(cards, image), &page->calibration);
}

static bool place_pages(Reader *reader, const Cards *cards, const FitsImage *image, Error *error)
{
    char letters[FITS_MOST_AXES] = "";
    int64_t lengths[FITS_MOST_AXES];
    for (int axis = image->axis_count, i = 0; axis > 2; axis--, i++) {
        letters[i] = axis == z_axis(cards, image) ? 'z' : 't';
        lengths[i] = image->axes[axis - 1];
    }
    return reader_place_pages(reader, image->first_page, letters, lengths, error);
}

/* Some pipelines, such as JWST's, give the WCS, the beam or the unit to SCI alone, and not to the ERR that
 * follows it. */
static void share_calibration(const Reader *reader, const Cards *cards, InputPage *page)
{
    const InputPage *before = reader->page_count > 0 ? &reader->pages[reader->page_count - 1] : NULL;
    if (!before || before->extver != page->extver || before->raster.width != page->raster.width ||
        before->raster.height != page->raster.height)
        return;
    if (before->calibration.unit != UNIT_NONE && page->calibration.unit == UNIT_NONE)
        memcpy(&page->calibration, &before->calibration, sizeof page->calibration);
    if (page->raster.quantity == QUANTITY_AUTO)
        return;
    if (page->calibration.beam.major == 0)
        page->calibration.beam = before->calibration.beam;
    page->is_per_beam |= before->is_per_beam && !*cards_text(cards, "BUNIT").text;
}

static bool add_pages(Reader *reader, const Cards *cards, FitsImage *image, Error *error)
{
    InputPage model;
    memset(&model, 0, sizeof model);
    describe_pages(cards, image, &model);
    share_calibration(reader, cards, &model);
    const FitsContents *contents = fits_contents(reader);
    model.blocking.fixed_bytes = HEADER_COPIES * max64(cards->text.length, contents->primary.text.length) +
                                 contents->image_count * (int64_t)sizeof *image;
    image->first_page = reader->page_count;
    if (!reader_check_page_count(size_sum(reader->page_count, image->page_count), error))
        return false;
    for (int64_t i = 0; i < image->page_count; i++) {
        InputPage *page = reader_add_page(reader, &image->raster, error);
        if (!page)
            return false;
        memcpy(page, &model, sizeof model);
        if ((image->scale != 1 || image->offset != 0) &&
            !page_set_scale(page, image->scale, image->offset, error))
            return false;
    }
    return place_pages(reader, cards, image, error);
}

/* Inherited cards come last, so that an extension's own are found first. Without INHERIT, a primary header
 * that has no image of its own may still hold the beam. */
static void inherit_cards(Cards *cards, const Cards *primary)
{
    if (cards_say(cards, "INHERIT", "T"))
        cards_copy_all(cards, primary, "*");
    else if (cards_say(primary, "NAXIS", "0"))
        cards_copy_all(cards, primary, "BMAJ BMIN BPA BUNIT");
}

static bool add_image(Reader *reader, FitsImage *image, Error *error)
{
    const FitsContents *contents = fits_contents(reader);
    Cards cards = {.hdu = image->hdu, .error = error};
    bool ok = cards_read(&cards, contents->infile, image->header_offset) && fits_read_storage(&cards, image);
    inherit_cards(&cards, &contents->primary);
    ok = ok && !cards.failed && add_pages(reader, &cards, image, error);
    buffer_free(&cards.text);
    return ok;
}

static bool open_fits(Reader *reader, Error *error)
{
    FitsContents *contents = reader->state;
    if (!infile_make_seekable(reader->infile, error))
        return false;
    contents->infile = inflate_file(reader->infile, "SIMPLE  =", error);
    if (!contents->infile || !fits_list_images(contents, &reader->options, error))
        return false;
    reader->images_passed_over = reader->options.hdu_count ? 0 : contents->image_count - 1;
    for (int i = 0; i < contents->image_count; i++)
        if (contents->images[i].is_picked && !add_image(reader, &contents->images[i], error))
            return false;
    return true;
}

static bool read_fits(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    Infile *infile = fits_contents(reader)->infile;
    const FitsImage *image = reader->pages[reader->current_page].metadata.native;
    const int64_t plane = reader->current_page - image->first_page;
    const RawLayout layout = fits_layout(&image->raster, image->data_offset, plane);
    const bool ok = image->tile_format
                        ? decompress_area(&reader->coders[worker], infile, image, plane, x, y, into, error)
                        : raw_read(infile, &layout, x, y, into, error);
    if (ok)
        view_convert_int64(into, image->int64);
    return ok;
}

static void close_fits(Reader *reader)
{
    FitsContents *contents = reader->state;
    if (contents->infile != reader->infile)
        infile_close(contents->infile);
    for (int i = 0; i < contents->image_count; i++)
        free(contents->images[i].tile_format);
    free(contents->images);
    buffer_free(&contents->primary.text);
}

const FormatReader fits_reader = {
    .state_bytes = sizeof(FitsContents), .open = open_fits, .read = read_fits, .close = close_fits};
