#include "io/tiff/directory.h"

#include "base/settings.h"
#include "io/tiff/entries.h"
#include "io/tiff/field.h"
#include "io/tiff/tags.h"

void directory_set_layout(TIFF *tiff, const TiffLayout *layout)
{
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)layout->width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)layout->height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, layout->samples);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, layout->bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, layout->sample_format);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, layout->planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, layout->photometric);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, layout->compression);
    if (layout->predictor != PREDICTOR_NONE)
        TIFFSetField(tiff, TIFFTAG_PREDICTOR, layout->predictor);
    if (layout->tiled)
        TIFFSetField(tiff, TIFFTAG_TILEWIDTH, (uint32_t)layout->chunk_width);
    TIFFSetField(tiff, layout->tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                 (uint32_t)layout->chunk_height);
}

static void set_channels(TIFF *tiff, const PagePlan *plan, const Raster *raster)
{
    const bool is_lab = raster->colour == COLOUR_OTHER && plan->image.photometric != PHOTOMETRIC_MINISBLACK;
    const int colours = is_lab ? 3 : colour_channels(raster->colour);
    uint16_t extras[MAX_CHANNELS] = {EXTRASAMPLE_UNSPECIFIED};
    if (raster->transparency != TRANSPARENCY_NONE && raster->alpha_channel >= colours)
        extras[raster->alpha_channel - colours] =
            raster->transparency == TRANSPARENCY_STRAIGHT ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_ASSOCALPHA;
    if (raster->channels > colours)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, raster->channels - colours, extras);
    if (plan->image.photometric == PHOTOMETRIC_PALETTE) {
        const uint16_t *table = plan->display_table->values;
        const int64_t entries = plan->display_table->count / 3;
        TIFFSetField(tiff, TIFFTAG_COLORMAP, table, table + entries, table + 2 * entries);
    }
}

/* Fills libtiff's own table, as it would have done had it written the chunks. */
static bool finish_directory(TiffHandle *handle, const TiffLayout *layout, Error *error)
{
    uint64_t *offsets = NULL, *lengths = NULL;
    if (!TIFFSetupStrips(handle->tiff) || !TIFFGetField(handle->tiff, TIFFTAG_STRIPOFFSETS, &offsets) ||
        !TIFFGetField(handle->tiff, TIFFTAG_STRIPBYTECOUNTS, &lengths))
        return handle_check(handle, false, error);
    for (int64_t i = 0; i < layout_chunk_count(layout); i++) {
        offsets[i] = (uint64_t)layout->chunks[i].offset;
        lengths[i] = (uint64_t)layout->chunks[i].bytes;
    }
    return handle_check(handle, TIFFWriteDirectory(handle->tiff), error);
}

/* libtiff takes no ColorMap of ImageJ's length, so that goes in under a free tag close by, and is renamed. */
static bool finish_image(TiffHandle *handle, const PagePlan *plan, const InputPage *source, Error *error)
{
    enum { FREE_TAG = 331 };
    if (plan->display_table && plan->image.photometric != PHOTOMETRIC_PALETTE) {
        ExifField table = *plan->display_table;
        table.tag = FREE_TAG;
        if (!field_put(handle, &table, error))
            return false;
    }
    const int64_t directory = draft_even_end(handle->draft);
    if (!finish_directory(handle, &plan->image, error))
        return false;
    entries_rename_tag(handle, directory, FREE_TAG, TIFFTAG_COLORMAP);
    for (int axis = AXIS_X; source && axis <= AXIS_Y; axis++)
        entries_refine_fraction(handle, directory, TIFFTAG_XRESOLUTION + axis,
                                source->metadata.resolution[axis]);
    return true;
}

static bool draft_page(TiffHandle *handle, const Writer *writer, const PagePlan *plan, int64_t page,
                       bool one_directory, Error *error)
{
    const TiffPage *source = plan_source(writer, page);
    const Restatement change = {writer->pages,        writer->page_count,
                                &writer->pages[page], source ? &source->kept : NULL,
                                one_directory,        plan->image.planar};
    directory_set_layout(handle->tiff, &plan->image);
    set_channels(handle->tiff, plan, &writer->pages[page].raster);
    if (!tags_write(handle, &change, error) || !finish_image(handle, plan, change.page->source, error))
        return false;
    if (plan->mask.samples == 0)
        return true;
    TIFFSetField(handle->tiff, TIFFTAG_SUBFILETYPE, FILETYPE_MASK);
    directory_set_layout(handle->tiff, &plan->mask);
    return finish_directory(handle, &plan->mask, error);
}

static bool draft_as(TiffDraft *draft, bool bigtiff, const Writer *writer, const PagePlan *plans,
                     bool one_directory, Error *error)
{
    TiffHandle handle;
    draft->tail->length = 0;
    bool done = handle_open_draft(&handle, draft, bigtiff, error);
    for (int64_t page = 0; done && page < (one_directory ? 1 : writer->page_count); page++)
        done = draft_page(&handle, writer, &plans[page], page, one_directory, error);
    handle_close(&handle);
    return done;
}

bool directories_draft(TiffDraft *draft, const Writer *writer, const PagePlan *plans, bool one_directory,
                       Error *error)
{
    /* Near the limit, only the attempt tells whether the directories still fit. */
    const bool is_near_limit = draft->tail_offset > UINT32_MAX / 2;
    return (draft->tail_offset < UINT32_MAX && draft_as(draft, false, writer, plans, one_directory, error)) ||
           (is_near_limit && draft_as(draft, true, writer, plans, one_directory, error));
}
