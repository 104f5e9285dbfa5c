libbertmill_a_SOURCES += \
    %D%/answers.c %D%/answers.h \
    %D%/classify.c \
    %D%/columns.c %D%/columns.h \
    %D%/cutoff.c %D%/cutoff.h \
    %D%/fill_mask.c \
    %D%/header.c \
    %D%/label_cells.c %D%/label_cells.h \
    %D%/label_scores.c %D%/label_scores.h \
    %D%/labels.c %D%/labels.h \
    %D%/names.c %D%/names.h \
    %D%/problem.c %D%/problem.h \
    %D%/questions.c %D%/questions.h \
    %D%/record.c \
    %D%/record_file.c \
    %D%/separator.c \
    %D%/squad.c \
    %D%/squad_file.c \
    %D%/table.c %D%/table.h \
    %D%/task.c %D%/task.h \
    %D%/unlabelled.c %D%/unlabelled.h
