#include "cli/clashes.h"

#include "base/memory.h"
#include "io/outfile.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Those that write come first, so that they sort first. */
typedef enum { USE_OUTPUT, USE_PLOT, USE_INPUT, USE_KERNEL } Use;

/* One use of one file. */
typedef struct {
    const char *path;
    Use use;
    const Job *job; /* of an input or an output */
    /* The identity of the file; or, for one that does not exist yet, of its directory, and its name there. */
    dev_t device;
    ino_t inode;
    char *new_name;
} Claim;

typedef struct {
    Claim *items;
    int64_t count;
} Claims;

typedef enum { IDENTIFIED, HARMLESS, DIRECTORY_MISSING, OUT_OF_MEMORY } Outcome;

static bool writes(const Claim *claim)
{
    return claim->use <= USE_PLOT;
}

static bool is_standard(const Claim *claim)
{
    return strcmp(claim->path, "-") == 0;
}

static Outcome identify_new_file(Claim *claim, struct stat *directory, Error *error)
{
    char path[PATH_MAX];
    if (!outfile_destination(claim->path, path, error))
        return HARMLESS;
    char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!(claim->new_name = duplicate(name, (int64_t)strlen(name), error)))
        return OUT_OF_MEMORY;
    *name = '\0';
    if (stat(slash ? path : ".", directory) == 0)
        return IDENTIFIED;
    error_set(error, "no such directory; create it first");
    error_name_file(error, path);
    return DIRECTORY_MISSING;
}

/* A path that cannot be examined cannot be opened either, and its job will say why. */
static Outcome identify(Claim *claim, Error *error)
{
    free(claim->new_name);
    claim->new_name = NULL;
    struct stat status = {0};
    Outcome outcome = HARMLESS;
    if (is_standard(claim) ? fstat(writes(claim) ? STDOUT_FILENO : STDIN_FILENO, &status) == 0
                           : stat(claim->path, &status) == 0) {
        const bool is_two_way = S_ISSOCK(status.st_mode) && !writes(claim);
        outcome = S_ISCHR(status.st_mode) || is_two_way ? HARMLESS : IDENTIFIED;
    } else if (errno == ENOENT) {
        outcome = identify_new_file(claim, &status, error);
    }
    claim->device = status.st_dev;
    claim->inode = status.st_ino;
    return outcome;
}

static bool add_claim(Claims *claims, Claim claim, bool needs_directory, Error *error)
{
    const Outcome outcome = identify(&claim, error);
    if (outcome == IDENTIFIED)
        claims->items[claims->count++] = claim;
    else
        free(claim.new_name);
    return outcome != OUT_OF_MEMORY && (outcome != DIRECTORY_MISSING || !needs_directory);
}

static bool add_job_claims(Claims *claims, const Batch *batch, bool with_outputs, Error *error)
{
    bool ok = true;
    for (int64_t i = 0; ok && i < batch->all_job_count; i++) {
        const Job *job = &batch->jobs[i];
        ok = add_claim(claims, (Claim){.path = job->input, .use = USE_INPUT, .job = job}, false, error);
        for (int k = 0; ok && with_outputs && k < batch->kernel_count; k++)
            ok = add_claim(claims, (Claim){.path = job->outputs[k], .use = USE_OUTPUT, .job = job},
                           i < batch->job_count, error);
    }
    return ok;
}

static bool add_kernel_claims(Claims *claims, const Options *options, const Kernel *kernels, Error *error)
{
    for (int k = 0; k < options->kernel_count; k++)
        if (kernels[k].path &&
            !add_claim(claims, (Claim){.path = kernels[k].path, .use = USE_KERNEL}, false, error))
            return false;
    return !options->plot_path ||
           add_claim(claims, (Claim){.path = options->plot_path, .use = USE_PLOT}, true, error);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_files(const Claim *a, const Claim *b)
{
    if (a->device != b->device)
        return COMPARE(a->device, b->device);
    if (a->inode != b->inode)
        return COMPARE(a->inode, b->inode);
    return strcmp(a->new_name ? a->new_name : "", b->new_name ? b->new_name : "");
}

static int compare_claims(const void *left, const void *right)
{
    const Claim *a = left, *b = right;
    const int by_file = compare_files(a, b);
    if (by_file != 0)
        return by_file;
    return a->use != b->use ? COMPARE(a->use, b->use) : COMPARE((uintptr_t)a->job, (uintptr_t)b->job);
}

/* Other shards may be replacing their outputs right now, and the system hands freed inodes out again. */
static bool are_still_one_file(Claim a, Claim b)
{
    Error ignored;
    a.new_name = b.new_name = NULL;
    const bool both_known = identify(&a, &ignored) == IDENTIFIED && identify(&b, &ignored) == IDENTIFIED;
    const bool same = !both_known || compare_files(&a, &b) == 0;
    free(a.new_name);
    free(b.new_name);
    return same;
}

/* The kernels are in memory by then, and an input stays readable while its own job replaces it. */
static bool can_be_in_place(const Claim *writer, const Claim *other)
{
    return writer->use == USE_OUTPUT && !is_standard(writer) &&
           (other->use == USE_KERNEL || (other->use == USE_INPUT && other->job == writer->job));
}

static bool refuse(const Claim *writer, const Claim *other, Error *error)
{
    const char *what = other->use == USE_KERNEL ? "a kernel file" : "an input";
    if (other->use == USE_OUTPUT && other->job != writer->job)
        error_set(error, "would be the output of both %s and %s", writer->job->input, other->job->input);
    else if (writes(other))
        error_set(error, "two outputs would share this file");
    else if (can_be_in_place(writer, other))
        error_set(error, "is %s; name another output, or allow this with --in-place", what);
    else if (writer->use == USE_OUTPUT && !is_standard(writer))
        error_set(error, "is an input, and also the output of %s; even --in-place cannot allow that",
                  writer->job->input);
    else
        error_set(error, "is %s; name another output", what);
    error->is_usage = true;
    return FAIL_IN(error, is_standard(writer) ? "standard output" : writer->path);
}

static bool find_clash(const Claims *claims, bool in_place, Error *error)
{
    qsort(claims->items, (size_t)claims->count, sizeof(Claim), compare_claims);
    const Claim *first = claims->items; /* of the claims on one file */
    for (int64_t i = 1; i < claims->count; i++) {
        const Claim *claim = &claims->items[i];
        if (compare_files(first, claim) != 0)
            first = claim;
        else if (writes(first) && !(in_place && can_be_in_place(first, claim)) &&
                 are_still_one_file(*first, *claim))
            return refuse(first, claim, error);
    }
    return true;
}

bool check_clashes(const Batch *batch, const Options *options, const Kernel *kernels, Error *error)
{
    const int64_t most = batch->path_count + batch->all_job_count + batch->kernel_count + 1;
    Claims claims = {.items = ALLOCATE(Claim, most, error)};
    const bool ok = claims.items && add_job_claims(&claims, batch, has_outputs(options), error) &&
                    add_kernel_claims(&claims, options, kernels, error) &&
                    find_clash(&claims, options->in_place, error);
    for (int64_t i = 0; i < claims.count; i++)
        free(claims.items[i].new_name);
    free(claims.items);
    return ok;
}
