# Each test program is one Check suite: it defines test_suite() and links TEST_LIBS, which has main().
if HAVE_CHECK
AM_CPPFLAGS += -I$(srcdir)/tests $(CHECK_CFLAGS)
AM_TESTS_ENVIRONMENT = export BERTMILL_SOURCE='$(abs_srcdir)' BERTMILL_BUILD='$(abs_builddir)' MPIRUN='$(MPIRUN)';
TEST_LIBS = tests/libsupport.a $(CORE_LIBS) $(CHECK_LIBS)

check_LIBRARIES += tests/libsupport.a
tests_libsupport_a_SOURCES = \
    tests/support/main.c \
    tests/support/notes.c tests/support/notes.h \
    tests/support/parquet_files.c tests/support/parquet_files.h \
    tests/support/shard_files.c tests/support/shard_files.h \
    tests/support/sparse.c tests/support/sparse.h \
    tests/support/support.c tests/support/support.h

# The slowest start first, so that no core waits long at the end.
include tests/program/local.mk
include tests/ops/local.mk
include tests/faults/local.mk
include tests/emulator/local.mk
include tests/unit/local.mk
include tests/text/local.mk
include tests/task/local.mk
include tests/fuzz/local.mk
include tests/parity/local.mk
else
check-local:
	@echo 'The tests need the Check library: install check, and run configure again.' >&2; exit 1
endif

EXTRA_DIST += tests/sanitize

include tests/install/local.mk
include tests/slurm/local.mk
include tests/hardware/local.mk
