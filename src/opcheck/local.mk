libbertmill_a_SOURCES += \
    %D%/case.h \
    %D%/numbers.c %D%/numbers.h \
    %D%/pool.c %D%/pool.h \
    %D%/problem.c %D%/problem.h \
    %D%/trial.c %D%/trial.h \
    %D%/verdict.c %D%/verdict.h \
    %D%/kinds/activation.c \
    %D%/kinds/attention.c \
    %D%/kinds/cross_entropy.c \
    %D%/kinds/dropout.c \
    %D%/kinds/embed.c \
    %D%/kinds/feed_forward.c \
    %D%/kinds/gather.c \
    %D%/kinds/linear.c \
    %D%/kinds/mean.c \
    %D%/kinds/norm.c \
    %D%/kinds/ranking.c \
    %D%/kinds/relative_attention.c \
    %D%/kinds/resample.c \
    %D%/kinds/rotary.c \
    %D%/kinds/sample.c \
    %D%/kinds/task_loss.c
