# Programs put $(CUDA_BACKEND_LIBS) before $(CORE_LIBS), and depend on $(CUDA_BACKEND_DEPS).
AM_CPPFLAGS += -I$(srcdir)/cuda
noinst_LIBRARIES += cuda/libbackend.a
CUDA_BACKEND_DEPS = cuda/libbackend.a

CUDA_UNITS = \
    cuda/activation.cu \
    cuda/all_to_all.cu \
    cuda/attention.cu \
    cuda/attention_backward.cu \
    cuda/attention_forward.cu \
    cuda/attention_plain.cu \
    cuda/attention_short.cu \
    cuda/backend.cu \
    cuda/collectives.cu \
    cuda/cross_entropy.cu \
    cuda/device.cu \
    cuda/dropout.cu \
    cuda/embed.cu \
    cuda/gather.cu \
    cuda/gemm.cu \
    cuda/gemm_choices.cu \
    cuda/gemm_trial.cu \
    cuda/hopper_attention.cu \
    cuda/hopper_backward.cu \
    cuda/hopper_forward.cu \
    cuda/hopper_short.cu \
    cuda/kernel_timer.cu \
    cuda/libraries.cu \
    cuda/linear.cu \
    cuda/mean.cu \
    cuda/memory.cu \
    cuda/muon.cu \
    cuda/norm.cu \
    cuda/ranking.cu \
    cuda/relative_attention.cu \
    cuda/relative_plain.cu \
    cuda/relative_plain_gradients.cu \
    cuda/relative_tensor.cu \
    cuda/relative_tensor_gradients.cu \
    cuda/resample.cu \
    cuda/rotary.cu \
    cuda/sample.cu \
    cuda/sweep.cu \
    cuda/task_loss.cu \
    cuda/update.cu

cuda_libbackend_a_SOURCES = \
    cuda/attention.cuh \
    cuda/attention_backward.cuh \
    cuda/attention_dropout.cuh \
    cuda/attention_tensor.cuh \
    cuda/collectives.cuh \
    cuda/combine.cuh \
    cuda/cuda_backend.h \
    cuda/device.cuh \
    cuda/entries.cuh \
    cuda/gemm.cuh \
    cuda/hopper_backward.cuh \
    cuda/hopper_dropout.cuh \
    cuda/hopper_pipeline.cuh \
    cuda/hopper_ptx.cuh \
    cuda/hopper_tile.cuh \
    cuda/libraries.cuh \
    cuda/linear.cuh \
    cuda/tile_gemm.cuh \
    cuda/ptx.cuh \
    cuda/relative_attention.cuh \
    cuda/relative_band.cuh \
    cuda/relative_plain.cuh \
    cuda/relative_tensor.cuh \
    cuda/sweep.cuh \
    cuda/tile.cuh \
    cuda/vector.cuh \
    cuda/window.cuh

if HAVE_CUDA
cuda_libbackend_a_SOURCES += $(CUDA_UNITS)
CUDA_BACKEND_LIBS = $(CUDA_BACKEND_DEPS) $(CUDA_LIBS)
else
cuda_libbackend_a_SOURCES += cuda/absent.c
CUDA_BACKEND_LIBS = $(CUDA_BACKEND_DEPS)
endif

CUDA_WARNINGS = -Wall -Wextra -Wno-missing-field-initializers $(WERROR)
# Subnormal numbers become zero, as in the CPU backend.
AM_NVCCFLAGS = -std=c++17 -ftz=true -Wno-deprecated-gpu-targets $(CUDA_ARCHITECTURES) -Xcompiler -fPIC $(CUDA_WARNINGS:%=-Xcompiler %) \
    $(WERROR:-Werror=-Werror all-warnings)

cuda_v_nvcc = $(cuda_v_nvcc_@AM_V@)
cuda_v_nvcc_ = $(cuda_v_nvcc_@AM_DEFAULT_V@)
cuda_v_nvcc_0 = @echo "  NVCC    " $@;

# ptxas's account of each kernel's registers goes to a file beside the object, where a test reads it.
SUFFIXES = .cu
.cu.o:
	$(cuda_v_nvcc)$(NVCC) -I$(srcdir)/src $(CUDA_CPPFLAGS) $(AM_NVCCFLAGS) $(NVCCFLAGS) --resource-usage \
	    -MMD -MP -MF $*.d -MT $@ -c -o $@ $< 2>$*.resources; \
	status=$$?; grep -v -e '^ptxas info' -e 'bytes stack frame' $*.resources >&2; exit $$status

-include $(CUDA_UNITS:.cu=.d)
CLEANFILES += $(CUDA_UNITS:.cu=.d) $(CUDA_UNITS:.cu=.resources)
