/* Standard error, which messages share with the progress bar. Safe on any thread. */
#pragma once

#include "base/error.h"

typedef enum { PROGRESS_AUTO, PROGRESS_ALWAYS, PROGRESS_NEVER } ProgressWhen;

/* Each is one line, with control characters and bytes that are not UTF-8 escaped. */
void console_error(const Error *error);
extern const Warnings console_warnings;

/* The second is an Observer.progressed. It redraws the bar on a terminal, and appends lines elsewhere. */
void console_start_bar(ProgressWhen when);
void console_show_bar(void *context, double share, int64_t pixels);

/* Erases the bar, and keeps other threads from drawing it again. Safe in a signal handler. */
void console_end_bar(void);
