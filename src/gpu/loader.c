#include "gpu/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifndef HAVE_CUDA
#define HAVE_CUDA 0
#endif

static bool find_beside_program(char path[PATH_MAX])
{
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof GPU_MODULE_FILE);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (slash)
        memcpy(slash + 1, GPU_MODULE_FILE, sizeof GPU_MODULE_FILE);
    return slash && access(path, F_OK) == 0;
}

static bool load(const GpuModule **module, Error *error)
{
    if (!HAVE_CUDA)
        return FAIL(error, "this fftconv was built without CUDA");
    if (!dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL))
        return FAIL(error, "no NVIDIA driver is installed (%s)", dlerror());

    char beside[PATH_MAX];
    const char *path = find_beside_program(beside) ? beside : PKGLIBDIR "/" GPU_MODULE_FILE;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    *module = library ? dlsym(library, GPU_MODULE_SYMBOL) : NULL;
    if (!*module)
        return FAIL(error, "cannot load the CUDA module: %s", dlerror());
    return strcmp((*module)->version, PACKAGE_VERSION) == 0 ||
           FAIL(error, "%s belongs to fftconv %s; install both from one build", path, (*module)->version);
}

const GpuModule *load_gpu_module(Error *error)
{
    const GpuModule *module = NULL;
    return load(&module, error) ? module : NULL;
}
