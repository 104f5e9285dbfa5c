libbertmill_a_SOURCES += \
    %D%/cpu.h \
    %D%/device.c %D%/device.h \
    %D%/collectives.c

# The kernels are compiled once for each instruction set, and cpu_backend() picks a table at run time.
CPU_KERNELS = \
    %D%/activation.c \
    %D%/attention.c \
    %D%/backend.c \
    %D%/columns.h \
    %D%/cross_entropy.c \
    %D%/dropout.c %D%/dropout.h \
    %D%/embed.c \
    %D%/gather.c \
    %D%/kernels.h \
    %D%/linear.c \
    %D%/mean.c \
    %D%/muon.c \
    %D%/norm.c \
    %D%/ranking.c \
    %D%/relative_attention.c \
    %D%/resample.c \
    %D%/rotary.c \
    %D%/sample.c \
    %D%/squares.h \
    %D%/task_loss.c \
    %D%/tile.c %D%/tile.h \
    %D%/update.c \
    %D%/vector.h
CPU_KERNEL_CFLAGS = $(AM_CFLAGS) -ffp-contract=$(CPU_CONTRACTION)
CPU_CONTRACTION = fast
CPU_UPDATES = %D%/libbaseline_a-update.$(OBJEXT) %D%/libavx2_a-update.$(OBJEXT) %D%/libavx512_a-update.$(OBJEXT)
$(CPU_UPDATES): CPU_CONTRACTION = off

noinst_LIBRARIES += %D%/libbaseline.a
%C%_libbaseline_a_SOURCES = $(CPU_KERNELS)
%C%_libbaseline_a_CFLAGS = $(CPU_KERNEL_CFLAGS) -DISA=baseline
libbertmill_a_LIBADD += $(%C%_libbaseline_a_OBJECTS)

if X86_64
noinst_LIBRARIES += %D%/libavx2.a %D%/libavx512.a
%C%_libavx2_a_SOURCES = $(CPU_KERNELS)
%C%_libavx2_a_CFLAGS = $(CPU_KERNEL_CFLAGS) -DISA=avx2 -mavx2 -mfma
%C%_libavx512_a_SOURCES = $(CPU_KERNELS)
%C%_libavx512_a_CFLAGS = $(CPU_KERNEL_CFLAGS) -DISA=avx512 -mavx512f -mavx512dq -mfma
libbertmill_a_LIBADD += $(%C%_libavx2_a_OBJECTS) $(%C%_libavx512_a_OBJECTS)
endif
