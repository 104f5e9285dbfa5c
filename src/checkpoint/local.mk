libbertmill_a_SOURCES += \
    %D%/blocks.c %D%/blocks.h \
    %D%/checkpoint.c %D%/checkpoint.h \
    %D%/metadata.c %D%/metadata.h \
    %D%/model_info.h \
    %D%/run_config.h \
    %D%/snapshot.c %D%/snapshot.h \
    %D%/stored_mixture.c %D%/stored_mixture.h \
    %D%/train_state.h \
    %D%/tuning.c %D%/tuning.h
