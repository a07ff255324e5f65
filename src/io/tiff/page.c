/* What the samples of an input's page mean: its colours, alpha, scales and nodata. */
#include "io/sidecar/sidecar.h"
#include "io/tiff/description.h"
#include "io/tiff/geo.h"

#include <math.h>
#include <string.h>

/* Colours */

static ColourModel colour_model(const TiffLayer *layer, TIFF *tiff)
{
    uint16_t inks = INKSET_CMYK;
    switch (layer->photometric) {
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_YCBCR:
        return layer->samples >= 3 ? COLOUR_RGB : COLOUR_GREY;
    case PHOTOMETRIC_SEPARATED:
        TIFFGetField(tiff, TIFFTAG_INKSET, &inks);
        return layer->samples >= 4 && inks == INKSET_CMYK ? COLOUR_CMYK : COLOUR_OTHER;
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
        return layer->samples >= 3 ? COLOUR_OTHER : COLOUR_GREY;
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

/* In a microscopist's file it is a display table, and stays one. */
static bool expand_palette(TiffPage *page, Raster *raster, TIFF *tiff, Error *error)
{
    TiffLayer *layer = &page->image;
    uint16_t *table[3];
    if (layer->photometric != PHOTOMETRIC_PALETTE || page->dialect == DIALECT_IMAGEJ ||
        page->dialect == DIALECT_OME ||
        !TIFFGetField(tiff, TIFFTAG_COLORMAP, &table[0], &table[1], &table[2]))
        return true;
    if (!sample_is_unsigned(raster->type) || layer->bits > (layer->samples > 1 ? 8 : 16) ||
        raster->channels + 2 > MAX_CHANNELS)
        return FAIL(error, "a palette is not supported with these %d-bit samples", layer->bits);
    const int count = 3 << layer->bits;
    layer->palette = ALLOCATE(uint8_t, count, error);
    if (!layer->palette)
        return false;
    int shift = 0; /* some writers fill only the low byte */
    for (int i = 0; i < count; i++)
        shift = table[i % 3][i / 3] > UINT8_MAX ? 8 : shift;
    for (int i = 0; i < count; i++)
        layer->palette[i] = (uint8_t)(table[i % 3][i / 3] >> shift);
    raster->colour = COLOUR_RGB;
    raster->type = SAMPLE_U8;
    raster->channels += 2;
    return true;
}

/* Scales */

static bool has_only_offset(const Raster *raster, double offset)
{
    for (int i = 0; i < raster->channels; i++)
        if (raster->scales[i] != 1 || raster->offsets[i] != offset)
            return false;
    return true;
}

/* Unsigned samples less half their range are signed ones with the top bit flipped. */
static void simplify_scales(TiffPage *page, Raster *raster)
{
    const bool encodes_sign = sample_is_unsigned(raster->type) && raster->transparency == TRANSPARENCY_NONE &&
                              !layer_needs_unpacking(&page->image) &&
                              has_only_offset(raster, -(double)top_bit(raster->type));
    if (encodes_sign) {
        page->flipped_bits = top_bit(raster->type);
        raster->type = raster->type == SAMPLE_U8    ? SAMPLE_I8
                       : raster->type == SAMPLE_U16 ? SAMPLE_I16
                                                    : SAMPLE_I32;
        raster->marking.nodata -= page->flipped_bits;
    }
    if (encodes_sign || has_only_offset(raster, 0)) {
        free(raster->scales);
        free(raster->offsets);
        raster->scales = raster->offsets = NULL;
    }
}

/* As in GDAL, FILE.aux.xml wins over a scale of heights, and that over the items. */
static bool read_scales(const Reader *reader, InputPage *input, const Sidecars *sidecars, Error *error)
{
    TiffPage *page = input->metadata.native;
    const char *items = field_text(&page->kept, TIFFTAG_GDAL_METADATA);
    double scale = 1, offset = 0;
    if (page->dialect == DIALECT_IMAGEJ)
        imagej_value_scale(page_description(page_at(reader, 0)), &scale, &offset);
    if (input->raster.channels == 1 && geo_read_height_scale(&page->kept, &scale, &offset))
        items = NULL;
    if (((scale != 1 || offset != 0 || items) && !page_set_scale(input, scale, offset, error)) ||
        (items && !gdal_read_scales(items, &input->raster, error)) ||
        (sidecars && !sidecars_read_scales(sidecars, input, error)))
        return false;
    if (input->raster.scales)
        simplify_scales(page, &input->raster);
    return true;
}

/* Values */

/* Nodata is read as a stored value; this makes it the value that such a sample is read as. */
static void follow_with_nodata(TiffPage *page, Marking *marking)
{
    const double highest = ldexp(1, page->image.bits) - 1;
    if (!marking->has_nodata)
        return;
    if (page->image.palette) {
        page->image.hides_index = true;
        page->image.hidden_index = (uint32_t)marking->nodata;
        *marking = (Marking){.has_mask = true};
    } else if (page->image.stretched) {
        marking->has_nodata = marking->nodata <= highest;
        marking->nodata = rint(marking->nodata * UINT8_MAX / highest);
    }
}

/* For unsigned samples without a scale, which stand for shades. */
static void interpret_shades(TiffPage *page, Raster *raster)
{
    const int bits = page->image.bits;
    page->image.stretched = bits < 8;
    if (bits > 8 && bits < 8 * sample_bytes(raster->type))
        raster->white = ldexp(1, bits) - 1;
    follow_with_nodata(page, &raster->marking);
    if (page->image.photometric == PHOTOMETRIC_MINISWHITE) {
        page->image.photometric = PHOTOMETRIC_MINISBLACK;
        page->flipped_bits = UINT32_MAX >> (32 - max64(bits, 8));
        if (raster->marking.has_nodata)
            raster->marking.nodata = (uint32_t)raster->marking.nodata ^ page->flipped_bits;
    } else if (page->image.photometric == PHOTOMETRIC_CIELAB && raster->colour == COLOUR_OTHER) {
        /* a* and b* are signed. With the top bit flipped they can be averaged as unsigned. */
        page->flipped_bits = top_bit(raster->type);
        page->first_flipped = 1;
    }
}

static double opaque_alpha(const TiffPage *page, const InputPage *input)
{
    const SampleType type = page->image.type;
    const int bits = page->image.bits;
    if (input->metadata.placement && geotiff_opaque(type) > 0)
        return geotiff_opaque(type);
    return sample_is_float(type) || page->image.stretched ? 0
                                                          : ldexp(1, bits - !sample_is_unsigned(type)) - 1;
}

/* Unless it is told otherwise, tifffile saves any array of four planes as planar RGBA. */
static bool may_be_a_stack(const TiffPage *page, const Raster *raster)
{
    const char *software = field_text(&page->kept, TIFFTAG_SOFTWARE);
    return page->image.planar && raster->channels == 4 && raster->transparency == TRANSPARENCY_STRAIGHT &&
           (page->dialect == DIALECT_SHAPED || (software && strcmp(software, "tifffile.py") == 0));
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
    raster->marking = map_nodata(value, page->image.type, page->image.bits);
}

bool page_interpret(Reader *reader, TIFF *tiff, Error *error)
{
    InputPage *input = &reader->pages[reader->page_count - 1];
    TiffPage *page = input->metadata.native;
    Raster *raster = &input->raster;
    const Sidecars *sidecars = reader->page_count == 1 ? reader->sidecars : NULL;
    page->dialect =
        reader->page_count == 1 ? description_dialect(page_description(page)) : page_at(reader, 0)->dialect;
    if (reader->options.is_companion && page->image.photometric == PHOTOMETRIC_MINISWHITE)
        page->image.photometric = PHOTOMETRIC_MINISBLACK; /* tifffile saves booleans as min-is-white */
    read_nodata(page, raster, sidecars);
    raster->colour = colour_model(&page->image, tiff);
    if (!expand_palette(page, raster, tiff, error))
        return false;
    find_alpha(raster, tiff);
    if (!page->image.palette && !read_scales(reader, input, sidecars, error))
        return false;
    if (sample_is_unsigned(raster->type) && !input->raster.scales)
        interpret_shades(page, raster);
    if (raster->transparency != TRANSPARENCY_NONE)
        raster->opaque = opaque_alpha(page, input);
    raster->alpha_is_doubtful = may_be_a_stack(page, raster);
    input->holds_integers = page->image.int64_kind != INT64_NONE;
    const MapGrid grid = input->metadata.placement ? geo_grid(&page->kept) : (MapGrid){0};
    if (grid_is_placed(&grid))
        grid_calibrate(&grid, raster, &input->calibration);
    return true;
}

int64_t page_bytes(const InputPage *input, const TiffPage *page)
{
    const Metadata *metadata = &input->metadata;
    int64_t bytes =
        metadata->icc_profile.length + metadata->xmp.length + metadata->exif.length + metadata->iptc.length;
    if (!page)
        return bytes;
    bytes += (int64_t)sizeof *page +
             (layer_chunk_count(&page->image) + layer_chunk_count(&page->mask)) * (int64_t)sizeof(Chunk);
    for (int i = 0; i < page->kept.count; i++)
        bytes += (int64_t)sizeof(ExifField) +
                 page->kept.fields[i].count * exif_type_bytes(page->kept.fields[i].type);
    return bytes;
}
