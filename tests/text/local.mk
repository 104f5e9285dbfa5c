TEXT_TESTS = %D%/input.test %D%/tokenizer.test %D%/documents.test %D%/corpus.test %D%/splitting.test \
    %D%/shards.test %D%/vocab.test %D%/compressed.test %D%/whole_documents.test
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
