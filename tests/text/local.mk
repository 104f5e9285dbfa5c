TEXT_TESTS = %D%/input.test %D%/tokenizer.test %D%/documents.test %D%/corpus.test %D%/splitting.test \
    %D%/shards.test %D%/vocab.test %D%/compressed.test %D%/whole_documents.test %D%/parquet.test %D%/data_sets.test
check_PROGRAMS += $(TEXT_TESTS)
TESTS += $(TEXT_TESTS)

%C%_input_test_SOURCES = %D%/input.c
%C%_input_test_LDADD = $(TEST_LIBS)
%C%_tokenizer_test_SOURCES = %D%/tokenizer.c
%C%_tokenizer_test_LDADD = $(TEST_LIBS)
%C%_documents_test_SOURCES = %D%/documents.c
%C%_documents_test_LDADD = $(TEST_LIBS)
%C%_corpus_test_SOURCES = %D%/corpus.c
%C%_corpus_test_LDADD = $(TEST_LIBS)
%C%_splitting_test_SOURCES = %D%/splitting.c
%C%_splitting_test_LDADD = $(TEST_LIBS)
%C%_shards_test_SOURCES = %D%/shards.c
%C%_shards_test_LDADD = $(TEST_LIBS)
%C%_vocab_test_SOURCES = %D%/vocab.c
%C%_vocab_test_LDADD = $(TEST_LIBS)
%C%_compressed_test_SOURCES = %D%/compressed.c
%C%_compressed_test_LDADD = $(TEST_LIBS)
%C%_whole_documents_test_SOURCES = %D%/whole_documents.c
%C%_whole_documents_test_LDADD = $(TEST_LIBS)
%C%_parquet_test_SOURCES = %D%/parquet.c
%C%_parquet_test_LDADD = $(TEST_LIBS)
%C%_data_sets_test_SOURCES = %D%/data_sets.c
%C%_data_sets_test_LDADD = $(TEST_LIBS)

EXTRA_DIST += \
    %D%/parquet/brotli.parquet \
    %D%/parquet/checksums.parquet \
    %D%/parquet/deltas.parquet \
    %D%/parquet/dictionary.parquet \
    %D%/parquet/empty.parquet \
    %D%/parquet/gzip.parquet \
    %D%/parquet/indexed.parquet \
    %D%/parquet/lz4.parquet \
    %D%/parquet/plain.parquet \
    %D%/parquet/prefixes.parquet \
    %D%/parquet/questions.parquet \
    %D%/parquet/reviews.parquet \
    %D%/parquet/rows.jsonl \
    %D%/parquet/write_samples.py \
    %D%/parquet/zstd.parquet
