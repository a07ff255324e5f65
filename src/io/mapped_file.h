/* Lends the bytes of a file where the system's cache holds them, which saves a copy. Only the blocks that
 * are on loan count as our memory. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct MappedFile MappedFile;

/* NULL where the file is better read: from a disk or a network, or within a limited address space. */
MappedFile *mapped_file_open(int descriptor, int64_t size);

void mapped_file_close(MappedFile *file);

/* These two may run on any thread. */
const uint8_t *mapped_file_borrow(MappedFile *file, int64_t offset, int64_t length);

/* Fails if bytes of the file were lost while on loan. They have then read as zeros. */
bool mapped_file_give_back(MappedFile *file, int64_t offset, int64_t length, Error *error);

/* For the handler of SIGBUS. If the address is in a mapped file, makes it readable and returns true. */
bool mapped_files_recover(const void *address);
