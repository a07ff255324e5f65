AM_CPPFLAGS = -include config.h -I$(srcdir)/src $(FFTW_CFLAGS) $(CODECS_CFLAGS) $(JPEG_CFLAGS) \
    $(OPENEXR_CFLAGS) $(CMOCKA_CFLAGS)
# NaN carries meaning here, so of -ffast-math only the two harmless parts that let loops vectorise.
AM_CFLAGS = -std=gnu11 -pthread -ffp-contract=fast -fno-math-errno -fno-trapping-math -fopenmp-simd \
    -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(CLANG_WARNINGS) $(WERROR)

# Distributions build with -O2 or -Os, which leave the inner loops scalar and up to four times slower.
# Every folder but src/cli has such loops, so they get -O3 after CFLAGS. "make LOOP_CFLAGS=" declines that.
LOOP_CFLAGS := $(if $(filter -O2 -Os,$(lastword $(filter -O%,$(CFLAGS)))),-O3)
$(libfftconv_a_OBJECTS): override CFLAGS += $(LOOP_CFLAGS)

noinst_LIBRARIES = libfftconv.a
libfftconv_a_SOURCES =
CORE_LIBS = libfftconv.a $(FFTW_LIBS) $(CODECS_LIBS) $(JPEG_LIBS) $(OPENEXR_LIBS)

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
EXTRA_DIST = bootstrap .clang-format .clang-tidy $(wildcard $(srcdir)/images/*.*)
CLEANFILES =

dist_man_MANS = man/fftconv.1
dist_doc_DATA = README.md NEWS
manualdir = $(docdir)/docs
dist_manual_DATA = $(wildcard $(srcdir)/docs/*.md)

# bash-completion and zsh both find a completion by the name of its file.
bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = completions/fftconv.bash
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = completions/_fftconv

# Automake leaves every folder behind, even our own.
uninstall-hook:
	rmdir "$(DESTDIR)$(manualdir)" "$(DESTDIR)$(docdir)" "$(DESTDIR)$(pkglibdir)" 2>/dev/null || :

include src/base/local.mk
include src/io/local.mk
include src/io/exr/local.mk
include src/kernel/local.mk
include src/plan/local.mk
include src/cpu/local.mk
include src/gpu/local.mk
include src/stream/local.mk
include src/solve/local.mk
include src/job/local.mk
include src/cli/local.mk
include cuda/local.mk
include bench/local.mk
include images/local.mk
include tests/local.mk

# clang-tidy, with the flags of this build, on every C file outside cuda/.
TIDY_FILES = $(shell cd $(srcdir) && find src tests bench -name '*.c')
tidy: $(addprefix tidy/,$(TIDY_FILES))
tidy/%: config.h
	clang-tidy --quiet $(srcdir)/$* -- $(DEFS) -I. $(AM_CPPFLAGS) -std=gnu11 -fopenmp-simd -fno-caret-diagnostics
.PHONY: tidy
