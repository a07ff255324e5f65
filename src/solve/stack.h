/* A stack is the pages of one job: which of them form volumes, and what is kept of each. */
#pragma once

#include "solve/solve.h"
#include "solve/volume.h"

#include <pthread.h>

/* What all jobs of a run share. */
typedef struct {
    const StreamRequest *request;
    Buffer *divergences;
    pthread_mutex_t lock;      /* for the divergences and the statistics below */
    pthread_mutex_t card_lock; /* one volume at a time takes the cards' memory */
    _Atomic bool uses_gpu;
    Tally tally;
    Backend backend; /* of the latest volume */
    Method method;   /* likewise */
    double seconds;
} Solver;

typedef struct {
    Store store;
    bool is_made;
} StackResult;

typedef struct {
    int64_t first, depth, z; /* its volume's slices are `depth` entries of `order` from `first` on */
    int64_t unfinished_z;    /* in a volume's first slice: all results before this one are made */
    Store inputs[INPUTS];
    double largest_weight; /* of its weight image, if a signed kernel needs to know */
    StackResult *results;  /* by output */
    Tally *tallies;        /* likewise */
} StackPage;

typedef struct {
    Solver *solver;
    StreamJob *copy_job; /* what the pipeline sees: a job that copies the finished results */
    StreamJob job;       /* the real one */
    StreamPage described;
    int64_t described_number;

    bool has_depth;   /* some kernel has several slices */
    int64_t reach;    /* along z: no result needs a slice that lies further before it */
    StackPage *pages; /* without depth, a ring of the few that are under way */
    int64_t page_slots;
    int64_t *order; /* page numbers, by volume and then z */
    int64_t loaded_pages;

    Backend backend;
    int copy_threads;
    int64_t work_bytes;
    StoreSpace space;
} Stack;

/* Given `solver` and `copy_job`: opens the job and finds its volumes. Close the stack even if this fails. */
bool stack_open(Stack *stack, Error *error);
void stack_close(Stack *stack);

/* Sets `described`. */
bool stack_describe(Stack *stack, int64_t page, Error *error);
StackPage *stack_page(const Stack *stack, int64_t page);

/* One output's work on the volume that holds this page, with the stack's back end and memory. */
typedef struct {
    Volume volume;
    Stack *stack;
    int64_t page, z;
    int output;
} StackVolume;

/* Close the volume even if this fails. */
bool stack_open_volume(StackVolume *opened, Stack *stack, int64_t page, int output, Error *error);
bool stack_plan_volume(VolumePlan *plan, const StackVolume *opened, Error *error);
void stack_close_volume(StackVolume *opened);

/* Makes this result, and with it those of its slab, unless it is made already. */
bool stack_make_result(Stack *stack, int64_t page, int output, Worker *worker, Error *error);
