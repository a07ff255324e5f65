#include "stream/run.h"

#include "base/clock.h"
#include "stream/allowance.h"

#define LEAST_BYTES_PER_THREAD (4 * MIB) /* with less, a thread would only take memory from the others */

int64_t run_base_bytes(const Run *run)
{
    return run->base_bytes + loaded_library_bytes;
}

int run_threads_within(const Run *run, int64_t memory_bytes)
{
    const int asked = run->request->settings.engine.threads;
    const int64_t most = min64(asked > 0 ? asked : allowed_processors(), MAX_THREADS);
    return (int)clamp64(memory_bytes / LEAST_BYTES_PER_THREAD, 1, most);
}

int64_t run_memory_needed(const Run *run, int64_t page_bytes, int64_t thread_bytes)
{
    int64_t bytes = size_sum(run_base_bytes(run), page_bytes);
    for (int threads = run->threads;
         threads < run_threads_within(run, size_sum(bytes, LEAST_BYTES_PER_THREAD)); threads++)
        bytes = size_sum(bytes, THREAD_BYTES + thread_bytes);
    return bytes;
}

void task_begin(Task *task, File *file, Worker *worker, Stage stage)
{
    file->tasks++;
    file->last_worker = worker->index;
    pool_unlock(worker);
    task->file = file;
    task->worker = worker;
    task->stage = stage;
    task->start_seconds = clock_seconds();
}

bool task_end(Task *task, bool succeeded)
{
    const double seconds = clock_seconds() - task->start_seconds;
    File *file = task->file;
    pool_lock(task->worker);
    file->run->stats->stage_seconds[task->stage] += seconds;
    file->tasks--;
    if (!succeeded && !file->has_failed) {
        file->has_failed = true;
        file->error = task->error;
        if (file->reader)
            reader_interrupt(file->reader);
    }
    return succeeded;
}

int seat_take(Seats *seats, const Worker *worker)
{
    for (int n = 0; n < seats->count; n++) {
        const int seat = (worker->index + n) % seats->count;
        if (!seats->taken[seat]) {
            seats->taken[seat] = true;
            return seat;
        }
    }
    return NO_SEAT;
}

void run_progressed(File *file, double share_of_file, int64_t pixels)
{
    Run *run = file->run;
    const Observer *observer = &run->request->observer;
    file->share_done += share_of_file;
    run->share_done += share_of_file / (double)run->request->job_count;
    run->pixels_done += pixels;
    if (observer->progressed)
        observer->progressed(observer->context, fmin(run->share_done, 1), run->pixels_done);
}
