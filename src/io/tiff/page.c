#include "io/tiff/page.h"

#include "io/directory.h"
#include "io/format.h"
#include "io/tiff/geo.h"

#include <math.h>
#include <string.h>

/* Colours */

static ColourModel colour_model(const TiffLayout *layout, TIFF *tiff)
{
    uint16_t inks = INKSET_CMYK;
    switch (layout->photometric) {
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_YCBCR:
        return layout->samples >= 3 ? COLOUR_RGB : COLOUR_GREY;
    case PHOTOMETRIC_SEPARATED:
        TIFFGetField(tiff, TIFFTAG_INKSET, &inks);
        return layout->samples >= 4 && inks == INKSET_CMYK ? COLOUR_CMYK : COLOUR_OTHER;
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
        return layout->samples >= 3 ? COLOUR_OTHER : COLOUR_GREY;
    default:
        return COLOUR_GREY;
    }
}

static void find_alpha(Raster *raster, TIFF *tiff)
{
    uint16_t count = 0, *kinds = NULL;
    TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    for (int i = 0; i < count && raster->transparency == TRANSPARENCY_NONE; i++) {
        const int channel = raster->channels - count + i;
        if (channel >= colour_channels(raster->colour) &&
            (kinds[i] == EXTRASAMPLE_ASSOCALPHA || kinds[i] == EXTRASAMPLE_UNASSALPHA)) {
            raster->transparency =
                kinds[i] == EXTRASAMPLE_ASSOCALPHA ? TRANSPARENCY_PREMULTIPLIED : TRANSPARENCY_STRAIGHT;
            raster->alpha_channel = channel;
        }
    }
}

static bool expand_palette(TiffPage *page, Raster *raster, uint16_t *const table[3], Error *error)
{
    const TiffLayout *layout = &page->image.layout;
    if (!sample_is_unsigned(raster->type) || layout->bits > (layout->samples > 1 ? 8 : 16) ||
        raster->channels + 2 > MAX_CHANNELS)
        return FAIL(error, "a palette is not supported with these %d-bit samples", layout->bits);
    const int count = 3 << layout->bits;
    page->meaning.palette = ALLOCATE(uint8_t, count, error);
    if (!page->meaning.palette)
        return false;
    int shift = 0; /* some writers fill only the low byte */
    for (int i = 0; i < count; i++)
        shift = table[i % 3][i / 3] > UINT8_MAX ? 8 : shift;
    for (int i = 0; i < count; i++)
        page->meaning.palette[i] = (uint8_t)(table[i % 3][i / 3] >> shift);
    page->photometric = PHOTOMETRIC_RGB;
    raster->colour = COLOUR_RGB;
    raster->type = SAMPLE_U8;
    raster->channels += 2;
    return true;
}

static bool interpret_palette(TiffPage *page, Raster *raster, TIFF *tiff, Error *error)
{
    uint16_t *table[3];
    page->photometric = PHOTOMETRIC_MINISBLACK;
    return page->file.dialect == DIALECT_IMAGEJ || page->file.dialect == DIALECT_OME ||
           !TIFFGetField(tiff, TIFFTAG_COLORMAP, &table[0], &table[1], &table[2]) ||
           expand_palette(page, raster, table, error);
}

static bool prepare_ycbcr(TiffPage *page, TIFF *tiff, Error *error)
{
    float *luma = NULL, *range = NULL;
    bool sane = TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRCOEFFICIENTS, &luma) &&
                TIFFGetFieldDefaulted(tiff, TIFFTAG_REFERENCEBLACKWHITE, &range) && luma[1] > 0;
    for (int i = 0; sane && i < 6; i++)
        sane = fabsf(range[i]) < 1e6F && fabsf(luma[i / 2]) < 1e6F;
    if (!sane)
        return FAIL(error, "corrupt TIFF: the YCbCr coefficients are out of range");
    /* libtiff's manual asks for this much room behind the structure. */
    const size_t table_bytes = 256 * (4 * sizeof(TIFFRGBValue) + 2 * sizeof(int) + 3 * sizeof(int32_t));
    page->meaning.ycbcr = allocate(1, (int64_t)(sizeof(TIFFYCbCrToRGB) + sizeof(long) + table_bytes), error);
    if (page->meaning.ycbcr)
        TIFFYCbCrToRGBInit(page->meaning.ycbcr, luma, range);
    page->photometric = PHOTOMETRIC_RGB;
    return page->meaning.ycbcr;
}

static bool interpret_colours(TiffPage *page, Raster *raster, TIFF *tiff, Error *error)
{
    page->photometric = page->image.layout.photometric;
    raster->colour = colour_model(&page->image.layout, tiff);
    if (page->photometric == PHOTOMETRIC_PALETTE)
        return interpret_palette(page, raster, tiff, error);
    if (page->photometric == PHOTOMETRIC_YCBCR && raster->colour == COLOUR_RGB)
        return prepare_ycbcr(page, tiff, error);
    return true;
}

/* Scales */

static void drop_scales(InputPage *input)
{
    free(input->raster.scales);
    free(input->raster.offsets);
    input->raster.scales = input->raster.offsets = NULL;
}

static bool has_only_offset(const InputPage *input, double offset)
{
    for (int i = 0; i < input->raster.channels; i++)
        if (input->raster.scales[i] != 1 || input->raster.offsets[i] != offset)
            return false;
    return true;
}

/* Unsigned samples less half their range are signed ones with the top bit flipped. */
static void simplify_scales(TiffPage *page, InputPage *input)
{
    Raster *raster = &input->raster;
    const bool encodes_sign = sample_is_unsigned(raster->type) && raster->transparency == TRANSPARENCY_NONE &&
                              unpack_is_copy(&page->image, &page->meaning) &&
                              has_only_offset(input, -(double)top_bit(raster->type));
    if (encodes_sign) {
        page->flipped_bits = top_bit(raster->type);
        raster->type = raster->type == SAMPLE_U8    ? SAMPLE_I8
                       : raster->type == SAMPLE_U16 ? SAMPLE_I16
                                                    : SAMPLE_I32;
        raster->marking.nodata -= page->flipped_bits;
    }
    if (encodes_sign || has_only_offset(input, 0))
        drop_scales(input);
}

/* As in GDAL, FILE.aux.xml wins over a scale of heights, and that over the items. */
static bool read_scales(TiffPage *page, InputPage *input, const Sidecars *sidecars, Error *error)
{
    const char *items = field_text(&page->kept, TIFFTAG_GDAL_METADATA);
    double scale = page->file.scale, offset = page->file.offset;
    if (input->raster.channels == 1 && geo_read_height_scale(&page->kept, &scale, &offset))
        items = NULL;
    if (!page->meaning.palette && (items || scale != 1 || offset != 0) &&
        !(page_set_scale(input, scale, offset, error) &&
          (!items || gdal_read_scales(items, &input->raster, error))))
        return false;
    if (sidecars && !page->meaning.palette && !sidecars_read_scales(sidecars, input, error))
        return false;
    if (input->raster.scales)
        simplify_scales(page, input);
    return true;
}

/* Values */

/* Nodata is read as a stored value; this makes it the value that such a sample is read as. */
static void follow_with_nodata(TiffPage *page, Marking *marking)
{
    const double highest = ldexp(1, page->image.layout.bits) - 1;
    if (!marking->has_nodata)
        return;
    if (page->meaning.palette) {
        page->meaning.hides_index = true;
        page->meaning.hidden_index = (uint32_t)marking->nodata;
        *marking = (Marking){.has_mask = true};
    } else if (page->meaning.stretched) {
        marking->has_nodata = marking->nodata <= highest;
        marking->nodata = rint(marking->nodata * UINT8_MAX / highest);
    }
}

/* For unsigned samples without a scale, which stand for shades. */
static void interpret_shades(TiffPage *page, Raster *raster)
{
    const int bits = page->image.layout.bits;
    page->meaning.stretched = bits < 8;
    if (bits > 8 && bits < 8 * sample_bytes(raster->type))
        raster->white = ldexp(1, bits) - 1;
    follow_with_nodata(page, &raster->marking);
    if (page->photometric == PHOTOMETRIC_MINISWHITE) {
        page->photometric = PHOTOMETRIC_MINISBLACK;
        page->flipped_bits = UINT32_MAX >> (32 - max64(bits, 8));
        if (raster->marking.has_nodata)
            raster->marking.nodata = (uint32_t)raster->marking.nodata ^ page->flipped_bits;
    } else if (page->photometric == PHOTOMETRIC_CIELAB && raster->colour == COLOUR_OTHER) {
        /* a* and b* are signed. With the top bit flipped they can be averaged as unsigned. */
        page->flipped_bits = top_bit(raster->type);
        page->first_flipped = 1;
    }
}

static double opaque_alpha(const TiffPage *page, const InputPage *input)
{
    const SampleType type = page->image.type;
    const int bits = page->image.layout.bits;
    if (input->metadata.placement && geotiff_opaque(type) > 0)
        return geotiff_opaque(type);
    return sample_is_float(type) || page->meaning.stretched ? 0
                                                            : ldexp(1, bits - !sample_is_unsigned(type)) - 1;
}

/* Unless it is told otherwise, tifffile saves any array of four planes as planar RGBA. */
static bool may_be_a_stack(const TiffPage *page, const Raster *raster)
{
    const char *software = field_text(&page->kept, TIFFTAG_SOFTWARE);
    return page->image.layout.planar && raster->channels == 4 &&
           raster->transparency == TRANSPARENCY_STRAIGHT &&
           (page->file.dialect == DIALECT_SHAPED || (software && strcmp(software, "tifffile.py") == 0));
}

/* The tag's, unless FILE.aux.xml has one. */
static void read_nodata(const TiffPage *page, Raster *raster, const Sidecars *sidecars)
{
    const char *text = field_text(&page->kept, TIFFTAG_GDAL_NODATA);
    double value = 0;
    if (sidecars && sidecars->nodata_bands > 0)
        value = sidecars->nodata;
    else if (text && !span_is_empty(span_trim(span_of(text))))
        map_number(span_of(text), &value);
    else
        return;
    raster->marking = map_nodata(value, page->image.type, page->image.layout.bits);
}

bool page_interpret(TiffPage *page, InputPage *input, TIFF *tiff, const Sidecars *sidecars, Error *error)
{
    Raster *raster = &input->raster;
    read_nodata(page, raster, sidecars);
    if (!interpret_colours(page, raster, tiff, error))
        return false;
    find_alpha(raster, tiff);
    if (!read_scales(page, input, sidecars, error))
        return false;
    if (sample_is_unsigned(raster->type) && !input->raster.scales)
        interpret_shades(page, raster);
    if (raster->transparency != TRANSPARENCY_NONE)
        raster->opaque = opaque_alpha(page, input);
    raster->alpha_is_doubtful = may_be_a_stack(page, raster);
    input->holds_integers = layer_has_wide_integers(&page->image);
    const MapGrid grid = input->metadata.placement ? geo_grid(&page->kept) : (MapGrid){0};
    if (grid_is_placed(&grid))
        grid_calibrate(&grid, raster, &input->calibration);
    return true;
}

void page_flip_channels(const Raster *raster, int first, uint32_t bits, const View *view)
{
    for (int channel = first; bits && channel < raster->channels; channel++) {
        const View plane = view_planes(*view, channel, 1);
        if (raster->transparency == TRANSPARENCY_NONE || channel != raster->alpha_channel)
            flip_bits(&plane, bits);
    }
}

const char *page_description(const TiffPage *page)
{
    return field_text(&page->kept, TIFFTAG_IMAGEDESCRIPTION);
}

int64_t page_bytes(const InputPage *input, const TiffPage *page)
{
    const Metadata *metadata = &input->metadata;
    int64_t bytes =
        metadata->icc_profile.length + metadata->xmp.length + metadata->exif.length + metadata->iptc.length;
    if (!page)
        return bytes;
    bytes += (int64_t)sizeof *page + page->image.table_bytes + page->mask.table_bytes;
    for (int i = 0; i < page->kept.count; i++)
        bytes += (int64_t)sizeof(ExifField) +
                 page->kept.fields[i].count * exif_type_bytes(page->kept.fields[i].type);
    return bytes;
}

void page_free(TiffPage *page)
{
    if (!page)
        return;
    free(page->image.layout.chunks);
    free(page->mask.layout.chunks);
    free(page->meaning.palette);
    free(page->meaning.ycbcr);
    exif_free(&page->kept);
    free(page);
}
