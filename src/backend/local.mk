libbertmill_a_SOURCES += \
    %D%/backend.h \
    %D%/dropout.h \
    %D%/gemm_tuning.h \
    %D%/losses.h \
    %D%/muon.h \
    %D%/ops.h \
    %D%/pooling.h \
    %D%/ranking.h \
    %D%/rotary.h \
    %D%/sampling.h \
    %D%/transfer.h \
    %D%/update.h
