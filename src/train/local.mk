libbertmill_a_SOURCES += \
    %D%/autotune.c %D%/autotune.h \
    %D%/benchmark.c %D%/benchmark.h \
    %D%/data_sheet.c %D%/data_sheet.h \
    %D%/embedding/batch_vectors.c %D%/embedding/batch_vectors.h \
    %D%/embedding/cosent.c %D%/embedding/cosent.h \
    %D%/embedding/gradient_cache.c %D%/embedding/gradient_cache.h \
    %D%/embedding/in_batch_negatives.c %D%/embedding/in_batch_negatives.h \
    %D%/evaluation.c %D%/evaluation.h \
    %D%/evaluator.c %D%/evaluator.h \
    %D%/executor.c %D%/executor.h \
    %D%/gemm_contest.c %D%/gemm_contest.h \
    %D%/health.c %D%/health.h \
    %D%/inference.c %D%/inference.h \
    %D%/job.h \
    %D%/metrics.c %D%/metrics.h \
    %D%/mfu.h \
    %D%/micro_batch.c %D%/micro_batch.h \
    %D%/mixture_table.c %D%/mixture_table.h \
    %D%/progress.c %D%/progress.h \
    %D%/retention.c %D%/retention.h \
    %D%/run_writer.c %D%/run_writer.h \
    %D%/saver.c %D%/saver.h \
    %D%/scores.c %D%/scores.h \
    %D%/step.c %D%/step.h \
    %D%/stragglers.c %D%/stragglers.h \
    %D%/task_evaluation.c %D%/task_evaluation.h \
    %D%/train.c %D%/train.h \
    %D%/trainer.c %D%/trainer.h
