libfftconv_a_SOURCES += \
    src/io/pnm/header.c src/io/pnm/header.h \
    src/io/pnm/read.c \
    src/io/pnm/write.c
