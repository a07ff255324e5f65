libfftconv_a_SOURCES += \
    src/stream/backend.c src/stream/backend.h \
    src/stream/bands.c src/stream/bands.h \
    src/stream/cache.c src/stream/cache.h \
    src/stream/input.c src/stream/input.h \
    src/stream/output.c src/stream/output.h \
    src/stream/page.c src/stream/page.h \
    src/stream/pipeline.c src/stream/pipeline.h \
    src/stream/resources.c src/stream/resources.h \
    src/stream/rows.c src/stream/rows.h \
    src/stream/scheduler.c \
    src/stream/stream.c src/stream/stream.h \
    src/stream/task.h

check_PROGRAMS += tests/unit/test_stream
