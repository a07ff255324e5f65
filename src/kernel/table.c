#include "kernel/table.h"

#include "kernel/census.h"
#include "kernel/commas.h"
#include "kernel/labels.h"

/* In the order in which they are tried. */
static const char separators[] = ";\t, ";

/* A cell that a message may have to name. */
typedef struct {
    Span text;
    int64_t line_number; /* 0: there is none */
} Witness;

typedef struct {
    Rows *rows;
    char separator;
    Witness first_row;
    Census layout;         /* of the first row; the others have its indent too */
    Witness point, comma;  /* the first cell with each */
    bool comma_is_decimal; /* some comma cannot separate thousands */
    WholeCells whole;      /* written with neither mark nor exponent */
} Table;

/* The first separator that cuts the line into numbers, else the one that finds the most.
 * Returns whether the line is all numbers. */
static bool choose_separator(Span line, char *chosen)
{
    int64_t most = -1;
    for (const char *separator = separators; *separator; separator++) {
        if (*separator != ' ' && !span_has(line, *separator))
            continue;
        const Census census = take_census(line, *separator);
        if (census.numeric > most || census.numbers == census.cells) {
            most = census.numeric;
            *chosen = *separator;
        }
        if (census.numbers == census.cells)
            return true;
    }
    return false;
}

static bool is_surely_row(Span line, char *separator)
{
    return choose_separator(line, separator) || (has_digit(line) && !has_letter(line));
}

static bool holds_number(Span line, char *separator)
{
    choose_separator(line, separator);
    return take_census(line, *separator).numeric > 0;
}

static bool skip_until(Table *table, bool (*is_row)(Span line, char *separator), Error *error)
{
    while (!span_is_empty(table->rows->line) && !is_row(table->rows->line, &table->separator))
        if (!rows_advance(table->rows, error))
            return false;
    return true;
}

/* If no line is surely a row, the first that holds a number gives the most telling error. */
static bool skip_titles(Table *table, Error *error)
{
    const Rows start = *table->rows;
    if (!skip_until(table, is_surely_row, error))
        return false;
    if (!span_is_empty(table->rows->line) || span_is_empty(start.line))
        return true;
    *table->rows = start;
    return skip_until(table, holds_number, error) &&
           (!span_is_empty(table->rows->line) ||
            FAIL_HERE(&start, error, "'%.*s' is not a row of numbers, and none follows", QUOTED(start.line)));
}

/* One to three digits that do not start with 0, a comma, and three digits. */
static bool may_separate_thousands(Span cell)
{
    span_skip(&cell, "-");
    const int64_t length = cell.end - cell.start;
    return length >= 5 && length <= 7 && *cell.start != '0' && cell.end[-4] == ',' && !has_letter(cell);
}

static void note_marks(Table *table, Span cell, bool starts_row)
{
    const bool has_point = span_has(cell, '.'), has_comma = span_has(cell, ',');
    const Witness witness = {cell, table->rows->line_number};
    if (has_point && !table->point.line_number)
        table->point = witness;
    if (has_comma && !table->comma.line_number)
        table->comma = witness;
    table->comma_is_decimal |= has_comma && !may_separate_thousands(cell);
    const bool is_whole = !has_point && !has_comma && !has_letter(cell);
    table->whole.in_all += is_whole;
    table->whole.in_first_row += is_whole && table->rows->height == 0;
    table->whole.in_first_column += is_whole && starts_row;
}

static bool read_row(Table *table, Error *error)
{
    Rows *rows = table->rows;
    Span rest = rows->line, cell;
    for (int64_t column = 0; !holds_only_separators(rest) && next_cell(&rest, table->separator, &cell);
         column++) {
        if (column < table->layout.indent && span_is_empty(cell))
            continue;
        if (column < table->layout.indent)
            return FAIL_ON_LINE(
                rows, table->first_row.line_number, error,
                "the first cell is empty; remove row and column labels, or write 0 for no weight");
        if (!rows_add_cell(rows, cell, table->separator != ' ', error))
            return false;
        note_marks(table, cell, column == table->layout.indent);
    }
    return rows_end_row(rows, error);
}

static bool check_title(const Table *table, const Rows *title, bool rows_are_numbered, Error *error)
{
    const Rows *rows = table->rows;
    const Census census = take_census(title->line, table->separator);
    const int64_t words = census.cells - census.numeric;
    const bool fills_row = census.cells == rows->width;
    if (fills_row && census.dates > 0)
        return FAIL_HERE(title, error,
                         "'%.*s' may be a title or fractions that a spreadsheet turned into dates; "
                         "write them as decimals, or put # before a title",
                         QUOTED(title->line));
    if (census.numeric > words || (fills_row && (census.starts_numeric || census.numeric == words)))
        return FAIL_HERE(title, error,
                         "'%.*s' may be a title or a row with a value that is not a number; "
                         "put # before a title",
                         QUOTED(title->line));
    if (census.cells > rows->width && census.cells == table->layout.columns)
        return FAIL_HERE(title, error,
                         "a column has a name but no values; fill it, or put # before this line");
    const bool has_corner = census.indent == table->layout.indent + 1 || *title->line.start == '"';
    /* R writes no corner. Over a square or a pair of columns, a few words are more likely a title. */
    const bool may_be_from_r =
        span_starts_with(title->line, "V1") || (rows->width > 2 && rows->width != rows->height);
    if (rows_are_numbered &&
        (fills_row || ((has_corner || may_be_from_r) && census.cells == rows->width - 1)))
        return FAIL_HERE(title, error,
                         "under these names the first column may be row numbers or weights; "
                         "remove that column, or put # before this line");
    return true;
}

/* `title` is the state before the titles were skipped. */
static bool check_titles(const Table *table, Rows title, Error *error)
{
    const bool rows_are_numbered = first_column_counts_up(table->rows);
    while (title.line_number < table->first_row.line_number)
        if (!check_title(table, &title, rows_are_numbered, error) || !rows_advance(&title, error))
            return false;
    return true;
}

static bool check_labels(const Table *table, Error *error)
{
    const Rows *rows = table->rows;
    const Witness *first = &table->first_row;
    if (may_have_column_numbers(rows, &table->whole))
        return FAIL_ON_LINE(rows, first->line_number, error,
                            "this row may be column numbers or weights; remove it, or write its 0 as 0.0");
    /* R quotes row numbers, but no weights. */
    const Span line = span_trim(first->text);
    const bool quotes_labels = *line.start == '"' && is_digit(line.end[-1]) &&
                               table->whole.in_first_column == rows->height && first_column_counts_up(rows);
    if (quotes_labels || may_have_row_numbers(rows, &table->whole))
        return FAIL_ON_LINE(
            rows, first->line_number, error,
            "the first column may be row numbers or weights; remove it, or write its first weight as %.1f",
            rows_weights(rows)[0]);
    return true;
}

static bool check_vips_header(const Table *table, Error *error)
{
    const Rows *rows = table->rows;
    const Witness *first = &table->first_row;
    if (rows->height == 1 || span_has(first->text, '.') || has_letter(first->text))
        return true;
    const double *weights = rows_weights(rows);
    if ((rows->width == 3 || rows->width == 4) && weights[0] == (double)rows->width &&
        weights[1] == (double)(rows->height - 1))
        return FAIL_ON_LINE(
            rows, first->line_number, error,
            "this row may be a libvips header or weights; rename the file to .mat, or write its "
            "first weight as %.1f",
            weights[0]);
    return true;
}

/* `first` is the state at the first row. */
static bool check_commas(const Table *table, const Rows *first, Error *error)
{
    const Rows *rows = table->rows;
    const Witness *comma = &table->comma;
    if (comma->line_number && table->point.line_number)
        return FAIL_ON_LINE(rows, comma->line_number, error,
                            "'%.*s' has a comma but '%.*s' on line %" PRId64
                            " a point; use one decimal mark and no thousands separators",
                            QUOTED(comma->text), QUOTED(table->point.text), table->point.line_number);
    if (comma->line_number && !table->comma_is_decimal && table->separator != ';')
        return FAIL_ON_LINE(rows, comma->line_number, error,
                            "the comma in '%.*s' may mark decimals or thousands; use a decimal point and no "
                            "thousands separators",
                            QUOTED(comma->text));
    if (table->separator == ',' && rows->width == 2 && rows->height > 1 && !table->point.line_number &&
        !comma->line_number && judge_commas(*first, error) != COMMAS_PLAIN)
        return FAIL_HERE(first, error,
                         "this may be two columns or one with decimal commas; use decimal points");
    if (table->separator == ';' && rows->height == 1 && comma->line_number && table->whole.in_all == 0 &&
        judge_commas(*first, error) != COMMAS_DECIMAL)
        return FAIL_HERE(first, error,
                         "this may be rows of two values or one row with decimal commas; "
                         "put [ ] around rows, or use decimal points");
    return true;
}

bool table_read(Rows *rows, bool had_header, Error *error)
{
    const Rows title = *rows;
    Table table = {.rows = rows};
    if (!skip_titles(&table, error))
        return false;
    const Rows first = *rows;
    table.first_row = (Witness){rows->line, rows->line_number};
    table.layout = take_census(rows->line, table.separator);
    while (!span_is_empty(rows->line))
        if (!read_row(&table, error) || !rows_advance(rows, error))
            return false;
    return rows->height == 0 ||
           (check_titles(&table, title, error) && check_commas(&table, &first, error) &&
            (had_header || (check_labels(&table, error) && check_vips_header(&table, error))));
}
