/* --help and --version. */
#include "cli/option_table.h"
#include "kernel/generators.h"

#include <stdio.h>
#include <string.h>

enum { HELP_COLUMN = 28, LAST_COLUMN = 79 };

static const char introduction[] =
    "Usage: fftconv [OPTION]... -k KERNEL [-o OUTPUT] [INPUT]...\n"
    "Convolve or deconvolve images and volumes of any size with kernels of any size.\n"
    "No INPUT, or -, reads standard input. No OUTPUT, or -, writes standard output.\n"
    "\n"
    "Examples:\n"
    "  fftconv -k gaussian:8 -o soft.png photo.png\n"
    "  fftconv -k psf.fits --deconvolve rl:30 -o sharp.fits sky.fits\n"
    "  fftconv -k disk:500m --combine subtract -o relief.tif dem.tif\n"
    "  fftconv -k psf.tif -o 'blurred/{name}.tif' frames/*.tif\n"
    "  fftconv -k '0,-1,0;-1,5,-1;0,-1,0' --format jpeg < photo.png > sharp.jpg\n";

static const char conclusion[] =
    "\n"
    "Lengths are pixels, or end in nm, um, mm, m, km, arcsec, arcmin or deg.\n"
    "Angles are degrees, counter-clockwise. A last radius=R cuts off a smooth shape.\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 wrong usage. The full reference: man fftconv\n";

/* Prints words from `column` on, wrapping to HELP_COLUMN. Returns the column reached. */
static int print_wrapped(const char *text, int column)
{
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (column > HELP_COLUMN && column + 1 + length > LAST_COLUMN) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", (int)max64(HELP_COLUMN - column, 1), "", length, text);
        text += length + (text[length] == ' ');
    }
    return column;
}

/* Continues a line that has reached `column`, or starts a new one if that is too far. */
static int print_description(const char *text, int column)
{
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    return print_wrapped(text, column);
}

/* Starts a new line rather than break a phrase that does not fit on this one. */
static int print_phrase(const char *text, int column)
{
    if (column + 1 + (int)strlen(text) > LAST_COLUMN) {
        putchar('\n');
        column = 0;
    }
    return print_wrapped(text, column);
}

static void print_option(const Option *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s", option->name);
    if (option->value_name)
        column += printf(option->bare_value ? "[=%s]" : " %s", option->value_name);
    column = print_description(option->help, column);
    if (option->keywords)
        column = print_phrase(list_words("", option->keywords).text, column + printf(":"));
    if (option->default_help) {
        char phrase[LAST_COLUMN];
        snprintf(phrase, sizeof phrase, "(default: %s)", option->default_help);
        print_phrase(phrase, column);
    }
    putchar('\n');
}

void print_help(void)
{
    fputs(introduction, stdout);
    for (const Option *option = option_table; option->name; option++) {
        if (option->heading)
            printf("\n%s:\n", option->heading);
        print_option(option);
    }
    puts("\nGenerators, for -k:");
    for (const Generator *generator = kernel_generators; generator->name; generator++) {
        print_description(generator->summary, printf("  %s", generator->usage));
        putchar('\n');
    }
    fputs(conclusion, stdout);
}

void print_version(void)
{
    puts(PACKAGE_STRING "\n"
                        "The source is under the MIT licence. This program links FFTW, so the GNU GPL,\n"
                        "version 2 or later, covers it as a whole. There is no warranty.");
}
