#include "io/exr/part.h"

#include <ctype.h>
#include <errno.h>

/* The library calls back on the thread that called it. */
static _Thread_local Error reported;

static void keep_first_message(exr_const_context_t context, exr_result_t code, const char *message)
{
    (void)context;
    if (reported.message[0])
        return;
    /* Its codecs also claim to be out of memory when a chunk is damaged. */
    const bool lacks_memory = code == EXR_ERR_OUT_OF_MEMORY && errno == ENOMEM;
    error_set(&reported, "%s: %s", lacks_memory ? "out of memory" : "not valid OpenEXR", message);
    reported.lacks_memory = lacks_memory;
    for (char *letter = reported.message; *letter; letter++) /* it may quote a damaged header */
        if (!isprint((unsigned char)*letter))
            *letter = '?';
}

exr_context_initializer_t exr_initializer(void *user_data)
{
    exr_context_initializer_t initializer = EXR_DEFAULT_CONTEXT_INITIALIZER;
    initializer.user_data = user_data;
    initializer.error_handler_fn = keep_first_message;
    return initializer;
}

Error *exr_callback_error(void)
{
    return &reported;
}

bool exr_check(exr_result_t result, Error *error)
{
    if (result != EXR_ERR_SUCCESS) {
        keep_first_message(NULL, result, exr_get_default_error_message(result));
        *error = reported;
    }
    if (reported.message[0])
        reported = (Error){0};
    return result == EXR_ERR_SUCCESS;
}

static bool measure(ExrPart *part, Error *error)
{
    part->width = (int64_t)part->window.max.x - part->window.min.x + 1;
    part->height = (int64_t)part->window.max.y - part->window.min.y + 1;
    int32_t width = INT32_MAX, height = 0;
    const exr_result_t result = part->storage == EXR_STORAGE_TILED
                                    ? exr_get_tile_sizes(part->context, part->index, 0, 0, &width, &height)
                                    : exr_get_scanlines_per_chunk(part->context, part->index, &height);
    part->chunk_width = min64(width, part->width);
    part->chunk_height = min64(height, part->height);
    return exr_check(result, error);
}

bool part_open(ExrPart *part, exr_context_t context, int index, Error *error)
{
    *part = (ExrPart){.context = context, .index = index};
    if (!exr_check(exr_get_storage(context, index, &part->storage), error))
        return false;
    if (part->storage != EXR_STORAGE_SCANLINE && part->storage != EXR_STORAGE_TILED)
        return FAIL(error, "deep images cannot be convolved; flatten it first, as oiiotool --flatten does");
    if (!exr_check(exr_get_compression(context, index, &part->compression), error) ||
        !exr_check(exr_get_data_window(context, index, &part->window), error) ||
        !exr_check(exr_get_channels(context, index, &part->channels), error) || !measure(part, error))
        return false;
    const int count = part->channels->num_channels;
    return (part->planes = ALLOCATE(int, count, error)) &&
           (part->names = ALLOCATE(const char *, count, error)) &&
           (part->holds_labels = ALLOCATE(bool, count, error));
}

void part_close(ExrPart *part)
{
    free(part->planes);
    free((void *)part->names);
    free(part->holds_labels);
}

const exr_attribute_t *part_attribute(const ExrPart *part, const char *name, exr_attribute_type_t type)
{
    const exr_attribute_t *attribute = NULL;
    const exr_result_t result = exr_get_attribute_by_name(part->context, part->index, name, &attribute);
    return result == EXR_ERR_SUCCESS && attribute->type == type ? attribute : NULL;
}

Blocking part_blocking(const ExrPart *part)
{
    int64_t pixel_bytes = 0;
    for (int c = 0; c < part->channels->num_channels; c++)
        pixel_bytes += stored_bytes(&part->channels->entries[c]);
    /* A chunk is held coded, plain and half way. The library's codecs add scratch copies and tables. */
    const bool is_ours = part_is_zipped(part) || part->compression == EXR_COMPRESSION_NONE;
    const int64_t copies = is_ours ? 3 : part->compression < EXR_COMPRESSION_DWAA ? 4 : 8;
    const int64_t chunk_bytes = size_product(part->chunk_width * part->chunk_height, pixel_bytes);
    int32_t chunks = 0;
    exr_get_chunk_count(part->context, part->index, &chunks);
    return (Blocking){
        .width = part->chunk_width,
        .height = part->chunk_height,
        .coded = true,
        .fixed_bytes = chunks * (int64_t)sizeof(uint64_t),
        .worker_bytes = size_sum(size_product(copies, chunk_bytes), is_ours ? 64 * KIB : 2 * MIB),
    };
}

bool part_find_chunk(const ExrPart *part, bool to_write, int64_t x, int64_t y, exr_chunk_info_t *chunk,
                     Error *error)
{
    const int column = (int)(x / part->chunk_width), row = (int)(y / part->chunk_height);
    const int line = (int)(part->window.min.y + y);
    exr_result_t result;
    if (part->storage == EXR_STORAGE_TILED)
        result = to_write ? exr_write_tile_chunk_info(part->context, part->index, column, row, 0, 0, chunk)
                          : exr_read_tile_chunk_info(part->context, part->index, column, row, 0, 0, chunk);
    else
        result = to_write ? exr_write_scanline_chunk_info(part->context, part->index, line, chunk)
                          : exr_read_scanline_chunk_info(part->context, part->index, line, chunk);
    return exr_check(result, error);
}
