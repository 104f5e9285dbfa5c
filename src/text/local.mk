libbertmill_a_SOURCES += \
    %D%/chunks.c %D%/chunks.h \
    %D%/data_sets.c %D%/data_sets.h \
    %D%/document_ids.c %D%/document_ids.h \
    %D%/documents.c %D%/documents.h \
    %D%/downloads.c %D%/downloads.h \
    %D%/layout.c %D%/layout.h \
    %D%/parquet_documents.c %D%/parquet_documents.h \
    %D%/sentences.c %D%/sentences.h \
    %D%/sources.c %D%/sources.h \
    %D%/texts.c %D%/texts.h \
    %D%/tokenize_lines.c %D%/tokenize_lines.h \
    %D%/vocab/lattice.c %D%/vocab/lattice.h \
    %D%/vocab/merges.c %D%/vocab/merges.h \
    %D%/vocab/substrings.c %D%/vocab/substrings.h \
    %D%/vocab/train_bpe.c \
    %D%/vocab/train_unigram.c \
    %D%/vocab/train_wordpiece.c \
    %D%/vocab/trainer.c %D%/vocab/trainer.h \
    %D%/vocab/training.c %D%/vocab/training.h \
    %D%/vocab/word_counts.c %D%/vocab/word_counts.h \
    %D%/worker_pool.c %D%/worker_pool.h
