# A library, so that the tests can link the same command line to the emulated GPU.
noinst_LIBRARIES += %D%/libcli.a
%C%_libcli_a_SOURCES = \
    %D%/arguments.c %D%/arguments.h \
    %D%/bench.c \
    %D%/changes.c %D%/changes.h \
    %D%/command.h %D%/commands.c \
    %D%/describe.c %D%/describe.h \
    %D%/devices.c %D%/devices.h \
    %D%/doctor.c \
    %D%/evaluate.c \
    %D%/export.c \
    %D%/extend.c \
    %D%/facts.c %D%/facts.h \
    %D%/finetune.c \
    %D%/help.c %D%/help.h \
    %D%/inference.c %D%/inference.h \
    %D%/inspect.c \
    %D%/inspect_corpus.c %D%/inspect_corpus.h \
    %D%/installed.c %D%/installed.h \
    %D%/job_options.c %D%/job_options.h \
    %D%/model_card.c %D%/model_card.h \
    %D%/models.c %D%/models.h \
    %D%/options.c %D%/options.def %D%/options.h \
    %D%/plan.c \
    %D%/predict.c \
    %D%/prepare.c \
    %D%/pretrain.c \
    %D%/reading.c %D%/reading.h \
    %D%/recipe.c %D%/recipe.h \
    %D%/report.c \
    %D%/resolve.c %D%/resolve.h \
    %D%/rules.c %D%/rules.h \
    %D%/score.c \
    %D%/stages.c %D%/stages.h \
    %D%/status.c \
    %D%/stop.c \
    %D%/suggest.c %D%/suggest.h \
    %D%/task_data.c %D%/task_data.h \
    %D%/task_options.c %D%/task_options.h \
    %D%/task_results.c %D%/task_results.h \
    %D%/tokenize.c \
    %D%/tokenizers.c %D%/tokenizers.h \
    %D%/training.c %D%/training.h \
    %D%/values.c %D%/values.h \
    %D%/version.c %D%/version.h \
    %D%/vocab.c
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"'

bin_PROGRAMS += bertmill
bertmill_SOURCES = %D%/main.c
bertmill_LDADD = %D%/libcli.a $(CUDA_BACKEND_LIBS) $(CORE_LIBS)
EXTRA_bertmill_DEPENDENCIES = $(CUDA_BACKEND_DEPS) libbertmill.a
