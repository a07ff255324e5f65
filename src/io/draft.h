/* A file that is being written, and takes its name in one step once it is whole. Until then it has no name,
 * or a hidden one where the file system cannot do without. */
#pragma once

#include "io/infile.h"

typedef struct Draft Draft;

/* `path` is no symbolic link. If it exists, the draft takes over its owner, permissions and extended
 * attributes. */
Draft *draft_create(const char *path, Error *error);

bool draft_write(Draft *draft, int64_t offset, const void *bytes, int64_t length, Error *error);

/* See outfile_commit. */
bool draft_publish(Draft *draft, const Infile *input, bool *gave_way, Error *error);

/* A draft that was not published is gone after this. */
void draft_close(Draft *draft);

/* Removes all hidden names and allows no new ones. Safe in a signal handler. */
void drafts_abandon(void);
