libfftconv_a_SOURCES += \
    src/io/tiff/decode.c src/io/tiff/decode.h \
    src/io/tiff/description.c src/io/tiff/description.h \
    src/io/tiff/geo.c src/io/tiff/geo.h \
    src/io/tiff/handle.c src/io/tiff/handle.h \
    src/io/tiff/imagej.c \
    src/io/tiff/layer.c src/io/tiff/layer.h \
    src/io/tiff/ome.c \
    src/io/tiff/ome_write.c \
    src/io/tiff/page.c src/io/tiff/page.h \
    src/io/tiff/plan.c \
    src/io/tiff/predictor.c src/io/tiff/predictor.h \
    src/io/tiff/read.c \
    src/io/tiff/tags.c \
    src/io/tiff/unpack.c  \
    src/io/tiff/write.c

check_PROGRAMS += tests/unit/test_bigtiff
