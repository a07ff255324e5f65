/* Lets FFTW measure its plans for the planner's lengths. Prints them as src/cpu/engines/wisdom.h, and on
 * standard error their times, for src/plan/cost.c. Run it on an idle machine, with "make wisdom". */
#include "base/clock.h"
#include "plan/cost.h"

#include <fftw3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 8192, CANDIDATES = 8, TIMINGS = 200, TIMED_SAMPLES = 50000 };

/* A codelet of 64 points runs up to a fifth slower when another thread shares the core. */
#define LONG_CODELET "_64_"
#define LONG_CODELET_HANDICAP 1.06

static _Alignas(4096) double from[2 * LONGEST], to[2 * LONGEST];

typedef struct {
    const char *name;
    void *(*plan)(int length);
    void (*execute)(void *plan);
    char *(*describe)(void *plan);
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
    static char *describe_##name(void *plan) \
    { \
        return fftw##_sprint_plan(plan); \
    } \
    static const Library name = {#name, \
                                 plan_##name, \
                                 execute_##name, \
                                 describe_##name, \
                                 fftw##_forget_wisdom, \
                                 fftw##_export_wisdom_to_string, \
                                 fftw##_import_wisdom_from_string}

LIBRARY(single_wisdom, fftwf);
LIBRARY(double_wisdom, fftw);

typedef struct {
    void *plan;
    char *wisdom;
    double handicap, nanoseconds; /* a sample */
} Candidate;

static Candidate measure_plan(const Library *library, const char *known, int length)
{
    library->forget();
    library->import(known);
    void *plan = library->plan(length);
    char *text = library->describe(plan);
    const double handicap = strstr(text, LONG_CODELET) ? LONG_CODELET_HANDICAP : 1;
    free(text);
    return (Candidate){plan, library->export(), handicap, INFINITY};
}

static void time_plan(const Library *library, Candidate *candidate, int length)
{
    const int repeats = TIMED_SAMPLES / length;
    const double start = clock_seconds();
    for (int n = 0; n < repeats; n++)
        library->execute(candidate->plan);
    candidate->nanoseconds = fmin(candidate->nanoseconds, (clock_seconds() - start) * 1e9 / repeats / length);
}

/* Adds the best of several plans to `known`, since FFTW's own timings are too short to agree. */
static char *learn(const Library *library, char *known, int length)
{
    Candidate candidates[CANDIDATES], *best = candidates;
    for (int n = 0; n < CANDIDATES; n++)
        candidates[n] = measure_plan(library, known, length);
    for (int n = 0; n < TIMINGS * CANDIDATES; n++)
        time_plan(library, &candidates[n % CANDIDATES], length);
    for (Candidate *other = best; other < candidates + CANDIDATES; other++)
        if (other->nanoseconds * other->handicap < best->nanoseconds * best->handicap)
            best = other;
    fprintf(stderr, "%s: {%d, %.2f},\n", library->name, length, best->nanoseconds);
    free(known);
    for (const Candidate *other = candidates; other < candidates + CANDIDATES; other++)
        if (other != best)
            free(other->wisdom);
    return best->wisdom;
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
