#include "io/tiff/imagej.h"

#include "io/directory.h"
#include "io/xml.h"

#include <math.h>
#include <string.h>

/* The description */

typedef struct {
    Span whole, key, value; /* `whole` takes in the line's end */
} Line;

static Line line_at(const char *start)
{
    const char *end = strchrnul(start, '\n'), *equals = start + strcspn(start, "=\n");
    return (Line){{start, end + (*end != '\0')}, {start, equals}, {equals + (equals < end), end}};
}

static Span find_value(const char *text, const char *key)
{
    for (Line line = line_at(text); *line.whole.start; line = line_at(line.whole.end))
        if (span_is(line.key, key))
            return line.value;
    return (Span){0};
}

static bool find_number(const char *text, const char *key, double *number)
{
    return span_number(find_value(text, key), number) && isfinite(*number);
}

static int64_t find_count(const char *text, const char *key)
{
    double count = 1;
    return find_number(text, key, &count) ? (int64_t)fmax(1, fmin(count, INT32_MAX)) : 1;
}

bool imagej_is_description(const char *text)
{
    const Span key = line_at(text).key;
    return *key.end == '=' && (span_is(key, "ImageJ") || span_is(key, "SCIFIO"));
}

int64_t imagej_planes(const char *text)
{
    return find_count(text, "images");
}

PlaneGrid imagej_grid(const char *text)
{
    return (PlaneGrid){
        "tzc", {find_count(text, "frames"), find_count(text, "slices"), find_count(text, "channels")}};
}

static double axis_unit(const char *text, const char *key)
{
    const Span own = find_value(text, key);
    return unit_metres(own.start ? own : find_value(text, "unit"));
}

void imagej_calibrate(const char *text, InputPage *page)
{
    const double *resolution = page->metadata.resolution;
    double spacing = 0;
    find_number(text, "spacing", &spacing);
    calibrate_in_metres(&page->calibration, axis_unit(text, "unit") / resolution[0],
                        axis_unit(text, "yunit") / resolution[1], axis_unit(text, "zunit") * fabs(spacing));
}

bool imagej_value_scale(const char *text, double *scale, double *offset)
{
    enum { STRAIGHT_LINE = 0 };
    double function = 0, c0 = 0, c1 = 1;
    if (!find_number(text, "cf", &function) || function != STRAIGHT_LINE || !find_number(text, "c0", &c0) ||
        !find_number(text, "c1", &c1))
        return false;
    *scale = c1;
    *offset = c0;
    return true;
}

/* Whether the display range that suited the source's stored samples is of no use for the result's. */
static bool changes_range(const OutputPage *page)
{
    return (page->source->raster.scales && !page->raster.scales) ||
           page->raster.type != page->source->raster.type;
}

/* Other programs add keys of their own, with any text. */
static bool is_imagejs_own(Span key)
{
    static const char *const keys[] = {"ImageJ",     "SCIFIO",  "images",  "channels", "slices", "frames",
                                       "hyperstack", "mode",    "loop",    "min",      "max",    "spacing",
                                       "finterval",  "fps",     "unit",    "yunit",    "zunit",  "tunit",
                                       "vunit",      "xorigin", "yorigin", "zorigin",  "cf",     "c0",
                                       "c1",         "c2",      "c3",      "c4"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (span_is(key, keys[i]))
            return true;
    return false;
}

static bool is_stale(Span key, bool calibrated, const PageChange *change)
{
    const bool is_applied = calibrated && !change->page->raster.scales;
    if (span_is(key, "min") || span_is(key, "max"))
        return is_applied || changes_range(change->page);
    if (span_is(key, "cf") || span_is(key, "c0") || span_is(key, "c1"))
        return is_applied;
    return change->writer->options.strips && !is_imagejs_own(key);
}

bool imagej_restate(const char *text, const PageChange *change, Buffer *result, Error *error)
{
    const OutputPage *page = change->page;
    double scale = 1, offset = 0, origin = 0;
    const bool calibrated = imagej_value_scale(text, &scale, &offset);
    Rewrite rewrite = {text, result};
    bool done = true;
    for (Line line = line_at(text); done && *line.whole.start; line = line_at(line.whole.end)) {
        const int64_t shift = span_is(line.key, "xorigin")   ? page->shift_x
                              : span_is(line.key, "yorigin") ? page->shift_y
                                                             : 0;
        if (is_stale(line.key, calibrated, change))
            done = rewrite_span(&rewrite, line.whole, "", error);
        else if (shift != 0 && span_number(line.value, &origin))
            done = rewrite_number(&rewrite, line.value, origin - (double)shift, error);
    }
    return done && rewrite_finish(&rewrite, error);
}

/* The extras are a run of entries, whose lengths are in the other tag. The first entry is a header of 32-bit
 * words: a signature, then for each kind of entry its name and how many of them follow. */

#define NAME(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

typedef struct {
    uint32_t name, count;
} Kind;

typedef struct {
    uint32_t *lengths;
    int64_t entry_count, kind_count;
    uint8_t *bytes;
    Kind *kinds;
} Extras;

/* Whether both tags are there and agree. */
static bool find_extras(const Exif *fields, Extras *extras)
{
    const ExifField *lengths = exif_find(fields, EXIF_IMAGE, TAG_IMAGEJ_LENGTHS);
    const ExifField *bytes = exif_find(fields, EXIF_IMAGE, TAG_IMAGEJ_EXTRAS);
    if (!lengths || !bytes || lengths->type != TIFF_LONG || exif_type_bytes(bytes->type) != 1)
        return false;
    *extras = (Extras){lengths->values, lengths->count, 0, bytes->values, NULL};
    int64_t total = 0;
    for (int64_t i = 0; i < lengths->count; i++)
        total += extras->lengths[i];
    if (total == 0 || total > bytes->count || extras->lengths[0] % sizeof(Kind) != sizeof(uint32_t))
        return false;
    extras->kind_count = (int64_t)(extras->lengths[0] / sizeof(Kind));
    extras->kinds = (Kind *)((uint32_t *)bytes->values + 1);
    return true;
}

static bool is_text(uint32_t name)
{
    return name == NAME('i', 'n', 'f', 'o') || name == NAME('l', 'a', 'b', 'l') ||
           name == NAME('p', 'r', 'o', 'p');
}

static int word_bytes(uint32_t name)
{
    return is_text(name) ? 2 : name == NAME('r', 'a', 'n', 'g') ? 8 : 1;
}

void imagej_swap_extras(Exif *fields)
{
    Extras extras;
    if (!find_extras(fields, &extras))
        return;
    samples_swap_bytes(extras.bytes, extras.bytes, extras.lengths[0] / 4, 4);
    uint8_t *at = extras.bytes + extras.lengths[0];
    int64_t entry = 1;
    for (const Kind *kind = extras.kinds; kind < extras.kinds + extras.kind_count; kind++)
        for (int64_t i = 0; i < kind->count && entry < extras.entry_count; i++, at += extras.lengths[entry++])
            samples_swap_bytes(at, at, extras.lengths[entry] / word_bytes(kind->name),
                               word_bytes(kind->name));
}

static bool is_stale_kind(uint32_t name, const PageChange *change)
{
    const OutputPage *page = change->page;
    if (is_text(name))
        return change->writer->options.strips;
    if (name == NAME('r', 'o', 'i', ' ') || name == NAME('o', 'v', 'e', 'r'))
        return page->shift_x != 0 || page->shift_y != 0;
    return name == NAME('r', 'a', 'n', 'g') && changes_range(page);
}

void imagej_restate_extras(Exif *fields, const PageChange *change)
{
    Extras extras;
    if (!find_extras(fields, &extras))
        return;
    uint8_t *const body = extras.bytes + extras.lengths[0], *from = body, *to = body;
    int64_t entry = 1, kept_entries = 1, kept_kinds = 0;
    for (const Kind *kind = extras.kinds; kind < extras.kinds + extras.kind_count; kind++) {
        const bool stays = !is_stale_kind(kind->name, change);
        for (int64_t i = 0; i < kind->count && entry < extras.entry_count;
             i++, from += extras.lengths[entry++])
            if (stays) {
                to = (uint8_t *)memmove(to, from, extras.lengths[entry]) + extras.lengths[entry];
                extras.lengths[kept_entries++] = extras.lengths[entry];
            }
        if (stays)
            extras.kinds[kept_kinds++] = *kind;
    }
    extras.lengths[0] = (uint32_t)(sizeof(uint32_t) + (size_t)kept_kinds * sizeof(Kind));
    memmove(extras.bytes + extras.lengths[0], body, (size_t)(to - body));
    ((ExifField *)exif_find(fields, EXIF_IMAGE, TAG_IMAGEJ_LENGTHS))->count = kept_kinds ? kept_entries : 0;
    ((ExifField *)exif_find(fields, EXIF_IMAGE, TAG_IMAGEJ_EXTRAS))->count =
        kept_kinds ? extras.lengths[0] + (to - body) : 0;
}
