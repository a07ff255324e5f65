#include "io/tiff/ome.h"

#include "io/raw.h"
#include "io/tiff/text.h"

#include <stdio.h>
#include <string.h>

static const char *const type_names[] = {"uint8",  "int8",  "uint16", "int16",
                                         "uint32", "int32", "float",  "double"};

bool ome_is_description(const char *text)
{
    return text[0] == '<' && xml_next_tag(text, "OME").start;
}

bool ome_names_directory(const char *text, int64_t index)
{
    for (Span tag = xml_next_tag(text, "TiffData"); tag.start; tag = xml_next_tag(tag.end, "TiffData")) {
        double first = 0, count = 1;
        span_number(xml_attribute(tag, "PlaneCount"), &count);
        if (span_number(xml_attribute(tag, "IFD"), &first) && first <= (double)index &&
            (double)index < first + count)
            return true;
    }
    return false;
}

static bool describes(Span pixels, const Raster *raster)
{
    double width = 0, height = 0;
    const Span type = xml_attribute(pixels, "Type");
    return span_number(xml_attribute(pixels, "SizeX"), &width) && width == (double)raster->width &&
           span_number(xml_attribute(pixels, "SizeY"), &height) && height == (double)raster->height &&
           (!type.start || span_is(type, type_names[raster->type]) || span_is(type, "bit"));
}

/* Images mostly come in the order of their pages, so the search goes on from the last one found. */
static const OutputPage *find_page(Span pixels, const OutputPage *pages, int64_t count, int64_t *place)
{
    for (int64_t tried = 0; tried < count; tried++, *place = (*place + 1) % count)
        if (describes(pixels, &pages[*place].source->raster))
            return &pages[*place];
    return NULL;
}

typedef struct {
    Span span;
    char value[24];
} Change;

static int compare_places(const void *first, const void *second)
{
    const uintptr_t a = (uintptr_t)((const Change *)first)->span.start;
    const uintptr_t b = (uintptr_t)((const Change *)second)->span.start;
    return (a > b) - (a < b);
}

static Change change_of(Span pixels, const char *name, const char *word, int64_t number)
{
    Change change = {.span = xml_attribute(pixels, name)};
    if (word)
        snprintf(change.value, sizeof change.value, "%s", word);
    else
        snprintf(change.value, sizeof change.value, "%lld", (long long)number);
    return change;
}

static bool restate_pixels(Rewrite *rewrite, Span pixels, const Raster *raster, Error *error)
{
    Change changes[] = {
        change_of(pixels, "SizeX", NULL, raster->width),
        change_of(pixels, "SizeY", NULL, raster->height),
        change_of(pixels, "Type", type_names[raster->type], 0),
        change_of(pixels, "BigEndian", HOST_IS_BIG_ENDIAN ? "true" : "false", 0),
        /* A result may use bits that the camera did not. */
        change_of(pixels, "SignificantBits", NULL, INT64_C(8) * sample_bytes(raster->type)),
    };
    qsort(changes, COUNT_OF(changes), sizeof *changes, compare_places);
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (changes[i].span.start && !rewrite_span(rewrite, changes[i].span, changes[i].value, error))
            return false;
    return true;
}

/* Planes may name the file that holds them, by its name and UUID. Some files do not state their own. */
static bool names_only_itself(const char *text)
{
    Span own = xml_attribute(xml_next_tag(text, "OME"), "UUID");
    for (Span tag = xml_next_tag(text, "UUID"); tag.start; tag = xml_next_tag(tag.end, "UUID")) {
        const Span named = xml_content(tag);
        own = own.start ? own : named;
        if (named.end - named.start != own.end - own.start ||
            memcmp(named.start, own.start, (size_t)(own.end - own.start)) != 0)
            return false;
    }
    return true;
}

/* The result has another name, so these would lead readers back to the input's planes. */
static bool drop_file_names(const char *text, Buffer *result, Error *error)
{
    Rewrite rewrite = {text, result};
    Span tag = names_only_itself(text) ? xml_next_tag(text, "UUID") : (Span){0};
    for (; tag.start; tag = xml_next_tag(rewrite.uncopied, "UUID"))
        if (!rewrite_span(&rewrite, xml_element(tag), "", error))
            return false;
    return rewrite_finish(&rewrite, error);
}

static bool restate_images(const char *text, const OutputPage *pages, int64_t page_count, Buffer *result,
                           Error *error)
{
    Rewrite rewrite = {text, result};
    int64_t place = 0;
    for (Span pixels = xml_next_tag(text, "Pixels"); pixels.start;
         pixels = xml_next_tag(pixels.end, "Pixels")) {
        const OutputPage *page = find_page(pixels, pages, page_count, &place);
        if (page && !restate_pixels(&rewrite, pixels, &page->raster, error))
            return false;
    }
    return rewrite_finish(&rewrite, error);
}

bool ome_restate(const char *text, const OutputPage *pages, int64_t page_count, Buffer *result, Error *error)
{
    Buffer nameless = {0};
    const bool done = drop_file_names(text, &nameless, error) &&
                      restate_images((const char *)nameless.data, pages, page_count, result, error);
    buffer_free(&nameless);
    return done;
}
