/* Lets FFTW measure its plans for the planner's lengths. Prints them as src/cpu/engines/wisdom.h, and on
 * standard error their times, for src/plan/cost.c. Run it on an idle machine, with "make wisdom". */
#include "base/clock.h"
#include "plan/cost.h"

#include <fftw3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 8192, CONTESTS = 3, TIMINGS = 30, TIMED_SAMPLES = 200000 };

static _Alignas(4096) double from[2 * LONGEST], to[2 * LONGEST];

typedef struct {
    const char *name;
    void *(*plan)(int length);
    void (*execute)(void *plan);
    void (*forget)(void);
    char *(*export)(void);
    int (*import)(const char *wisdom);
} Library;

#define LIBRARY(name, fftw) \
    static void *plan_##name(int length) \
    { \
        return fftw##_plan_dft_1d(length, (void *)from, (void *)to, FFTW_FORWARD, FFTW_PATIENT); \
    } \
    static void execute_##name(void *plan) \
    { \
        fftw##_execute(plan); \
    } \
    static const Library name = {#name, \
                                 plan_##name, \
                                 execute_##name, \
                                 fftw##_forget_wisdom, \
                                 fftw##_export_wisdom_to_string, \
                                 fftw##_import_wisdom_from_string}

LIBRARY(single_wisdom, fftwf);
LIBRARY(double_wisdom, fftw);

static double nanoseconds_per_sample(const Library *library, void *plan, int length)
{
    const int repeats = TIMED_SAMPLES / length;
    double least = INFINITY;
    for (int timing = 0; timing < TIMINGS; timing++) {
        const double start = clock_seconds();
        for (int n = 0; n < repeats; n++)
            library->execute(plan);
        least = fmin(least, clock_seconds() - start);
    }
    return least * 1e9 / repeats / length;
}

/* Adds the best of several plans to `known`, since FFTW's own timings are too short to agree. */
static char *learn(const Library *library, char *known, int length)
{
    char *best = NULL;
    double least = INFINITY;
    for (int contest = 0; contest < CONTESTS; contest++) {
        library->forget();
        library->import(known);
        const double nanoseconds = nanoseconds_per_sample(library, library->plan(length), length);
        if (nanoseconds < least) {
            least = nanoseconds;
            free(best);
            best = library->export();
        }
    }
    fprintf(stderr, "%s: {%d, %.2f},\n", library->name, length, least);
    free(known);
    return best;
}

static void print_wisdom(const Library *library)
{
    char *wisdom = library->export();
    for (int length = 0; (length = (int)next_fft_length(length)) <= LONGEST;)
        wisdom = learn(library, wisdom, length);
    printf("\nstatic const char %s[] =", library->name);
    for (const char *line = strtok(strchr(wisdom, '\n'), "\n"); line; line = strtok(NULL, "\n"))
        printf("\n    \"%s\"", line);
    puts(";");
    free(wisdom);
}

int main(void)
{
    puts("/* Made by bench/wisdom.c. Each lacks its first line, which names the build of FFTW. */\n#pragma "
         "once\n\n/* clang-format off */");
    print_wisdom(&single_wisdom);
    print_wisdom(&double_wisdom);
}
