#include "io/fits/cfitsio.h"

#include "base/size.h"
#include "io/descriptor.h"
#include "io/reader.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

#define QUOTED(text) #text
#define LIBRARY_OF_VERSION(version) "libcfitsio.so." QUOTED(version)
#define LIBRARY LIBRARY_OF_VERSION(CFITSIO_SONAME)
#define RESIDENT_BYTES (8 * MIB) /* with all that it links */

Cfitsio cfitsio;

static Error load_failure;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *find_symbol(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    if (!symbol)
        error_set(&load_failure, "%s lacks %s; install a newer CFITSIO", LIBRARY, name);
    return symbol;
}

static void load(void)
{
    loaded_library_bytes += RESIDENT_BYTES;
    void *library = dlopen(CFITSIO_LIBDIR "/" LIBRARY, RTLD_LAZY);
    if (!library)
        library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library) {
        error_set(&load_failure, "reading FITS needs CFITSIO: %s", dlerror());
        return;
    }
#define FIND(name, symbol) cfitsio.name = find_symbol(library, #symbol);
    CFITSIO_FUNCTIONS(FIND)
#undef FIND
}

bool cfitsio_open(Hdu *hdu, const Infile *infile, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    pthread_mutex_lock(&lock);
    *hdu = (Hdu){0};
    if (load_failure.message[0]) {
        *error = load_failure;
        return false;
    }
    /* CFITSIO never sees the user's name for the file, in which it would find filters, URLs and .gz twins. */
    int status = 0;
    cfitsio.open_diskfile(&hdu->file, descriptor_path(infile_descriptor(infile)).text, READONLY, &status);
    return hdu_check(hdu, status, error);
}

void cfitsio_close(Hdu *hdu)
{
    int status = 0;
    if (hdu->file)
        cfitsio.close_file(hdu->file, &status);
    pthread_mutex_unlock(&lock);
}

bool hdu_check(const Hdu *hdu, int status, Error *error)
{
    if (status <= 0)
        return true;
    char text[FLEN_STATUS];
    cfitsio.status_text(status, text);
    const bool ends_early = status == END_OF_FILE || status == READ_ERROR || status == NO_END;
    return FAIL(error, "HDU %d %s: %s", hdu->index, ends_early ? "is truncated" : "cannot be read", text);
}

bool hdu_number(const Hdu *hdu, const char *keyword, double *value, Error *error)
{
    double found = 0;
    int status = 0;
    cfitsio.read_key(hdu->file, TDOUBLE, keyword, &found, NULL, &status);
    if (status == KEY_NO_EXIST || status == VALUE_UNDEFINED)
        return true;
    *value = found;
    return (status == 0 && isfinite(found)) ||
           FAIL(error, "corrupt: %s of HDU %d is not a number", keyword, hdu->index);
}

bool hdu_size(const Hdu *hdu, const char *keyword, int64_t *value, Error *error)
{
    double number = (double)*value;
    const bool ok = hdu_number(hdu, keyword, &number, error);
    *value = (int64_t)fmin(fmax(number, 0), 0x1p62);
    return ok;
}

bool hdu_text(const Hdu *hdu, const char *keyword, char text[FLEN_VALUE])
{
    int status = 0;
    text[0] = '\0';
    return cfitsio.read_key(hdu->file, TSTRING, keyword, text, NULL, &status) == 0;
}
