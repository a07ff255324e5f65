#include "cli/process.h"

#include "base/settings.h"
#include "base/size.h"
#include "cli/console.h"
#include "io/draft.h"
#include "io/mapped_file.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Those that terminals, shells, limits and job schedulers send, and FFTW's when it has no memory. */
static const int ending_signals[] = {SIGABRT, SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE,
                                     SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

/* Dies here, because the other threads may be deep in a long transform or waiting on a pipe. */
static void clean_up_and_die(int number)
{
    drafts_abandon();
    console_end_bar();
    sigset_t only_this;
    sigemptyset(&only_this);
    sigaddset(&only_this, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only_this, NULL);
    raise(number);
    _exit(128 + number); /* the first process of a container is immune to its own signals */
}

static void survive_lost_input(int number, siginfo_t *cause, void *context)
{
    (void)context;
    if (cause->si_code <= 0 || !mapped_files_recover(cause->si_addr)) /* kill() gives no address */
        clean_up_and_die(number);
}

/* A signal that ends the run then leaves no temporary file. A file-size limit is a write error, and a mapped
 * input that shrinks is a read error. */
static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = clean_up_and_die};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction inherited;
        /* nohup ignores a signal in order that we survive it. */
        if (sigaction(ending_signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = survive_lost_input;
    sigaction(SIGBUS, &action, NULL);
}

static void tune_malloc(void)
{
#ifdef M_ARENA_MAX
    /* With less, the heap would grow and shrink again for each small file of a batch. */
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
    mallopt(M_MMAP_THRESHOLD, MIB);
    /* glibc reserves 64 MiB for each thread's heap. Together they may have an eighth of `ulimit -v`. */
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0 && address_space.rlim_cur < (rlim_t)MAX_THREADS * 512 * MIB)
        mallopt(M_ARENA_MAX, 1 + (int)(address_space.rlim_cur / (512 * MIB)));
#endif
}

/* A large filter bank writes all its outputs at once. */
static void allow_descriptors(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* A closed standard descriptor would be given to the next file, and messages would land in an image.
 * This occupies it with one that still fails when it is used. */
static bool occupy_descriptors(Error *error)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        const int wrong_way = descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY;
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", wrong_way) != descriptor)
            return FAIL_ERRNO(error, "/dev/null: cannot open");
    }
    return true;
}

bool process_prepare(Error *error)
{
    /* Whole lines, so that those of parallel runs do not mix. */
    static char buffer[BUFSIZ];
    setvbuf(stderr, buffer, _IOLBF, sizeof buffer);
    catch_signals();
    tune_malloc();
    allow_descriptors();
    return occupy_descriptors(error);
}

bool process_close_stdout(Error *error)
{
    const bool failed_before = ferror(stdout);
    if (fclose(stdout) != 0)
        return FAIL_ERRNO(error, "standard output: cannot write");
    return !failed_before || FAIL(error, "standard output: cannot write");
}
