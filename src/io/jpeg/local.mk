if HAVE_JPEG
libfftconv_a_SOURCES += \
    src/io/jpeg/markers.c \
    src/io/jpeg/mask.c src/io/jpeg/mask.h \
    src/io/jpeg/reader.c \
    src/io/jpeg/session.c src/io/jpeg/session.h \
    src/io/jpeg/writer.c
endif
