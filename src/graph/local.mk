libbertmill_a_SOURCES += \
    %D%/activation_checkpointing.c %D%/activation_checkpointing.h \
    %D%/chunks.c %D%/chunks.h \
    %D%/graph.c %D%/graph.h \
    %D%/loss_ops.c \
    %D%/op_support.h \
    %D%/ops.c %D%/ops.h \
    %D%/params.c %D%/params.h \
    %D%/plan.c %D%/plan.h \
    %D%/runner.c %D%/runner.h \
    %D%/weights.c %D%/weights.h
