#include "cpu/engines/line_fft.h"

#include "base/memory.h"
#include "base/size.h"
#include "cpu/engines/wisdom.h"
#include "plan/tiling.h"

#include <fftw3.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Only FFTW's execution is thread-safe. */
static pthread_mutex_t planner_lock = PTHREAD_MUTEX_INITIALIZER;

/* FFTW aborts if it gets no memory, so ask for as much ourselves just before. */
static bool has_room_to_plan(int64_t length, int real_bytes, Error *error)
{
    Slab room = {0};
    const bool has_room = slab_reserve(&room, MIB + fft_plan_bytes(length, real_bytes), error);
    slab_free(&room);
    return has_room;
}

static _Atomic(const char *) plans_made = "none";

const char *line_fft_plans(void)
{
    return plans_made;
}

/* Measuring would cost more than it gains in one run, and its choices, and so the last bits of the result,
 * would vary. So plans were measured beforehand. FFTW takes wisdom only under the first line that it writes
 * itself; it then checks that it has each codelet, and estimates if not. */
static void import_wisdom(bool in_double)
{
    char *own = in_double ? fftw_export_wisdom_to_string() : fftwf_export_wisdom_to_string(), *whole = NULL;
    if (!own || asprintf(&whole, "%.*s%s", (int)strcspn(own, "\n"), own,
                         in_double ? double_wisdom : single_wisdom) < 0)
        whole = NULL;
    const bool is_taken =
        whole && (in_double ? fftw_import_wisdom_from_string(whole) : fftwf_import_wisdom_from_string(whole));
    plans_made = is_taken ? "measured" : "estimated";
    free(own);
    free(whole);
}

static void *make_plan(int length, bool in_double)
{
    static _Alignas(64) char from[64], to[64]; /* only their addresses are looked at */
    static bool has_imported[2];
    if (!has_imported[in_double])
        import_wisdom(in_double);
    has_imported[in_double] = true;
    if (in_double)
        return fftw_plan_dft_1d(length, (void *)from, (void *)to, FFTW_FORWARD, FFTW_ESTIMATE);
    return fftwf_plan_dft_1d(length, (void *)from, (void *)to, FFTW_FORWARD, FFTW_ESTIMATE);
}

bool line_fft_create(LineFft *fft, int64_t length, int real_bytes, Error *error)
{
    if (!has_room_to_plan(length, real_bytes, error))
        return false;
    fft->in_double = real_bytes == sizeof(double);
    pthread_mutex_lock(&planner_lock);
    fft->plan = make_plan((int)length, fft->in_double);
    pthread_mutex_unlock(&planner_lock);
    return fft->plan || FAIL(error, "FFTW cannot plan a transform of length %" PRId64, length);
}

void line_fft_destroy(LineFft *fft)
{
    if (!fft->plan)
        return;
    pthread_mutex_lock(&planner_lock);
    if (fft->in_double)
        fftw_destroy_plan(fft->plan);
    else
        fftwf_destroy_plan(fft->plan);
    pthread_mutex_unlock(&planner_lock);
    fft->plan = NULL;
}

void line_fft_run(const LineFft *fft, void *to, void *from)
{
    if (fft->in_double)
        fftw_execute_dft(fft->plan, from, to);
    else
        fftwf_execute_dft(fft->plan, from, to);
}
