libfftconv_a_SOURCES += \
    src/io/metadata.h \
    src/io/page.h \
    src/io/reader.h \
    src/io/writer.h

include src/io/png/local.mk
include src/io/tiff/local.mk
include src/io/jpeg/local.mk

libfftconv_a_SOURCES += \
    src/io/embedded.c src/io/embedded.h \
    src/io/exif.c src/io/exif.h \
    src/io/metadata.c
