libbertmill_a_SOURCES += \
    %D%/claim.c %D%/claim.h \
    %D%/events.c %D%/events.h \
    %D%/lease.c %D%/lease.h \
    %D%/naming.c %D%/naming.h \
    %D%/run.c %D%/run.h \
    %D%/status.c %D%/status.h \
    %D%/stopping.c %D%/stopping.h
