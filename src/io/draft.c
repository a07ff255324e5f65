#include "io/draft.h"

#include "base/descriptor.h"
#include "base/memory.h"
#include "base/size.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define RESERVATION_BYTES (16 * MIB)
#define ACL_ATTRIBUTE "system.posix_acl_access"

struct Draft {
    int directory, descriptor;
    struct stat old; /* of the file that it replaces, or all zero */
    mode_t first_mode;
    bool reserves; /* space ahead of the writes, once the file is large */
    int64_t reserved_end;
    char name[NAME_MAX + 1];
    char hidden_name[48]; /* empty unless the draft is in `hidden_drafts` */
    Draft *next_hidden;
};

static atomic_flag names_lock = ATOMIC_FLAG_INIT;
static Draft *hidden_drafts;
static bool abandoned;

/* A signal handler may wait for this lock, because no signal reaches the thread that holds it. */
static sigset_t lock_names(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (atomic_flag_test_and_set(&names_lock))
        sched_yield();
    return before;
}

static void unlock_names(const sigset_t *signals)
{
    atomic_flag_clear(&names_lock);
    pthread_sigmask(SIG_SETMASK, signals, NULL);
}

void drafts_abandon(void)
{
    const sigset_t signals = lock_names();
    abandoned = true;
    for (const Draft *draft = hidden_drafts; draft; draft = draft->next_hidden)
        unlinkat(draft->directory, draft->hidden_name, 0);
    unlock_names(&signals);
}

static bool create_as(Draft *draft, const char *name)
{
    draft->descriptor =
        openat(draft->directory, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, draft->first_mode);
    return draft->descriptor >= 0;
}

static bool link_as(Draft *draft, const char *name)
{
    const DescriptorPath path = descriptor_path(draft->descriptor);
    return linkat(AT_FDCWD, path.text, draft->directory, name, AT_SYMLINK_FOLLOW) == 0;
}

/* Tries fresh names until `claim` finds one free. Sets errno on failure. */
static bool take_hidden_name(Draft *draft, bool (*claim)(Draft *draft, const char *name))
{
    static unsigned serial;
    const sigset_t signals = lock_names();
    bool claimed = false;
    errno = abandoned ? ECANCELED : EEXIST;
    while (!claimed && errno == EEXIST) {
        snprintf(draft->hidden_name, sizeof draft->hidden_name, ".fftconv-%d-%u", (int)getpid(), serial++);
        claimed = claim(draft, draft->hidden_name);
    }
    if (claimed) {
        draft->next_hidden = hidden_drafts;
        hidden_drafts = draft;
    } else {
        draft->hidden_name[0] = '\0';
    }
    unlock_names(&signals);
    return claimed;
}

static void forget_hidden_name(Draft *draft)
{
    const sigset_t signals = lock_names();
    Draft **link = &hidden_drafts;
    while (*link != draft)
        link = &(*link)->next_hidden;
    *link = draft->next_hidden;
    draft->hidden_name[0] = '\0';
    unlock_names(&signals);
}

/* Names are relative to the open directory, so a hidden one fits however long the path is. */
static bool open_directory(Draft *draft, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char directory[PATH_MAX];
    if (snprintf(draft->name, sizeof draft->name, "%s", name) >= (int)sizeof draft->name ||
        snprintf(directory, sizeof directory, "%.*s.", (int)(name - path), path) >= (int)sizeof directory) {
        errno = ENAMETOOLONG;
        return false;
    }
    draft->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return draft->directory >= 0;
}

static bool create_nameless(Draft *draft)
{
    draft->descriptor = openat(draft->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, draft->first_mode);
    if (draft->descriptor < 0)
        return false;
    static atomic_bool has_proc;
    if (!has_proc)
        has_proc = access(descriptor_path(draft->descriptor).text, F_OK) == 0;
    if (has_proc)
        return true;
    close(draft->descriptor); /* without /proc it could never be linked */
    draft->descriptor = -1;
    return false;
}

/* A user's labels and the security context, as far as the file system and our rights allow. The system's
 * other attributes are the access list, or hold for the old contents alone, as capabilities do. */
static bool copy_attributes(int descriptor, const char *path, Error *error)
{
    char *names = reallocate(NULL, XATTR_LIST_MAX + XATTR_SIZE_MAX, 1, error);
    if (!names)
        return false;
    char *value = names + XATTR_LIST_MAX;
    const char *end = names + max64(listxattr(path, names, XATTR_LIST_MAX), 0);
    for (const char *name = names; name < end; name += strlen(name) + 1) {
        const bool is_kept = strncmp(name, "user.", 5) == 0 || strncmp(name, "trusted.", 8) == 0 ||
                             strcmp(name, "security.selinux") == 0;
        const ssize_t length = is_kept ? getxattr(path, name, value, XATTR_SIZE_MAX) : -1;
        if (length >= 0)
            fsetxattr(descriptor, name, value, (size_t)length, 0);
    }
    free(names);
    return true;
}

/* As far as the file system and our rights allow. Whatever fails leaves the draft more private. */
static void copy_permissions(int descriptor, const char *path, const struct stat *old)
{
    const bool same_group =
        fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    char acl[4096];
    const ssize_t acl_bytes = getxattr(path, ACL_ATTRIBUTE, acl, sizeof acl);
    if (acl_bytes > 0 && same_group) {
        fsetxattr(descriptor, ACL_ATTRIBUTE, acl, (size_t)acl_bytes, 0); /* sets the mode too */
        return;
    }
    fremovexattr(descriptor, ACL_ATTRIBUTE); /* one that the directory handed down */
    /* Another group gets no more than everyone had. */
    const mode_t group_bits = same_group ? S_IRWXG : (old->st_mode & S_IRWXO) << 3;
    fchmod(descriptor, old->st_mode & (S_IRWXU | group_bits | S_IRWXO));
}

static bool create(Draft *draft, const char *path, Error *error)
{
    const bool replaces = stat(path, &draft->old) == 0;
    if (replaces && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0)
        return FAIL_ERRNO(error, "cannot replace a read-only file");
    draft->first_mode = replaces ? 0600 : 0666;
    if (!open_directory(draft, path) || !(create_nameless(draft) || take_hidden_name(draft, create_as)))
        return FAIL_ERRNO(error, "cannot create a file in its directory");
    if (replaces && !copy_attributes(draft->descriptor, path, error))
        return false;
    if (replaces)
        copy_permissions(draft->descriptor, path, &draft->old);
    draft->reserves = !replaces;
    return true;
}

Draft *draft_create(const char *path, Error *error)
{
    Draft *draft = ALLOCATE(Draft, 1, error);
    if (!draft)
        return NULL;
    draft->directory = draft->descriptor = -1;
    if (create(draft, path, error))
        return draft;
    draft_close(draft);
    return NULL;
}

/* On ext4, reserved space is quicker to fill. But it escapes the flush with which ext4 keeps a crash from
 * emptying a replaced file, so only new files reserve. The write reports any fault. */
static void reserve_space(Draft *draft, int64_t offset, int64_t length)
{
    struct statfs system;
    draft->reserves = fstatfs(draft->descriptor, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
    if (!draft->reserves)
        return;
    draft->reserved_end = offset + length + RESERVATION_BYTES;
    fallocate(draft->descriptor, FALLOC_FL_KEEP_SIZE, offset, draft->reserved_end - offset);
}

bool draft_write(Draft *draft, int64_t offset, const void *bytes, int64_t length, Error *error)
{
    if (draft->reserves && offset + length > max64(draft->reserved_end, RESERVATION_BYTES / 2))
        reserve_space(draft, offset, length);
    return descriptor_write(draft->descriptor, offset, bytes, length) || FAIL_ERRNO(error, "cannot write");
}

static bool return_spare_space(const Draft *draft)
{
    return draft->reserved_end == 0 ||
           ftruncate(draft->descriptor, lseek(draft->descriptor, 0, SEEK_END)) == 0;
}

/* Network file systems report a failed write only at a close. Closing a duplicate does that and leaves the
 * draft open, as linking it needs. */
static bool writes_arrived(int descriptor)
{
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) == 0;
}

/* A link cannot replace a file, so that takes a hidden name and a rename. */
static bool take_name(Draft *draft)
{
    if (!draft->hidden_name[0]) {
        if (link_as(draft, draft->name))
            return true;
        if (errno != EEXIST || !take_hidden_name(draft, link_as))
            return false;
    }
    if (renameat(draft->directory, draft->hidden_name, draft->directory, draft->name) != 0)
        return false;
    forget_hidden_name(draft);
    return true;
}

/* Only a link never replaces a file, over NFS too. Where there are no links, looking first must do. */
static bool take_free_name(Draft *draft, bool *gave_way)
{
    if (draft->hidden_name[0]
            ? linkat(draft->directory, draft->hidden_name, draft->directory, draft->name, 0) == 0
            : link_as(draft, draft->name))
        return true;
    *gave_way = errno == EEXIST || faccessat(draft->directory, draft->name, F_OK, 0) == 0;
    return *gave_way || take_name(draft);
}

bool draft_publish(Draft *draft, const Infile *input, bool *gave_way, Error *error)
{
    const bool replaces_input = input && infile_is(input, &draft->old);
    if (!return_spare_space(draft) || !writes_arrived(draft->descriptor) ||
        (replaces_input && fsync(draft->descriptor) != 0))
        return FAIL_ERRNO(error, "cannot write");
    if (replaces_input && !infile_check_unchanged(input, error))
        return false;
    return (gave_way ? take_free_name(draft, gave_way) : take_name(draft)) ||
           FAIL_ERRNO(error, "cannot put the finished file in place");
}

void draft_close(Draft *draft)
{
    if (!draft)
        return;
    if (draft->descriptor >= 0)
        close(draft->descriptor);
    if (draft->hidden_name[0]) {
        unlinkat(draft->directory, draft->hidden_name, 0);
        forget_hidden_name(draft);
    }
    if (draft->directory >= 0)
        close(draft->directory);
    free(draft);
}
