#include "cli/console.h"

#include "base/clock.h"
#include "base/size.h"
#include "base/span.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"
#define SILENT_SECONDS 0.5
#define SECONDS_BETWEEN_DRAWS 0.1
#define SECONDS_BETWEEN_LOG_LINES 2.0

static struct {
    ProgressWhen when;                 /* never PROGRESS_AUTO without a terminal that can show a bar */
    double start_seconds, due_seconds; /* on clock_seconds; nothing is drawn before it is due */
    atomic_bool is_shown, is_being_drawn, has_ended;
} bar;

static void erase_bar(void)
{
    static const char erase_line[] = "\r" ERASE_TO_END;
    /* A stopped terminal must not hold up a signal. */
    struct pollfd terminal = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (bar.is_shown && poll(&terminal, 1, 0) > 0)
        bar.is_shown = write(STDERR_FILENO, erase_line, strlen(erase_line)) < 0;
}

static bool is_control(const uint8_t *character)
{
    return character[0] < ' ' || character[0] == 0x7F || (character[0] == 0xC2 && character[1] < 0xA0);
}

static void put_escaped(const char *text)
{
    while (*text) {
        const int length = utf8_length(text);
        if (length > 0 && !is_control((const uint8_t *)text)) {
            fwrite(text, 1, (size_t)length, stderr);
            text += length;
        } else {
            fprintf(stderr, *text == '\n' ? "\\n" : *text == '\t' ? "\\t" : "\\x%02x", (uint8_t)*text);
            text++;
        }
    }
}

static const char *const remedies[] = {
    [REMEDY_NAME_AXES] = "name the image's axes with --axes, such as zyx, yxc or tzcyx",
    [REMEDY_SLICES_AS_PAGES] = "save the channels as pages if they are slices",
    [REMEDY_PICK_HDUS] = "pick images by number or name with --hdu",
    [REMEDY_NO_HDUS] = "leave out --hdu",
    [REMEDY_OTHER_OUTPUT] = "name another output, without --in-place",
    [REMEDY_NAME_FORMAT] = "use one of those, or give --format",
    [REMEDY_QUALITY] = "use --quality in place of --compress",
    [REMEDY_NO_QUALITY] = "leave out --quality",
    [REMEDY_DEFLATE] = "use --compress deflate or none",
    [REMEDY_NO_COMPRESSION] = "use --compress none",
    [REMEDY_NORMALIZE] = "try --normalize",
    [REMEDY_NORMALIZE_ABS] = "try --normalize=abs",
    [REMEDY_KEEP_SUM] = "keep the sum with --normalize=none",
    [REMEDY_KERNEL_FOR_EACH] = "write FILE[each] for a kernel in colour, with the channels as its first axis",
    [REMEDY_GIVE_ORIGIN] = "use --origin for that",
    [REMEDY_ZOOM_TO_IMAGE] = "--kernel-zoom auto resamples it",
    [REMEDY_GIVE_ZOOM] = "give --kernel-zoom a number",
    [REMEDY_OTHER_MODE] = "use another --mode",
    [REMEDY_OTHER_REGION] = "give another --region",
    [REMEDY_FEWER_SHARDS] = "give --shard fewer",
    [REMEDY_NAME_ALPHA] = "use --alpha plain if it is data, or --alpha weighted if it is transparency",
    [REMEDY_NO_COMBINING] = "leave out --combine, or use --as data",
    [REMEDY_OUTPUT_NODATA] = "give --output-nodata a value that it holds",
    [REMEDY_MARK_MISSING] =
        "give --output-nodata a value for them, or use --missing interpolate (small holes) or zero",
    [REMEDY_U8] = "use --type u8 (with --rescale to fit the range)",
    [REMEDY_U8_OR_U16] = "use --type u8 or u16 (with --rescale to fit the range)",
    [REMEDY_F16_OR_F32] = "use --type f16 or f32 (with --rescale to make white 1)",
    [REMEDY_F32] = "use --type f32",
    [REMEDY_RESCALE] = "try --rescale",
    [REMEDY_ABSOLUTE] = "try --abs or --bias for the negative values",
    [REMEDY_LARGER_BIAS] = "try a larger --bias",
    [REMEDY_SMALLER_GAIN] = "try a smaller --gain or --bias",
    [REMEDY_ANY_METHOD] = "use --method auto",
    [REMEDY_LARGER_TILE] = "give a larger --tile",
    [REMEDY_CPU] = "use --backend cpu",
    [REMEDY_MORE_MEMORY] = "raise --memory",
};

static void put_advice(Advice advice)
{
    if (advice.needed_bytes > 0)
        fprintf(stderr, "; needs --memory %" PRId64 "M or more", (advice.needed_bytes - 1) / MIB + 1);
    else if (advice.remedy != REMEDY_NONE)
        fprintf(stderr, "; %s", remedies[advice.remedy]);
    if (advice.alternative != REMEDY_NONE)
        fprintf(stderr, ", or %s", remedies[advice.alternative]);
}

/* Parts that are NULL are left out. */
static void put_message(const char *file, const char *kind, const char *text, Advice advice)
{
    const char *const parts[] = {file, kind, text};
    flockfile(stderr);
    erase_bar();
    fputs(PACKAGE, stderr);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]) {
            fputs(": ", stderr);
            put_escaped(parts[i]);
        }
    }
    put_advice(advice);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void console_error(const Error *error)
{
    put_message(NULL, NULL, error->message, error->advice);
}

static void report_warning(void *context, const char *file, const char *text, Advice advice)
{
    (void)context;
    put_message(file, "warning", text, advice);
}

const Warnings console_warnings = {.report = report_warning};

/* The width of the terminal; 0 if standard error is none. */
static int console_columns(void)
{
    enum { USUAL_COLUMNS = 80 };
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}

void console_start_bar(ProgressWhen when)
{
    const char *terminal = getenv("TERM");
    const bool can_redraw = console_columns() > 0 && !(terminal && strcmp(terminal, "dumb") == 0);
    bar.when = when == PROGRESS_AUTO && !can_redraw ? PROGRESS_NEVER : when;
    bar.start_seconds = clock_seconds();
    bar.due_seconds = bar.start_seconds + (when == PROGRESS_AUTO ? SILENT_SECONDS : 0);
}

/* A job that the shell has put in the background leaves the prompt alone. */
static bool is_in_background(void)
{
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void format_time_left(char *text, size_t size, double share, double elapsed_seconds)
{
    enum { LONGEST_SECONDS = 100 * 3600 - 1 };
    const int left = (int)fmin(ceil(elapsed_seconds * (1 - share) / share), LONGEST_SECONDS);
    if (share <= 0)
        snprintf(text, size, "-:--");
    else if (left < 3600)
        snprintf(text, size, "%d:%02d", left / 60, left % 60);
    else
        snprintf(text, size, "%d:%02d:%02d", left / 3600, left / 60 % 60, left % 60);
}

static void draw_bar(double share, int64_t pixels, double elapsed_seconds, int columns)
{
    enum { WIDEST_BAR = 40, FIGURES_COLUMNS = 40 };
    char filled[WIDEST_BAR + 4] = "", time_left[32], line[160];
    const int width = (int)min64(columns - FIGURES_COLUMNS, WIDEST_BAR);
    if (width > 0) {
        snprintf(filled, sizeof filled, "[%*s] ", width, "");
        memset(filled + 1, '#', (size_t)(share * width));
    }
    format_time_left(time_left, sizeof time_left, share, elapsed_seconds);
    snprintf(line, sizeof line, "%s%3d%%  %.1f Mpixel/s  %s left", filled, (int)(100 * share),
             1e-6 * (double)pixels / elapsed_seconds, time_left);
    bar.is_shown = columns > 0;
    if (columns > 0)
        fprintf(stderr, "\r%.*s" ERASE_TO_END, columns - 1, line); /* a line that wraps cannot be erased */
    else
        fprintf(stderr, "%s\n", line);
    fflush(stderr);
}

void console_show_bar(void *context, double share, int64_t pixels)
{
    (void)context;
    if (bar.when == PROGRESS_NEVER)
        return;
    const double now = clock_seconds();
    const bool ends_log = share >= 1 && bar.when == PROGRESS_ALWAYS;
    if (now < bar.due_seconds && !ends_log)
        return;
    const int columns = console_columns();
    bar.due_seconds = now + (columns > 0 ? SECONDS_BETWEEN_DRAWS : SECONDS_BETWEEN_LOG_LINES);
    flockfile(stderr);
    bar.is_being_drawn = true;
    if (!bar.has_ended && (bar.when == PROGRESS_ALWAYS || !is_in_background()))
        draw_bar(fmin(fmax(share, 0), 1), pixels, now - bar.start_seconds, columns);
    bar.is_being_drawn = false;
    funlockfile(stderr);
    if (ends_log)
        bar.when = PROGRESS_NEVER;
}

void console_end_bar(void)
{
    enum { PATIENCE_MILLISECONDS = 100 }; /* the thread that draws may be the one that the signal stopped */
    bar.has_ended = true;
    for (int waited = 0; bar.is_being_drawn && waited < PATIENCE_MILLISECONDS; waited++)
        poll(NULL, 0, 1);
    erase_bar();
}
