if HAVE_EXR
libfftconv_a_SOURCES += \
    src/io/exr/header.c \
    src/io/exr/part.c src/io/exr/part.h \
    src/io/exr/read.c \
    src/io/exr/write.c
endif
