#include "stream/flight.h"

bool outlet_create(Lane *lane, BufferPool *buffers, Error *error)
{
    const Convolution *convolution = &lane->convolution;
    const int planes = convolution->channel_count + convolution->result_marking.has_mask;
    const View shape =
        view_by_lines(NULL, convolution->result_type, lane->columns.count, convolution->height, planes);
    Outlet *outlet = &lane->outlet;
    if (!rows_create(&outlet->store, buffers, &lane->plan.result, shape, error))
        return false;
    outlet->seats.count = lane->plan.coders;
    outlet->slot_of_chunk = ALLOCATE(int64_t, lane->plan.result.slots, error);
    outlet->packets = outlet->slot_of_chunk ? ALLOCATE(Packet, packet_count(lane->plan.coders), error) : NULL;
    outlet->packet_count = outlet->packets ? packet_count(lane->plan.coders) : 0;
    return outlet->packets;
}

void outlet_destroy(Outlet *outlet, BufferPool *buffers)
{
    for (int n = 0; n < outlet->packet_count; n++)
        buffer_free(&outlet->packets[n].piece.packet);
    free(outlet->packets);
    free(outlet->slot_of_chunk);
    rows_destroy(&outlet->store, buffers);
}

static int64_t *slot_of(const Outlet *outlet, int64_t chunk)
{
    return &outlet->slot_of_chunk[chunk % outlet->store.chunking.slots];
}

bool outlet_claim_rows(Outlet *outlet, int64_t end)
{
    const int64_t chunks = divide_up(end, outlet->store.chunking.rows);
    if (chunks - outlet->chunks_claimed > outlet->store.free_count)
        return false;
    while (outlet->chunks_claimed < chunks)
        *slot_of(outlet, outlet->chunks_claimed++) = rows_take_slot(&outlet->store);
    return true;
}

uint8_t *outlet_row(const Outlet *outlet, int64_t y)
{
    return rows_at(&outlet->store, *slot_of(outlet, y / outlet->store.chunking.rows), y);
}

static int64_t piece_count(const Outlet *outlet)
{
    return divide_up(outlet->store.shape.height, outlet->store.chunking.rows) *
           rows_pieces_per_chunk(&outlet->store);
}

bool outlet_is_done(const Outlet *outlet)
{
    return outlet->next_to_append == piece_count(outlet);
}

bool try_encoding(Flight *flight, int lane, Worker *worker)
{
    Outlet *outlet = &flight->lanes[lane].outlet;
    const int64_t index = outlet->next_to_encode, per_chunk = rows_pieces_per_chunk(&outlet->store);
    const Rect area = rows_piece_area(&outlet->store, index / per_chunk, index % per_chunk);
    const bool can_encode = outlet->has_begun && index < piece_count(outlet) &&
                            area.y + area.height <= outlet->rows_done &&
                            index - outlet->next_to_append < outlet->packet_count;
    const int seat = can_encode ? seat_take(&outlet->seats, worker) : NO_SEAT;
    if (seat == NO_SEAT)
        return false;
    Packet *packet = &outlet->packets[outlet->next_to_encode++ % outlet->packet_count];
    packet->piece.x = flight->x + area.x;
    packet->piece.y = area.y;
    packet->piece.view = rows_view(&outlet->store, *slot_of(outlet, index / per_chunk), area);
    packet->piece.packet.length = 0;

    Task task;
    task_begin(&task, flight->file, worker, STAGE_ENCODE);
    packet->is_encoded =
        task_end(&task, writer_encode(flight->file->outputs[lane].writer, seat, &packet->piece, &task.error));
    outlet->seats.taken[seat] = false;
    return true;
}

static void finish_append(Outlet *outlet, Packet *packet)
{
    const int64_t per_chunk = rows_pieces_per_chunk(&outlet->store);
    packet->is_encoded = false;
    if (++outlet->next_to_append % per_chunk == 0)
        rows_free_slot(&outlet->store, *slot_of(outlet, outlet->next_to_append / per_chunk - 1));
}

bool try_writing(Flight *flight, int lane, Worker *worker)
{
    Outlet *outlet = &flight->lanes[lane].outlet;
    Writer *writer = flight->file->outputs[lane].writer;
    Packet *packet = &outlet->packets[outlet->next_to_append % outlet->packet_count];
    const bool begins = !outlet->has_begun;
    if (outlet->is_writing || (!begins && !packet->is_encoded))
        return false;
    outlet->is_writing = true;
    Task task;
    task_begin(&task, flight->file, worker, STAGE_WRITE);
    task_end(&task, begins ? flight->x > 0 || writer_begin_page(writer, flight->page, &task.error)
                           : writer_append(writer, &packet->piece, &task.error));
    outlet->is_writing = false;
    outlet->has_begun = true;
    if (!begins)
        finish_append(outlet, packet);
    return true;
}
