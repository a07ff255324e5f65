/* How a back end takes a lane's bands. Its functions run as tasks, except `unit_count`. */
#pragma once

#include "stream/flight.h"

/* A lane in the hands of one worker. */
typedef struct {
    Flight *flight;
    Lane *lane;
    CpuContext cpu;
} Assignment;

typedef struct {
    /* Before the flight's first band, while its rows are read. */
    bool (*warm_up)(const Assignment *assignment, Error *error);
    /* Into how many units, which may run at once, a band is cut. */
    int64_t (*unit_count)(const ActiveBand *active);
    bool (*convolve_unit)(const Assignment *assignment, ActiveBand *active, int64_t unit, Tally *tally,
                          Error *error);
} Dispatch;

extern const Dispatch to_cpu, to_gpu;

static inline int64_t band_samples(const ActiveBand *active)
{
    return active->band.area.width * active->band.area.height * active->lane->convolution.channel_count;
}
