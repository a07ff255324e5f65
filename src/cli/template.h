/* Turns the value of -o, --weight or --mask into the name of one file. */
#pragma once

#include "io/page.h"

#define NAME_FIELD "{name}"
#define DIRECTORY_FIELD "{dir}"
#define SUFFIX_FIELD "{ext}"
#define KERNEL_FIELD "{kernel}"
#define SHARD_FIELD "{shard}"

typedef struct {
    const char *input;
    int kernel, shard; /* from 1 */
    FormatId format;   /* unless FORMAT_AUTO, a name that is kept gets this format's suffix */
} TemplateValues;

/* Whether the name depends on the input's, through a field or by being a directory. */
bool template_names_input(const char *template);

/* Fills in the fields; all other text, braces too, stays. If that gives a directory, the input's file name is
 * added. Release with free(). */
char *template_expand(const char *template, const TemplateValues *values, Error *error);
