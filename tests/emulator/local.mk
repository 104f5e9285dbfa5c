# Tests put $(EMULATED_BACKEND_LIBS) before $(CORE_LIBS), and depend on $(EMULATED_BACKEND_DEPS).
if HAVE_CUDA
EMULATED_BACKEND_DEPS = %D%/libemulated.a
EMULATED_BACKEND_LIBS = $(EMULATED_BACKEND_DEPS) -lstdc++
check_LIBRARIES += %D%/libemulated.a
else
EMULATED_BACKEND_DEPS = $(CUDA_BACKEND_DEPS)
EMULATED_BACKEND_LIBS = $(CUDA_BACKEND_LIBS)
endif

# The emulator is the only C++ that the host compiler sees. As on a GPU, a misaligned access stops a kernel.
AM_CXXFLAGS = -std=c++17 -Wno-psabi -fno-strict-aliasing -fno-math-errno -ftree-vectorize $(CUDA_CPPFLAGS) $(CUDA_WARNINGS)
EMULATED_KERNEL_FLAGS = -include $(srcdir)/%D%/emulator.hpp -fsanitize=alignment -fsanitize-undefined-trap-on-error
EMULATED_OBJECTS = $(CUDA_UNITS:%.cu=%.emulated.o)

%C%_libemulated_a_LIBADD = $(EMULATED_OBJECTS)
EXTRA_%C%_libemulated_a_DEPENDENCIES = $(EMULATED_OBJECTS)
%C%_libemulated_a_SOURCES = \
    %D%/barriers.cc \
    %D%/cublaslt.cc \
    %D%/emulator.hpp \
    %D%/fiber.cc \
    %D%/hopper.hpp \
    %D%/instructions.cc \
    %D%/internal.hpp \
    %D%/kernel_names.cc \
    %D%/libraries.cc \
    %D%/memory.cc \
    %D%/nccl.cc \
    %D%/peers.c %D%/peers.h \
    %D%/runtime.cc \
    %D%/sanitizers.hpp \
    %D%/settings.cc \
    %D%/streams.cc \
    %D%/tensor_maps.cc \
    %D%/threads.cc \
    %D%/wgmma.cc \
    %D%/wrappers.cc

%.emulated.o: %.cu
	@$(MKDIR_P) $(@D)
	$(AM_V_CXX)$(CXXCOMPILE) $(EMULATED_KERNEL_FLAGS) -MMD -MP -c -o $@ -x c++ $<

# The tests of the backend's own paths say so when they are skipped, for those of the emulator too.
check_PROGRAMS += %D%/backend.test %D%/ranks
TESTS += %D%/backend.test
%C%_backend_test_SOURCES = %D%/tests/backend.c %D%/tests/tuning.c %D%/tests/tuning.h
%C%_backend_test_LDADD = tests/ops/libops.a tests/program/libprogram.a $(EMULATED_BACKEND_LIBS) $(TEST_LIBS)
EXTRA_%C%_backend_test_DEPENDENCIES = $(EMULATED_BACKEND_DEPS) tests/libsupport.a libbertmill.a
%C%_ranks_SOURCES = %D%/tests/ranks.c
%C%_ranks_LDADD = $(EMULATED_BACKEND_LIBS) $(CORE_LIBS)
EXTRA_%C%_ranks_DEPENDENCIES = $(EMULATED_BACKEND_DEPS) libbertmill.a

# The whole regime, the mutations and the coverage are not part of `make check`. Their scripts build what they need.
EXTRA_DIST += %D%/coverage %D%/mutate %D%/mutations %D%/regime %D%/variants.mk %D%/variants.sh \
    %D%/tests/mutations.sh %D%/tests/sanitizers.cu %D%/counts/counter.cc %D%/counts/counter.h %D%/counts/known.cu \
    %D%/counts/layer.c %D%/counts/profile.c %D%/counts/rig.c %D%/counts/rig.h %D%/profile
TESTS += %D%/tests/mutations.sh
if HAVE_CUDA
check_PROGRAMS += %D%/paths.test
TESTS += %D%/paths.test
endif
%C%_paths_test_SOURCES = %D%/tests/paths.c %D%/tests/ending.c %D%/tests/ending.h
%C%_paths_test_LDADD = $(EMULATED_BACKEND_LIBS) $(TEST_LIBS)
EXTRA_%C%_paths_test_DEPENDENCIES = $(EMULATED_BACKEND_DEPS) tests/libsupport.a libbertmill.a

mostlyclean-local:
	rm -rf %D%/variants

EMULATOR_TEST_UNITS = %D%/tests/fragments.cu %D%/tests/hazards.cu %D%/tests/hopper.cu %D%/tests/rules.cu
EMULATOR_TEST_OBJECTS = $(EMULATOR_TEST_UNITS:%.cu=%.emulated.o)
EXTRA_DIST += $(EMULATOR_TEST_UNITS) %D%/tests/ampere.sh %D%/tests/bench.cuh %D%/tests/spills.sh
if HAVE_CUDA
check_PROGRAMS += %D%/emulator.test
TESTS += %D%/emulator.test %D%/tests/ampere.sh %D%/tests/spills.sh
endif
%C%_emulator_test_SOURCES = %D%/tests/ending.c
%C%_emulator_test_LDADD = $(EMULATOR_TEST_OBJECTS) $(EMULATED_BACKEND_LIBS) $(TEST_LIBS)
EXTRA_%C%_emulator_test_DEPENDENCIES = $(EMULATOR_TEST_OBJECTS) $(EMULATED_BACKEND_DEPS) tests/libsupport.a libbertmill.a

-include $(EMULATED_OBJECTS:.o=.d) $(EMULATOR_TEST_OBJECTS:.o=.d)
CLEANFILES += $(EMULATED_OBJECTS:.o=.d) $(EMULATOR_TEST_OBJECTS:.o=.d) $(EMULATED_OBJECTS) $(EMULATOR_TEST_OBJECTS)
