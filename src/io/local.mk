libfftconv_a_SOURCES += \
    src/io/coder.c src/io/coder.h \
    src/io/deflate.c src/io/deflate.h \
    src/io/directory.c src/io/directory.h \
    src/io/draft.c src/io/draft.h \
    src/io/exif.c src/io/exif.h \
    src/io/format.h \
    src/io/format_table.c src/io/format_table.h \
    src/io/half.c src/io/half.h \
    src/io/inflate.c src/io/inflate.h \
    src/io/map.c src/io/map.h \
    src/io/mapped_file.c src/io/mapped_file.h \
    src/io/metadata.c src/io/metadata.h \
    src/io/page.h \
    src/io/raw.c src/io/raw.h \
    src/io/reader.c src/io/reader.h \
    src/io/outfile.c src/io/outfile.h \
    src/io/infile.c src/io/infile.h \
    src/io/writer.c src/io/writer.h \
    src/io/xml.c src/io/xml.h

check_PROGRAMS += tests/unit/test_draft tests/unit/test_raw

include src/io/png/local.mk
include src/io/tiff/local.mk
include src/io/sidecar/local.mk
include src/io/jpeg/local.mk
include src/io/pnm/local.mk
include src/io/npy/local.mk
include src/io/fits/local.mk
