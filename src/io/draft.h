/* A file that is being written, and takes its name in one step once it is whole. Until then it has no name,
 * or a hidden one where the file system cannot do without. */
#pragma once

#include "base/error.h"

typedef struct Draft Draft;

/* `path` is no symbolic link. If it exists, the draft takes over its owner and permissions. */
Draft *draft_create(const char *path, Error *error);

/* Open for reading and writing; it stays the draft's. */
int draft_descriptor(const Draft *draft);

bool draft_publish(Draft *draft, Error *error);

/* A draft that was not published is gone after this. */
void draft_close(Draft *draft);

/* Removes all hidden names and allows no new ones. Safe in a signal handler. */
void drafts_abandon(void);
