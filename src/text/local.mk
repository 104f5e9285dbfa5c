libbertmill_a_SOURCES += \
    %D%/bpe.c %D%/bpe.h \
    %D%/charsmap.c %D%/charsmap.h \
    %D%/chunks.c %D%/chunks.h \
    %D%/composing_bpe.c \
    %D%/crew.c %D%/crew.h \
    %D%/document_ids.c %D%/document_ids.h \
    %D%/documents.c %D%/documents.h \
    %D%/layout.c %D%/layout.h \
    %D%/merges.c %D%/merges.h \
    %D%/scheme.h \
    %D%/sentencepiece.c \
    %D%/sentences.c %D%/sentences.h \
    %D%/sources.c %D%/sources.h \
    %D%/texts.c %D%/texts.h \
    %D%/tokenize_lines.c %D%/tokenize_lines.h \
    %D%/tokenizer.c %D%/tokenizer.h \
    %D%/tokenizer_added.c \
    %D%/tokenizer_config.c \
    %D%/tokenizer_export.c \
    %D%/tokenizer_json.c \
    %D%/tokenizer_load.c \
    %D%/traced.h \
    %D%/unicode.c %D%/unicode.h \
    %D%/unicode_tables.h \
    %D%/unigram.c %D%/unigram.h \
    %D%/vocab.c %D%/vocab.h \
    %D%/vocab_training.c %D%/vocab_training.h \
    %D%/wikiextractor.c %D%/wikiextractor.h \
    %D%/word_counts.c %D%/word_counts.h \
    %D%/wordpiece.c %D%/wordpiece.h
