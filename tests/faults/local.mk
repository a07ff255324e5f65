# The program itself, with the injector between it and the system. For tests/test_faults.py.
check_PROGRAMS += tests/faults/fftconv
tests_faults_fftconv_SOURCES = $(fftconv_SOURCES) tests/faults/injector.c
tests_faults_fftconv_LDADD = $(fftconv_LDADD)
tests_faults_fftconv_LDFLAGS = \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=mmap,--wrap=munmap,--wrap=pthread_create \
    -Wl,--wrap=libdeflate_alloc_compressor,--wrap=libdeflate_alloc_decompressor
