/* Chooses how a page of an output is stored, and writes the directory that says so. */
#include "io/tiff/page.h"

#include <stdio.h>

#define STRIP_BYTES (256 * KIB)
#define STRIP_BYTES_OF_ALL_PLANES (4 * MIB)
#define LARGEST_TILE_BYTES (16 * MIB)
enum { TILE_STEP = 16, MOST_STRIP_ROWS = 256, WEBP_LONGEST_SIDE = 16383, IMAGEJ_COLOURS = 256 };

static void choose_tiles(TiffLayer *layer, const TiffLayer *source)
{
    layer->chunk_width = round_up(min64(source->chunk_width, layer->width), TILE_STEP);
    layer->chunk_height = round_up(min64(source->chunk_height, layer->height), TILE_STEP);
    while (layer_chunk_bytes(layer) > LARGEST_TILE_BYTES) {
        int64_t *longer =
            layer->chunk_width > layer->chunk_height ? &layer->chunk_width : &layer->chunk_height;
        *longer = round_up(*longer / 2, TILE_STEP);
    }
}

/* Large enough to compress well, and a power of two, which suits the heights of bands. */
static void choose_strips(TiffLayer *layer)
{
    layer->chunk_width = layer->width;
    const int64_t most_bytes = min64(STRIP_BYTES, STRIP_BYTES_OF_ALL_PLANES / layer_planes(layer));
    int64_t rows = MOST_STRIP_ROWS;
    while (rows > 1 && rows * layer_row_bytes(layer) > most_bytes)
        rows /= 2;
    layer->chunk_height = min64(rows, layer->height);
}

/* Whether the source's codec gives back every sample of this page. */
static bool can_keep_codec(const TiffLayer *source, const TiffLayer *layer)
{
    const int codec = source->compression;
    if (codec == COMPRESSION_WEBP) /* it would discard the colour of transparent pixels */
        return source->lossless_webp && layer->samples == 3 && layer->bits == 8 && !layer->planar &&
               layer->sample_format == SAMPLEFORMAT_UINT && layer->chunk_width <= WEBP_LONGEST_SIDE &&
               layer->chunk_height <= WEBP_LONGEST_SIDE;
    if (codec == COMPRESSION_LERC) /* it holds NaN only for whole pixels, and no halves */
        return layer->sample_format != SAMPLEFORMAT_IEEEFP ||
               (layer_chunk_samples(layer) == 1 && layer->bits > 16);
    return codec == COMPRESSION_NONE || codec == COMPRESSION_PACKBITS ||
           (codec_takes_predictor(codec) && codec != COMPRESSION_DEFLATE);
}

static int choose_codec(const PagePlan *plan)
{
    static const int codecs[] = {[CODEC_NONE] = COMPRESSION_NONE,
                                 [CODEC_DEFLATE] = COMPRESSION_ADOBE_DEFLATE,
                                 [CODEC_LZW] = COMPRESSION_LZW,
                                 [CODEC_ZSTD] = COMPRESSION_ZSTD};
    const Writer *writer = plan->writer;
    if (writer->options.codec != CODEC_AUTO)
        return codecs[writer->options.codec];
    if (plan->source)
        return can_keep_codec(&plan->source->image, &plan->image) ? plan->source->image.compression
                                                                  : COMPRESSION_ADOBE_DEFLATE;
    const FormatId origin = writer->origin ? writer->origin->format : FORMAT_AUTO;
    const InputPage *input = plan->page->source;
    const bool uncompressed = origin == FORMAT_PNM || origin == FORMAT_NPY ||
                              (origin == FORMAT_FITS && input && !input->blocking.coded);
    return uncompressed ? COMPRESSION_NONE : COMPRESSION_ADOBE_DEFLATE;
}

/* Many readers lack the predictor for floats, and a few the other, so a source's choice is respected. */
static int choose_predictor(const TiffPage *source, const TiffLayer *layer)
{
    const bool is_float = layer->sample_format == SAMPLEFORMAT_IEEEFP;
    const bool source_chose = source && codec_takes_predictor(source->image.compression);
    if (!codec_takes_predictor(layer->compression) ||
        (source_chose ? source->image.predictor == PREDICTOR_NONE : is_float))
        return PREDICTOR_NONE;
    return is_float ? PREDICTOR_FLOATINGPOINT : PREDICTOR_HORIZONTAL;
}

static int choose_lab_encoding(PagePlan *plan, const TiffPage *source, SampleType type)
{
    if (source->first_flipped == 0)
        return source->image.photometric;
    if (!sample_is_unsigned(type))
        return PHOTOMETRIC_ICCLAB; /* which is how the samples were read */
    plan->flipped_bits = top_bit(type);
    return PHOTOMETRIC_CIELAB;
}

static int choose_photometric(PagePlan *plan, const TiffPage *source, const Raster *raster)
{
    if (raster->colour == COLOUR_RGB || raster->colour == COLOUR_CMYK)
        return raster->colour == COLOUR_RGB ? PHOTOMETRIC_RGB : PHOTOMETRIC_SEPARATED;
    if (!source)
        return PHOTOMETRIC_MINISBLACK;
    if (raster->colour == COLOUR_OTHER && source->image.photometric != PHOTOMETRIC_SEPARATED)
        return choose_lab_encoding(plan, source, raster->type);
    const ExifField *table = exif_find(&source->kept, EXIF_IMAGE, TIFFTAG_COLORMAP);
    const bool is_shown =
        source->dialect == DIALECT_IMAGEJ || source->image.photometric == PHOTOMETRIC_PALETTE;
    const int64_t colours = is_shown && table && table->type == TIFF_SHORT ? table->count / 3 : 0;
    if (sample_is_unsigned(raster->type) && colours == INT64_C(1) << plan->image.bits) {
        plan->display_table = table;
        return PHOTOMETRIC_PALETTE;
    }
    if (source->dialect == DIALECT_IMAGEJ && colours == IMAGEJ_COLOURS && !plan->image.tiled)
        plan->display_table = table;
    return source->image.photometric == PHOTOMETRIC_MINISWHITE ? PHOTOMETRIC_MINISWHITE
                                                               : PHOTOMETRIC_MINISBLACK;
}

static TiffLayer mask_for(const TiffLayer *image)
{
    TiffLayer mask = *image;
    mask.samples = mask.bits = 1;
    mask.planar = false;
    mask.sample_format = SAMPLEFORMAT_UINT;
    mask.photometric = PHOTOMETRIC_MASK;
    mask.compression = image->compression == COMPRESSION_NONE ? COMPRESSION_NONE : COMPRESSION_ADOBE_DEFLATE;
    mask.predictor = PREDICTOR_NONE;
    return mask;
}

PagePlan plan_page(const Writer *writer, int64_t page)
{
    const Raster *raster = &writer->pages[page].raster;
    const TiffPage *source = page_source(writer, page);
    PagePlan plan = {writer, &writer->pages[page], source,
                     .image = {
                         .width = raster->width,
                         .height = raster->height,
                         .samples = raster->channels,
                         .bits = 8 * sample_bytes(raster->type),
                         .planar = source && source->image.planar,
                         .tiled = source && source->image.tiled,
                         .sample_format = sample_is_float(raster->type)      ? SAMPLEFORMAT_IEEEFP
                                          : sample_is_unsigned(raster->type) ? SAMPLEFORMAT_UINT
                                                                             : SAMPLEFORMAT_INT,
                     }};
    TiffLayer *image = &plan.image;
    if (image->tiled)
        choose_tiles(image, &source->image);
    else
        choose_strips(image);
    image->compression = choose_codec(&plan);
    image->predictor = choose_predictor(source, image);
    image->photometric =
        choose_photometric(&plan, source && source->is_stacked ? page_source(writer, 0) : source, raster);
    if (raster->marking.has_mask)
        plan.mask = mask_for(image);
    plan.is_raw = image->compression == COMPRESSION_NONE && !image->tiled && !raster->marking.has_mask;
    return plan;
}

/* Directories */

static void add_for_each_sample(DirectoryWriter *directory, int tag, int samples, int value)
{
    uint16_t values[MAX_CHANNELS];
    for (int i = 0; i < samples; i++)
        values[i] = (uint16_t)value;
    directory_add(directory, tag, TIFF_SHORT, samples, values);
}

/* The offsets of the chunks, or their lengths. */
static void add_table(DirectoryWriter *directory, const TiffLayer *layer, int tag, bool of_offsets)
{
    const int64_t count = layer_chunk_count(layer);
    void *words = directory->failed ? NULL : ALLOCATE(int64_t, count, directory->error);
    directory->failed = !words;
    for (int64_t i = 0; words && i < count; i++) {
        const int64_t word = of_offsets ? layer->chunks[i].offset : layer->chunks[i].bytes;
        if (directory->is_big)
            ((int64_t *)words)[i] = word;
        else
            ((uint32_t *)words)[i] = (uint32_t)word;
    }
    if (words)
        directory_add(directory, tag, directory->is_big ? TIFF_LONG8 : TIFF_LONG, count, words);
    free(words);
}

static void add_layout(DirectoryWriter *directory, const TiffLayer *layer)
{
    const bool tiled = layer->tiled;
    directory_add_number(directory, TIFFTAG_IMAGEWIDTH, TIFF_LONG, layer->width);
    directory_add_number(directory, TIFFTAG_IMAGELENGTH, TIFF_LONG, layer->height);
    add_for_each_sample(directory, TIFFTAG_BITSPERSAMPLE, layer->samples, layer->bits);
    directory_add_number(directory, TIFFTAG_COMPRESSION, TIFF_SHORT, layer->compression);
    directory_add_number(directory, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, layer->photometric);
    add_table(directory, layer, tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, true);
    directory_add_number(directory, TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, layer->samples);
    directory_add_number(directory, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, TIFF_LONG,
                         layer->chunk_height);
    add_table(directory, layer, tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS, false);
    directory_add_number(directory, TIFFTAG_PLANARCONFIG, TIFF_SHORT,
                         layer->planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    add_for_each_sample(directory, TIFFTAG_SAMPLEFORMAT, layer->samples, layer->sample_format);
    if (tiled)
        directory_add_number(directory, TIFFTAG_TILEWIDTH, TIFF_LONG, layer->chunk_width);
    if (layer->predictor != PREDICTOR_NONE)
        directory_add_number(directory, TIFFTAG_PREDICTOR, TIFF_SHORT, layer->predictor);
    if (layer->compression == COMPRESSION_LERC)
        directory_add(directory, TIFFTAG_LERC_PARAMETERS, TIFF_LONG, 2,
                      (uint32_t[]){LERC_VERSION_2_4, LERC_ADD_COMPRESSION_NONE});
}

static void add_channels(DirectoryWriter *directory, const PagePlan *plan)
{
    const Raster *raster = &plan->page->raster;
    const bool is_lab = raster->colour == COLOUR_OTHER && plan->image.photometric != PHOTOMETRIC_MINISBLACK;
    const int colours = is_lab ? 3 : colour_channels(raster->colour);
    const int alpha =
        raster->transparency == TRANSPARENCY_STRAIGHT ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_ASSOCALPHA;
    uint16_t extras[MAX_CHANNELS];
    for (int i = colours; i < raster->channels; i++)
        extras[i - colours] = raster->transparency != TRANSPARENCY_NONE && i == raster->alpha_channel
                                  ? alpha
                                  : EXTRASAMPLE_UNSPECIFIED;
    if (raster->channels > colours)
        directory_add(directory, TIFFTAG_EXTRASAMPLES, TIFF_SHORT, raster->channels - colours, extras);
    if (raster->marking.has_nodata) {
        char text[32];
        directory_add(directory, TIFFTAG_GDAL_NODATA, TIFF_ASCII,
                      snprintf(text, sizeof text, "%.17g", raster->marking.nodata) + 1, text);
    }
    if (plan->display_table)
        directory_add(directory, TIFFTAG_COLORMAP, TIFF_SHORT, plan->display_table->count,
                      plan->display_table->values);
}

static void add_page(DirectoryWriter *directories, const PagePlan *plan)
{
    if (plan->page->source)
        tags_write(directories, plan);
    add_layout(directories, &plan->image);
    add_channels(directories, plan);
    directory_end_page(directories);
    if (plan->mask.samples == 0)
        return;
    directory_add_number(directories, TIFFTAG_SUBFILETYPE, TIFF_LONG, FILETYPE_MASK);
    add_layout(directories, &plan->mask);
    directory_end_page(directories);
}

void plan_directories(DirectoryWriter *directories, const PagePlan *plans, int64_t count)
{
    for (int is_big = directories->offset > UINT32_MAX; is_big < 2; is_big++) {
        directories->is_big = is_big;
        directories->bytes.length = directories->last_link = 0;
        for (int64_t page = 0; !directories->failed && page < count; page++)
            add_page(directories, &plans[page]);
        if (directories->offset + directories->bytes.length <= UINT32_MAX)
            break;
    }
    buffer_free(&directories->entries);
}
