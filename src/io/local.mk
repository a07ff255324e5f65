libfftconv_a_SOURCES += \
    src/io/metadata.h \
    src/io/page.h \
    src/io/reader.h \
    src/io/writer.h

include src/io/png/local.mk
include src/io/tiff/local.mk
