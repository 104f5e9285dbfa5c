# Test programs in which some of cuda/ is compiled anew: for a sanitizer, for gcov, or with a planted bug. variants.sh
# has make read this after the build's Makefile. The new objects come first in the link, and so displace their
# namesakes in libemulated.a. All else is the ordinary build's, and nvcc does not run.
#
#     VARIANT         a folder, which is laid out like the build's
#     VARIANT_FLAGS   for compiling and linking
#     VARIANT_UNITS   the files to compile
#     VARIANT_SOURCE  the folder that they are relative to

variant_objects = $(VARIANT_UNITS:%.cu=$(VARIANT)/%.o)
variant_programs = $(addprefix $(VARIANT)/tests/,ops/emulated.test emulator/backend.test emulator/paths.test \
    emulator/sanitizers.test emulator/ranks bertmill-emulated)

variant_compile = $(CXXCOMPILE) $(EMULATED_KERNEL_FLAGS) $(VARIANT_FLAGS) -MMD -MP

# The headers that the flags name take half the time of a small file, so they are precompiled. g++ takes a precompiled
# header only before all others, hence DEFS. If it rejects this one, it reads the empty file and then those headers.
$(VARIANT)/first.hpp.gch: $(srcdir)/tests/emulator/variants.mk $(srcdir)/tests/emulator/variants.sh
	@$(MKDIR_P) $(@D)
	touch $(@:.gch=)
	$(variant_compile) -o $@ -x c++-header $(@:.gch=)

$(variant_objects) $(VARIANT)/tests/emulator/tests/sanitizers.o $(VARIANT)/tests/emulator/counts/known.o: \
    private DEFS += -include $(VARIANT)/first.hpp
$(VARIANT)/%.o: $(VARIANT_SOURCE)/%.cu $(VARIANT)/first.hpp.gch
	@$(MKDIR_P) $(@D)
	$(variant_compile) -c -o $@ -x c++ $<

$(VARIANT)/tests/ops/emulated.test: $(tests_ops_emulated_test_OBJECTS)
$(VARIANT)/tests/emulator/backend.test: $(tests_emulator_backend_test_OBJECTS)
$(VARIANT)/tests/emulator/paths.test: $(tests_emulator_paths_test_OBJECTS)
$(VARIANT)/tests/emulator/sanitizers.test: $(VARIANT)/tests/emulator/tests/sanitizers.o tests/emulator/tests/ending.o
$(VARIANT)/tests/emulator/ranks: $(tests_emulator_ranks_OBJECTS)
$(VARIANT)/tests/bertmill-emulated: $(tests_bertmill_emulated_OBJECTS)

variant_libraries = src/cli/libcli.a tests/ops/libops.a tests/program/libprogram.a $(EMULATED_BACKEND_LIBS) $(TEST_LIBS)

variant_wrapped = -Wl,--wrap=pool_alloc,--wrap=pool_upload,--wrap=pool_free,--wrap=_exit

$(variant_programs): $(variant_objects) tests/emulator/wrappers.o $(filter %.a,$(variant_libraries))
	@$(MKDIR_P) $(@D)
	$(LINK) $(VARIANT_FLAGS) $(variant_wrapped) $(filter %.o,$^) $(variant_libraries) $(LIBS)

# These are linked without TSan, whose calls their counter takes. The last wrapped symbol is timer_end_kernel().
counts_wrapped = cudaStreamQuery cudaMalloc cudaMallocHost cudaMemcpyAsync cudaMemsetAsync cublasLtMatmulDescDestroy \
    _Z16timer_end_kernelPK3GpuPKv
counts_sources = $(srcdir)/tests/emulator/counts
counts_folder = $(VARIANT)/tests/emulator/counts

$(counts_folder)/%.o: $(counts_sources)/%.c
	@$(MKDIR_P) $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(counts_folder)/%.o: $(counts_sources)/%.cc
	@$(MKDIR_P) $(@D)
	$(CXXCOMPILE) -MMD -MP -c -o $@ $<

$(VARIANT)/tests/emulator/counts.test: $(counts_folder)/layer.o $(counts_folder)/known.o
$(VARIANT)/tests/emulator/profile: $(counts_folder)/profile.o

$(VARIANT)/tests/emulator/counts.test $(VARIANT)/tests/emulator/profile: $(counts_folder)/counter.o \
    $(counts_folder)/rig.o $(variant_objects) $(filter %.a,$(variant_libraries))
	$(LINK) $(counts_wrapped:%=-Wl,--wrap=%) $(filter %.o,$^) $(variant_libraries) $(LIBS)

-include $(wildcard $(variant_objects:.o=.d) $(VARIANT)/tests/emulator/*/*.d $(VARIANT)/first.hpp.d)
