libfftconv_a_SOURCES += \
    src/job/file_ends.c src/job/file_ends.h \
    src/job/job.c src/job/job.h \
    src/job/output_page.c src/job/output_page.h \
    src/job/saturation.c src/job/saturation.h
