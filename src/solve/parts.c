#include "solve/parts.h"

#include "base/size.h"

#include <stdatomic.h>

typedef struct {
    Part *part;
    void *context;
    int64_t count;
    Error *error;
    _Atomic int64_t next;
    _Atomic bool has_failed;
} Parts;

static void work_in_slot(void *context, Worker *worker, int64_t slot)
{
    Parts *parts = context;
    Error error;
    for (int64_t index; !parts->has_failed && (index = atomic_fetch_add(&parts->next, 1)) < parts->count;)
        if (!parts->part(parts->context, worker, (int)slot, index, &error) &&
            !atomic_exchange(&parts->has_failed, true))
            *parts->error = error;
}

bool run_parts(Worker *worker, int64_t count, int slots, Part *part, void *context, Error *error)
{
    Parts parts = {.part = part, .context = context, .count = count, .error = error};
    if (min64(count, slots) > 1)
        pool_share(worker, min64(count, slots), 0, work_in_slot, &parts);
    else
        work_in_slot(&parts, worker, 0);
    return !parts.has_failed;
}
