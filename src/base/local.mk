libfftconv_a_SOURCES += \
    src/base/advice.h \
    src/base/boundary.h \
    src/base/calibration.h \
    src/base/card.h \
    src/base/clock.h \
    src/base/compiler.h \
    src/base/convolution.h \
    src/base/buffer_pool.c src/base/buffer_pool.h \
    src/base/descriptor.c src/base/descriptor.h \
    src/base/error.c src/base/error.h \
    src/base/guard.h \
    src/base/memory.c src/base/memory.h \
    src/base/pool.c src/base/pool.h \
    src/base/processor.c src/base/processor.h \
    src/base/raster.h \
    src/base/sample.c src/base/sample.h \
    src/base/sample_rules.h \
    src/base/settings.h \
    src/base/size.h \
    src/base/source.h \
    src/base/span.c src/base/span.h \
    src/base/view.c src/base/view.h

check_PROGRAMS += tests/unit/test_boundary
