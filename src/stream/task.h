/* A task is a piece of work that a worker claims under the pool's lock and does outside it.
 * Functions named *_try_* are called under the lock. One that finds a task does it, and returns true. */
#pragma once

#include "base/clock.h"
#include "stream/stream.h"

/* The tasks of one job. The first that fails fails the job. */
typedef struct {
    int running, last_worker;
    double *stage_seconds;
    bool are_brief; /* over sooner than another worker could be woken to share them */
    bool has_failed, has_failed_after_reading;
    Error error;
} TaskGroup;

static inline void tasks_fail(TaskGroup *group, Stage stage, const Error *error)
{
    if (!group->has_failed)
        group->error = *error;
    group->has_failed = true;
    group->has_failed_after_reading |= stage != STAGE_READ;
}

typedef struct {
    TaskGroup *group;
    Worker *worker;
    Stage stage;
    clockid_t clock;
    double start_seconds;
    Error error;
} Task;

/* Leaves the lock. */
static inline void task_begin(Task *task, TaskGroup *group, Worker *worker, Stage stage)
{
    group->running++;
    group->last_worker = worker->index;
    /* The coarse clock is far cheaper to read, and right on average over many tasks. */
    task->clock = group->are_brief ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    pool_unlock(worker, !group->are_brief);
    task->group = group;
    task->worker = worker;
    task->stage = stage;
    task->start_seconds = seconds_on(task->clock);
}

/* Takes the lock again. Returns `succeeded`. */
static inline bool task_end(Task *task, bool succeeded)
{
    const double seconds = seconds_on(task->clock) - task->start_seconds;
    TaskGroup *group = task->group;
    pool_lock(task->worker);
    group->stage_seconds[task->stage] += seconds;
    group->running--;
    if (!succeeded)
        tasks_fail(group, task->stage, &task->error);
    return succeeded;
}

/* Numbers under `count` that tasks hold in turn. They index codec states or workspaces, of which memory may
 * allow fewer than there are threads. */
typedef struct {
    int count;
    bool taken[MAX_THREADS];
} IdPool;

enum { NO_ID = -1 };

/* Prefers the one that this worker usually gets, whose memory is in its cache. */
static inline int id_take(IdPool *ids, const Worker *worker)
{
    for (int n = 0; n < ids->count; n++) {
        const int id = (worker->index + n) % ids->count;
        if (!ids->taken[id]) {
            ids->taken[id] = true;
            return id;
        }
    }
    return NO_ID;
}
