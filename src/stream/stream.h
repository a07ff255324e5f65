/* Convolves pages from sources to sinks, on all threads and within a cap on memory. It knows no files.
 * A job is a run of pages that succeeds or fails as a whole, such as a file with its outputs. */
#pragma once

#include "base/pool.h"
#include "base/source.h"
#include "plan/stencil.h"
#include "plan/tiling.h"

#define PROGRAM_BYTES (10 * MIB) /* code, libraries and small allocations */

/* What one output of a page is made with. */
typedef struct {
    Sink sink;            /* of the geometry's result size */
    const Kernel *kernel; /* must live until the page has ended */
    uint64_t kernel_id;   /* tells apart the kernels that have had this address in one run */
    Geometry geometry;
    int orientation;   /* that the geometry was planned with */
    Settings settings; /* how the page runs is not up to these, but to the request's `engine` */
} StreamOutput;

typedef struct {
    /* A weight or a mask is absent if its `read` is NULL. Otherwise it has the image's size, and one channel
     * or as many as the image. */
    Source inputs[INPUTS];
    StackPlace place;
    StreamOutput *outputs; /* the job's `output_count` */
    bool is_past_end;      /* of a job whose page count is unknown; nothing else is then set */
} StreamPage;

enum { UNKNOWN_PAGE_COUNT = -1 };

typedef struct {
    void *context; /* the request's */
    int64_t index;
    int threads;
    int64_t free_bytes; /* of the cap, if the job ran alone: for `held_bytes` and its largest page */

    /* Set by `open`. */
    void *state;
    const char *name; /* for errors that name nothing else; must outlive `close` */
    int64_t page_count;
    int output_count;
    int pages_as_one; /* if set, RunStats counts so many pages as one */
    int bundle_size;  /* if set, a page bundles up to so many real ones, one in each channel */
    int64_t pixels;   /* of all results, as far as they are known */
    /* Memory that the job holds beside what its sources and sinks state. It is set aside from before the
     * first Source.begin until `close`. */
    int64_t held_bytes;
    bool reports_progress; /* through stream_report_progress, rather than by the rows that are done */
} StreamJob;

/* Called from any thread. Several jobs may be open at once. */
typedef struct {
    bool (*open)(StreamJob *job, Error *error);
    /* Fills in `page`, which is all zero but for its array of outputs. One call at a time, but earlier pages
     * may still be under way. If the page count is known, pages are first described to be checked, and then
     * again to be run. If not, each is described once, after Source.end of the one before, and the call may
     * wait for the page to arrive. */
    bool (*describe)(StreamJob *job, int64_t number, StreamPage *page, Error *error);
    /* Optional. The page is read and written; the next page's Sink.begin comes after this. `tallies` is by
     * output. */
    bool (*end_page)(StreamJob *job, int64_t number, const Tally *tallies, Error *error);
    /* Optional. The job has failed: a call that waits for input should fail now. Must not wait itself. */
    void (*interrupt)(StreamJob *job);
    /* Optional. All pages have ended. */
    bool (*commit)(StreamJob *job, Error *error);
    /* Optional. Comes last, even if `open` failed. */
    void (*close)(StreamJob *job);
    /* Optional. The memory that all jobs share just now, such as kernels and libraries. Must not wait. */
    int64_t (*shared_bytes)(void *context);
} JobFunctions;

/* How one output of one page is made. */
typedef struct {
    const StreamJob *job;
    int64_t page;
    int output_index;
    Raster input, output;
    int64_t stencil_width, stencil_height; /* what is left of the kernel without weights that do nothing */
    int64_t pad_left, pad_top, pad_right, pad_bottom;
    Backend backend;
    Method method;
    int64_t tile_width, tile_height, tile_count;
    int threads;
    int64_t memory_bytes; /* at most, for the whole process */
} PlanReport;

/* Called from any thread, but one at a time. All but `failed` may be NULL. */
typedef struct {
    void *context;
    void (*failed)(void *context, const Error *error);
    void (*planned)(void *context, const PlanReport *report);
    /* `share` of the whole run, from 0 to 1, and the result pixels so far. Called often. */
    void (*progressed)(void *context, double share, int64_t pixels);
} Observer;

typedef struct {
    const JobFunctions *functions;
    void *context;
    int64_t job_count;
    int descriptors_per_job; /* limits how many jobs are open at once */
    EngineSettings engine;
    bool plan_only; /* reports the plans in order; reads, writes and commits nothing */
    Observer observer;
} StreamRequest;

typedef enum { STAGE_PLAN, STAGE_READ, STAGE_CONVOLVE, STAGE_ENCODE, STAGE_WRITE, STAGE_COUNT } Stage;

typedef struct {
    Backend backend; /* of the most samples */
    Method method;   /* likewise */
    int threads;
    int64_t files, failed_files; /* jobs */
    int64_t pages, samples;
    Tally tally;
    double stage_seconds[STAGE_COUNT]; /* summed over threads */
} RunStats;

/* A failed job is reported and the others go on. Returns whether all succeeded. */
bool stream_run(const StreamRequest *request, RunStats *stats);

/* The cap on memory if the settings give none. */
int64_t stream_default_memory(void);

/* For `open`, once `output_count` is set: the least memory that such a page runs in, or -1. */
int64_t stream_least_bytes(StreamJob *described, const StreamPage *description, Error *error);

/* Fails, and names a cap under which `free_bytes` would be `bytes`. A higher cap brings more threads, and
 * each of those adds `thread_bytes`. */
bool stream_refuse_memory(StreamJob *described, int64_t bytes, int64_t thread_bytes, Error *error);

/* From any thread: another share of the job, of 1 in all, is done, and so many more result pixels. */
void stream_report_progress(StreamJob *described, double share_of_job, int64_t pixels);

/* All but the stencils, for which it gives the key. Release with free(convolution->channels). */
bool describe_convolution(Convolution *convolution, StencilKey *key, const Source inputs[INPUTS],
                          const StreamOutput *output, Error *error);

/* Fails if the tally has missing results that the output cannot mark. */
bool check_holes_are_marked(const Convolution *convolution, const Tally *tally, Error *error);

/* Sets the stencil, the padding, the method and the tiles. */
void report_tiling(PlanReport *report, const Convolution *convolution, const Tiling *tiling);
