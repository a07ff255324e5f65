libfftconv_a_SOURCES += \
    src/base/finish.h src/base/load.h \
    src/cpu/core.c src/cpu/core.h \
    src/cpu/cpu.c src/cpu/cpu.h \
    src/cpu/engines/direct.c \
    src/cpu/engines/engine.h \
    src/cpu/engines/factors.c src/cpu/engines/factors.h \
    src/cpu/engines/fft.c \
    src/cpu/engines/line_fft.c src/cpu/engines/line_fft.h \
    src/cpu/engines/real_fft.c src/cpu/engines/real_fft.h \
    src/cpu/engines/row_fft.c \
    src/cpu/engines/slices.c \
    src/cpu/engines/stencil_rows.h \
    src/cpu/engines/taps.c src/cpu/engines/taps.h \
    src/cpu/engines/wisdom.h \
    src/cpu/filter.c src/cpu/filter.h \
    src/cpu/loops/fields.h \
    src/cpu/loops/finish.h \
    src/cpu/loops/loops.c src/cpu/loops/loops.h \
    src/cpu/loops/signal.h \
    src/cpu/loops/sums.h \
    src/cpu/loops/target.h \
    src/cpu/loops/terms.h \
    src/cpu/loops/transform.h \
    src/cpu/loops/variant.h \
    src/cpu/loops/variants/avx2_double.c \
    src/cpu/loops/variants/avx2_single.c \
    src/cpu/loops/variants/avx512_double.c \
    src/cpu/loops/variants/avx512_single.c \
    src/cpu/loops/variants/baseline_double.c \
    src/cpu/loops/variants/baseline_single.c \
    src/cpu/tile.c src/cpu/tile.h \
    src/cpu/window.h

check_PROGRAMS += tests/unit/test_loops
