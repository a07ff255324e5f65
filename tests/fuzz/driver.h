/* What the fuzz targets share. A target aborts if the program breaks a promise; sanitizers see the rest. */
#pragma once

#include "base/span.h"
#include "cli/options.h"

/* Keeps each input quick. */
#define FUZZ_MEMORY_BYTES (48 * MIB)
#define FUZZ_KERNEL_BYTES (256 * KIB)
#define FUZZ_MOST_SAMPLES (1 << 17)

/* A NUL follows the input, which a target may change. */
typedef void Target(char *input, size_t length);
Target fuzz_kernel, fuzz_options, fuzz_description, fuzz_image, fuzz_png;

/* In the current folder. No input can name another file. */
#define INPUT_FILE "fuzz-input"
#define OUTPUT_FILE "fuzz-output"
void put_input(const void *bytes, size_t length);

/* Splits `line` in place at its spaces. Call options_free even after a failure. */
bool parse_line(Options *options, char *line);

/* Takes only the settings from the options, and none of their paths. */
bool convolve_file(const Options *options, const char *kernel_spec, const char *input, const char *output,
                   Error *error);

/* Returns `succeeded`, after checking that a failure has a message. */
bool checked(bool succeeded, const Error *error);

void require(bool promise, const char *complaint);
