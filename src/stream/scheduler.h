#pragma once

#include "stream/run.h"

/* The pool's Scheduler; `run` is a Run. */
Step schedule_next_task(void *run, Worker *worker);
