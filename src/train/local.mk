libbertmill_a_SOURCES += \
    %D%/benchmark.c %D%/benchmark.h \
    %D%/evaluate.c %D%/evaluate.h \
    %D%/evaluator.c %D%/evaluator.h \
    %D%/health.c %D%/health.h \
    %D%/job.h \
    %D%/journal.c %D%/journal.h \
    %D%/metrics.c %D%/metrics.h \
    %D%/micro_batch.c %D%/micro_batch.h \
    %D%/progress.c %D%/progress.h \
    %D%/retention.c %D%/retention.h \
    %D%/saver.c %D%/saver.h \
    %D%/step.c %D%/step.h \
    %D%/stragglers.c %D%/stragglers.h \
    %D%/train.c %D%/train.h \
    %D%/trainer.c %D%/trainer.h
