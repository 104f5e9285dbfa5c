libbertmill_a_SOURCES += \
    %D%/answers.c %D%/answers.h \
    %D%/confusion.h \
    %D%/correlation.c %D%/correlation.h \
    %D%/files.c %D%/files.h \
    %D%/questions.c %D%/questions.h \
    %D%/task.c %D%/task.h \
    %D%/tasks.c %D%/tasks.h \
    %D%/text_queue.c %D%/text_queue.h \
    %D%/threshold.c %D%/threshold.h \
    %D%/classify/classify.c \
    %D%/classify/label_scores.c %D%/classify/label_scores.h \
    %D%/classify/labels.c %D%/classify/labels.h \
    %D%/classify/problem.c %D%/classify/problem.h \
    %D%/classify/unlabelled.c %D%/classify/unlabelled.h \
    %D%/embed/column_summary.c \
    %D%/embed/column_summary.h \
    %D%/embed/embed.c \
    %D%/embed/embedder.c %D%/embed/embedder.h \
    %D%/embed/pair_columns.c %D%/embed/pair_columns.h \
    %D%/embed/pair_picker.c %D%/embed/pair_picker.h \
    %D%/embed/pair_scores.c %D%/embed/pair_scores.h \
    %D%/embed/score_column.c %D%/embed/score_column.h \
    %D%/embed/vector_file.c %D%/embed/vector_file.h \
    %D%/fill_mask/fill_mask.c \
    %D%/record/record.c \
    %D%/record/record_file.c %D%/record/record_file.h \
    %D%/squad/squad.c \
    %D%/squad/squad_file.c %D%/squad/squad_file.h \
    %D%/table/block_texts.c \
    %D%/table/block_texts.h \
    %D%/table/columns.c %D%/table/columns.h \
    %D%/table/header.c \
    %D%/table/label_cells.c %D%/table/label_cells.h \
    %D%/table/names.c %D%/table/names.h \
    %D%/table/parquet_table.c \
    %D%/table/separator.c \
    %D%/table/settings.c %D%/table/settings.h \
    %D%/table/table.c %D%/table/table.h \
    %D%/table/text_stream.c %D%/table/text_stream.h \
    %D%/tag/conll.c %D%/tag/conll.h \
    %D%/tag/conll_rows.c %D%/tag/conll_rows.h \
    %D%/tag/sentences.c %D%/tag/sentences.h \
    %D%/tag/tag.c \
    %D%/tag/tag_fields.h \
    %D%/tag/tag_file.c %D%/tag/tag_file.h \
    %D%/tag/tag_labels.c %D%/tag/tag_labels.h \
    %D%/tag/tag_records.c %D%/tag/tag_records.h \
    %D%/tag/tag_scheme.c %D%/tag/tag_scheme.h \
    %D%/tag/tag_scores.c %D%/tag/tag_scores.h \
    %D%/tag/tag_windows.c %D%/tag/tag_windows.h
