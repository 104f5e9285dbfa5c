# Each target makes a test of seeded mutations, and a libFuzzer program that only tests/fuzz/run builds.
FUZZ_TESTS = %D%/text.test %D%/shards.test %D%/tokenizer.test %D%/settings.test %D%/tensors.test %D%/tasks.test \
    %D%/parquet.test %D%/embedding.test
check_PROGRAMS += $(FUZZ_TESTS)
TESTS += $(FUZZ_TESTS)
EXTRA_PROGRAMS = %D%/fuzz-text %D%/fuzz-shards %D%/fuzz-tokenizer %D%/fuzz-settings %D%/fuzz-tensors %D%/fuzz-tasks \
    %D%/fuzz-parquet %D%/fuzz-embedding
EXTRA_DIST += %D%/run

FUZZ_SHARED = %D%/target.c %D%/target.h
FUZZ_LIBS = src/cli/libcli.a $(TEST_LIBS)

%C%_text_test_SOURCES = %D%/text.c %D%/seeded.c $(FUZZ_SHARED)
%C%_text_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_text_SOURCES = %D%/text.c $(FUZZ_SHARED)
%C%_fuzz_text_LDADD = $(FUZZ_LIBS)
%C%_fuzz_text_LDFLAGS = -fsanitize=fuzzer

%C%_shards_test_SOURCES = %D%/shards.c %D%/seeded.c $(FUZZ_SHARED)
%C%_shards_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_shards_SOURCES = %D%/shards.c $(FUZZ_SHARED)
%C%_fuzz_shards_LDADD = $(FUZZ_LIBS)
%C%_fuzz_shards_LDFLAGS = -fsanitize=fuzzer

%C%_tokenizer_test_SOURCES = %D%/tokenizer.c %D%/seeded.c $(FUZZ_SHARED)
%C%_tokenizer_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_tokenizer_SOURCES = %D%/tokenizer.c $(FUZZ_SHARED)
%C%_fuzz_tokenizer_LDADD = $(FUZZ_LIBS)
%C%_fuzz_tokenizer_LDFLAGS = -fsanitize=fuzzer

%C%_settings_test_SOURCES = %D%/settings.c %D%/seeded.c $(FUZZ_SHARED)
%C%_settings_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_settings_SOURCES = %D%/settings.c $(FUZZ_SHARED)
%C%_fuzz_settings_LDADD = $(FUZZ_LIBS)
%C%_fuzz_settings_LDFLAGS = -fsanitize=fuzzer

%C%_tensors_test_SOURCES = %D%/tensors.c %D%/seeded.c $(FUZZ_SHARED)
%C%_tensors_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_tensors_SOURCES = %D%/tensors.c $(FUZZ_SHARED)
%C%_fuzz_tensors_LDADD = $(FUZZ_LIBS)
%C%_fuzz_tensors_LDFLAGS = -fsanitize=fuzzer

%C%_tasks_test_SOURCES = %D%/tasks.c %D%/seeded.c $(FUZZ_SHARED)
%C%_tasks_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_tasks_SOURCES = %D%/tasks.c $(FUZZ_SHARED)
%C%_fuzz_tasks_LDADD = $(FUZZ_LIBS)
%C%_fuzz_tasks_LDFLAGS = -fsanitize=fuzzer

%C%_parquet_test_SOURCES = %D%/parquet.c %D%/seeded.c $(FUZZ_SHARED)
%C%_parquet_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_parquet_SOURCES = %D%/parquet.c $(FUZZ_SHARED)
%C%_fuzz_parquet_LDADD = $(FUZZ_LIBS)
%C%_fuzz_parquet_LDFLAGS = -fsanitize=fuzzer

%C%_embedding_test_SOURCES = %D%/embedding.c %D%/seeded.c $(FUZZ_SHARED)
%C%_embedding_test_LDADD = $(FUZZ_LIBS)
%C%_fuzz_embedding_SOURCES = %D%/embedding.c $(FUZZ_SHARED)
%C%_fuzz_embedding_LDADD = $(FUZZ_LIBS)
%C%_fuzz_embedding_LDFLAGS = -fsanitize=fuzzer
