#include "io/tiff/description.h"

#include "io/tiff/imagej.h"
#include "io/tiff/ome.h"
#include "io/tiff/text.h"

#include <string.h>

static const char one_directory_mark[] = "\"truncated\": true";
static const char withdrawn_mark[sizeof one_directory_mark] = "\"truncated\":false";

enum { MOST_AXES = 64 };

/* Where tifffile's list of sides begins, or NULL. */
static const char *find_shape(const char *text)
{
    static const char key[] = "\"shape\": [", old_key[] = "shape=(";
    if (strncmp(text, old_key, strlen(old_key)) == 0)
        return text + strlen(old_key);
    const char *found = text[0] == '{' ? strstr(text, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

typedef struct {
    int count;
    Span places[MOST_AXES];
    int64_t sides[MOST_AXES];
} Shape;

static Shape read_shape(const char *text)
{
    Shape shape = {0};
    for (const char *at = find_shape(text); shape.count < MOST_AXES && *at >= '0' && *at <= '9';
         shape.count++) {
        char *end = NULL;
        shape.sides[shape.count] = strtoll(at, &end, 10);
        shape.places[shape.count] = (Span){at, end};
        at = end + strspn(end, ", ");
    }
    return shape;
}

/* The height is followed by the width, then by the channels if they are interleaved. -1 if it is nowhere. */
static int find_height(const Shape *shape, const Raster *raster, bool planar)
{
    const int64_t wanted[] = {raster->height, raster->width, raster->channels};
    const int count = raster->channels > 1 && !planar ? 3 : 2;
    int place = shape->count - count;
    while (place >= 0 && memcmp(&shape->sides[place], wanted, (size_t)count * sizeof *wanted) != 0)
        place--;
    return place;
}

static bool restate_shape(const char *text, const Restatement *change, Buffer *result, Error *error)
{
    const OutputPage *page = change->page;
    const Shape shape = read_shape(text);
    const int height = find_height(&shape, &page->source->raster, change->planar);
    if (height < 0)
        return true;
    Rewrite rewrite = {text, result};
    if (!rewrite_number(&rewrite, shape.places[height], (double)page->raster.height, error) ||
        !rewrite_number(&rewrite, shape.places[height + 1], (double)page->raster.width, error) ||
        !rewrite_finish(&rewrite, error))
        return false;
    uint8_t *mark = (uint8_t *)strstr((char *)result->data, one_directory_mark);
    if (mark && !change->one_directory)
        memcpy(mark, withdrawn_mark, sizeof withdrawn_mark - 1);
    return true;
}

TiffDialect description_dialect(const char *text)
{
    if (!text)
        return DIALECT_PLAIN;
    if (imagej_is_description(text))
        return DIALECT_IMAGEJ;
    if (ome_is_description(text))
        return DIALECT_OME;
    return find_shape(text) ? DIALECT_SHAPED : DIALECT_PLAIN;
}

int64_t description_planes(const char *text, const Raster *plane)
{
    const TiffDialect dialect = description_dialect(text);
    if (dialect == DIALECT_IMAGEJ)
        return imagej_planes(text);
    if (dialect != DIALECT_SHAPED || !strstr(text, one_directory_mark))
        return 1;
    const Shape shape = read_shape(text);
    int64_t samples = 1;
    for (int i = 0; i < shape.count; i++)
        samples = size_product(samples, shape.sides[i]);
    return samples / plane->width / plane->height / plane->channels;
}

bool description_restate(const char *text, const Restatement *change, Buffer *result, Error *error)
{
    switch (description_dialect(text)) {
    case DIALECT_IMAGEJ:
        return imagej_restate(text, change->page, result, error);
    case DIALECT_OME:
        return ome_restate(text, change->pages, change->page_count, result, error);
    case DIALECT_SHAPED:
        return restate_shape(text, change, result, error);
    default:
        return rewrite_finish(&(Rewrite){text, result}, error);
    }
}
