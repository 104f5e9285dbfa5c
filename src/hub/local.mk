libbertmill_a_SOURCES += \
    %D%/export.c %D%/export.h \
    %D%/export_folder.c %D%/export_folder.h \
    %D%/extend.c %D%/extend.h \
    %D%/inherited.c %D%/inherited.h \
    %D%/merge.c %D%/merge.h \
    %D%/mergeable.c %D%/mergeable.h \
    %D%/model_file.c %D%/model_file.h \
    %D%/pretrained.c %D%/pretrained.h \
    %D%/resize.c %D%/resize.h \
    %D%/sentence_transformers.c %D%/sentence_transformers.h \
    %D%/resume_point.c %D%/resume_point.h
