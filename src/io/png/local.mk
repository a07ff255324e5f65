libfftconv_a_SOURCES += \
    src/io/png/annotations.c \
    src/io/png/chunks.c src/io/png/chunks.h \
    src/io/png/filter.c src/io/png/filter.h \
    src/io/png/reader.c \
    src/io/png/writer.c
