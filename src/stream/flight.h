/* A page, or one panel of a very wide page, on its way from the reader to the writers. */
#pragma once

#include "io/spool.h"
#include "plan/footprint.h"
#include "plan/schedule.h"
#include "stream/rows.h"
#include "stream/run.h"

typedef struct {
    int64_t load;
    int64_t pieces_left;
} SourceSlot;

/* Loads the schedule's chunks of source rows, and drops each after its last band. */
typedef struct {
    Columns columns;
    RowStore store;
    Spool *spool; /* if the reader cannot give rows in the schedule's order */
    SourceSlot *slots;
    int64_t *slot_of_chunk;
    Seats seats;
    int64_t next_load, next_piece, loads_done;
    bool is_opening, is_open;
} Intake;

typedef struct {
    Piece piece;
    bool is_encoded;
} Packet;

/* Takes a lane's result rows, encodes them piece by piece, and appends the pieces in order. */
typedef struct {
    RowStore store;
    int64_t *slot_of_chunk; /* a ring */
    Packet *packets;        /* a ring */
    int packet_count;
    Seats seats;
    int64_t chunks_claimed, rows_done;
    int64_t next_to_encode, next_to_append;
    bool has_begun, is_writing;
} Outlet;

/* One kernel's way through the flight. */
typedef struct {
    Convolution convolution;
    Plan plan;
    int64_t memory_bytes; /* of the plan and the stencils */
    Columns columns;      /* of the result */
    CatalogEntry *stencils, *filter;
    Outlet outlet;
} Lane;

/* A band's work is cut into units, each a task. */
typedef struct {
    Lane *lane;
    Band band;
    uint8_t **rows; /* the band's three tables */
    int64_t units, units_taken, units_done;
    bool ran_on_gpu;
} ActiveBand;

typedef struct {
    ActiveBand *ring;
    int64_t ring_size, started, retired;
    Workspace *workspaces;
    Seats seats;
    bool is_warming_up, is_warm;
} Bands;

typedef struct Flight {
    struct Flight *next;
    File *file;
    int64_t page, x;
    int64_t memory_bytes;
    bool has_memory;
    Schedule schedule;
    Intake intake;
    Bands bands;
    int lane_count;
    Lane lanes[];
} Flight;

/* Decides how the page runs, from result column `x` on, or says why it cannot. Holds little memory. */
Flight *flight_plan(File *file, int64_t page, int64_t x, Error *error);
void flight_report(const Flight *flight);
void flight_destroy(Flight *flight);

/* The first task of a flight that has its memory: makes its buffers and turns the reader to its page. */
bool try_opening_intake(Flight *flight, Worker *worker);
bool try_reading(Flight *flight, Worker *worker);
bool intake_is_done(const Flight *flight);
const uint8_t *intake_row(const Intake *intake, int64_t y);
void intake_release_after(Flight *flight, int64_t band);
void intake_destroy(Intake *intake, BufferPool *buffers);

bool bands_create(Flight *flight, Error *error);
bool try_warming_up(Flight *flight, Worker *worker);
bool try_convolving(Flight *flight, Worker *worker);
void bands_destroy(Bands *bands);

bool outlet_create(Lane *lane, BufferPool *buffers, Error *error);
/* Finds room for the result rows above `end`, if there is any. */
bool outlet_claim_rows(Outlet *outlet, int64_t end);
uint8_t *outlet_row(const Outlet *outlet, int64_t y);
/* Only for the oldest flight of a file. */
bool try_writing(Flight *flight, int lane, Worker *worker);
bool try_encoding(Flight *flight, int lane, Worker *worker);
bool outlet_is_done(const Outlet *outlet);
void outlet_destroy(Outlet *outlet, BufferPool *buffers);
