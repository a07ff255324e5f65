/* Finds, before any work, the outputs that would destroy something. */
#include "cli/batch.h"
#include "io/outfile.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Those that write come first, so that they sort first. */
typedef enum { USE_OUTPUT, USE_REPORT, USE_INPUT, USE_COMPANION, USE_KERNEL } Use;

/* One use of one file. */
typedef struct {
    const char *path;
    Use use;
    Job *job; /* of an input, a companion or an output */
    int output;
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
    return claim->use <= USE_REPORT;
}

static bool is_standard(const Claim *claim)
{
    return strcmp(claim->path, "-") == 0;
}

static Outcome identify_new_file(Claim *claim, bool is_link, struct stat *directory, Error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", claim->path);
    if (is_link && !outfile_destination(claim->path, path, error))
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
    const bool has_name = is_standard(claim)
                              ? fstat(writes(claim) ? STDOUT_FILENO : STDIN_FILENO, &status) == 0
                              : lstat(claim->path, &status) == 0;
    const bool is_link = has_name && S_ISLNK(status.st_mode);
    if (is_link ? stat(claim->path, &status) == 0 : has_name) {
        const bool is_two_way = S_ISSOCK(status.st_mode) && !writes(claim);
        outcome = S_ISCHR(status.st_mode) || is_two_way ? HARMLESS : IDENTIFIED;
    } else if (errno == ENOENT) {
        outcome = identify_new_file(claim, is_link, &status, error);
    }
    claim->device = status.st_dev;
    claim->inode = status.st_ino;
    return outcome;
}

static bool add_claim(Claims *claims, Claim claim, bool needs_directory, Error *error)
{
    const Outcome outcome = claim.path ? identify(&claim, error) : HARMLESS;
    if (outcome == IDENTIFIED)
        claims->items[claims->count++] = claim;
    else
        free(claim.new_name);
    return outcome != OUT_OF_MEMORY && (outcome != DIRECTORY_MISSING || !needs_directory);
}

static bool add_job_claims(Claims *claims, const Batch *batch, bool with_outputs, Error *error)
{
    bool ok = true;
    for (Job *job = batch->jobs; ok && job < batch->jobs + batch->all_job_count; job++) {
        for (Input kind = INPUT_IMAGE; ok && kind < INPUTS; kind++) {
            const Use use = kind == INPUT_IMAGE ? USE_INPUT : USE_COMPANION;
            ok = add_claim(claims, (Claim){.path = job->inputs[kind].path, .use = use, .job = job}, false,
                           error);
        }
        for (int n = 0; ok && with_outputs && n < batch->output_count; n++)
            ok = add_claim(claims,
                           (Claim){.path = job->outputs[n], .use = USE_OUTPUT, .job = job, .output = n},
                           job < batch->jobs + batch->job_count, error);
    }
    return ok;
}

static bool add_other_claims(Claims *claims, const Options *options, const Kernel *kernels, Error *error)
{
    for (int n = 0; n < options->kernel_count; n++)
        if (!add_claim(claims, (Claim){.path = kernels[n].path, .use = USE_KERNEL}, false, error))
            return false;
    const char *stats_file =
        options->stats_path && strcmp(options->stats_path, "-") != 0 ? options->stats_path : NULL;
    return add_claim(claims, (Claim){.path = options->plot_path, .use = USE_REPORT}, true, error) &&
           add_claim(claims, (Claim){.path = stats_file, .use = USE_REPORT}, true, error);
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
           (other->use == USE_KERNEL || (!writes(other) && other->job == writer->job));
}

static bool would_crop(const Claim *other, const Options *options)
{
    return other->use == USE_INPUT &&
           (options->settings.geometry.region.width > 0 || shards_are_bands(options));
}

static bool refuse(const Claim *writer, const Claim *other, const Options *options, Error *error)
{
    const char *what = other->use == USE_KERNEL      ? "a kernel file"
                       : other->use == USE_COMPANION ? "a weight image or a mask"
                                                     : "an input";
    if (other->use == USE_OUTPUT && other->job != writer->job)
        error_set(error, "would be the output of both %s and %s", writer->job->inputs->path,
                  other->job->inputs->path);
    else if (writes(other))
        error_set(error, "two outputs would share this file");
    else if (can_be_in_place(writer, other) && would_crop(other, options))
        error_set(error,
                  "is an input, which even --in-place cannot replace with a part of it; name another output");
    else if (can_be_in_place(writer, other))
        error_set(error, "is %s; name another output, or allow this with --in-place", what);
    else if (writer->use == USE_OUTPUT && !is_standard(writer))
        error_set(error, "is %s, and also the output of %s; even --in-place cannot allow that", what,
                  writer->job->inputs->path);
    else
        error_set(error, "is %s; name another output", what);
    error->is_usage = true;
    return FAIL_IN(error, is_standard(writer) ? "standard output" : writer->path);
}

/* Two uses of one file. */
static bool settle(const Claim *first, const Claim *other, const Options *options, Error *error)
{
    if (!writes(first) || !are_still_one_file(*first, *other))
        return true;
    if (!options->in_place || !can_be_in_place(first, other) || would_crop(other, options))
        return refuse(first, other, options, error);
    if (other->use == USE_INPUT)
        first->job->replaced_by = first->output + 1;
    return true;
}

static bool find_clash(const Claims *claims, const Options *options, Error *error)
{
    qsort(claims->items, (size_t)claims->count, sizeof(Claim), compare_claims);
    const Claim *first = claims->items; /* of the claims on one file */
    for (int64_t i = 1; i < claims->count; i++) {
        const Claim *claim = &claims->items[i];
        if (compare_files(first, claim) != 0)
            first = claim;
        else if (!settle(first, claim, options, error))
            return false;
    }
    return true;
}

bool check_clashes(Batch *batch, const Options *options, const Kernel *kernels, Error *error)
{
    enum { REPORTS = 2 };
    const int64_t most =
        batch->all_job_count * (INPUTS + batch->output_count) + options->kernel_count + REPORTS;
    Claims claims = {.items = ALLOCATE(Claim, most, error)};
    const bool ok = claims.items && add_job_claims(&claims, batch, has_outputs(options), error) &&
                    add_other_claims(&claims, options, kernels, error) && find_clash(&claims, options, error);
    for (int64_t i = 0; i < claims.count; i++)
        free(claims.items[i].new_name);
    free(claims.items);
    return ok;
}
