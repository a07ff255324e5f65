/* Picks each worker's next task. Work that frees memory comes before work that takes it, so rows are read
 * just in time, and further pages and files are begun only when workers would otherwise be idle. */
#include "stream/scheduler.h"

#include "stream/file.h"
#include "stream/flight.h"

/* Spectra are kept for files to come, but a batch of many sizes must not pile them up. */
#define IDLE_CATALOG_BYTES (512 * MIB)

static bool reserve_memory(Flight *flight)
{
    Run *run = flight->file->run;
    const int64_t room = run->memory_bytes - run_base_bytes(run) - run->reserved_bytes - flight->memory_bytes;
    /* A flight fits alone, unless CUDA has started since it was planned. */
    if (flight->has_memory || (room < 0 && run->reserved_bytes > 0))
        return flight->has_memory;
    flight->has_memory = true;
    run->waiting_flights--;
    run->reserved_bytes += flight->memory_bytes;
    buffer_pool_trim(&run->buffers, room / 2);
    catalog_trim(&run->catalog, min64(room / 2, IDLE_CATALOG_BYTES));
    return true;
}

static bool try_flight(Flight *flight, Worker *worker)
{
    if (!reserve_memory(flight))
        return false;
    if (!flight->intake.is_open)
        return try_opening_intake(flight, worker);

    const int lanes_that_write = flight == flight->file->flights ? flight->lane_count : 0;
    for (int lane = 0; lane < lanes_that_write; lane++)
        if (try_writing(flight, lane, worker))
            return true;
    /* Only one worker can decode such a file, so it must never wait for its turn. */
    if (flight->file->reader->pages[flight->page].blocking.sequential && try_reading(flight, worker))
        return true;
    for (int lane = 0; lane < lanes_that_write; lane++)
        if (try_encoding(flight, lane, worker))
            return true;
    return try_warming_up(flight, worker) || try_convolving(flight, worker) || try_reading(flight, worker);
}

static void drop_oldest_flight(File *file)
{
    Run *run = file->run;
    Flight *flight = file->flights;
    file->flights = flight->next;
    run->flight_count--;
    run->waiting_flights -= !flight->has_memory;
    run->reserved_bytes -= flight->has_memory ? flight->memory_bytes : 0;
    flight_destroy(flight);
}

static bool has_landed(const Flight *flight)
{
    for (int lane = 0; lane < flight->lane_count; lane++)
        if (!flight->intake.is_open || !outlet_is_done(&flight->lanes[lane].outlet))
            return false;
    return true;
}

static void count_file(File *file)
{
    const Request *request = file->run->request;
    RunStats *stats = file->run->stats;
    for (int kernel = 0; !file->has_failed && kernel < request->kernel_count; kernel++)
        tally_add(&stats->tally, &file->outputs[kernel].tally);
    stats->files++;
    stats->pages += file->has_failed ? 0 : file->reader->page_count;
}

static void report_failure(Run *run, const Job *job, Error *error)
{
    const bool is_standard_input = job->input[0] == '-' && job->input[1] == '\0';
    error_name_file(error, is_standard_input ? "standard input" : job->input);
    run->stats->failed_files++;
    run->request->observer.failed(run->request->observer.context, error);
}

static void finish_file(File *file, Worker *worker)
{
    Run *run = file->run;
    file->is_closing = true;
    while (file->flights)
        drop_oldest_flight(file);
    count_file(file);
    const bool commits = !file->has_failed && !run->request->plan_only;
    Task task;
    task_begin(&task, file, worker, STAGE_WRITE);
    const bool committed = !commits || file_commit(file, &task.error);
    file_close(file);
    task_end(&task, committed);

    if (file->has_failed)
        report_failure(run, file->job, &file->error);
    run_progressed(file, 1 - file->share_done, 0);
    File **link = &run->files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    run->file_count--;
    free(file);
}

static bool try_file(File *file, Worker *worker)
{
    if (file->is_closing || (!file->is_open && !file->has_failed))
        return false;
    if (!file->has_failed && file->flights && (file->run->request->plan_only || has_landed(file->flights))) {
        drop_oldest_flight(file);
        return true;
    }
    if (file->has_failed || (!file->flights && file->next_page == file->reader->page_count)) {
        const bool is_quiet = file->tasks == 0;
        if (is_quiet)
            finish_file(file, worker);
        return is_quiet;
    }
    for (Flight *flight = file->flights; flight; flight = flight->next)
        if (try_flight(flight, worker))
            return true;
    return false;
}

static void add_flight(File *file, Flight *flight)
{
    Run *run = file->run;
    Flight **end = &file->flights;
    while (*end)
        end = &(*end)->next;
    *end = flight;
    run->flight_count++;
    run->waiting_flights++;
    flight_report(flight);

    const Lane *lane = flight->lanes;
    const int64_t right = lane->columns.first + lane->columns.count;
    file->next_x = right < lane->convolution.width && !run->request->plan_only ? right : 0;
    file->next_page += file->next_x == 0;
}

/* The workers idle so little at the end of a long panel that the memory for a second is not worth having. */
static bool is_long_panel(const Flight *flight)
{
    return flight->file->next_x > 0 && flight->schedule.band_count >= 4L * flight->lanes->plan.bands;
}

/* The reader is at one page at a time, so a flight follows only once the one before has all its rows. */
static bool try_next_flight(File *file, Worker *worker)
{
    if (!file->is_open || file->is_planning || file->is_closing || file->has_failed ||
        file->next_page == file->reader->page_count)
        return false;
    for (const Flight *earlier = file->flights; earlier; earlier = earlier->next)
        if (!intake_is_done(earlier) || is_long_panel(earlier) ||
            file->run->flight_count > file->run->threads)
            return false;
    file->is_planning = true;
    Task task;
    task_begin(&task, file, worker, STAGE_PLAN);
    Flight *flight = flight_plan(file, file->next_page, file->next_x, &task.error);
    if (task_end(&task, flight))
        add_flight(file, flight);
    file->is_planning = false;
    return true;
}

static bool try_next_file(Run *run, Worker *worker)
{
    if (run->next_job == run->request->job_count || run->file_count >= run->most_files ||
        run->waiting_flights > 0)
        return false;
    const Job *job = &run->request->jobs[run->next_job++];
    Task task;
    File *file = ALLOCATE(File, 1, &task.error);
    if (!file) {
        run->stats->files++;
        report_failure(run, job, &task.error);
        return true;
    }
    file->run = run;
    file->job = job;
    File **end = &run->files;
    while (*end)
        end = &(*end)->next;
    *end = file;
    run->file_count++;
    task_begin(&task, file, worker, STAGE_READ);
    file->is_open = task_end(&task, file_open(file, &task.error));
    return true;
}

/* A worker keeps to the file that it last worked on, whose rows are in its cache. Small files run fastest
 * side by side, with a worker each. */
static bool try_anything(Run *run, Worker *worker)
{
    for (File *file = run->files; file; file = file->next)
        if (file->last_worker == worker->index &&
            (try_file(file, worker) || (!file->flights && try_next_flight(file, worker))))
            return true;
    const bool files_are_small = !run->files || !run->files->is_open || run->files->pixels < 4 * MIB;
    if (files_are_small && try_next_file(run, worker))
        return true;
    for (File *file = run->files; file; file = file->next)
        if (try_file(file, worker) || try_next_flight(file, worker))
            return true;
    return try_next_file(run, worker);
}

Step schedule_next_task(void *context, Worker *worker)
{
    Run *run = context;
    if (try_anything(run, worker))
        return STEP_WORKED;
    return run->files ? STEP_IDLE : STEP_DONE;
}
