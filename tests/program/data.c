/* From users' files to training, through the command line. */
#include "base/file.h"
#include "cuda_backend.h"
#include "program/runs.h"
#include "support/shard_files.h"
#include "support/sparse.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#define PREPARE "bertmill prepare --tokenizer \"$source/data/sample/vocab.txt\" "
#define TRAIN "pretrain --model model.json --lr 2e-3 --warmup 0 --schedule constant "

/* MPICH's launcher gives up on a large standard input, so there the ranks open it themselves. */
#ifdef OPEN_MPI
#define PREPARE_FROM_STDIN PREPARE "- --out 6.h5 <in/c"
#else
#define PREPARE_FROM_STDIN "sh -c 'exec \"$@\" <in/c' sh " PREPARE "- --out 6.h5"
#endif

/* 10 MB in paragraphs that all differ, and so more than two stretches. */
#define MAKE_LARGE_TEXT "for i in $(seq 1700); do sed \"s/river/$i/\" text.txt; done >large.txt\n"

START_TEST(the_corpus_is_the_same_on_any_number_of_ranks_and_threads)
{
    make_inputs();
    assert_status(0, MAKE_LARGE_TEXT
                  "mkdir in; gzip -1 <large.txt >in/c; mv large.txt in/a; : >in/b; cp text.txt in/d\n"
                  "set -e; " PREPARE "in --threads 1 --out 1.h5; " PREPARE "in --threads 5 --out 2.h5\n"
                  "ranks 3 " PREPARE "in --threads 2 --out 3.h5 2>log\n"
                  "ranks_and_last 1 \"" PREPARE "in --threads 1 --out 4.h5\" \"" PREPARE "in --threads 3 --out 4.h5\"\n"
                  "for i in 2 3 4; do cmp 1.h5 $i.h5; done; bertmill inspect 3.h5 --verify\n" PREPARE
                  "in/a --out 5.h5; ranks 2 " PREPARE_FROM_STDIN "; cmp 5.h5 6.h5");
    ck_assert_int_eq(count_occurrences(contents_of("log"), "wrote 3.h5 from"), 1);
    ck_assert_int_eq(count_occurrences(contents_of("log"), "assuming that"), 1);
}
END_TEST

START_TEST(a_bad_record_on_a_later_rank_ends_them_all_with_its_line)
{
    const char *make = "yes '{\"text\": \"The sea.\"}' | head -n 500000 | sed '490000s/}//' >text\n";
    struct outcome o = shell("%s ranks 3 " PREPARE "text --out out.h5", make);
    ck_assert_int_eq(o.status, 2);
    ck_assert_int_eq(count_occurrences(o.err, "text, line 490000: not valid JSON"), 1);
    assert_status(2, "ls out.h5*");

    o = shell("ranks 3 " PREPARE "text --skip-bad-records --holdout 0 --out out.h5");
    ck_assert_int_eq(o.status, 0);
    assert_contains(o.err, "text, line 490000");
    assert_contains(o.err, "499,999 documents");
    assert_contains(o.err, "skipped   1 bad record");
}
END_TEST

START_TEST(a_stray_blank_line_does_not_merge_documents)
{
    make_inputs();
    struct outcome o = shell("seq -f 'The river is %%g long. The stone is old.' 600 | sed '300s/.*//' >lines.txt\n"
                             "bertmill prepare lines.txt --tokenizer corpus.h5 --holdout 0 --out lines.h5");
    assert_contains(o.err, "599 documents");
}
END_TEST

START_TEST(documents_of_one_sentence_each_are_warned_of)
{
    struct outcome o =
        shell("printf 'The sea.\\n\\nA river.%s' >text; " PREPARE "text --holdout 0 --out c.h5", _i ? " A stone." : "");
    ck_assert_int_eq(o.status, 0);
    ck_assert_int_eq(count_occurrences(o.err, "every document is one sentence"), !_i);
}
END_TEST

START_TEST(tokenize_obeys_the_encoding_that_it_asks_for)
{
    const char *tokenize = "bertmill tokenize --tokenizer \"$source/data/sample/vocab.txt\"";
    assert_refused("--encoding", "printf 'caf\\351' | %s", tokenize);
    assert_status(0, "printf 'caf\\351' | %s --encoding LATIN1 >ids && printf café | %s | cmp - ids", tokenize,
                  tokenize);
}
END_TEST

START_TEST(a_killed_run_leaves_nothing_that_looks_complete)
{
    make_inputs();
    assert_status(0, MAKE_LARGE_TEXT
                  "cp corpus.h5 old.h5\n"
                  "for moment in 0.02 0.1 0.2 0.3; do timeout -s KILL $moment " PREPARE
                  "large.txt --out corpus.h5 --overwrite\n"
                  "    cmp -s corpus.h5 old.h5 || bertmill inspect corpus.h5 --verify || exit 1\n"
                  "    left=$(echo corpus.h5.*.partial)\n"
                  "    ! bertmill inspect \"$left\" || bertmill inspect \"$left\" --verify || exit 1\n"
                  "done; " PREPARE "large.txt --out corpus.h5 --overwrite && test \"$(ls corpus.h5*)\" = corpus.h5");
}
END_TEST

static void write_shards(void)
{
    static const int sizes[] = {0, 1, 7, 1000};
    struct error err;
    assert_ok(folder_create(scratch_path("shards"), &err), &err);
    for (int i = 0, first = 0; i < COUNT_OF(sizes); first += sizes[i++]) {
        struct buffer b = {0};
        numbered_shard_append(&b, first, sizes[i]);
        char *name = string_format("shards/%d", sizes[i]);
        assert_ok(file_replace(scratch_path(name), b.data, b.length, &err), &err);
        free(name);
        buffer_free(&b);
    }
}

/* tests/text/shards.c follows the samples one by one. Here, the tokens of every 14 steps must be the corpus's. */
START_TEST(three_epochs_of_uneven_shards_end_on_any_number_of_ranks)
{
    enum { SAMPLES = 1008, BATCH = 72, EPOCH_STEPS = SAMPLES / BATCH };
    make_inputs();
    write_shards();
    double corpus_tokens = 0;
    for (int i = 0; i < SAMPLES; i++)
        corpus_tokens += 12 + i % 13;

    static const int rank_counts[] = {1, 2, 3, 5};
    for (const int *ranks = rank_counts; ranks < rank_counts + COUNT_OF(rank_counts); ranks++) {
        char run[] = {(char)('0' + *ranks), '\0'};
        assert_status(0,
                      "ranks %s " PREPARE "shards --out %s.h5 && cmp 1.h5 %s.h5 && ranks %s bertmill " TRAIN
                      "--device cpu --data %s.h5 --seq-len 24 --batch %d --micro-batch 1 --steps %d --out %s",
                      run, run, run, run, run, BATCH, 3 * EPOCH_STEPS, run);
        assert_training_agrees(run, "1", FP32_TOLERANCE);
        struct series tokens = metric(run, "train", "tokens");
        double sums[3] = {0};
        for (int step = 0; step < tokens.count; step++)
            sums[step / EPOCH_STEPS] += tokens.values[step];
        ck_assert(sums[0] == corpus_tokens && sums[1] == corpus_tokens && sums[2] == corpus_tokens);
    }
}
END_TEST

/* The shard of one sample has no target at all, and most ranks get nothing of it. */
START_TEST(each_stage_may_have_its_own_corpus_however_small)
{
    make_inputs();
    write_shards();
    assert_status(0,
                  PREPARE
                  "shards/1 --out 1.h5 && " PREPARE "shards/7 --out 7.h5 && ranks 3 %s " TRAIN
                  "--data 1.h5,7.h5,corpus.h5 --seq-len 24,24,32 --batch 1,7,4 --steps 3 --whole-word --out run",
                  _i ? "bertmill-emulated" : "bertmill");
    struct series losses = metric("run", "train", "loss"), norms = metric("run", "train", "grad_norm");
    ck_assert_int_eq(losses.count, 9);
    for (int i = 0; i < losses.count; i++)
        ck_assert(losses.values[i] > 0 && norms.values[i] > 0);
    ck_assert_int_eq(metric("run", "eval", "step").count, 1);

    assert_refused("use --seq-len 19", "bertmill " TRAIN "--data 7.h5 --seq-len 16 --steps 1 --out short");
    static const char *const idle[] = {"--pack", "--whole-word", "--mask-rate 0.3"};
    for (int i = 0; i < COUNT_OF(idle); i++)
        assert_refused("masked", "bertmill " TRAIN "--data 7.h5 --seq-len 24 --steps 1 %s --out idle", idle[i]);
}
END_TEST

START_TEST(packed_and_ordered_samples_resume_and_agree_over_ranks)
{
    const char *train = _i ? "bertmill pretrain small.ini --device cpu --objective mlm+sop --whole-word"
                           : "bertmill pretrain small.ini --device cpu --pack --mask-rate 0.3";
    make_inputs();
    assert_status(
        0, "%s --out whole && ranks 3 %s --out three; %s --stop-at 11 --out broken; bertmill pretrain --out broken",
        train, train, train);
    assert_identical("broken", "whole");
    assert_agree("three", "whole", FP32_TOLERANCE);
}
END_TEST

START_TEST(a_run_that_learns_nothing_is_warned_of)
{
    make_inputs();
    struct outcome o = shell("bertmill " TRAIN "--device cpu --data corpus.h5 --seq-len 32 --batch 8 --steps 300 "
                             "--eval-every 150 --lr %s --out run",
                             _i ? "3e-3" : "1e-6");
    ck_assert_int_eq(o.status, 0);
    ck_assert_int_eq(count_occurrences(o.err, "word frequencies alone"), !_i);
}
END_TEST

START_TEST(inspect_counts_what_is_there_and_shows_samples)
{
    scratch_file("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n");
    scratch_file("text", "a\na a b\nb a a a a ?\n");
    struct outcome o = shell("bertmill prepare text --documents line --tokenizer vocab.txt --holdout 0 --out c.h5 && "
                             "bertmill inspect c.h5 --samples 2 --json");
    json_t *json = json_loads(o.out, 0, NULL),
           *lengths = json_pack("{si si si si}", "1-1", 1, "2-2", 0, "3-4", 1, "5-8", 1);
    ck_assert(number_of(json, "documents") == 3 && number_of(json, "tokens") == 10 &&
              number_of(json, "unk_rate") == 0.1);
    ck_assert(json_equal(json_object_get(json, "documents_by_length"), lengths));
    double loss = -(7 * log(8.0 / 17) + 2 * log(3.0 / 17) + log(2.0 / 17)) / 10;
    ck_assert_double_eq_tol(number_of(json, "frequency_loss"), loss, 1e-12);
    ck_assert_int_eq(json_array_size(json_object_get(json, "samples")), 2);
    json_decref(json);
    json_decref(lengths);

    o = shell("bertmill inspect c.h5 --samples 1 --objective mlm --pack");
    assert_contains(o.out, "sample 1: 14 tokens, 2 to predict\n[CLS] ");
    ck_assert(count_occurrences(o.out, "[SEP]") == 3 && count_occurrences(o.out, "|") == 2);
}
END_TEST

START_TEST(a_corpus_of_over_2_to_the_32_tokens_trains_in_little_memory)
{
    make_inputs();
    sparse_corpus_write(scratch_path("huge.h5"), 70000);
    struct outcome o =
        shell("bertmill " TRAIN "--device cpu --data huge.h5 --seq-len 32 --batch 4 --steps 30 --out run");
    assert_contains(o.err, "4,587,520,000 tokens to train on");
    struct series losses = metric("run", "train", "mlm_loss");
    ck_assert(losses.count == 30 && losses.values[29] < losses.values[0] / 2);

    json_t *json =
        json_loads(shell("bertmill bench --model model.json --device cpu --data huge.h5 --seq-len 32 --batch 4 "
                         "--steps 30 --json")
                       .out,
                   0, NULL);
    ck_assert_double_lt(number_of(json, "peak_memory_bytes"), 1.2e9);
    json_decref(json);
}
END_TEST

START_TEST(every_shared_file_prepares_with_no_option_and_trains)
{
    make_inputs();
    assert_status(0,
                  "data='%s'; set -e; sed -i 's/: 96/: 512/' model.json; count=0\n"
                  "for file in \"$data\"/text/*/* \"$data\"/shards/*; do rm -rf run c.h5; count=$((count + 1))\n"
                  "    bertmill prepare \"$file\" --tokenizer \"$data/vocab/bert-base-uncased.txt\" --out c.h5\n"
                  "    case $file in *512*) length=512 ;; *) length=128 ;; esac\n"
                  "    bertmill " TRAIN
                  "--device cpu --data c.h5 --seq-len $length --batch 2 --steps 2 --eval-samples 2 --out run\n"
                  "done; test $count -ge 14",
                  test_data_path(""));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("data");
    TCase *c = test_case(suite, "preparing");
    tcase_add_test(c, the_corpus_is_the_same_on_any_number_of_ranks_and_threads);
    tcase_add_test(c, a_bad_record_on_a_later_rank_ends_them_all_with_its_line);
    tcase_add_test(c, a_stray_blank_line_does_not_merge_documents);
    tcase_add_loop_test(c, documents_of_one_sentence_each_are_warned_of, 0, 2);
    tcase_add_test(c, tokenize_obeys_the_encoding_that_it_asks_for);
    tcase_add_test(c, a_killed_run_leaves_nothing_that_looks_complete);
    tcase_add_test(c, inspect_counts_what_is_there_and_shows_samples);
    c = test_case(suite, "training");
    tcase_add_test(c, three_epochs_of_uneven_shards_end_on_any_number_of_ranks);
    tcase_add_loop_test(c, each_stage_may_have_its_own_corpus_however_small, 0, cuda_backend() ? 2 : 1);
    if (!cuda_backend())
        test_skip("shards under the emulator", "this build has no CUDA toolkit");
    tcase_add_loop_test(c, packed_and_ordered_samples_resume_and_agree_over_ranks, 0, 2);
    tcase_add_loop_test(c, a_run_that_learns_nothing_is_warned_of, 0, 2);
    tcase_add_test(c, a_corpus_of_over_2_to_the_32_tokens_trains_in_little_memory);
    if (!test_data_path("shards"))
        test_skip("real text and shards", "BERTMILL_TEST_DATA is not set");
    else if (wants_long_tests("real text and shards"))
        tcase_add_test(c, every_shared_file_prepares_with_no_option_and_trains);
    return suite;
}
