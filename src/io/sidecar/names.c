/* Where the sidecars of an image lie. */
#include "io/sidecar/sidecar.h"

#include "base/descriptor.h"

#include <ctype.h>
#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { VISITS_BEFORE_LISTING = 16, MOST_LISTED_NAMES = 1 << 18 };

/* Returns where the sidecar's own suffix begins, or 0. */
static int name_sidecar(const char *image, SidecarKind kind, char path[PATH_MAX])
{
    static const char *const suffixes[SIDECAR_KINDS] = {
        ".aux.xml", ".msk", ".ovr", ".msk.ovr", ".aux", ".prj", ".aux", ".rpb", "_rpc.txt", "", "", ".wld"};
    const char *suffix = path_suffix(image);
    const int letters = (int)strlen(suffix);
    const int stem = (int)strlen(image) - (kind >= SIDECAR_PROJECTION && letters > 0 ? letters + 1 : 0);
    if ((kind == SIDECAR_WORLD || kind == SIDECAR_LONG_WORLD) && letters < 2)
        return 0;
    const int length =
        kind == SIDECAR_WORLD
            ? snprintf(path, PATH_MAX, "%.*s.%c%cw", stem, image, suffix[0], suffix[letters - 1])
        : kind == SIDECAR_LONG_WORLD ? snprintf(path, PATH_MAX, "%sw", image)
                                     : snprintf(path, PATH_MAX, "%.*s%s", stem, image, suffixes[kind]);
    return length < PATH_MAX ? stem + 1 : 0;
}

static void set_case(char *text, int (*change)(int))
{
    for (; *text; text++)
        *text = (char)change((unsigned char)*text);
}

bool sidecar_exists(const char *image, SidecarKind kind, char path[PATH_MAX])
{
    const int suffix = name_sidecar(image, kind, path);
    if (suffix == 0) {
        path[0] = '\0';
        return false;
    }
    struct stat status;
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        set_case(path + suffix, is_upper ? toupper : tolower);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    }
    set_case(path + suffix, tolower);
    return false;
}

/* 0 if it cannot be read. */
static int64_t pointer_at(int file, int64_t offset)
{
    uint32_t pointer;
    return descriptor_read_at(file, offset, &pointer, sizeof pointer) == sizeof pointer ? le32toh(pointer)
                                                                                        : 0;
}

static bool has_text_at(int file, int64_t offset, const char *text)
{
    char found[NAME_MAX + 1];
    const int64_t bytes = min64((int64_t)strlen(text) + 1, sizeof found);
    return descriptor_read_at(file, offset, found, bytes) == bytes && memcmp(found, text, (size_t)bytes) == 0;
}

/* The file is a tree of entries, and a child of the root holds the name. */
bool erdas_file_is_of(const char *path, const char *image)
{
    enum {
        FILE_HEADER = 16,
        HEADER_ROOT = 8,
        ENTRY_CHILD = 12,
        ENTRY_DATA = 16,
        ENTRY_NAME = 24,
        DATA_TEXT = 8
    };
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const int64_t root = pointer_at(file, pointer_at(file, FILE_HEADER) + HEADER_ROOT);
    int64_t entry = has_text_at(file, 0, "EHFA_HEADER_TAG") ? pointer_at(file, root + ENTRY_CHILD) : 0;
    for (int n = 0; entry && n <= MAX_CHANNELS && !has_text_at(file, entry + ENTRY_NAME, "DependentFile");
         n++)
        entry = pointer_at(file, entry); /* the next one; each band has an entry too */
    const bool is_of_image =
        entry && has_text_at(file, pointer_at(file, entry + ENTRY_DATA) + DATA_TEXT, basename(image));
    close(file);
    return is_of_image;
}

static bool lists_sidecars(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return true;
    bool found = false;
    const struct dirent *entry;
    for (int count = 0; !found && (entry = readdir(directory)); count++) {
        const char *suffix = path_suffix(entry->d_name);
        found = count == MOST_LISTED_NAMES ||
                (strlen(suffix) >= 3 && (tolower((unsigned char)strchr(suffix, '\0')[-1]) == 'w' ||
                                         strcasestr("xml msk ovr aux prj wld rpb", suffix))) ||
                strcasestr(entry->d_name, "_rpc.txt");
    }
    closedir(directory);
    return found;
}

bool sidecars_may_exist(const char *image, bool is_output)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct LastDirectory {
        char path[PATH_MAX];
        int64_t visits;
        bool has_none;
    } directories[2];
    struct LastDirectory *last = &directories[is_output];
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s.", (int)(basename(image) - image), image);
    pthread_mutex_lock(&lock);
    if (strcmp(path, last->path) != 0) {
        memcpy(last->path, path, strlen(path) + 1);
        last->visits = 0;
        last->has_none = false;
    }
    if (++last->visits == VISITS_BEFORE_LISTING)
        last->has_none = !lists_sidecars(path);
    const bool may_exist = !last->has_none;
    pthread_mutex_unlock(&lock);
    return may_exist;
}
