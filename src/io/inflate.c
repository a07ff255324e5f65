#include "io/inflate.h"

#include "base/memory.h"
#include "io/outfile.h"

#include <string.h>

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

/* Whole files */

typedef struct {
    Inflater inflater;
    uint8_t chunk[256 * KIB];
} Gunzip;

static int64_t supply_file(void *infile, uint8_t *bytes, int64_t length, Error *error)
{
    return infile_read_some(infile, bytes, length, error);
}

/* Appends one member's bytes to `file`, and leaves the infile at the member's end. */
static bool inflate_member(Gunzip *gunzip, Infile *infile, const char *signature, Outfile *file, Error *error)
{
    inflater_start(&gunzip->inflater, supply_file, infile, "the gzip stream");
    gunzip->inflater.state.crc_flag = ISAL_GZIP;
    int64_t count;
    while ((count = inflater_read(&gunzip->inflater, gunzip->chunk, sizeof gunzip->chunk, error)) > 0) {
        if (outfile_size(file) == 0 && memcmp(gunzip->chunk, signature, strlen(signature)) != 0)
            return FAIL(error, "is compressed with gzip; pipe it in through zcat");
        if (!outfile_write(file, gunzip->chunk, count, error))
            return false;
    }
    return count == 0 &&
           infile_seek(infile, infile_position(infile) - gunzip->inflater.state.avail_in, error);
}

static bool find_member(Infile *infile, bool *found, Error *error)
{
    char start[2] = "";
    const bool ok = infile_peek(infile, start, sizeof start, error) >= 0;
    *found = memcmp(start, "\x1f\x8b", sizeof start) == 0;
    return ok;
}

Infile *inflate_file(Infile *infile, const char *signature, Error *error)
{
    bool found, ok = find_member(infile, &found, error);
    if (!found)
        return ok ? infile : NULL;
    Outfile *file = outfile_open(NULL, error);
    Gunzip *gunzip = file ? ALLOCATE(Gunzip, 1, error) : NULL;
    for (ok = gunzip; ok && found;) /* some programs write several members, and tapes pad the last */
        ok = inflate_member(gunzip, infile, signature, file, error) && find_member(infile, &found, error);
    free(gunzip);
    Infile *inflated = ok ? outfile_reread(file, error) : NULL;
    outfile_close(file);
    return inflated;
}
