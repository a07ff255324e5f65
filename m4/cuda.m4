# FFTCONV_CUDA
# Builds the GPU module if a CUDA toolkit works; --with-cuda[=DIR] insists on it and --without-cuda declines it.
# No GPU or driver is needed to build. Leaves "no" or a description in $with_cuda, and sets HAVE_CUDA for C and
# for Automake.
AC_DEFUN([FFTCONV_CUDA], [
  AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
    [build the GPU module with the CUDA toolkit in DIR (default: if one is found)])])
  AC_ARG_VAR([NVCC], [CUDA compiler])
  AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags])
  AC_ARG_VAR([CUDA_ARCHS], [compute capabilities to build for, oldest first, such as "86 90"; newer cards
    compile the PTX of the first (default: those of "75 80 90 100 120" that nvcc knows)])

  cuda_problem=declined
  AS_IF([test "$with_cuda" != no], [
    AS_CASE([$with_cuda],
      [""|yes], [cuda_path=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:/opt/cuda/bin],
      [cuda_path=$with_cuda/bin])
    AC_PATH_PROG([NVCC], [nvcc], [], [$cuda_path])
    AS_IF([test -z "$NVCC"], [cuda_problem="there is no nvcc"], [_FFTCONV_TRY_NVCC])
    AS_IF([test -n "$cuda_problem" && test -n "$with_cuda"], [AC_MSG_FAILURE([cannot use CUDA: $cuda_problem])])
  ])

  AS_IF([test -n "$cuda_problem"], [with_cuda=no], [
    with_cuda="yes, for compute capabilities $CUDA_ARCHS"
    AC_DEFINE([HAVE_CUDA], [1], [The GPU module is built])
  ])
  AM_CONDITIONAL([HAVE_CUDA], [test "$with_cuda" != no])
])

# Sets CUDA_GENCODE and CUDA_LIBDIR, and empties $cuda_problem if nvcc can build a module with them.
AC_DEFUN([_FFTCONV_TRY_NVCC], [
  AS_IF([test -z "$CUDA_ARCHS"], [
    for arch in 75 80 90 100 120; do
      "$NVCC" --list-gpu-code 2>/dev/null | grep -qx "sm_$arch" && CUDA_ARCHS=${CUDA_ARCHS:+$CUDA_ARCHS }$arch
    done
  ])
  dnl The code uses nothing of newer cards, so one PTX serves all, and the slow half of nvcc runs once.
  cuda_ptx=compute_${CUDA_ARCHS%% *}
  AC_SUBST([CUDA_GENCODE], ["-arch=$cuda_ptx -code=$cuda_ptx$(printf ',sm_%s' $CUDA_ARCHS)"])
  cuda_home=$(dirname "$(readlink -f "$NVCC")")/..
  AC_SUBST([CUDA_LIBDIR], [$(cd "$cuda_home" && { cd lib64 || cd lib; } 2>/dev/null; pwd)])

  AC_MSG_CHECKING([whether $NVCC builds modules for $CUDA_ARCHS])
  cat >conftest.cu <<\_EOF
@%:@include <cufftXt.h>
__global__ void probe(const __grid_constant__ int value) {}
void run(cudaLaunchConfig_t *config) { cudaLaunchKernelEx(config, probe, 0); }
_EOF
  AS_IF([AC_RUN_LOG(["$NVCC" -std=c++17 $CUDA_GENCODE $NVCCFLAGS -shared -Xcompiler -fPIC -L"$CUDA_LIBDIR" \
                     -o conftest.so conftest.cu >&2])],
    [cuda_problem=; AC_MSG_RESULT([yes])],
    [cuda_problem="nvcc cannot build a module (CUDA 12 or later with cuFFT is needed)"; AC_MSG_RESULT([no])])
  rm -f conftest.cu conftest.so
])
