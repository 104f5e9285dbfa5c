check_PROGRAMS += %D%/loader
%C%_loader_SOURCES = %D%/loader.c
%C%_loader_LDADD = $(CORE_LIBS)

EXTRA_DIST += \
    %D%/README.md \
    %D%/convergence.py \
    %D%/data.py \
    %D%/electra_funnel.py \
    %D%/electra_peer.py \
    %D%/embedding.py \
    %D%/embedding_peer.py \
    %D%/finetune.py \
    %D%/finetune_peer.py \
    %D%/forecast.py \
    %D%/kernels.py \
    %D%/long_context.py \
    %D%/measure.py \
    %D%/mixture.py \
    %D%/peer.py \
    %D%/program.py \
    %D%/sass.py \
    %D%/save.py \
    %D%/scaling.py \
    %D%/speed.py \
    %D%/speed_peer.py \
    %D%/speedrun.py \
    %D%/speedrun_peer.py \
    %D%/squad_peer.py \
    %D%/tag_peer.py \
    %D%/throughput.py \
    %D%/vocabularies.py
