#include "base/pool.h"

#include "base/size.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct Loop {
    struct Loop *next;
    LoopBody *body;
    void *context;
    int64_t count, scratch_bytes;
    _Atomic int64_t taken;
    int helpers;
} Loop;

typedef struct {
    Worker worker;
    pthread_t id;
} Thread;

typedef struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t work_appeared, helper_left;
    Scheduler *scheduler;
    void *context;
    Thread *threads;
    int most_threads, started, idle;
    Loop *loops;
} Pool;

static void run_loop(Loop *loop, Worker *worker)
{
    for (int64_t index; (index = atomic_fetch_add(&loop->taken, 1)) < loop->count;)
        loop->body(loop->context, worker, index);
}

static bool help_with_a_loop(Worker *worker)
{
    Loop *loop = worker->pool->loops;
    while (loop && loop->taken >= loop->count)
        loop = loop->next;
    Error ignored;
    if (!loop || !slab_reserve(&worker->scratch, loop->scratch_bytes, &ignored))
        return false;
    loop->helpers++;
    pool_unlock(worker, true);
    run_loop(loop, worker);
    pool_lock(worker);
    if (--loop->helpers == 0)
        pthread_cond_broadcast(&worker->pool->helper_left);
    return true;
}

/* A worker counts as idle from the moment that it is asked for. */
static void *work(void *argument)
{
    Worker *worker = argument;
    Pool *pool = worker->pool;
    pool_lock(worker);
    pool->idle--;
    for (SchedulerResult result; (result = pool->scheduler(pool->context, worker)) != SCHEDULER_DONE;) {
        if (result == SCHEDULER_WORKED || help_with_a_loop(worker))
            continue;
        pool->idle++;
        pthread_cond_wait(&pool->work_appeared, &pool->lock);
        pool->idle--;
    }
    pthread_cond_broadcast(&pool->work_appeared);
    pthread_mutex_unlock(&pool->lock);
    slab_free(&worker->scratch);
    return NULL;
}

static Thread *next_thread(Pool *pool)
{
    Thread *thread = &pool->threads[pool->started];
    thread->worker = (Worker){.pool = pool, .index = pool->started};
    return thread;
}

static void start_thread(Pool *pool)
{
    enum { STACK_BYTES = 1 << 20 }; /* the default would soon use up a limited address space */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    Thread *thread = next_thread(pool);
    if (pthread_create(&thread->id, &attributes, work, &thread->worker) == 0) {
        pool->started++;
        pool->idle++;
    } else {
        pool->most_threads = pool->started;
    }
    pthread_attr_destroy(&attributes);
}

void pool_unlock(Worker *worker, bool calls_another)
{
    Pool *pool = worker->pool;
    const bool some_are_idle = pool->idle > 0;
    if (calls_another && !some_are_idle && pool->started < pool->most_threads)
        start_thread(pool);
    pthread_mutex_unlock(&pool->lock);
    if (calls_another && some_are_idle)
        pthread_cond_signal(&pool->work_appeared);
}

void pool_lock(Worker *worker)
{
    pthread_mutex_lock(&worker->pool->lock);
}

void pool_share(Worker *worker, int64_t count, int64_t scratch_bytes, LoopBody *body, void *context)
{
    Pool *pool = worker->pool;
    Loop loop = {.body = body, .context = context, .count = count, .scratch_bytes = scratch_bytes};
    pool_lock(worker);
    loop.next = pool->loops;
    pool->loops = &loop;
    pool_unlock(worker, true);

    run_loop(&loop, worker);

    pool_lock(worker);
    Loop **link = &pool->loops;
    while (*link != &loop)
        link = &(*link)->next;
    *link = loop.next;
    while (loop.helpers > 0)
        pthread_cond_wait(&pool->helper_left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_run(int threads, Scheduler *scheduler, void *context, Error *error)
{
    Pool pool = {
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, /* it is held briefly, so spinning beats sleeping */
#else
        .lock = PTHREAD_MUTEX_INITIALIZER,
#endif
        .work_appeared = PTHREAD_COND_INITIALIZER,
        .helper_left = PTHREAD_COND_INITIALIZER,
        .scheduler = scheduler,
        .context = context,
        .threads = ALLOCATE(Thread, threads, error),
        .most_threads = threads,
    };
    if (!pool.threads)
        return false;
    Thread *first = next_thread(&pool);
    pool.started = pool.idle = 1;
    work(&first->worker);
    for (int i = 1; i < pool.started; i++)
        pthread_join(pool.threads[i].id, NULL);
    free(pool.threads);
    return true;
}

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
