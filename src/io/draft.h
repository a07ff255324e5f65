/* A file that is being written, and takes its name in one step once it is whole. Until then it has no name,
 * or a hidden one where the file system cannot do without. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct Draft Draft;

/* `path` is no symbolic link. If it exists, the draft takes over its owner and permissions. */
Draft *draft_create(const char *path, Error *error);

bool draft_write(Draft *draft, int64_t offset, const void *bytes, int64_t length, Error *error);

/* For reading; it stays the draft's. */
int draft_descriptor(const Draft *draft);

/* If the draft will replace this open file, waits until it is on the disk. */
bool draft_sync_if_replacing(Draft *draft, int descriptor, Error *error);

bool draft_publish(Draft *draft, Error *error);

/* A draft that was not published is gone after this. */
void draft_close(Draft *draft);

/* Removes all hidden names and allows no new ones. Safe in a signal handler. */
void drafts_abandon(void);
