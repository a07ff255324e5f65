libfftconv_a_SOURCES += \
    src/base/field.h \
    src/base/field_rules.h \
    src/solve/blocks.c src/solve/blocks.h \
    src/solve/channel.c src/solve/channel.h \
    src/solve/chunks.c src/solve/chunks.h \
    src/solve/cpu_fields.c src/solve/cpu_fields.h \
    src/solve/deconvolution.c \
    src/solve/estimate_store.c \
    src/solve/psf.c src/solve/psf.h \
    src/solve/richardson_lucy.c src/solve/richardson_lucy.h \
    src/solve/slabs.c \
    src/solve/solve.c src/solve/solve.h \
    src/solve/stack.c src/solve/stack.h \
    src/solve/store.c src/solve/store.h \
    src/solve/tiles.c src/solve/tiles.h \
    src/solve/volume.c src/solve/volume.h
