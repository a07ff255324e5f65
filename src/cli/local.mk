# Apart from the program, so that a fuzzer can link it.
noinst_LIBRARIES += liboptions.a
liboptions_a_SOURCES = \
    src/cli/option_table.c src/cli/option_table.h \
    src/cli/options.c src/cli/options.h

bin_PROGRAMS += fftconv
fftconv_LDADD = liboptions.a $(CORE_LIBS)
fftconv_SOURCES = \
    src/cli/batch.c src/cli/batch.h \
    src/cli/clashes.c \
    src/cli/console.c src/cli/console.h \
    src/cli/help.c \
    src/cli/main.c \
    src/cli/process.c src/cli/process.h \
    src/cli/report.c src/cli/report.h
