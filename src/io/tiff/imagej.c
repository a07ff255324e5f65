/* ImageJ's description and its extras. */
#include "io/tiff/description.h"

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

int64_t imagej_count(const char *text, const char *key)
{
    double count = 1;
    return find_number(text, key, &count) ? (int64_t)fmax(1, fmin(count, INT32_MAX)) : 1;
}

void imagej_calibrate(const char *text, InputPage *page)
{
    static const char *const unit_keys[] = {"unit", "yunit", "zunit"};
    double spacing = imagej_count(text, "images") > 1; /* ImageJ leaves out a spacing of 1 */
    find_number(text, "spacing", &spacing);
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++) {
        const Span unit = find_value(text, unit_keys[axis]);
        calibrate_axis(&page->calibration, axis,
                       axis == AXIS_Z ? fabs(spacing) : 1 / page->metadata.resolution[axis],
                       unit.start ? unit : find_value(text, "unit"));
    }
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

static bool is_stale(Span key, bool calibrated, const PagePlan *plan)
{
    const bool is_applied = calibrated && !plan->page->raster.scales;
    if (span_is_among(key, "min max"))
        return is_applied || changes_range(plan->page);
    if (span_is_among(key, "cf c0 c1"))
        return is_applied;
    /* Other programs add keys of their own, with any text. */
    return plan->writer->options.strips &&
           !span_is_among(key, "ImageJ SCIFIO images channels slices frames hyperstack mode loop spacing "
                               "finterval fps unit yunit zunit tunit vunit xorigin yorigin zorigin c2 c3 c4");
}

void imagej_restate(Rewrite *rewrite, const PagePlan *plan)
{
    double scale = 1, offset = 0;
    const bool calibrated = imagej_value_scale(rewrite->uncopied, &scale, &offset);
    for (Line line = line_at(rewrite->uncopied); *line.whole.start; line = line_at(line.whole.end))
        if (is_stale(line.key, calibrated, plan))
            rewrite_span(rewrite, line.whole, "");
        else if (span_is(line.key, "xorigin"))
            rewrite_subtract(rewrite, line.value, plan->page->shift_x);
        else if (span_is(line.key, "yorigin"))
            rewrite_subtract(rewrite, line.value, plan->page->shift_y);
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

static bool is_stale_kind(uint32_t name, const PagePlan *plan)
{
    const OutputPage *page = plan->page;
    if (is_text(name))
        return plan->writer->options.strips;
    if (name == NAME('r', 'o', 'i', ' ') || name == NAME('o', 'v', 'e', 'r'))
        return page->shift_x != 0 || page->shift_y != 0;
    return name == NAME('r', 'a', 'n', 'g') && changes_range(page);
}

void imagej_restate_extras(Exif *fields, const PagePlan *plan)
{
    Extras extras;
    if (!find_extras(fields, &extras))
        return;
    uint8_t *const body = extras.bytes + extras.lengths[0], *from = body, *to = body;
    int64_t entry = 1, kept_entries = 1, kept_kinds = 0;
    for (const Kind *kind = extras.kinds; kind < extras.kinds + extras.kind_count; kind++) {
        const bool stays = !is_stale_kind(kind->name, plan);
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
