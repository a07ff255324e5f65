#include "io/fits/wcs.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define RADIANS_PER_DEGREE (M_PI / 180)
#define ARCSEC (1.0 / 3600)

typedef struct {
    const char *name;
    Unit unit;
    double size; /* in degrees or metres */
} AxisUnit;

bool wcs_is_present(const Cards *cards)
{
    return cards_find(cards, "CTYPE1 CRPIX1 CRVAL1 CTYPE1A PLTRAH");
}

/* CTYPE starts with RA--, GLON or HPLN for a longitude, and with DEC-, GLAT or HPLT for a latitude. */
static bool is_of_type(const Cards *cards, int axis, const char *patterns)
{
    char type[CARD_BYTES];
    snprintf(type, sizeof type, "%-4.4s ", cards_text(cards, keyword_printed("CTYPE%d", axis).text).text);
    return card_is(type, patterns);
}

static bool is_latitude(const Cards *cards, int axis)
{
    return is_of_type(cards, axis, "DEC DEC- @LAT @@LT");
}

/* How far world coordinate `i` goes for a step along pixel axis `j`, in any of the standard's three forms. */
static double world_step(const Cards *cards, int i, int j)
{
    char keywords[80]; /* with the spellings of older programs */
    const bool has_pc = cards_find(cards, "PC#_# PC00#");
    if (!has_pc && cards_find(cards, "CD#_#"))
        return cards_number_or(cards, keyword_printed("CD%d_%d", i, j).text, 0);
    snprintf(keywords, sizeof keywords, "PC%1$d_%2$d PC0%1$d_0%2$d PC00%1$d00%2$d", i, j);
    if (has_pc || j > 2)
        return cards_number_or(cards, keyword_printed("CDELT%d", i).text, 1) *
               cards_number_or(cards, keywords, i == j);
    const double angle = cards_number_or(cards, is_latitude(cards, 1) ? "CROTA1" : "CROTA2", 0) *
                         (is_latitude(cards, 1) ? -RADIANS_PER_DEGREE : RADIANS_PER_DEGREE);
    return cards_number_or(cards, keyword_printed("CDELT%d", j).text, 0) * (i == j  ? cos(angle)
                                                                            : i > j ? sin(angle)
                                                                                    : -sin(angle));
}

static AxisUnit axis_unit(const Cards *cards, int axis)
{
    static const AxisUnit units[] = {{"deg", UNIT_DEGREE, 1},
                                     {"degree", UNIT_DEGREE, 1},
                                     {"degrees", UNIT_DEGREE, 1},
                                     {"arcmin", UNIT_DEGREE, 60 * ARCSEC},
                                     {"arcsec", UNIT_DEGREE, ARCSEC},
                                     {"mas", UNIT_DEGREE, ARCSEC / 1000},
                                     {"rad", UNIT_DEGREE, 1 / RADIANS_PER_DEGREE},
                                     {"Mm", UNIT_METRE, 1e6},
                                     {"km", UNIT_METRE, 1e3},
                                     {"m", UNIT_METRE, 1},
                                     {"cm", UNIT_METRE, 1e-2},
                                     {"mm", UNIT_METRE, 1e-3},
                                     {"um", UNIT_METRE, 1e-6},
                                     {"nm", UNIT_METRE, 1e-9},
                                     {"Angstrom", UNIT_METRE, 1e-10}};
    const CardValue name = cards_text(cards, keyword_printed("CUNIT%d", axis).text);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if ((units[i].unit == UNIT_METRE ? strcmp : strcasecmp)(name.text, units[i].name) == 0)
            return units[i];
    /* Celestial axes are in degrees by default. So are untyped ones, unless they count pixels, as IRAF's do.
     */
    const bool is_untyped = cards_say(cards, keyword_printed("CTYPE%d", axis).text, "") &&
                            !cards_find(cards, "LTM#_#") && fabs(world_step(cards, axis, axis)) < 1;
    const bool is_celestial = is_latitude(cards, axis) || is_of_type(cards, axis, "RA RA-- @LON @@LN");
    return !*name.text && (is_celestial || is_untyped) ? units[0] : (AxisUnit){0};
}

static bool read_pixel_steps(const Cards *cards, Calibration *calibration)
{
    const AxisUnit units[] = {axis_unit(cards, 1), axis_unit(cards, 2)};
    if (units[0].unit == UNIT_NONE || units[0].unit != units[1].unit)
        return false;
    const int east = is_latitude(cards, 1), north = !east;
    for (int axis = 0; axis < 2; axis++) {
        const double step[] = {world_step(cards, east + 1, axis + 1) * units[east].size,
                               world_step(cards, north + 1, axis + 1) * units[north].size};
        calibration->pixel_size[axis] = hypot(step[0], step[1]);
        if (units[0].unit == UNIT_DEGREE)
            memcpy(calibration->to_sky[axis], step, sizeof step);
    }
    calibration->unit = units[0].unit;
    return isnormal(calibration->pixel_size[0]) && isnormal(calibration->pixel_size[1]);
}

/* A PSF mostly has no WCS, but gives the arcseconds of a pixel. North is then taken as up, and east as left.
 */
static void read_pixel_scale(const Cards *cards, Calibration *calibration)
{
    const double size = cards_number_or(cards, "PIXELSCL PIXSCALE", 0) * ARCSEC;
    memset(calibration, 0, sizeof *calibration);
    if (size <= 0)
        return;
    calibration->unit = UNIT_DEGREE;
    calibration->pixel_size[0] = calibration->pixel_size[1] = calibration->to_sky[1][1] = size;
    calibration->to_sky[0][0] = -size;
}

void wcs_read_calibration(const Cards *cards, int z_axis, Calibration *calibration)
{
    if (!read_pixel_steps(cards, calibration))
        read_pixel_scale(cards, calibration);
    const AxisUnit z = axis_unit(cards, z_axis);
    if (calibration->unit != UNIT_NONE && z.unit == UNIT_METRE)
        calibration->pixel_size[2] = fabs(world_step(cards, z_axis, z_axis)) * z.size;
    const double major = cards_number_or(cards, "BMAJ", 0), minor = cards_number_or(cards, "BMIN", major);
    if (major > 0 && minor > 0)
        calibration->beam = (Beam){major, minor, cards_number_or(cards, "BPA", 0)};
}

void wcs_set_beam(Cards *cards, const Beam *beam)
{
    cards_set_real(cards, "BMAJ", beam->major);
    cards_set_real(cards, "BMIN", beam->minor);
    cards_set_real(cards, "BPA", beam->angle);
}

void wcs_adopt(Cards *cards, const Cards *primary)
{
    static const char moved[] = "CRPIX# CRPIX#@ LTV# CNPIX# BAYERPAT XBAYROFF YBAYROFF";
    for (const char *card = NULL; (card = cards_find_after(primary, card, moved));)
        if (!cards_find(cards, keyword_printed("%.*s", (int)strcspn(card, " ="), card).text))
            cards_copy(cards, card);
}

/* An absent keyword counts as 0 in a header that has one of its `companions`. */
static void add_to(Cards *cards, Keyword keyword, const char *companions, int64_t amount)
{
    if (cards_find(cards, keyword.text) || cards_find(cards, companions))
        cards_set_real(cards, keyword.text, cards_number_or(cards, keyword.text, 0) + (double)amount);
}

static void move_reference_pixel(Cards *cards, int axis, const char *version, int64_t shift)
{
    char companions[64];
    snprintf(companions, sizeof companions, "CTYPE#%1$s CRVAL#%1$s CDELT#%1$s CD#_#%1$s", version);
    add_to(cards, keyword_printed("CRPIX%d%s", axis, version), companions, -shift);
}

/* BAYERPAT lists the colours of a square of 2 x 2 or 6 x 6 pixels, row by row. Many programs ignore the
 * offsets that may go with it, so those move only if it is not such a list. */
static void move_colour_filters(Cards *cards, int axis, int64_t shift)
{
    const CardValue old = cards_text(cards, "BAYERPAT");
    const size_t count = strlen(old.text);
    const int side = count == 36 ? 6 : 2, step = (int)((shift % side + side) % side);
    const Keyword offset = keyword_printed("%cBAYROFF", axis == 1 ? 'X' : 'Y');
    if ((count == 4 || count == 36) && strspn(old.text, "RGBCMY") == count) {
        CardValue moved = old;
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++)
                moved.text[y * side + x] =
                    old.text[axis == 1 ? y * side + (x + step) % side : (y + step) % side * side + x];
        cards_set(cards, "BAYERPAT", "'%-8s'", moved.text);
    } else if (cards_find(cards, offset.text)) {
        cards_set(cards, offset.text, "%20.0f", fmod(fabs(cards_number_or(cards, offset.text, 0) + step), 2));
    }
}

void wcs_move(Cards *cards, int axis, int64_t shift)
{
    if (shift == 0)
        return;
    move_reference_pixel(cards, axis, "", shift);
    for (char version[] = "A"; version[0] <= 'Z'; version[0]++)
        move_reference_pixel(cards, axis, version, shift);
    add_to(cards, keyword_printed("LTV%d", axis), "LTV# LTM#_#", -shift); /* IRAF's physical pixels */
    add_to(cards, keyword_printed("CNPIX%d", axis), "CNPIX#", shift);     /* the corner on a DSS plate */
    move_colour_filters(cards, axis, shift);
}
