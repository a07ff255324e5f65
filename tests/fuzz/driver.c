/* libFuzzer's entry points. --target=NAME, which libFuzzer passes over, picks the target. */
#include "driver.h"

#include "job/job.h"

#include <stdio.h>
#include <string.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The image targets differ in their seeds. */
static const struct {
    const char *option;
    Target *run;
} targets[] = {
    {"--target=kernel", fuzz_kernel},
    {"--target=options", fuzz_options},
    {"--target=description", fuzz_description},
    {"--target=pnm", fuzz_image},
    {"--target=npy", fuzz_image},
    {"--target=png", fuzz_png},
    {"--target=tiff", fuzz_image},
    {"--target=jpeg", fuzz_image},
    {"--target=fits", fuzz_image},
    {"--target=exr", fuzz_image},
};

static Target *target;

void require(bool promise, const char *complaint)
{
    if (promise)
        return;
    fprintf(stderr, "broken promise: %s\n", complaint);
    abort();
}

bool checked(bool succeeded, const Error *error)
{
    require(succeeded || error->message[0], "a failure without a message");
    return succeeded;
}

void put_input(const void *bytes, size_t length)
{
    FILE *file = fopen(INPUT_FILE, "wb");
    require(file && fwrite(bytes, 1, length, file) == length && fclose(file) == 0, "cannot write the input");
}

bool parse_line(Options *options, char *line)
{
    enum { MOST_WORDS = 40 };
    char *words[MOST_WORDS + 1] = {"fftconv"};
    int count = 1;
    while (line && count < MOST_WORDS)
        words[count++] = strsep(&line, " ");
    Error error = {0};
    return checked(options_parse(options, count, words, &error), &error);
}

static void keep_error(void *context, const Error *error)
{
    *(Error *)context = *error;
}

bool convolve_file(const Options *options, const char *kernel_spec, const char *input, const char *output,
                   Error *error)
{
    KernelOptions how = options->kernel;
    how.memory_bytes = PROGRAM_BYTES + FUZZ_KERNEL_BYTES;
    KernelSet kernels;
    const KernelSpec spec = {kernel_spec, ALL_CHANNELS};
    if (!checked(kernels_load(&kernels, &spec, 1, &how, &options->settings, error), error)) {
        kernels_free(&kernels);
        return false;
    }
    Request request = {
        .settings = options->settings,
        .kernels = &kernels,
        .jobs = &(Job){.inputs = {{input, NULL}}, .outputs = &output},
        .job_count = 1,
        .read_options = options->read,
        .write_options = options->write,
        .observer = {.context = error, .failed = keep_error},
    };
    request.settings.engine.backend = BACKEND_CPU;
    request.settings.engine.threads = 1;
    request.settings.engine.memory_bytes = FUZZ_MEMORY_BYTES;
    RunStats stats;
    const bool succeeded = checked(jobs_run(&request, &stats), error);
    kernels_free(&kernels);
    return succeeded;
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    for (int word = 1; word < *argc; word++)
        for (size_t n = 0; n < sizeof targets / sizeof *targets; n++)
            if (strcmp((*argv)[word], targets[n].option) == 0)
                target = targets[n].run;
    require(target, "--target=NAME is missing or unknown");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error;
    char *input = duplicate(data, (int64_t)size, &error);
    require(input, error.message);
    target(input, size);
    free(input);
    return 0;
}
