libbertmill_a_SOURCES += \
    %D%/blocks.c %D%/blocks.h \
    %D%/checkpoint.c %D%/checkpoint.h \
    %D%/record.c %D%/record.h \
    %D%/snapshot.c %D%/snapshot.h
