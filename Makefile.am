# One Makefile. Each folder's local.mk adds to the variables that start here.

AM_CPPFLAGS = -I$(srcdir)/src -include config.h $(DEPENDENCY_CFLAGS)
AM_CFLAGS = -std=c11 -fno-math-errno $(OPENMP_CFLAGS) -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
    -Wvla $(WERROR)

bin_PROGRAMS =
check_PROGRAMS =
check_LIBRARIES =
noinst_LIBRARIES = libbertmill.a
libbertmill_a_SOURCES =
libbertmill_a_LIBADD =
libbertmill_a_DEPENDENCIES = $(libbertmill_a_LIBADD)
TESTS =
EXTRA_DIST = LICENSE environment.yml quickstart
CLEANFILES =

# What every program links: all of src/ but the command line. The CUDA backend, real or emulated, comes before it.
CORE_LIBS = libbertmill.a $(DEPENDENCY_LIBS)

include src/base/local.mk
include src/dist/local.mk
include src/backend/local.mk
include src/cpu/local.mk
include cuda/local.mk
include src/graph/local.mk
include src/io/local.mk
include src/model/local.mk
include src/tokenizer/local.mk
include src/text/local.mk
include src/data/local.mk
include src/optim/local.mk
include src/checkpoint/local.mk
include src/rundir/local.mk
include src/hub/local.mk
include src/train/local.mk
include src/task/local.mk
include src/opcheck/local.mk
include src/doctor/local.mk
include src/planner/local.mk
include src/report/local.mk
include src/slurm/local.mk
include src/cli/local.mk
include src/config/local.mk
include tools/docgen/local.mk
include data/local.mk
include slurm/local.mk
include docs/local.mk
include bench/local.mk
include tests/local.mk
