#include "stream/resources.h"

#include "base/size.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNLIMITED INT64_MAX

/* One of the numbers on a file's first line. "max", -1 and no file at all mean that there is no limit. */
static int64_t read_limit(const char *folder, const char *name, int place)
{
    char path[PATH_MAX + 64], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UNLIMITED;
    char *next = fgets(line, sizeof line, file);
    fclose(file);
    int64_t number = 0;
    for (int n = 0; next && n <= place; n++)
        number = strtoll(next, &next, 10);
    return number > 0 ? number : UNLIMITED;
}

static int64_t memory_limit(const char *folder, bool unified)
{
    /* Above memory.high a group is not killed, but slowed to a crawl. */
    return unified ? min64(read_limit(folder, "memory.max", 0), read_limit(folder, "memory.high", 0))
                   : read_limit(folder, "memory.limit_in_bytes", 0);
}

static int64_t processor_limit(const char *folder, bool unified)
{
    const int64_t quota = read_limit(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota == UNLIMITED)
        return UNLIMITED;
    const int64_t period =
        unified ? read_limit(folder, "cpu.max", 1) : read_limit(folder, "cpu.cfs_period_us", 0);
    return period == UNLIMITED ? UNLIMITED : divide_up(quota, period);
}

typedef int64_t LimitReader(const char *folder, bool unified);

/* A group is bound by all the groups above it. */
static int64_t least_on_path(const char *controllers, char *group, LimitReader *read)
{
    int64_t least = UNLIMITED;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *end = '\0';
        snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", controllers, group);
        least = min64(least, read(folder, *controllers == '\0'));
    }
    return least;
}

/* Each line is "ID:CONTROLLERS:PATH", with no controllers for the unified hierarchy. */
static int64_t group_limit(const char *controller, LimitReader *read)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return UNLIMITED;
    int64_t least = UNLIMITED;
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && (*controllers == '\0' || strstr(controllers, controller)))
            least = min64(least, least_on_path(controllers, strsep(&rest, "\n"), read));
    }
    fclose(file);
    return least;
}

int allowed_processors(void)
{
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    return (int)clamp64(count, 1, group_limit("cpu", processor_limit));
}

int64_t allowed_memory_bytes(void)
{
    int64_t bytes = min64(size_product(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE)),
                          group_limit("memory", memory_limit));
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur < (rlim_t)bytes)
        bytes = (int64_t)address_space.rlim_cur;
    return bytes;
}
