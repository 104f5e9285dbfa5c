libbertmill_a_SOURCES += \
    %D%/export.c %D%/export.h \
    %D%/export_folder.c %D%/export_folder.h \
    %D%/extend.c %D%/extend.h \
    %D%/inherited.c %D%/inherited.h \
    %D%/origin.c %D%/origin.h \
    %D%/source.c %D%/source.h
