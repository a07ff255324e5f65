#include "stream/flight.h"

enum { NONE = -1 };

static bool create_buffers(Flight *flight, Error *error)
{
    BufferPool *buffers = &flight->file->run->buffers;
    const Raster *raster = &flight->file->reader->pages[flight->page].raster;
    Intake *intake = &flight->intake;
    const Chunking chunking = intake->store.chunking;
    const int64_t chunks = divide_up(raster->height, chunking.rows);
    const View shape =
        view_by_lines(NULL, raster->type, intake->columns.count, raster->height, raster_planes(raster));
    if (!rows_create(&intake->store, buffers, &chunking, shape, error))
        return false;
    intake->slots = ALLOCATE(SourceSlot, chunking.slots, error);
    intake->slot_of_chunk = intake->slots ? ALLOCATE(int64_t, chunks, error) : NULL;
    if (!intake->slot_of_chunk)
        return false;
    for (int64_t slot = 0; slot < chunking.slots; slot++)
        intake->slots[slot].load = NONE;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        intake->slot_of_chunk[chunk] = NONE;

    for (int lane = 0; lane < flight->lane_count; lane++)
        if (!outlet_create(&flight->lanes[lane], buffers, error))
            return false;
    return bands_create(flight, error);
}

static bool turn_to_page(Flight *flight, Error *error)
{
    Reader *reader = flight->file->reader;
    if (flight->x == 0 && !reader_select_page(reader, flight->page, error))
        return false;
    if (flight->schedule.in_file_order || !reader->pages[flight->page].blocking.sequential)
        return true;
    flight->intake.spool = spool_page(reader, 0, error);
    return flight->intake.spool;
}

bool try_opening_intake(Flight *flight, Worker *worker)
{
    Intake *intake = &flight->intake;
    if (intake->is_opening)
        return false;
    intake->is_opening = true;
    Task task;
    task_begin(&task, flight->file, worker, STAGE_READ);
    intake->is_open =
        task_end(&task, create_buffers(flight, &task.error) && turn_to_page(flight, &task.error));
    return true;
}

/* A chunk that is loaded twice waits until its first load has been dropped. */
static bool can_read(const Flight *flight)
{
    const Intake *intake = &flight->intake;
    if (intake->next_load == flight->schedule.load_count)
        return false;
    const int64_t chunk = flight->schedule.loads[intake->next_load].chunk;
    return intake->next_piece > 0 || (intake->store.free_count > 0 && intake->slot_of_chunk[chunk] == NONE);
}

static void count_loads_done(Flight *flight)
{
    Intake *intake = &flight->intake;
    while (
        intake->loads_done < intake->next_load &&
        intake->slots[intake->slot_of_chunk[flight->schedule.loads[intake->loads_done].chunk]].pieces_left ==
            0)
        intake->loads_done++;
}

static bool read_piece(const Flight *flight, int seat, int64_t slot, Rect area, Error *error)
{
    const Intake *intake = &flight->intake;
    const View view = rows_view(&intake->store, slot, area);
    const int64_t x = intake->columns.first + area.x;
    return intake->spool ? spool_read(intake->spool, x, area.y, &view, error)
                         : reader_read(flight->file->reader, seat, x, area.y, &view, error);
}

bool try_reading(Flight *flight, Worker *worker)
{
    Intake *intake = &flight->intake;
    const int seat = can_read(flight) ? seat_take(&intake->seats, worker) : NO_SEAT;
    if (seat == NO_SEAT)
        return false;
    const int64_t chunk = flight->schedule.loads[intake->next_load].chunk,
                  pieces = rows_pieces_per_chunk(&intake->store);
    if (intake->next_piece == 0) {
        intake->slot_of_chunk[chunk] = rows_take_slot(&intake->store);
        intake->slots[intake->slot_of_chunk[chunk]] = (SourceSlot){intake->next_load, pieces};
    }
    const int64_t slot = intake->slot_of_chunk[chunk];
    const Rect area = rows_piece_area(&intake->store, chunk, intake->next_piece);
    intake->next_piece = (intake->next_piece + 1) % pieces;
    intake->next_load += intake->next_piece == 0;

    Task task;
    task_begin(&task, flight->file, worker, STAGE_READ);
    task_end(&task, read_piece(flight, seat, slot, area, &task.error));
    intake->seats.taken[seat] = false;
    intake->slots[slot].pieces_left--;
    count_loads_done(flight);
    return true;
}

bool intake_is_done(const Flight *flight)
{
    return flight->intake.is_open && flight->intake.loads_done == flight->schedule.load_count;
}

const uint8_t *intake_row(const Intake *intake, int64_t y)
{
    return rows_at(&intake->store, intake->slot_of_chunk[y / intake->store.chunking.rows], y);
}

void intake_release_after(Flight *flight, int64_t band)
{
    Intake *intake = &flight->intake;
    for (int64_t slot = 0; slot < intake->store.chunking.slots; slot++) {
        const int64_t load = intake->slots[slot].load;
        if (load == NONE || flight->schedule.loads[load].last_band != band)
            continue;
        intake->slot_of_chunk[flight->schedule.loads[load].chunk] = NONE;
        intake->slots[slot].load = NONE;
        rows_free_slot(&intake->store, slot);
    }
}

void intake_destroy(Intake *intake, BufferPool *buffers)
{
    if (intake->spool)
        spool_close(intake->spool);
    rows_destroy(&intake->store, buffers);
    free(intake->slots);
    free(intake->slot_of_chunk);
}
