AC_PREREQ([2.69])
AC_INIT([bertmill], [0.1.0])
AC_CONFIG_SRCDIR([src/backend/backend.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

m4_ifndef([AX_PROG_CC_MPI], [m4_fatal([AX_PROG_CC_MPI is missing: install autoconf-archive])])
m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([PKG_CHECK_MODULES is missing: install pkg-config])])

dnl BERTMILL_MISSING(WHAT, DEBIAN-PACKAGE, CONDA-PACKAGE, VARIABLES)
AC_DEFUN([BERTMILL_MISSING], [AC_MSG_ERROR([$1 was not found.
  Debian and Ubuntu:  apt-get install $2
  conda-forge:        conda install $3
  elsewhere:          load its module, or set $4])])

dnl BERTMILL_LIBRARY(PREFIX, PKG-CONFIG-MODULE, DEBIAN-PACKAGE, CONDA-PACKAGE)
AC_DEFUN([BERTMILL_LIBRARY], [
    PKG_CHECK_MODULES([$1], [$2], [], [BERTMILL_MISSING([$2], [$3], [$4], [$1_CFLAGS and $1_LIBS])])
    DEPENDENCY_CFLAGS="$DEPENDENCY_CFLAGS $$1_CFLAGS"
    DEPENDENCY_LIBS="$DEPENDENCY_LIBS $$1_LIBS"])

# Compilers

AX_PROG_CC_MPI([], [], [BERTMILL_MISSING([MPI], [libopenmpi-dev openmpi-bin], [openmpi], [CC to its mpicc])])
AC_DEFINE([_GNU_SOURCE], [1], [For affinity masks, fallocate and vasprintf.])
AC_SYS_LARGEFILE
AC_PROG_CXX
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG
AC_C_BIGENDIAN([AC_MSG_ERROR([bertmill needs a little-endian machine])])

AC_OPENMP
AS_CASE([$ac_cv_prog_c_openmp], [unsupported | ""], [BERTMILL_MISSING([OpenMP], [gcc], [c-compiler], [CC])])
AC_SEARCH_LIBS([sqrt], [m])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([shm_open], [rt])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_COND_IF([X86_64], [instruction_sets="AVX-512, AVX2 or SSE2, chosen at run time"], [instruction_sets="128-bit vectors"])
AC_DEFINE_UNQUOTED([CPU_BUILD], ["$instruction_sets"], [What the CPU kernels are built for.])

# Libraries

# Debian has several MPIs side by side, and tells their commands apart by a suffix: mpicc.mpich goes with mpirun.mpich.
AC_CHECK_DECL([OPEN_MPI], [mpi_name=openmpi], [mpi_name=mpich], [#include <mpi.h>])
AC_ARG_VAR([MPIRUN], [the launcher of the MPI that CC belongs to, for the tests])
AS_CASE([$CC], [*mpicc*], [: ${MPIRUN=$(AS_ECHO(["$CC"]) | sed 's|^\(.* \)*\(.*\)mpicc\(@<:@^ @:>@*\).*|\2mpirun\3|')}])
: ${MPIRUN=mpirun}

BERTMILL_LIBRARY([JANSSON], [jansson >= 2.11], [libjansson-dev], [jansson])
BERTMILL_LIBRARY([UTF8PROC], [libutf8proc], [libutf8proc-dev], [libutf8proc])
BERTMILL_LIBRARY([PCRE2], [libpcre2-8], [libpcre2-dev], [pcre2])
BERTMILL_LIBRARY([XXHASH], [libxxhash >= 0.8], [libxxhash-dev], [xxhash])
BERTMILL_LIBRARY([ZLIB], [zlib], [zlib1g-dev], [zlib])
BERTMILL_LIBRARY([LZMA], [liblzma], [liblzma-dev], [liblzma-devel])
BERTMILL_LIBRARY([ZSTD], [libzstd >= 1.4], [libzstd-dev], [zstd])
BERTMILL_LIBRARY([LZ4], [liblz4], [liblz4-dev], [lz4-c])
BERTMILL_LIBRARY([BROTLI], [libbrotlidec], [libbrotli-dev], [brotli])

# Most systems have no pkg-config file for bzip2, and only some have one for Snappy.
PKG_CHECK_MODULES([BZIP2], [bzip2], [], [BZIP2_LIBS=${BZIP2_LIBS:--lbz2}])
PKG_CHECK_MODULES([SNAPPY], [snappy], [], [SNAPPY_LIBS=${SNAPPY_LIBS:--lsnappy}])
DEPENDENCY_CFLAGS="$DEPENDENCY_CFLAGS $BZIP2_CFLAGS $SNAPPY_CFLAGS"
DEPENDENCY_LIBS="$DEPENDENCY_LIBS $BZIP2_LIBS $SNAPPY_LIBS"

# Debian has a serial HDF5 and one for each MPI side by side. Where pkg-config knows none, CPPFLAGS and LDFLAGS may.
PKG_CHECK_EXISTS([hdf5-$mpi_name], [hdf5_module=hdf5-$mpi_name], [hdf5_module=hdf5])
PKG_CHECK_MODULES([HDF5], [$hdf5_module], [], [HDF5_LIBS=-lhdf5])
PKG_CHECK_EXISTS([openblas], [cblas_module=openblas], [cblas_module=cblas])
PKG_CHECK_MODULES([CBLAS], [$cblas_module], [], [CBLAS_LIBS=-lcblas])

user_CPPFLAGS=$CPPFLAGS
user_LIBS=$LIBS
CPPFLAGS="$user_CPPFLAGS $DEPENDENCY_CFLAGS"
LIBS="$BZIP2_LIBS $user_LIBS"
AC_CHECK_HEADER([bzlib.h], [AC_CHECK_FUNC([BZ2_bzDecompress], [have_bzip2=yes])])
AS_IF([test "$have_bzip2" != yes], [BERTMILL_MISSING([bzip2], [libbz2-dev], [bzip2], [BZIP2_CFLAGS and BZIP2_LIBS])])
LIBS="$SNAPPY_LIBS $user_LIBS"
AC_CHECK_HEADER([snappy-c.h], [AC_CHECK_FUNC([snappy_uncompress], [have_snappy=yes])])
AS_IF([test "$have_snappy" != yes],
      [BERTMILL_MISSING([Snappy], [libsnappy-dev], [snappy], [SNAPPY_CFLAGS and SNAPPY_LIBS])])
CPPFLAGS="$user_CPPFLAGS $HDF5_CFLAGS"
LIBS="$HDF5_LIBS $user_LIBS"
AC_CHECK_HEADER([hdf5.h], [AC_CHECK_FUNC([H5Pset_fapl_mpio], [have_hdf5=yes])])
AS_IF([test "$have_hdf5" != yes],
      [BERTMILL_MISSING([Parallel HDF5], [libhdf5-$mpi_name-dev], ['hdf5=*=mpi_$mpi_name*'], [HDF5_CFLAGS and HDF5_LIBS])])
CPPFLAGS="$user_CPPFLAGS $CBLAS_CFLAGS"
LIBS="$CBLAS_LIBS $user_LIBS"
AC_CHECK_HEADER([cblas.h], [AC_CHECK_FUNC([cblas_sgemm], [have_cblas=yes])])
AS_IF([test "$have_cblas" != yes],
      [BERTMILL_MISSING([CBLAS], [libopenblas-openmp-dev], [openblas], [CBLAS_CFLAGS and CBLAS_LIBS])])
AC_CHECK_FUNCS([openblas_set_num_threads])

# glibc has iconv, but where GNU's libiconv lies beside another library, as in conda, its header is the one found.
CPPFLAGS="$user_CPPFLAGS $DEPENDENCY_CFLAGS $HDF5_CFLAGS $CBLAS_CFLAGS"
AC_CHECK_DECL([_LIBICONV_VERSION], [ICONV_LIBS=-liconv], [], [#include <iconv.h>])
CPPFLAGS=$user_CPPFLAGS
LIBS=$user_LIBS

AC_SUBST([DEPENDENCY_CFLAGS], ["$DEPENDENCY_CFLAGS $HDF5_CFLAGS $CBLAS_CFLAGS"])
AC_SUBST([DEPENDENCY_LIBS], ["$DEPENDENCY_LIBS $HDF5_LIBS $CBLAS_LIBS $ICONV_LIBS"])

# The supervisor of a job in a container runs outside it, so it should need none of the container's libraries.
AC_MSG_CHECKING([whether the Slurm supervisor can be linked statically])
user_LDFLAGS=$LDFLAGS
# Its link command has CFLAGS, which may rule that out, as -fsanitize=address does.
LDFLAGS="$CFLAGS $user_LDFLAGS -static"
LIBS="$JANSSON_LIBS $UTF8PROC_LIBS $PCRE2_LIBS $user_LIBS"
AC_LANG_PUSH([C++])
AC_LINK_IFELSE([AC_LANG_PROGRAM()], [SUPERVISOR_LDFLAGS=-static static_supervisor=yes], [static_supervisor=no])
AC_LANG_POP([C++])
LDFLAGS=$user_LDFLAGS
LIBS=$user_LIBS
AC_MSG_RESULT([$static_supervisor])
AC_SUBST([SUPERVISOR_LDFLAGS])

PKG_CHECK_MODULES([CHECK], [check >= 0.12], [have_check=yes], [have_check="no: install check to run them"])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

BERTMILL_CUDA

# Output

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_ECHO(["
bertmill $PACKAGE_VERSION

  prefix      $prefix
  compiler    $CC $CFLAGS
  CPU kernels $instruction_sets
  CBLAS       $CBLAS_LIBS
  HDF5        $HDF5_LIBS
  CUDA        $cuda_summary
  tests       $have_check
"])
