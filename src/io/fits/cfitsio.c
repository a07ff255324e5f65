#include "io/fits/cfitsio.h"

#include "io/descriptor.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

#define QUOTED(text) #text
#define LIBRARY_OF_VERSION(version) "libcfitsio.so." QUOTED(version)
#define LIBRARY LIBRARY_OF_VERSION(CFITSIO_SONAME)

Cfitsio cfitsio;

static Error load_failure;

static void *find_symbol(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    if (!symbol)
        error_set(&load_failure, "%s lacks %s; install a newer CFITSIO", LIBRARY, name);
    return symbol;
}

static void load(void)
{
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

fitsfile *cfitsio_open(const Source *source, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (load_failure.message[0]) {
        *error = load_failure;
        return NULL;
    }
    /* CFITSIO never sees the user's name for the file, in which it would find filters, URLs and .gz twins. */
    fitsfile *file = NULL;
    int status = 0;
    cfitsio.open_diskfile(&file, descriptor_path(source_descriptor(source)).text, READONLY, &status);
    return cfitsio_check(status, 0, error) ? file : NULL;
}

void cfitsio_close(fitsfile *file)
{
    int status = 0;
    if (file)
        cfitsio.close_file(file, &status);
}

bool cfitsio_check(int status, int hdu, Error *error)
{
    if (status <= 0)
        return true;
    char text[FLEN_STATUS];
    cfitsio.status_text(status, text);
    const bool ends_early = status == END_OF_FILE || status == READ_ERROR || status == NO_END;
    return FAIL(error, "HDU %d %s: %s", hdu, ends_early ? "is truncated" : "cannot be read", text);
}

bool cfitsio_number(fitsfile *file, const char *keyword, double *value, int hdu, Error *error)
{
    double found = 0;
    int status = 0;
    cfitsio.read_key(file, TDOUBLE, keyword, &found, NULL, &status);
    if (status == KEY_NO_EXIST || status == VALUE_UNDEFINED)
        return true;
    *value = found;
    return (status == 0 && isfinite(found)) ||
           FAIL(error, "corrupt: %s of HDU %d is not a number", keyword, hdu);
}
