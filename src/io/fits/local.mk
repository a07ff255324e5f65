libfftconv_a_SOURCES += \
    src/io/fits/cards.c src/io/fits/cards.h \
    src/io/fits/codecs.c src/io/fits/codecs.h src/io/fits/hcompress.c \
    src/io/fits/compress.c \
    src/io/fits/decompress.c src/io/fits/decompress.h src/io/fits/tile_format.c \
    src/io/fits/header.c src/io/fits/output.h \
    src/io/fits/image.c src/io/fits/image.h \
    src/io/fits/read.c \
    src/io/fits/wcs.c src/io/fits/wcs.h \
    src/io/fits/write.c
