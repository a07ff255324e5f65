#pragma once

#include "stream/run.h"

/* The pool's Scheduler; `context` is a Run. */
Step schedule_next_task(void *context, Worker *worker);
