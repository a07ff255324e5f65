/* Tells the dialects apart, and reads those that are not tables. */
#include "kernel/text.h"

#include "kernel/table.h"
#include "kernel/weights.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static bool is_punctuation(char character)
{
    return character == ',' || character == ';' || character == '[' || character == ']';
}

/* The next value or mark of punctuation. */
static bool next_token(Span *rest, Span *token)
{
    *rest = span_trim(*rest);
    if (span_is_empty(*rest))
        return false;
    const char *end = rest->start + 1;
    while (!is_punctuation(*rest->start) && end < rest->end && !is_blank(*end) && !is_punctuation(*end))
        end++;
    *token = (Span){rest->start, end};
    rest->start = end;
    return true;
}

typedef struct {
    int64_t depth;
    bool has_nested;    /* so the outer brackets hold the whole matrix */
    bool has_separator; /* a comma or a semicolon, which NumPy does not print */
    char last;          /* the first character of the token before */
} Literal;

static bool read_literal_token(Rows *rows, Literal *literal, Span token, Error *error)
{
    const char mark = *token.start, last = literal->last;
    literal->last = mark;
    literal->has_separator |= mark == ',' || mark == ';';
    if (literal->has_nested && literal->depth == 0 && mark != ';')
        return FAIL_HERE(rows, error, "more follows the matrix; save the kernel alone");
    if (!is_punctuation(mark))
        return rows_add_cell(rows, token, false, error);
    if (mark == ',')
        return (last != ',' && last != ';' && last != '[') || rows_add_cell(rows, (Span){0}, false, error);
    literal->depth += (mark == '[') - (mark == ']');
    literal->has_nested |= literal->depth == 2;
    if (literal->depth < 0)
        return FAIL_HERE(rows, error, "a ']' has no '['");
    if (literal->depth > 2)
        return FAIL_HERE(rows, error, "the brackets hold more than two dimensions");
    return rows_end_row(rows, error);
}

/* Whether NumPy, printing a vector, could have broken the line here for want of room. */
static bool is_full_numpy_line(Span line)
{
    enum { LINE_WIDTH = 75, MOST_PADDING = 8 }; /* blanks stand for trailing zeros, but not at a line's end */
    line = span_trim(line);
    const int64_t length = (int64_t)span_length(line),
                  padded = length + (span_has(line, '.') ? MOST_PADDING : 0);
    if (!span_skip(&line, "[") || span_has(line, ']') || length > LINE_WIDTH)
        return false;
    int64_t values = 0;
    for (Span token; next_token(&line, &token);)
        values++;
    return values > 0 && padded + padded / values >= LINE_WIDTH;
}

/* A matrix as MATLAB and Python write it. Rows end at semicolons, brackets and the ends of lines. */
static bool read_literal(Rows *rows, Error *error)
{
    const Rows first = *rows;
    Literal literal = {.last = ';'};
    while (!span_is_empty(rows->line)) {
        Span token;
        while (next_token(&rows->line, &token))
            if (!read_literal_token(rows, &literal, token, error))
                return false;
        if ((literal.depth < 2 && !rows_end_row(rows, error)) || !rows_advance(rows, error))
            return false;
    }
    if (literal.depth != 0)
        return FAIL_HERE(rows, error, "a '[' has no ']'");
    if (rows->height > 1 && !literal.has_nested && !literal.has_separator && is_full_numpy_line(first.line))
        return FAIL_HERE(&first, error,
                         "this may be a row or the start of one that NumPy wrapped; end each row with ';', "
                         "or join the lines");
    return true;
}

/* Brackets, or rows of three or more values between semicolons, which no spreadsheet writes. */
static bool is_literal(Span line)
{
    Span token;
    int64_t values = 0, commas = 0;
    line = span_trim(line);
    if (span_skip(&line, "["))
        return !next_token(&line, &token) || !is_letter(*token.start);
    while (next_token(&line, &token) && cell_number(token, false, &(double){0}) == CELL_FINITE) {
        values++;
        commas += span_skip(&line, ",");
    }
    return values >= 3 && (commas == 0 || commas == values - 1) && *token.start == ';' &&
           !holds_only_separators(line);
}

/* ImageMagick's `WxH[+X+Y]:`, which the line then loses. */
static bool read_magick_geometry(Span *line, Rect *geometry)
{
    Span text = span_trim(*line);
    if (!span_take_count(&text, &geometry->width))
        return false;
    geometry->height = geometry->width;
    if (span_skip(&text, "x") && !span_take_count(&text, &geometry->height))
        return false;
    geometry->x = (geometry->width - 1) / 2;
    geometry->y = (geometry->height - 1) / 2;
    if (span_skip(&text, "+") && !(span_take_count(&text, &geometry->x) && span_skip(&text, "+") &&
                                   span_take_count(&text, &geometry->y)))
        return false;
    text = span_trim(text);
    if (!span_skip(&text, ":"))
        return false;
    *line = text;
    return true;
}

static bool is_magick_gap(Span token)
{
    return span_is(token, "-") || spans_match_in_any_case(token, span_of("nan"));
}

/* The values flow from line to line. */
static bool read_magick(Rows *rows, Rect geometry, Error *error)
{
    const int64_t header_line = rows->line_number;
    do {
        Span token;
        while (next_token(&rows->line, &token))
            if (!is_punctuation(*token.start) &&
                !(is_magick_gap(token) ? rows_add(rows, 0, error) : rows_add_cell(rows, token, false, error)))
                return false;
        if (!rows_advance(rows, error))
            return false;
    } while (!span_is_empty(rows->line));
    if (rows_count(rows) == 0 || rows_count(rows) != size_product(geometry.width, geometry.height))
        return FAIL_ON_LINE(rows, header_line, error,
                            "the size is %" PRId64 "x%" PRId64 ", but %" PRId64 " values follow",
                            geometry.width, geometry.height, rows_count(rows));
    if (geometry.x >= geometry.width || geometry.y >= geometry.height)
        return FAIL_ON_LINE(rows, header_line, error,
                            "the origin lies outside the kernel; use --origin for that");
    rows->width = geometry.width;
    rows->height = geometry.height;
    rows->sketch->kernel.has_origin = true;
    rows->sketch->kernel.origin[AXIS_X] = geometry.x;
    rows->sketch->kernel.origin[AXIS_Y] = geometry.y;
    return true;
}

enum { VIPS_WIDTH, VIPS_HEIGHT, VIPS_SCALE, VIPS_OFFSET, VIPS_FIELDS };

static bool read_vips_header(Span line, double header[VIPS_FIELDS])
{
    int count = 0;
    Span token;
    while (next_token(&line, &token))
        if (!is_punctuation(*token.start) &&
            (count == VIPS_FIELDS || cell_number(token, false, &header[count++]) != CELL_FINITE))
            return false;
    return count > VIPS_HEIGHT && header[VIPS_SCALE] != 0;
}

static bool read_vips(Rows *rows, Error *error)
{
    static const char advice[] = "a .mat or .con file is a libvips matrix, so rename a plain grid to .txt";
    const int64_t header_line = rows->line_number;
    double header[VIPS_FIELDS] = {[VIPS_SCALE] = 1};
    if (!read_vips_header(rows->line, header))
        return FAIL_HERE(rows, error, "expected WIDTH HEIGHT [SCALE [OFFSET]], with a scale other than 0; %s",
                         advice);
    if (!rows_advance(rows, error) || !table_read(rows, true, error))
        return false;
    if (header[VIPS_WIDTH] != (double)rows->width || header[VIPS_HEIGHT] != (double)rows->height)
        return FAIL_ON_LINE(rows, header_line, error,
                            "the size is %g x %g, but %" PRId64 " x %" PRId64 " values follow; %s",
                            header[VIPS_WIDTH], header[VIPS_HEIGHT], rows->width, rows->height, advice);
    weights_divide(rows_weights(rows), rows_count(rows), header[VIPS_SCALE]);
    rows->sketch->kernel.offset = header[VIPS_OFFSET];
    return true;
}

static bool has_vips_suffix(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && (strcasecmp(suffix, ".mat") == 0 || strcasecmp(suffix, ".con") == 0);
}

static bool is_sextractor_header(Span line)
{
    Span token;
    return next_token(&line, &token) && span_is(token, "CONV");
}

/* As in SExtractor, a bare CONV means NORM. */
static bool read_sextractor(Rows *rows, Error *error)
{
    Span word;
    next_token(&rows->line, &word);
    if (!next_token(&rows->line, &word) || span_is(word, "NORM"))
        rows->sketch->kernel.source = KERNEL_BY_MAGNITUDE;
    else if (!span_is(word, "NONORM"))
        return FAIL_HERE(rows, error, "expected CONV NORM or CONV NONORM");
    return rows_advance(rows, error) && table_read(rows, true, error);
}

static bool read_any_dialect(Rows *rows, const char *name, Error *error)
{
    Rect geometry;
    if (read_magick_geometry(&rows->line, &geometry))
        return read_magick(rows, geometry, error);
    if (rows->is_inline || is_literal(rows->line))
        return read_literal(rows, error);
    if (is_sextractor_header(rows->line))
        return read_sextractor(rows, error);
    if (has_vips_suffix(name) && !rows->is_octave)
        return read_vips(rows, error);
    return table_read(rows, false, error);
}

static bool parse(Rows *rows, const char *name, Error *error)
{
    const bool parsed = rows_advance(rows, error) &&
                        (span_is_empty(rows->line) || read_any_dialect(rows, name, error)) &&
                        rows_finish(rows, error);
    buffer_free(&rows->weights);
    return parsed;
}

bool text_parse_inline(Sketch *sketch, const char *spec, Error *error)
{
    return parse(&(Rows){.sketch = sketch, .rest = span_of(spec), .is_inline = true}, "", error);
}

bool text_parse_file(Sketch *sketch, Span text, const char *name, Error *error)
{
    span_skip(&text, "\xEF\xBB\xBF");
    return parse(&(Rows){.sketch = sketch, .rest = text}, name, error);
}
