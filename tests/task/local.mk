# Tests of reading and scoring tasks, with no model.
TASK_TESTS = %D%/tables.test %D%/scores.test %D%/passages.test %D%/ranks.test %D%/parquet.test %D%/tagging.test \
    %D%/pairs.test %D%/text_stream.test
check_PROGRAMS += $(TASK_TESTS)
TESTS += $(TASK_TESTS)
TASK_SHARED = %D%/sets.c %D%/sets.h

%C%_tables_test_SOURCES = %D%/tables.c $(TASK_SHARED)
%C%_tables_test_LDADD = $(TEST_LIBS)
%C%_scores_test_SOURCES = %D%/scores.c $(TASK_SHARED)
%C%_scores_test_LDADD = $(TEST_LIBS)
%C%_passages_test_SOURCES = %D%/passages.c $(TASK_SHARED)
%C%_passages_test_LDADD = $(TEST_LIBS)
%C%_parquet_test_SOURCES = %D%/parquet.c $(TASK_SHARED)
%C%_parquet_test_LDADD = $(TEST_LIBS)
%C%_tagging_test_SOURCES = %D%/tagging.c $(TASK_SHARED)
%C%_tagging_test_LDADD = $(TEST_LIBS)
%C%_pairs_test_SOURCES = %D%/pairs.c $(TASK_SHARED)
%C%_pairs_test_LDADD = $(TEST_LIBS)
%C%_text_stream_test_SOURCES = %D%/text_stream.c $(TASK_SHARED)
%C%_text_stream_test_LDADD = $(TEST_LIBS)
%C%_ranks_test_SOURCES = %D%/ranks.c
%C%_ranks_test_LDADD = tests/program/libprogram.a $(TEST_LIBS)

check_PROGRAMS += tests/read-task
tests_read_task_SOURCES = %D%/read_task.c
tests_read_task_LDADD = $(CORE_LIBS)
tests_read_task_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=tokenizer_encode
%D%/ranks.log: tests/read-task$(EXEEXT)
