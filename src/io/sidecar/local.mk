libfftconv_a_SOURCES += \
    src/io/sidecar/names.c \
    src/io/sidecar/read.c \
    src/io/sidecar/sidecar.h \
    src/io/sidecar/write.c
