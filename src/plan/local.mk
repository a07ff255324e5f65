libfftconv_a_SOURCES += \
    src/plan/candidates.c src/plan/candidates.h \
    src/plan/cost.c src/plan/cost.h \
    src/plan/geometry.c src/plan/geometry.h \
    src/plan/gpu_cost.c src/plan/gpu_cost.h \
    src/plan/passes.c src/plan/passes.h \
    src/plan/plan.c src/plan/plan.h \
    src/plan/samples.c src/plan/samples.h \
    src/plan/schedule.c src/plan/schedule.h \
    src/plan/stencil.c src/plan/stencil.h \
    src/plan/tiling.c src/plan/tiling.h

check_PROGRAMS += tests/unit/test_geometry tests/unit/test_plan tests/unit/test_schedule
