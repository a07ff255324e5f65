#pragma once

#include "base/pool.h"

/* The pool's Scheduler; `context` is a Pipeline. */
Step scheduler_step(void *context, Worker *worker);
