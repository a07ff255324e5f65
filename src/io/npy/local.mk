libfftconv_a_SOURCES += src/io/npy/npy.c
