/* What the system lets this process use: control groups, processor affinity and resource limits. */
#pragma once

#include <stdint.h>

int allowed_processors(void);
int64_t allowed_memory_bytes(void);
