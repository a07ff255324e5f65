libfftconv_a_SOURCES += \
    src/io/npy/header.c src/io/npy/header.h \
    src/io/npy/npy.c
