#include "cli/progress.h"

#include "base/clock.h"
#include "base/size.h"
#include "cli/console.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SILENT_SECONDS 0.5
#define SECONDS_BETWEEN_DRAWS 0.1
#define SECONDS_BETWEEN_LOG_LINES 2.0

enum { WIDEST_BAR = 40, FIGURES_COLUMNS = 40 };

Progress progress_start(ProgressWhen when)
{
    const char *terminal = getenv("TERM");
    if (when == PROGRESS_AUTO && (console_columns() == 0 || (terminal && strcmp(terminal, "dumb") == 0)))
        when = PROGRESS_NEVER;
    const double now = clock_seconds();
    return (Progress){when, now, when == PROGRESS_AUTO ? now + SILENT_SECONDS : now};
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

static void draw(double share, int64_t pixels, double elapsed_seconds, int columns)
{
    char bar[WIDEST_BAR + 4] = "", time_left[32], line[160];
    const int width = (int)min64(columns - FIGURES_COLUMNS, WIDEST_BAR);
    if (width > 0) {
        snprintf(bar, sizeof bar, "[%*s] ", width, "");
        memset(bar + 1, '#', (size_t)(share * width));
    }
    format_time_left(time_left, sizeof time_left, share, elapsed_seconds);
    snprintf(line, sizeof line, "%s%3d%%  %.1f Mpixel/s  %s left", bar, (int)(100 * share),
             1e-6 * (double)pixels / elapsed_seconds, time_left);
    console_show_status(line);
}

void progress_update(Progress *progress, double share, int64_t pixels)
{
    if (progress->when == PROGRESS_NEVER)
        return;
    const double now = clock_seconds();
    const bool ends_log = share >= 1 && progress->when == PROGRESS_ALWAYS;
    if (now < progress->due_seconds && !ends_log)
        return;
    const int columns = console_columns();
    progress->due_seconds = now + (columns > 0 ? SECONDS_BETWEEN_DRAWS : SECONDS_BETWEEN_LOG_LINES);
    if (progress->when == PROGRESS_ALWAYS || !is_in_background())
        draw(fmin(fmax(share, 0), 1), pixels, now - progress->start_seconds, columns);
    if (ends_log)
        progress->when = PROGRESS_NEVER;
}
