/* Turns the PATH of -o into the name of one file. */
#pragma once

#include "io/page.h"

#define NAME_FIELD "{name}"
#define KERNEL_FIELD "{kernel}"
#define SHARD_FIELD "{shard}"

typedef struct {
    const char *input;
    int kernel, shard; /* from 1 */
    FormatId format;   /* unless FORMAT_AUTO, a name that is kept gets this format's suffix */
} TemplateValues;

/* Whether the path is a directory, or by its last slash is meant to be one. */
bool names_directory(const char *path);

/* Fills in the fields; all other text, braces too, stays. If that gives a directory, the input's file name is
 * added. Release with free(). */
char *template_expand(const char *template, const TemplateValues *values, Error *error);
