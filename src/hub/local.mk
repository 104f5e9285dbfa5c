libbertmill_a_SOURCES += \
    %D%/export.c %D%/export.h \
    %D%/export_folder.c %D%/export_folder.h \
    %D%/extend.c %D%/extend.h \
    %D%/inherited.c %D%/inherited.h \
    %D%/pretrained.c %D%/pretrained.h \
    %D%/resize.c %D%/resize.h \
    %D%/resume_point.c %D%/resume_point.h
