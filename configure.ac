AC_INIT([fftconv], [0.1.0])
AC_CONFIG_SRCDIR([src/base/error.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_SEARCH_LIBS([pow], [m])
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([FFTW], [fftw3f fftw3])
PKG_CHECK_MODULES([CODECS], [libtiff-4 >= 4.5 libpng >= 1.6 libdeflate libisal zlib])

PKG_CHECK_MODULES([JPEG], [libjpeg], [AC_DEFINE([HAVE_JPEG], [1], [Read and write JPEG])], [:])
PKG_CHECK_MODULES([CFITSIO], [cfitsio], [AC_DEFINE([HAVE_FITS], [1], [Read and write FITS])], [:])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [:], [:])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
