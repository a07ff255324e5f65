/* Makes the header of each part of an OpenEXR output. */
#include "io/exr/part.h"
#include "io/half.h"

#include <stdio.h>
#include <string.h>

/* clang-format off */
/* Attributes that are written anew, or that would be false. */
static const char *const not_copied[] = {
    "channels", "chunkCount", "compression", "dataWindow", "displayWindow", "lineOrder", "name",
    "pixelAspectRatio", "screenWindowCenter", "screenWindowWidth", "tiles", "type", "version",
    "deepImageState", "dwaCompressionLevel", "oiio:AverageColor", "oiio:ConstantColor", "oiio:SHA-1", NULL};

/* Attributes that say how the samples are to be seen. */
static const char *const never_stripped[] = {
    "acesImageContainerFlag", "adoptedNeutral", "chromaticities", "colorInteropID", "envmap", "multiView",
    "view", "whiteLuminance", "worldToCamera", "worldToNDC", "wrapmodes", "xDensity", NULL};
/* clang-format on */

/* Of the types of fixed size that an attribute points to. */
static const uint8_t value_bytes[EXR_ATTR_LAST_KNOWN_TYPE] = {
    [EXR_ATTR_BOX2I] = 16,   [EXR_ATTR_BOX2F] = 16,   [EXR_ATTR_CHROMATICITIES] = 32,
    [EXR_ATTR_KEYCODE] = 28, [EXR_ATTR_M33F] = 36,    [EXR_ATTR_M33D] = 72,
    [EXR_ATTR_M44F] = 64,    [EXR_ATTR_M44D] = 128,   [EXR_ATTR_RATIONAL] = 8,
    [EXR_ATTR_TILEDESC] = 9, [EXR_ATTR_TIMECODE] = 8, [EXR_ATTR_V2I] = 8,
    [EXR_ATTR_V2F] = 8,      [EXR_ATTR_V2D] = 16,     [EXR_ATTR_V3I] = 12,
    [EXR_ATTR_V3F] = 12,     [EXR_ATTR_V3D] = 24};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

static exr_result_t copy_strings(exr_context_t context, int index, const exr_attribute_t *from)
{
    const int count = from->stringvector->n_strings;
    const char **strings = ALLOCATE(const char *, count + 1, exr_callback_error());
    if (!strings)
        return EXR_ERR_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        strings[i] = from->stringvector->strings[i].str;
    const exr_result_t result = exr_attr_set_string_vector(context, index, from->name, count, strings);
    free((void *)strings);
    return result;
}

/* The library's own copy takes all attributes or none. */
static exr_result_t copy_attribute(exr_context_t context, int index, const exr_attribute_t *from)
{
    const char *name = from->name;
    switch (from->type) {
#if EXR_IS_AT_LEAST(3, 4, 0)
    case EXR_ATTR_BYTES: /* OpenEXRCore 3.4 writes these without their type hint, and so unreadably */
#endif
    case EXR_ATTR_PREVIEW:
        return EXR_ERR_SUCCESS;
    case EXR_ATTR_STRING:
        return exr_attr_set_string(context, index, name, from->string->str);
    case EXR_ATTR_STRING_VECTOR:
        return copy_strings(context, index, from);
    case EXR_ATTR_FLOAT_VECTOR:
        return from->floatvector->length == 0
                   ? EXR_ERR_SUCCESS
                   : exr_attr_set_float_vector(context, index, name, from->floatvector->length,
                                               from->floatvector->arr);
    case EXR_ATTR_CHLIST:
        return exr_attr_set_channels(context, index, name, from->chlist);
    case EXR_ATTR_OPAQUE:
        return exr_attr_set_user(context, index, name, from->type_name, from->opaque->size,
                                 from->opaque->packed_data);
    default:
        break;
    }
    exr_attribute_t *to = NULL;
    const exr_result_t result = exr_attr_declare(context, index, name, from->type, &to);
    if (result == EXR_ERR_SUCCESS && value_bytes[from->type])
        memcpy(to->rawptr, from->rawptr, value_bytes[from->type]);
    else if (result == EXR_ERR_SUCCESS)
        memcpy(&to->d, &from->d, sizeof to->d); /* the widest of the numbers that it holds itself */
    return result;
}

static bool copy_attributes(exr_context_t context, int index, const ExrPart *source, bool strips,
                            Error *error)
{
    int32_t count = 0;
    bool done = exr_check(exr_get_attribute_count(source->context, source->index, &count), error);
    for (int i = 0; done && i < count; i++) {
        const exr_attribute_t *from = NULL;
        done = exr_check(
            exr_get_attribute_by_index(source->context, source->index, EXR_ATTR_LIST_FILE_ORDER, i, &from),
            error);
        if (done && (strips ? is_among(from->name, never_stripped) : !is_among(from->name, not_copied)))
            done = exr_check(copy_attribute(context, index, from), error);
    }
    return done;
}

static bool add_texts(exr_context_t context, int index, const Metadata *metadata, Error *error)
{
    for (const TextEntry *text = metadata->texts; text && text < metadata->texts + metadata->text_count;
         text++)
        for (size_t i = 0; i < COUNT_OF(exr_texts); i++)
            if (strcmp(text->key, exr_texts[i].key) == 0 &&
                !exr_check(exr_attr_set_string(context, index, exr_texts[i].attribute, text->value), error))
                return false;
    return true;
}

const char *header_channel_name(const OutputPage *page, int plane, ChannelName *made)
{
    const Raster *raster = &page->raster;
    if (page->source && page->source->channel_names)
        return page->source->channel_names[plane];
    const bool has_alpha = raster->transparency != TRANSPARENCY_NONE;
    if (has_alpha && plane == raster->alpha_channel)
        return "A";
    if (raster->colour == COLOUR_RGB && plane < 3)
        return (const char *[]){"R", "G", "B"}[plane];
    if (plane == 0 && raster->channels - has_alpha == 1)
        return "Y";
    snprintf(made->text, sizeof made->text, "C%04d", plane); /* so that they sort in their order */
    return made->text;
}

static bool add_channels(exr_context_t context, const Writer *writer, int index, const ExrPart *source,
                         Error *error)
{
    const OutputPage *page = &writer->pages[index];
    const Marking *marking = &page->raster.marking;
    const SampleType type = writer->options.has_type ? writer->options.type : page->raster.type;
    if (type != SAMPLE_F16 && type != SAMPLE_F32 && (writer->options.has_type || !source))
        return FAIL_ADVISING(error, REMEDY_F16_OR_F32, "OpenEXR cannot hold %s samples",
                             sample_type_names[type]);
    for (int c = 0; c < page->raster.channels; c++) {
        exr_attr_chlist_entry_t channel =
            source ? source->channels->entries[c] : (exr_attr_chlist_entry_t){0};
        if (!source || (writer->options.has_type && channel.pixel_type != EXR_PIXEL_UINT))
            channel.pixel_type = type == SAMPLE_F16 ? EXR_PIXEL_HALF : EXR_PIXEL_FLOAT;
        if (channel.pixel_type == EXR_PIXEL_HALF && marking->has_nodata && !half_holds(marking->nodata))
            return FAIL_ADVISING(error, REMEDY_F32, "a half channel cannot hold the nodata value %.9g",
                                 marking->nodata);
        ChannelName made;
        const char *name = source ? channel.name.str : header_channel_name(page, c, &made);
        if (!exr_check(exr_add_channel(context, index, name, channel.pixel_type, channel.p_linear, 1, 1),
                       error))
            return false;
    }
    return true;
}

static exr_compression_t choose_compression(Codec codec, const ExrPart *source)
{
    if (codec == CODEC_NONE)
        return EXR_COMPRESSION_NONE;
    enum { HTJ2K_256 = 10, HTJ2K_32 = 11 }; /* which older libraries have no names for */
    const int old = source && codec == CODEC_AUTO ? (int)source->compression : EXR_COMPRESSION_ZIP;
    const bool is_lossless = old <= EXR_COMPRESSION_PIZ || old == HTJ2K_256 || old == HTJ2K_32;
    return is_lossless ? (exr_compression_t)old : EXR_COMPRESSION_ZIP;
}

/* The data window says where the result lies. The display window stays that of the source. */
static bool add_windows(exr_context_t context, const Writer *writer, int index, const ExrPart *source,
                        Error *error)
{
    const OutputPage *page = &writer->pages[index];
    const int64_t x = page->shift_x + (source ? source->window.min.x : 0);
    const int64_t y = page->shift_y + (source ? source->window.min.y : 0);
    if (max64(llabs(x), llabs(y)) > INT32_MAX / 2 - MAX_SIDE)
        return FAIL(error, "OpenEXR cannot hold a data window so far from 0");
    const exr_attr_box2i_t window = {
        .min = {.x = (int)x, .y = (int)y},
        .max = {.x = (int)(x + page->raster.width - 1), .y = (int)(y + page->raster.height - 1)}};
    const Raster *frame = writer->pages->source ? &writer->pages->source->raster : &writer->pages->raster;
    exr_attr_box2i_t display = {.max = {.x = (int)frame->width - 1, .y = (int)frame->height - 1}};
    exr_attr_v2f_t center = {0};
    float aspect = 1, width = 1;
    if (source) { /* a strict header has all four */
        exr_get_display_window(source->context, source->index, &display);
        exr_get_pixel_aspect_ratio(source->context, source->index, &aspect);
        exr_get_screen_window_center(source->context, source->index, &center);
        exr_get_screen_window_width(source->context, source->index, &width);
    }
    return exr_check(exr_initialize_required_attr(context, index, &display, &window, aspect, &center, width,
                                                  EXR_LINEORDER_INCREASING_Y,
                                                  choose_compression(writer->options.codec, source)),
                     error);
}

bool header_add_part(exr_context_t context, const Writer *writer, int page, Error *error)
{
    const InputPage *input = writer->pages[page].source;
    const ExrPart *source = native_source(writer, &writer->pages[page]);
    const exr_attribute_t *own_name = source ? part_attribute(source, "name", EXR_ATTR_STRING) : NULL;
    char number[16];
    snprintf(number, sizeof number, "page%d", page);
    const char *name = own_name ? own_name->string->str : writer->page_count > 1 ? number : NULL;
    int index = 0;
    if (!exr_check(exr_add_part(context, name, source ? source->storage : EXR_STORAGE_SCANLINE, &index),
                   error) ||
        !add_windows(context, writer, index, source, error) ||
        !add_channels(context, writer, index, source, error))
        return false;
    if (!source)
        return !input || add_texts(context, index, &input->metadata, error);
    const exr_attribute_t *tiles = part_attribute(source, "tiles", EXR_ATTR_TILEDESC);
    if (source->storage == EXR_STORAGE_TILED &&
        !exr_check(exr_set_tile_descriptor(context, index, tiles->tiledesc->x_size, tiles->tiledesc->y_size,
                                           EXR_TILE_ONE_LEVEL, EXR_TILE_ROUND_DOWN),
                   error))
        return false;
    return copy_attributes(context, index, source, writer->options.strips, error);
}
