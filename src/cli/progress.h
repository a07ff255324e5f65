/* The progress bar. Calls come one at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum { PROGRESS_AUTO, PROGRESS_ALWAYS, PROGRESS_NEVER } ProgressWhen;

typedef struct {
    ProgressWhen when;                 /* never PROGRESS_AUTO without a terminal that can show a bar */
    double start_seconds, due_seconds; /* on clock_seconds; nothing is drawn before it is due */
} Progress;

Progress progress_start(ProgressWhen when);

/* `share` is from 0 to 1. Cheap enough for every band. */
void progress_update(Progress *progress, double share, int64_t pixels);
