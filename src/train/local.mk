libbertmill_a_SOURCES += \
    %D%/benchmark.c %D%/benchmark.h \
    %D%/evaluate.c %D%/evaluate.h \
    %D%/health.c %D%/health.h \
    %D%/job.h \
    %D%/journal.c %D%/journal.h \
    %D%/judge.c %D%/judge.h \
    %D%/metrics.c %D%/metrics.h \
    %D%/micro_batch.c %D%/micro_batch.h \
    %D%/pace.c %D%/pace.h \
    %D%/progress.c %D%/progress.h \
    %D%/retention.c %D%/retention.h \
    %D%/saver.c %D%/saver.h \
    %D%/step.c %D%/step.h \
    %D%/train.c %D%/train.h \
    %D%/trainer.c %D%/trainer.h
