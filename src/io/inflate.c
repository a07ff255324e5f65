#include "io/inflate.h"

void inflater_start(Inflater *inflater, InflaterSupply *supply, void *context, const char *subject)
{
    inflater->supply = supply;
    inflater->context = context;
    inflater->subject = subject;
    isal_inflate_init(&inflater->state);
    inflater->state.crc_flag = ISAL_ZLIB;
}

static bool refill_input(Inflater *inflater, Error *error)
{
    const int64_t count = inflater->supply(inflater->context, inflater->input, sizeof inflater->input, error);
    inflater->state.next_in = inflater->input;
    inflater->state.avail_in = (uint32_t)max64(count, 0);
    return count >= 0;
}

static bool inflate_some(Inflater *inflater, Error *error)
{
    struct inflate_state *state = &inflater->state;
    const uint32_t input_before = state->avail_in, room_before = state->avail_out;
    const int status = isal_inflate(state);
    if (status != ISAL_DECOMP_OK)
        return FAIL(error, "%s %s", inflater->subject,
                    status == ISAL_INCORRECT_CHECKSUM ? "has a wrong checksum" : "cannot be inflated");
    return state->avail_in != input_before || state->avail_out != room_before ||
           state->block_state == ISAL_BLOCK_FINISH || FAIL(error, "%s is truncated", inflater->subject);
}

int64_t inflater_read(Inflater *inflater, uint8_t *bytes, int64_t length, Error *error)
{
    struct inflate_state *state = &inflater->state;
    int64_t done = 0;
    while (done < length && state->block_state != ISAL_BLOCK_FINISH) {
        const uint32_t room = (uint32_t)min64(length - done, INT32_MAX);
        state->next_out = bytes + done;
        state->avail_out = room;
        if ((state->avail_in == 0 && !refill_input(inflater, error)) || !inflate_some(inflater, error))
            return -1;
        done += room - state->avail_out;
    }
    return done;
}

bool inflater_read_rows(Inflater *inflater, uint8_t *bytes, int64_t length, Error *error)
{
    const int64_t count = inflater_read(inflater, bytes, length, error);
    return count == length || (count >= 0 && FAIL(error, "%s has too few rows", inflater->subject));
}
