/* One grammar for inline matrices and text files. It judges the layout, never whether the weights look
 * likely. */
#include "kernel/text.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MINUS_SIGN "\xE2\x88\x92" /* U+2212, as pasted from a paper */
#define PUNCTUATION " \t,;\"[]"

typedef struct {
    KernelBuilder *builder;
    Span rest, line;     /* the current line has lost its comment, and is empty at the end */
    int64_t line_number; /* from 1; the one that an error names */
    bool is_inline, is_octave;
    char separator; /* 0 before the first value */
    int64_t first_row_line;
    int64_t indent;        /* the empty columns on the left */
    Buffer weights;        /* doubles */
    int64_t width, height; /* of the rows that have ended */
    bool has_point, has_comma;
    /* What tells row and column labels from weights: how many cells are written as whole numbers, and how
     * many of those equal their place in the first row or column; how many are quoted, and how many of those
     * begin a row. */
    int64_t whole, counts_columns, counts_rows, quoted, quoted_first;
} Parser;

static Span skip_any(Span text, const char *characters)
{
    while (!span_is_empty(text) && strchr(characters, *text.start))
        text.start++;
    return text;
}

/* What stands before the first of these characters; `text` loses it. */
static Span take_until(Span *text, const char *characters)
{
    const char *start = text->start;
    while (!span_is_empty(*text) && !strchr(characters, *text->start))
        text->start++;
    return (Span){start, text->start};
}

/* The next run of characters that are not punctuation; empty at the end. */
static Span take_word(Span *text)
{
    *text = skip_any(*text, PUNCTUATION);
    return take_until(text, PUNCTUATION);
}

static bool holds_no_value(Span text)
{
    return span_is_empty(span_trim(skip_any(text, " \t,;\"")));
}

bool text_next_cell(Span *rest, char separator, Span *cell)
{
    if (separator == ' ')
        *rest = span_trim(*rest);
    if (!rest->start || (separator == ' ' && span_is_empty(*rest)))
        return false;
    const char *end = rest->start;
    for (bool quoted = false; end < rest->end; quoted ^= *end++ == '"')
        if (!quoted && (separator == ' ' ? is_blank(*end) : *end == separator))
            break;
    *cell = span_trim((Span){rest->start, end});
    *rest = end == rest->end ? (Span){0} : (Span){end + 1, rest->end};
    return true;
}

static bool strip_quotes(Span *cell)
{
    if (span_length(*cell) < 2 || *cell->start != '"' || cell->end[-1] != '"')
        return false;
    *cell = span_trim((Span){cell->start + 1, cell->end - 1});
    return true;
}

/* With a point or a comma. NaN and infinities count. */
static bool read_decimal(Span cell, double *value)
{
    char digits[400]; /* holds the largest double written out in full */
    const bool negative = span_skip(&cell, MINUS_SIGN);
    const size_t length = span_length(cell);
    if (length == 0 || length + 2 > sizeof digits || is_blank(*cell.start))
        return false;
    digits[0] = '-';
    memcpy(digits + 1, cell.start, length);
    digits[length + 1] = '\0';
    char *comma = strchr(digits, ','), *end;
    if (comma && is_digit(comma[1]))
        *comma = '.';
    *value = strtod(digits + !negative, &end);
    return end == digits + length + 1 && !strpbrk(digits, "xX");
}

bool text_read_number(Span cell, double *value)
{
    const char *slash = span_find(cell, '/');
    double divisor = 1;
    if (!read_decimal((Span){cell.start, slash}, value) ||
        (slash != cell.end && !read_decimal((Span){slash + 1, cell.end}, &divisor)))
        return false;
    *value /= divisor;
    return isfinite(*value) && isfinite(divisor);
}

/* What programs write for no number, such as NaN, NA or #DIV/0!. Its row is no title and no comment. */
static bool is_missing_value(Span word)
{
    static const char *const marks[] = {"na", "n/a", "null", "none", "#n/a", "#nv"};
    for (size_t n = 0; n < COUNT_OF(marks); n++)
        if (spans_match_in_any_case(word, span_of(marks[n])))
            return true;
    if (span_length(word) > 2 && *word.start == '#')
        return strchr("!?", word.end[-1]) && word.start[1] >= 'A' && word.start[1] <= 'Z';
    double value;
    return read_decimal(word, &value) && !isfinite(value);
}

/* Returns the comment's text. After a value, a comment needs a blank before it; and `%` a word after it, or
 * it is a percentage. A spreadsheet puts quotes around a comment that holds its separator. */
static Span cut_comment(Span *line)
{
    const char *mark = span_find((Span){line->start, span_find(*line, '#')}, '%');
    if (mark == line->end || is_missing_value(take_word(&(Span){mark, line->end})))
        return (Span){0};
    const Span comment = span_trim((Span){mark + 1, line->end});
    const bool follows_value = mark > line->start && is_blank(mark[-1]) &&
                               (*mark == '#' || (!span_is_empty(comment) && is_letter(*comment.start)));
    if (!follows_value && !holds_no_value((Span){line->start, mark}))
        return (Span){0};
    line->end = mark;
    return comment;
}

static int64_t weight_count(const Parser *parser)
{
    return parser->weights.length / (int64_t)sizeof(double);
}

/* Octave's `save` tells in comments what the numbers mean. */
static bool check_octave_comment(Parser *parser, Span comment, Error *error)
{
    static const char *const packed[] = {"diagonal ", "permutation ", "sparse ", "range", "double_range"};
    parser->is_octave |= span_starts_with(comment, "Created by Octave");
    if (parser->is_octave && span_starts_with(comment, "name: ") && weight_count(parser) > 0)
        return FAIL(error, "a second variable begins; save the kernel alone");
    if (!parser->is_octave || !span_skip(&comment, "type: "))
        return true;
    span_skip(&comment, "float ");
    for (size_t n = 0; n < COUNT_OF(packed); n++)
        if (span_starts_with(comment, packed[n]))
            return FAIL(error, "Octave packs this type (%.*s); use save -ascii -double", QUOTED(comment));
    return true;
}

/* Skips lines that hold only comments and separators. */
static bool next_line(Parser *parser, Error *error)
{
    while (span_take_line(&parser->rest, &parser->line)) {
        parser->line_number++;
        if (!check_octave_comment(parser, cut_comment(&parser->line), error))
            return false;
        if (!holds_no_value(parser->line))
            return true;
    }
    parser->line = (Span){0};
    return true;
}

static bool add_weight(Parser *parser, double weight, Error *error)
{
    if (weight_count(parser) == MAX_KERNEL_WEIGHTS)
        return FAIL(error, "past the limit of 2^28 (%" PRId64 ") weights", MAX_KERNEL_WEIGHTS);
    return builder_claim(parser->builder, sizeof weight, error) &&
           buffer_append(&parser->weights, &weight, sizeof weight, error);
}

static bool refuse_cell(const Parser *parser, Span cell, Error *error)
{
    if (span_is_empty(cell))
        return FAIL(error, "a cell is empty; write 0 where there is no weight");
    if (is_missing_value(cell))
        return FAIL(error, "'%.*s' is not a finite weight", QUOTED(cell));
    const char *advice = parser->height == 0 && !parser->is_inline ? "; put # before a title" : "";
    if (span_has(cell, '%'))
        advice = "; write percentages as plain numbers";
    else if (span_has(cell, ',') || span_has(cell, ';') || span_has(cell, ' '))
        advice =
            "; part all values by blanks or all by commas, with decimal points and no thousands separators";
    return FAIL(error, "'%.*s' is not a number%s", QUOTED(cell), advice);
}

/* Between blanks, a comma is a decimal mark only in quotes. */
static bool read_cell(Span cell, char separator, double *weight)
{
    const bool is_quoted = strip_quotes(&cell);
    return (separator != ' ' || is_quoted || !span_has(cell, ',')) && text_read_number(cell, weight);
}

/* 0 unless the separator cuts the text into numbers. */
static int64_t count_numbers(Span text, char separator)
{
    int64_t count = 0;
    for (Span cell; text_next_cell(&text, separator, &cell); count += !holds_no_value(cell))
        if (!holds_no_value(cell) && !read_cell(cell, separator, &(double){0}))
            return 0;
    return count;
}

/* The first that cuts the text into numbers; failing that, the first that it holds, for a telling error. */
static char choose_separator(Span text)
{
    char first = 0;
    for (const char *separator = ";\t, "; *separator; separator++) {
        if (*separator != ' ' && !span_has(text, *separator))
            continue;
        if (count_numbers(text, *separator) > 0)
            return *separator;
        first = (char)(first ? first : *separator);
    }
    return first;
}

static bool add_cell(Parser *parser, Span cell, Error *error)
{
    double weight;
    const bool is_number = read_cell(cell, parser->separator, &weight), is_quoted = strip_quotes(&cell);
    if (!is_number)
        return refuse_cell(parser, cell, error);
    parser->has_point |= span_has(cell, '.');
    parser->has_comma |= span_has(cell, ',');
    if (parser->has_point && parser->has_comma)
        return FAIL(error,
                    "points and commas both stand in numbers, as in '%.*s'; use one decimal mark and no "
                    "thousands separators",
                    QUOTED(cell));
    const int64_t column = weight_count(parser) - parser->width * parser->height;
    const bool is_whole = span_is_empty(skip_any(cell, "0123456789+-"));
    parser->whole += is_whole;
    parser->counts_columns += is_whole && parser->height == 0 && weight == (double)column;
    parser->counts_rows += is_whole && column == 0 && weight == (double)parser->height;
    parser->quoted += is_quoted;
    parser->quoted_first += is_quoted && is_whole && column == 0;
    return add_weight(parser, weight, error);
}

/* Takes the empty cells from the start of the text, and counts them. */
static int64_t take_indent(Span *text, char separator)
{
    int64_t indent = 0;
    for (Span rest = *text, cell; text_next_cell(&rest, separator, &cell) && holds_no_value(cell); indent++)
        *text = rest;
    return indent;
}

static bool refuse_labels(Parser *parser, const char *sign, Error *error)
{
    parser->line_number = parser->first_row_line;
    return FAIL(error, "%s, as in a table with labels; save it without row and column labels", sign);
}

/* A row, or a part of one. */
static bool add_cells(Parser *parser, Span text, Error *error)
{
    if (holds_no_value(text))
        return true;
    if (!parser->separator)
        parser->separator = choose_separator(text);
    const int64_t indent = take_indent(&text, parser->separator);
    if (weight_count(parser) == 0) {
        parser->indent = indent;
        parser->first_row_line = parser->line_number;
    }
    if (indent < parser->indent)
        return refuse_labels(parser, "the top left cell is empty", error);
    if (indent > parser->indent)
        return refuse_cell(parser, (Span){0}, error);
    for (Span cell; !holds_no_value(text) && text_next_cell(&text, parser->separator, &cell);)
        if (!add_cell(parser, cell, error))
            return false;
    return true;
}

/* Unless the row is empty. */
static bool end_row(Parser *parser, Error *error)
{
    const int64_t length = weight_count(parser) - parser->width * parser->height;
    if (length == 0)
        return true;
    if (parser->height > 0 && length != parser->width)
        return FAIL(error, "row %" PRId64 " has %" PRId64 " value%s where the first has %" PRId64,
                    parser->height + 1, length, length == 1 ? "" : "s", parser->width);
    parser->width = length;
    parser->height++;
    return true;
}

/* Rows end at each of the `row_ends`, and with their line, but not inside NumPy's inner brackets. */
static bool read_rows(Parser *parser, const char *row_ends, Error *error)
{
    int depth = 0;
    while (!span_is_empty(parser->line)) {
        if (!add_cells(parser, take_until(&parser->line, row_ends), error))
            return false;
        const char mark = (char)(span_is_empty(parser->line) ? '\n' : *parser->line.start++);
        depth += (mark == '[') - (mark == ']');
        if (depth < 0 || depth > 2)
            return FAIL(error, depth < 0 ? "a ']' has no '['" : "the brackets hold more than two dimensions");
        if ((mark != '\n' || depth < 2) && !end_row(parser, error))
            return false;
        if (span_is_empty(parser->line) && !next_line(parser, error))
            return false;
    }
    return depth == 0 || FAIL(error, "a '[' has no ']'");
}

/* Whether a letter of any script comes before the first digit. In UTF-8, 0xE2 begins dashes and spaces, and
 * 0xEF full-width digits. */
static bool is_title(Span line)
{
    const Span lead = take_until(&(Span){line.start, line.end}, "0123456789");
    for (const char *at = lead.start; at < lead.end; at++)
        if (is_letter(*at) || ((uint8_t)*at >= 0xC3 && !strchr("\xE2\xEF", *at)))
            return !is_missing_value(take_word(&line));
    return false;
}

/* The layouts in which pandas and R save labels. `title` is the line above the first row. */
static bool check_labels(Parser *parser, Span title, Error *error)
{
    const int64_t width = parser->width, height = parser->height;
    if (width < 2 || height < 2)
        return true;
    if (take_indent(&title, parser->separator) > parser->indent &&
        span_has(span_trim(title), parser->separator))
        return refuse_labels(parser, "the cell above this row's first is empty", error);
    if (parser->quoted == height && parser->quoted_first == height)
        return refuse_labels(parser, "only the first column is in quotes", error);
    if (parser->counts_columns == width && parser->whole == width)
        return refuse_labels(parser, "the first row counts 0, 1, ... over decimals", error);
    if (parser->counts_rows == height && parser->whole == height)
        return refuse_labels(parser, "the first column counts 0, 1, ... beside decimals", error);
    return true;
}

/* In a file, semicolons end rows only in brackets, or after three or more values, which no spreadsheet
 * writes. */
static bool is_matrix(Span line)
{
    const Span row = take_until(&line, ";");
    return span_starts_with(span_trim(row), "[") ||
           (!span_is_empty(line) && (count_numbers(row, ',') >= 3 || count_numbers(row, ' ') >= 3));
}

static bool read_table(Parser *parser, Error *error)
{
    Span title = {0};
    while (is_title(parser->line)) {
        title = parser->line;
        if (!next_line(parser, error))
            return false;
        if (span_is_empty(parser->line))
            return FAIL(
                error, "every line starts with a word, and none is a row of numbers; save it without labels");
    }
    return read_rows(parser, parser->is_inline || is_matrix(parser->line) ? ";[]" : "", error) &&
           check_labels(parser, title, error);
}

/* ImageMagick's `WxH[+X+Y]:`, which the line then loses. */
static bool take_magick_geometry(Span *line, Rect *geometry)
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

/* The values flow from line to line, and `-` and `nan` are gaps in the kernel's shape. */
static bool read_magick_values(Parser *parser, Error *error)
{
    do {
        for (Span word; !span_is_empty(word = take_word(&parser->line));) {
            double weight = 0;
            if (!span_is(word, "-") && !spans_match_in_any_case(word, span_of("nan")) &&
                !text_read_number(word, &weight))
                return refuse_cell(parser, word, error);
            if (!add_weight(parser, weight, error))
                return false;
        }
        if (!next_line(parser, error))
            return false;
    } while (!span_is_empty(parser->line));
    return true;
}

static bool read_magick(Parser *parser, Rect geometry, Error *error)
{
    Kernel *kernel = &parser->builder->kernel;
    const int64_t header_line = parser->line_number;
    parser->width = geometry.width;
    parser->height = geometry.height;
    kernel->has_origin = true;
    kernel->origin[AXIS_X] = geometry.x;
    kernel->origin[AXIS_Y] = geometry.y;
    if (!read_magick_values(parser, error))
        return false;
    parser->line_number = header_line;
    if (weight_count(parser) == 0 || weight_count(parser) != size_product(geometry.width, geometry.height))
        return FAIL(error, "the size is %" PRId64 "x%" PRId64 ", but %" PRId64 " values follow",
                    geometry.width, geometry.height, weight_count(parser));
    return (geometry.x < geometry.width && geometry.y < geometry.height) ||
           FAIL_ADVISING(error, REMEDY_GIVE_ORIGIN, "the origin lies outside the kernel");
}

static bool read_vips(Parser *parser, Error *error)
{
    enum { WIDTH, HEIGHT, SCALE, OFFSET, FIELDS };
    static const char advice[] = "a .mat or .con file is a libvips matrix, so rename a plain grid to .txt";
    const int64_t header_line = parser->line_number;
    double header[FIELDS] = {[SCALE] = 1};
    Span word = take_word(&parser->line);
    for (int n = 0; n < FIELDS && text_read_number(word, &header[n]); n++)
        word = take_word(&parser->line);
    if (!span_is_empty(word) || header[SCALE] == 0)
        return FAIL(error, "expected WIDTH HEIGHT [SCALE [OFFSET]], with a scale other than 0; %s", advice);
    if (!next_line(parser, error) || !read_rows(parser, "", error))
        return false;
    parser->line_number = header_line;
    if (header[WIDTH] != (double)parser->width || header[HEIGHT] != (double)parser->height)
        return FAIL(error, "the size is %g x %g, but %" PRId64 " x %" PRId64 " values follow; %s",
                    header[WIDTH], header[HEIGHT], parser->width, parser->height, advice);
    weights_divide((double *)(void *)parser->weights.data, weight_count(parser), header[SCALE]);
    parser->builder->kernel.offset = header[OFFSET];
    return true;
}

/* `word` follows CONV. As in SExtractor, none means NORM. */
static bool read_sextractor(Parser *parser, Span word, Error *error)
{
    if (span_is_empty(word) || span_is(word, "NORM"))
        parser->builder->kernel.source = KERNEL_BY_MAGNITUDE;
    else if (!span_is(word, "NONORM"))
        return FAIL(error, "expected CONV NORM or CONV NONORM");
    return next_line(parser, error) && read_rows(parser, "", error);
}

static bool read_any_dialect(Parser *parser, const char *name, Error *error)
{
    const char *suffix = strrchr(name, '.');
    Span header = parser->line;
    Rect geometry;
    if (take_magick_geometry(&parser->line, &geometry))
        return read_magick(parser, geometry, error);
    if (span_is(take_word(&header), "CONV"))
        return read_sextractor(parser, take_word(&header), error);
    if (suffix && (strcasecmp(suffix, ".mat") == 0 || strcasecmp(suffix, ".con") == 0) && !parser->is_octave)
        return read_vips(parser, error);
    return read_table(parser, error);
}

static bool parse(Parser *parser, const char *name, Error *error)
{
    bool parsed =
        next_line(parser, error) && (span_is_empty(parser->line) || read_any_dialect(parser, name, error));
    if (!parsed && !parser->is_inline && !error->lacks_memory) {
        char place[32];
        snprintf(place, sizeof place, "line %" PRId64, parser->line_number);
        error_prefix(error, place);
    }
    const double size[] = {(double)parser->width, (double)parser->height, 1};
    parsed = parsed && (parser->height > 0 || FAIL(error, "holds no weights")) &&
             builder_set_size(parser->builder, size, 1, error);
    if (parsed)
        parser->builder->kernel.planes->grid = (double *)(void *)parser->weights.data;
    else
        buffer_free(&parser->weights);
    return parsed;
}

bool text_parse_inline(KernelBuilder *builder, const char *spec, Error *error)
{
    return parse(&(Parser){.builder = builder, .rest = span_of(spec), .is_inline = true}, "", error);
}

bool text_parse_file(KernelBuilder *builder, Span text, const char *name, Error *error)
{
    span_skip(&text, "\xEF\xBB\xBF");
    return parse(&(Parser){.builder = builder, .rest = text}, name, error);
}
