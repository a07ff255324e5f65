libfftconv_a_SOURCES += \
    src/gpu/gpu.c src/gpu/gpu.h \
    src/gpu/loader.c src/gpu/loader.h \
    src/gpu/module.h

AM_CPPFLAGS += -DPKGLIBDIR='"$(pkglibdir)"'
# Configuring again may change the prefix.
src/gpu/loader.$(OBJEXT): Makefile
