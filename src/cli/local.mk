# A library, so that the tests can link the same command line to the emulated GPU.
noinst_LIBRARIES += %D%/libcli.a
%C%_libcli_a_SOURCES = \
    %D%/arguments.c %D%/arguments.h \
    %D%/bench.c \
    %D%/command.c %D%/command.h \
    %D%/describe.c %D%/describe.h \
    %D%/doctor.c \
    %D%/embed.c \
    %D%/evaluate.c \
    %D%/export.c \
    %D%/extend.c \
    %D%/finetune.c \
    %D%/inspect.c \
    %D%/merge.c \
    %D%/plan.c \
    %D%/predict.c \
    %D%/prepare.c \
    %D%/pretrain.c \
    %D%/report.c \
    %D%/score.c \
    %D%/status.c \
    %D%/stop.c \
    %D%/tokenize.c \
    %D%/training.c %D%/training.h \
    %D%/vocab.c \
    %D%/output/out_file.c %D%/output/out_file.h \
    %D%/output/result.c %D%/output/result.h \
    %D%/output/help.c %D%/output/help.h \
    %D%/output/inspect_corpus.c %D%/output/inspect_corpus.h \
    %D%/output/model_card.c %D%/output/model_card.h \
    %D%/output/task_results.c %D%/output/task_results.h \
    %D%/output/version.c %D%/output/version.h
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"'

bin_PROGRAMS += bertmill
bertmill_SOURCES = %D%/main.c
bertmill_LDADD = %D%/libcli.a $(CUDA_BACKEND_LIBS) $(CORE_LIBS)
EXTRA_bertmill_DEPENDENCIES = $(CUDA_BACKEND_DEPS) libbertmill.a
