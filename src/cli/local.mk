# Apart from the program, so that a fuzzer can link it.
noinst_LIBRARIES += liboptions.a
liboptions_a_SOURCES = \
    src/cli/option_setters.c src/cli/option_setters.h \
    src/cli/option_table.c src/cli/option_table.h \
    src/cli/options.c src/cli/options.h \
    src/cli/values.c src/cli/values.h

bin_PROGRAMS += fftconv
fftconv_LDADD = liboptions.a $(CORE_LIBS)
fftconv_SOURCES = \
    src/cli/batch.c src/cli/batch.h \
    src/cli/clashes.c \
    src/cli/console.c src/cli/console.h \
    src/cli/help.c \
    src/cli/json.c src/cli/json.h \
    src/cli/main.c \
    src/cli/preview.c src/cli/preview.h \
    src/cli/process.c src/cli/process.h \
    src/cli/progress.c src/cli/progress.h \
    src/cli/report.c src/cli/report.h \
    src/cli/template.c src/cli/template.h
