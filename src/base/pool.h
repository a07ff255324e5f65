/* One pool of threads that take turns at a scheduler, and help each other with long loops. */
#pragma once

#include "base/memory.h"

typedef struct Worker {
    struct Pool *pool;
    int index;
    Slab scratch; /* this thread's, for whatever it is doing now */
} Worker;

typedef enum { SCHEDULER_WORKED, SCHEDULER_IDLE, SCHEDULER_DONE } SchedulerResult;

/* Called under the pool's lock. If it finds work, it does that between pool_unlock and pool_lock. */
typedef SchedulerResult Scheduler(void *context, Worker *worker);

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

/* One turn of a loop that can fail. Parts that run at once have different `slot`s, from 0, so a slot can own
 * buffers. */
typedef bool Part(void *context, Worker *worker, int slot, int64_t index, Error *error);

/* Shares such a loop. Starts the parts in order, and no more of them after one has failed. */
bool run_parts(Worker *worker, int64_t count, int slots, Part *part, void *context, Error *error);
