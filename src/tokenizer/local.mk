libbertmill_a_SOURCES += \
    %D%/added_tokens.c %D%/added_tokens.h \
    %D%/aligned_text.c %D%/aligned_text.h \
    %D%/bert_words.c %D%/bert_words.h \
    %D%/bpe.c %D%/bpe.h \
    %D%/byte_level.c %D%/byte_level.h \
    %D%/charsmap.c %D%/charsmap.h \
    %D%/encode.c \
    %D%/files/classes.c \
    %D%/files/config.c \
    %D%/files/config_tokens.c \
    %D%/files/export.c \
    %D%/files/files.h \
    %D%/files/json.c \
    %D%/files/load.c \
    %D%/files/post_processor.c \
    %D%/files/sentencepiece.c \
    %D%/files/vocab_files.c \
    %D%/normalizers.c %D%/normalizers.h \
    %D%/pattern.c %D%/pattern.h \
    %D%/pattern_syntax.c %D%/pattern_syntax.h \
    %D%/pipeline.h \
    %D%/pre_tokenizers.c %D%/pre_tokenizers.h \
    %D%/special_tokens.c \
    %D%/steps.c %D%/steps.h \
    %D%/subword.c %D%/subword.h \
    %D%/tokenizer.c %D%/tokenizer.h \
    %D%/trie.c %D%/trie.h \
    %D%/unicode.c %D%/unicode.h \
    %D%/unicode_forms.c %D%/unicode_forms.h \
    %D%/unicode_tables.h \
    %D%/unigram.c %D%/unigram.h \
    %D%/vocab.c %D%/vocab.h \
    %D%/word_cache.c %D%/word_cache.h \
    %D%/wordpiece.c %D%/wordpiece.h
