libbertmill_a_SOURCES += \
    %D%/bpe.c %D%/bpe.h \
    %D%/charsmap.c %D%/charsmap.h \
    %D%/composing_bpe.c \
    %D%/sentencepiece.c \
    %D%/tokenizer.c %D%/tokenizer.h \
    %D%/tokenizer_added.c \
    %D%/tokenizer_config.c \
    %D%/tokenizer_export.c \
    %D%/tokenizer_json.c \
    %D%/tokenizer_load.c \
    %D%/tokenizer_model.h \
    %D%/traced.h \
    %D%/unicode.c %D%/unicode.h \
    %D%/unicode_tables.h \
    %D%/unigram.c %D%/unigram.h \
    %D%/vocab.c %D%/vocab.h \
    %D%/wordpiece.c %D%/wordpiece.h
