libbertmill_a_SOURCES += \
    %D%/gauges.c %D%/gauges.h \
    %D%/loss_scale.c %D%/loss_scale.h \
    %D%/optimizer.c %D%/optimizer.h \
    %D%/reducer.c %D%/reducer.h \
    %D%/schedule.c %D%/schedule.h
