libfftconv_a_SOURCES += \
    src/stream/allowance.c src/stream/allowance.h \
    src/stream/backend.c src/stream/backend.h \
    src/stream/bands.c \
    src/stream/catalog.c src/stream/catalog.h \
    src/stream/dispatch.h src/stream/dispatch_cpu.c src/stream/dispatch_gpu.c \
    src/stream/file.c src/stream/file.h \
    src/stream/flight.c src/stream/flight.h \
    src/stream/intake.c \
    src/stream/outlet.c \
    src/stream/output_page.c src/stream/output_page.h \
    src/stream/rows.c src/stream/rows.h \
    src/stream/run.c src/stream/run.h \
    src/stream/saturation.c src/stream/saturation.h \
    src/stream/scheduler.c src/stream/scheduler.h \
    src/stream/stream.c src/stream/stream.h
