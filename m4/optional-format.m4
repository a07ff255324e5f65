# FFTCONV_OPTIONAL_FORMAT(SWITCH, VARIABLE-PREFIX, PKG-CONFIG-MODULE, FORMAT)
# Uses a format's library if it is there; --with-SWITCH insists on it and --without-SWITCH declines it.
# Leaves yes or no in $with_SWITCH, and sets HAVE_FORMAT for C and for Automake.
AC_DEFUN([FFTCONV_OPTIONAL_FORMAT], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [neither read nor write $4, even if $3 is there])])
  AS_CASE([$with_$1],
    [no], [],
    [""], [PKG_CHECK_MODULES([$2], [$3], [with_$1=yes], [with_$1=no])],
    [PKG_CHECK_MODULES([$2], [$3], [with_$1=yes])])
  AS_IF([test "$with_$1" = yes], [AC_DEFINE([HAVE_$4], [1], [Read and write $4])])
  AM_CONDITIONAL([HAVE_$4], [test "$with_$1" = yes])
])
