libfftconv_a_SOURCES += \
    src/job/adapters.c src/job/adapters.h \
    src/job/bundles.c src/job/bundles.h \
    src/job/job.c src/job/job.h \
    src/job/kernels.c src/job/kernels.h \
    src/job/open_file.c src/job/open_file.h \
    src/job/output_page.c src/job/output_page.h \
    src/job/pages.c src/job/pages.h
