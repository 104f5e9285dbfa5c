libbertmill_a_SOURCES += \
    %D%/checkpoint_name.c %D%/checkpoint_name.h \
    %D%/lease.c %D%/lease.h \
    %D%/run.c %D%/run.h \
    %D%/run_lock.c %D%/run_lock.h \
    %D%/status.c %D%/status.h \
    %D%/stopping.c %D%/stopping.h \
    %D%/tensorboard.c %D%/tensorboard.h
