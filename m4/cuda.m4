dnl BERTMILL_CUDA: looks for the CUDA toolkit, cuBLASLt and NCCL.
dnl Sets the conditional HAVE_CUDA; NVCC, CUDA_ARCHITECTURES, CUDA_CPPFLAGS and CUDA_LIBS; and $cuda_summary.
AC_DEFUN([BERTMILL_CUDA], [
    AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
        [require the CUDA toolkit @<:@default: use the one in CUDA_HOME or on PATH, if any@:>@])], [], [with_cuda=check])
    AC_ARG_WITH([nccl], [AS_HELP_STRING([--with-nccl=DIR], [where NCCL is, if it is not beside CUDA])])
    AC_ARG_WITH([cuda-arch], [AS_HELP_STRING([--with-cuda-arch=LIST],
        [the GPUs to build for, such as 80,90 @<:@default: those of 70,75,80,90,100,120 that nvcc has@:>@])])
    AC_ARG_VAR([NVCC], [CUDA compiler])
    AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags])
    : "${NVCCFLAGS=-O2}"

    cuda_missing=
    AS_IF([test "$with_cuda" != no], [
        _BERTMILL_NVCC
        AS_IF([test -z "$cuda_missing"], [_BERTMILL_CUDA_LIBRARIES])
        AS_IF([test -z "$cuda_missing"], [_BERTMILL_CUDA_ARCHITECTURES])
    ])
    AS_IF([test "$with_cuda" = no], [cuda_summary="no (--without-cuda)"],
          [test -z "$cuda_missing"], [have_cuda=yes; cuda_summary="$cuda_version ($NVCC), for$cuda_targets and later"],
          [test "$with_cuda" = check], [cuda_summary="no: needs $cuda_missing"],
          [AC_MSG_ERROR([--with-cuda needs $cuda_missing])])
    AM_CONDITIONAL([HAVE_CUDA], [test "$have_cuda" = yes])
    AC_SUBST([CUDA_ARCHITECTURES])
    AC_SUBST([CUDA_CPPFLAGS])
    AC_SUBST([CUDA_LIBS])
])

dnl _BERTMILL_CUDA_NEEDS(WHAT, DEBIAN-PACKAGE, CONDA-PACKAGE, OTHERWISE): notes the first thing that is missing.
AC_DEFUN([_BERTMILL_CUDA_NEEDS], [test -n "$cuda_missing" || cuda_missing="$1 (apt: $2; conda-forge: $3; or $4)"])

dnl Sets NVCC, cuda_version and cuda_root.
AC_DEFUN([_BERTMILL_NVCC], [
    AS_CASE([$with_cuda], [yes | check], [cuda_path=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH], [cuda_path=$with_cuda/bin])
    AC_PATH_PROG([NVCC], [nvcc], [], [$cuda_path])
    cuda_version=`${NVCC:-false} --version 2>/dev/null | sed -n 's/.*release \(@<:@0-9.@:>@*\).*/\1/p'`
    cuda_root=`AS_DIRNAME(["$NVCC"])`
    cuda_root=`AS_DIRNAME(["$cuda_root"])`
    AS_CASE([$cuda_version], [1@<:@2-9@:>@.*], [
        AC_MSG_CHECKING([whether nvcc works])
        echo '__global__ void kernel() {}' >conftest.cu
        AS_IF([$NVCC $NVCCFLAGS -std=c++17 -arch=sm_90 -c conftest.cu -o conftest.o >&AS_MESSAGE_LOG_FD 2>&1],
              [AC_MSG_RESULT([yes])],
              [AC_MSG_RESULT([no])
               _BERTMILL_CUDA_NEEDS([a C++ compiler that nvcc accepts], [g++], [cxx-compiler], [NVCCFLAGS=-ccbin=PATH])])
        rm -f conftest.cu conftest.o
    ], [_BERTMILL_CUDA_NEEDS([nvcc 12 or later], [cuda-toolkit], [cuda-nvcc], [--with-cuda=DIR])])
])

dnl Each GPU's machine code comes from its own PTX, since an older PTX would bar its newer instructions. For GPUs that
dnl are not listed, the program also holds one PTX for the driver to compile: the oldest that has bf16, if any has.
dnl Hopper's attention kernels need wgmma, which only the target 90a has.
AC_DEFUN([_BERTMILL_CUDA_ARCHITECTURES], [
    AS_CASE([$with_cuda_arch], ["" | yes],
            [with_cuda_arch=`$NVCC --list-gpu-code | grep -xE 'sm_(70|75|80|90|100|120)' | tr '\n' ,`])
    CUDA_ARCHITECTURES= cuda_targets= cuda_virtual=
    for arch in `echo "$with_cuda_arch" | sed 's/sm_//g; s/\.//g' | tr ',; ' '\n\n\n' | sort -nu`; do
        AS_CASE([$arch], [70 | 72], [cuda_advice="it needs CUDA 12"], [cuda_advice="see nvcc --list-gpu-code"])
        $NVCC --list-gpu-code | grep -qx "sm_$arch" && test "$arch" -ge 70 ||
            AC_MSG_ERROR([--with-cuda-arch: cannot build for sm_$arch with nvcc $cuda_version: $cuda_advice. The oldest is 70])
        AS_IF([test -z "$cuda_virtual" || { test "$cuda_virtual" -lt 80 && test "$arch" -ge 80; }], [cuda_virtual=$arch])
        AS_IF([test "$arch" = 90], [cuda_target=90a], [cuda_target=$arch])
        CUDA_ARCHITECTURES="$CUDA_ARCHITECTURES -gencode arch=compute_$cuda_target,code=sm_$cuda_target"
        cuda_targets="$cuda_targets sm_$arch"
    done
    AS_IF([test -z "$cuda_virtual"], [AC_MSG_ERROR([--with-cuda-arch needs a list, such as 80,90])])
    CUDA_ARCHITECTURES="$CUDA_ARCHITECTURES -gencode arch=compute_$cuda_virtual,code=compute_$cuda_virtual"
    AC_DEFINE_UNQUOTED([CUDA_BUILD], ["$cuda_version, for$cuda_targets"], [The toolkit, and the GPUs built for.])
])

dnl cuBLASLt and NCCL are loaded when a GPU is opened, so they are not linked: the run path leads to them.
AC_DEFUN([_BERTMILL_CUDA_LIBRARIES], [
    AS_CASE([$with_nccl], [yes | no | ""], [nccl_root=$NCCL_HOME], [nccl_root=$with_nccl])
    CUDA_CPPFLAGS=
    cuda_ldflags=
    for root in $nccl_root "$cuda_root" "$cuda_root"/targets/*-linux; do
        test "$root" = /usr && continue
        test -d "$root/include" && CUDA_CPPFLAGS="$CUDA_CPPFLAGS -isystem $root/include"
        for folder in "$root/lib64" "$root/lib"; do
            test -d "$folder" && cuda_ldflags="$cuda_ldflags -L$folder -Wl,-rpath,$folder" && break
        done
    done
    CUDA_LIBS="$cuda_ldflags -lcudart_static -lstdc++ -ldl -lrt -lpthread"

    cuda_user_CPPFLAGS=$CPPFLAGS
    cuda_user_LIBS=$LIBS
    CPPFLAGS="$CUDA_CPPFLAGS $CPPFLAGS"
    LIBS="$CUDA_LIBS $LIBS"
    AC_CHECK_FUNC([cudaGetDeviceCount], [],
        [_BERTMILL_CUDA_NEEDS([the static CUDA runtime], [cuda-toolkit], [cuda-cudart-static], [--with-cuda=DIR])])
    AC_CHECK_HEADER([cublasLt.h], [],
        [_BERTMILL_CUDA_NEEDS([cuBLASLt], [cuda-toolkit], [libcublas-dev], [--with-cuda=DIR])], [AC_INCLUDES_DEFAULT])
    AC_MSG_CHECKING([for NCCL 2.14 or later])
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <nccl.h>]], [[_Static_assert(NCCL_VERSION_CODE >= 21400, "");]])],
        [AC_MSG_RESULT([yes])
         AC_COMPUTE_INT([nccl_code], [NCCL_VERSION_CODE], [[#include <nccl.h>]])
         nccl_version=$((nccl_code / 10000)).$((nccl_code / 100 % 100)).$((nccl_code % 100))
         AC_DEFINE_UNQUOTED([NCCL_BUILD], ["$nccl_version"], [The version of nccl.h.])],
        [AC_MSG_RESULT([no])
         _BERTMILL_CUDA_NEEDS([NCCL 2.14 or later], [libnccl-dev], [nccl], [--with-nccl=DIR])])
    CPPFLAGS=$cuda_user_CPPFLAGS
    LIBS=$cuda_user_LIBS
])
