#include "stream/run.h"

#include "base/clock.h"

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
