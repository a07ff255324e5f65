/* File descriptors without the short counts and interruptions of the system calls. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define AT_CURRENT_OFFSET (-1)

/* Returns fewer than `length` only at the end of the file, or -1 with errno set. */
int64_t descriptor_read_at(int descriptor, int64_t offset, void *bytes, int64_t length);

/* `offset` may be AT_CURRENT_OFFSET. Sets errno on failure. */
bool descriptor_write(int descriptor, int64_t offset, const void *bytes, int64_t length);

/* If it is a pipe, asks for a larger buffer, so that the two ends take turns less often. */
void descriptor_widen_pipe(int descriptor);

/* A name under which the open file can be opened again or linked. */
typedef struct {
    char text[32];
} DescriptorPath;
DescriptorPath descriptor_path(int descriptor);

/* A nameless file in $TMPDIR, or -1. */
int temporary_open(Error *error);
bool temporary_write(int descriptor, int64_t offset, const void *bytes, int64_t length, Error *error);
