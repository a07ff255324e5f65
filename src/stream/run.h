/* The state of a run. Files are opened as workers fall idle, and each page of a file becomes a flight:
 *
 *     reader --> intake --> bands --> an outlet for each kernel --> writers
 *
 * Each stage has functions named try_*. They are called under the pool's lock; one that finds work claims it,
 * does it as a Task outside the lock, and returns true. */
#pragma once

#include "stream/catalog.h"
#include "stream/stream.h"

typedef struct {
    OutputPage *pages;
    Writer *writer;
    Tally tally;
} Output;

typedef struct File {
    struct File *next;
    struct Run *run;
    const Job *job;
    Reader *reader;
    Output *outputs;      /* by kernel */
    int64_t pixels;       /* of all its results */
    int64_t needed_bytes; /* the largest cap that one of its pages was refused for */
    double share_done;

    struct Flight *flights;    /* oldest first */
    int64_t next_page, next_x; /* where the next flight starts */
    int last_worker;
    int tasks; /* under way */
    bool is_open, is_planning, is_closing, has_failed;
    Error error;
} File;

typedef struct Run {
    const Request *request;
    RunStats *stats;
    KernelExtent *extents; /* by kernel */
    int threads, most_files;
    int64_t memory_bytes;          /* the cap */
    _Atomic int64_t base_bytes;    /* what the process takes of it beside any page and any library */
    _Atomic bool counts_gpu_bytes; /* among those */
    int64_t reserved_bytes;        /* by flights */
    BufferPool buffers;
    Catalog catalog;

    File *files; /* oldest first */
    int64_t next_job;
    int file_count, flight_count, waiting_flights;
    double share_done;
    int64_t pixels_done, samples_on_gpu, samples_by_method[METHOD_SEPARABLE + 1];
} Run;

#define THREAD_BYTES (256 * KIB)

/* All that the process takes of the cap beside any page. It grows when a library is loaded. */
int64_t run_base_bytes(const Run *run);

/* How many threads the run would have under this cap. */
int run_threads_within(const Run *run, int64_t memory_bytes);

/* The cap from which on a page of `page_bytes` fits. More memory brings more threads, and each of those adds
 * `thread_bytes` to the page. */
int64_t run_memory_needed(const Run *run, int64_t page_bytes, int64_t thread_bytes);

typedef struct {
    File *file;
    Worker *worker;
    Stage stage;
    double start_seconds;
    Error error;
} Task;

/* Leaves the lock. */
void task_begin(Task *task, File *file, Worker *worker, Stage stage);

/* Takes the lock again. Unless the task succeeded, its error fails the file. Returns `succeeded`. */
bool task_end(Task *task, bool succeeded);

/* Numbers that workers hold in turn, so that what is kept for each is needed only a few times over. */
typedef struct {
    int count;
    bool taken[MAX_THREADS];
} Seats;

enum { NO_SEAT = -1 };

/* The worker's usual seat if that is free, where its cache is warm. */
int seat_take(Seats *seats, const Worker *worker);

void run_progressed(File *file, double share_of_file, int64_t pixels);
