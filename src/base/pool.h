/* One pool of threads that take turns at a scheduler, and help each other with long loops. */
#pragma once

#include "base/memory.h"

typedef struct Worker {
    struct Pool *pool;
    int index;
    Slab scratch; /* this thread's, for whatever it is doing now */
} Worker;

typedef enum { STEP_WORKED, STEP_IDLE, STEP_DONE } Step;

/* Called under the pool's lock. If it finds work, it does that between pool_unlock and pool_lock. */
typedef Step Scheduler(void *context, Worker *worker);

/* Runs the scheduler until it is done, on this thread and on more as work turns up. A thread that
 * cannot be started is done without. */
bool pool_run(int threads, Scheduler *scheduler, void *context, Error *error);

/* `calls_another`: wakes or starts a worker to look for more work, which takes some microseconds. */
void pool_unlock(Worker *worker, bool calls_another);
void pool_lock(Worker *worker);

typedef void LoopBody(void *context, Worker *worker, int64_t index);

/* Runs a loop to its end, outside the lock. Idle workers join in, with a scratch as large as this one's
 * `scratch_bytes`. The body may share a loop itself. */
void pool_share(Worker *worker, int64_t count, int64_t scratch_bytes, LoopBody *body, void *context);
