# With the commands and not in libbertmill.a, because devices.c links to a CUDA backend, real or emulated.
src_cli_libcli_a_SOURCES += \
    %D%/budgets.c %D%/budgets.h \
    %D%/corpora.c %D%/corpora.h \
    %D%/decay_fork.c %D%/decay_fork.h \
    %D%/dev_files.c %D%/dev_files.h \
    %D%/devices.c %D%/devices.h \
    %D%/inference_options.c %D%/inference_options.h \
    %D%/installed.c %D%/installed.h \
    %D%/job_options.c %D%/job_options.h \
    %D%/mixtures.c %D%/mixtures.h \
    %D%/models.c %D%/models.h \
    %D%/options.c %D%/options.def %D%/options.h \
    %D%/recipe.c %D%/recipe.h \
    %D%/resolve.c %D%/resolve.h \
    %D%/resume_rules.c %D%/resume_rules.h \
    %D%/run_tokenizer.c %D%/run_tokenizer.h \
    %D%/sample_options.c %D%/sample_options.h \
    %D%/schedules.c %D%/schedules.h \
    %D%/stages.c %D%/stages.h \
    %D%/suggest.c %D%/suggest.h \
    %D%/task_data.c %D%/task_data.h \
    %D%/task_options.c %D%/task_options.h \
    %D%/text_options.c %D%/text_options.h \
    %D%/token_clock.c %D%/token_clock.h \
    %D%/values.c %D%/values.h
