# FFTCONV_TEST_PYTHON(MODULES)
# Sets PYTHON to a python3 that has all the modules, or to nothing. The first one on PATH is often a virtual
# environment that cannot see the system's packages.
AC_DEFUN([FFTCONV_TEST_PYTHON], [
  AC_ARG_VAR([PYTHON], [Python for the tests, with $1])
  AC_MSG_CHECKING([for a Python with $1])
  has_modules='import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, "$1".split())))'
  AC_PATH_PROGS_FEATURE_CHECK([PYTHON], [python3],
    [AS_IF(["$ac_path_PYTHON" -c "$has_modules" 2>/dev/null],
      [ac_cv_path_PYTHON=$ac_path_PYTHON ac_path_PYTHON_found=:])],
    [], [/usr/bin:$PATH])
  PYTHON=$ac_cv_path_PYTHON
  AC_MSG_RESULT([${PYTHON:-none}])
])
