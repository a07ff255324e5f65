AC_INIT([fftconv], [0.2.0])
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
dnl Automake's default, "cru", makes a deterministic ar complain.
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_SEARCH_LIBS([pow], [m])
AC_SEARCH_LIBS([dlopen], [dl])
PKG_CHECK_MODULES([FFTW], [fftw3f fftw3])
PKG_CHECK_MODULES([CODECS], [libtiff-4 >= 4.5 libpng >= 1.6 libdeflate libisal libzstd zlib])

FFTCONV_OPTIONAL_FORMAT([jpeg], [JPEG], [libjpeg], [JPEG])
FFTCONV_OPTIONAL_FORMAT([openexr], [OPENEXR], [OpenEXR >= 3.1.5], [EXR])
dnl OpenEXR lists its C++ libraries too, which would slow every start.
OPENEXR_LIBS=$(printf '%s\n' $OPENEXR_LIBS | grep -e '^-L' -e OpenEXRCore | tr '\n' ' ')

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
dnl To Clang it is a warning that an "omp simd" loop stayed scalar, or that a loop avoids a branch with "&".
AC_CHECK_DECL([__clang__], [AC_SUBST([CLANG_WARNINGS], ["-Wno-pass-failed -Wno-bitwise-instead-of-logical"])])

FFTCONV_CUDA

PKG_CHECK_MODULES([CMOCKA], [cmocka], [:], [:])
FFTCONV_TEST_PYTHON([pytest numpy scipy tifffile cv2 PIL])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_NOTICE([$PACKAGE_STRING is ready for make
  prefix            $prefix
  JPEG              $with_jpeg
  OpenEXR           $with_openexr
  CUDA              ${with_cuda:-no}
  Python for tests  ${PYTHON:-none}])
