if HAVE_FITS
libfftconv_a_SOURCES += \
    src/io/fits/bits.h \
    src/io/fits/cards.c src/io/fits/cards.h \
    src/io/fits/cfitsio.c src/io/fits/cfitsio.h \
    src/io/fits/codecs.c src/io/fits/codecs.h \
    src/io/fits/compress.c src/io/fits/compress.h \
    src/io/fits/decompress.c src/io/fits/decompress.h \
    src/io/fits/hcompress.c src/io/fits/hcompress.h \
    src/io/fits/header.c src/io/fits/header.h \
    src/io/fits/image.c src/io/fits/image.h \
    src/io/fits/inherit.c \
    src/io/fits/read.c \
    src/io/fits/screen.c src/io/fits/screen.h \
    src/io/fits/tiling.c src/io/fits/tiling.h \
    src/io/fits/write.c
endif
