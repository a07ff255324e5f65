libfftconv_a_SOURCES += \
    src/kernel/beam.c \
    src/kernel/builder.c src/kernel/builder.h \
    src/kernel/file.c \
    src/kernel/generators.c src/kernel/generators.h \
    src/kernel/join.c \
    src/kernel/kernel.h \
    src/kernel/load.c \
    src/kernel/plot.c \
    src/kernel/shapes.c \
    src/kernel/spectrum.c src/kernel/spectrum.h \
    src/kernel/text.c src/kernel/text.h \
    src/kernel/weights.c src/kernel/weights.h \
    src/kernel/zoom.c

check_PROGRAMS += tests/unit/test_kernel
