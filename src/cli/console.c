#include "cli/console.h"

#include "base/span.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_TO_END "\033[K"

static atomic_bool status_shown, status_is_being_drawn, status_has_ended;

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

/* Parts that are NULL are left out. */
static void put_message(const char *file, const char *kind, const char *text)
{
    const char *const parts[] = {file, kind, text};
    flockfile(stderr);
    console_clear_status();
    fputs(PACKAGE, stderr);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]) {
            fputs(": ", stderr);
            put_escaped(parts[i]);
        }
    }
    fputc('\n', stderr);
    funlockfile(stderr);
}

void console_error(const Error *error)
{
    put_message(NULL, NULL, error->message);
}

static void report_warning(void *context, const char *file, const char *text)
{
    (void)context;
    put_message(file, "warning", text);
}

const Warnings console_warnings = {.report = report_warning};

int console_columns(void)
{
    enum { USUAL_COLUMNS = 80 };
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}

static void draw_status(const char *line)
{
    const int columns = console_columns();
    status_shown = columns > 0;
    if (columns > 0)
        fprintf(stderr, "\r%.*s" ERASE_TO_END, columns - 1, line); /* a line that wraps cannot be erased */
    else
        fprintf(stderr, "%s\n", line);
    fflush(stderr);
}

void console_show_status(const char *line)
{
    flockfile(stderr);
    status_is_being_drawn = true;
    if (!status_has_ended)
        draw_status(line);
    status_is_being_drawn = false;
    funlockfile(stderr);
}

void console_clear_status(void)
{
    static const char erase_line[] = "\r" ERASE_TO_END;
    /* A stopped terminal must not hold up a signal. */
    struct pollfd terminal = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (status_shown && poll(&terminal, 1, 0) > 0)
        status_shown = write(STDERR_FILENO, erase_line, strlen(erase_line)) < 0;
}

void console_end_status(void)
{
    enum { PATIENCE_MILLISECONDS = 100 }; /* the thread that draws may be the one that the signal stopped */
    status_has_ended = true;
    for (int waited = 0; status_is_being_drawn && waited < PATIENCE_MILLISECONDS; waited++)
        poll(NULL, 0, 1);
    console_clear_status();
}
