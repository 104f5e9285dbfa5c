/* finetune embed and bertmill embed, as users run them. tests/parity compares them with sentence-transformers. */
#include "cuda_backend.h"
#include "program/tasks.h"

#include "base/memory.h"
#include "base/random.h"

#include <stdlib.h>

enum { PAIRS = 96 };

/*
 * A partner names the same two things as its anchor. Many partners are copies, and rows have up to two hard negatives.
 * A scored pair's score depends on a word that only one of its texts has, so a model must be trained to rank them.
 */
static void make_pairs(void)
{
    static const char *const things[] = {"river", "stone", "wind", "water", "light", "ground"};
    struct buffer plain = {0}, scored = {0}, texts = {0};
    for (uint64_t row = 0; row < PAIRS; row++) {
        const char *a = things[random_below(random_at(1, row), 6)], *b = things[random_below(random_at(2, row), 6)];
        buffer_printf(&plain,
                      "{\"query\": \"%s%s is on the %s\", \"positive\": \"%s and %s\", \"negatives\": [%s%s]}\n",
                      row % 2 ? "At the end of the day the " : "", a, b, a, b, row % 3 ? "\"the day\"" : "",
                      row % 3 == 2 ? ", \"a long night\"" : "");
        bool kindred = random_below(random_at(3, row), 2);
        buffer_printf(&scored, "%s the %s %s,a %s %s,%d\n", row % 5 ? "on" : "one day", things[row % 6],
                      things[row / 6 % 6], kindred ? "small" : "long", things[row / 36], kindred);
        buffer_printf(&texts, "%.*s%s\n", (int)(row % 25), "At the end of the day the", a);
    }
    make_inputs();
    assert_status(0, "bertmill pretrain small.ini --device cpu --steps 2,1 --warmup 0 --out base");
    scratch_file("plain", plain.data);
    scratch_file("scored", scored.data);
    scratch_file("texts", texts.data);
    buffer_free(&plain);
    buffer_free(&scored);
    buffer_free(&texts);
}

static const char *const recipes[] = {"--train plain --dev plain --matryoshka 64,20", "--train scored --dev scored"};

#define EMBED "finetune embed --from base --lr 1e-3 --batch 20 --steps 14 --dropout 0.1 --threads 1 "

START_TEST(a_batch_agrees_on_any_ranks_and_micro_batch_and_resumes_to_the_bit)
{
    static const char *const layouts[][2] = {
        {"", "--micro-batch 1 --recompute"}, {"ranks 3", "--micro-batch 2"}, {"ranks 8", ""}};
    make_pairs();
    assert_status(0, "bertmill " EMBED "%s --device cpu --micro-batch 20 --out whole", recipes[_i]);
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        assert_status(0, "rm -rf other; %s bertmill " EMBED "%s --device cpu %s --out other", layouts[i][0],
                      recipes[_i], layouts[i][1]);
        assert_training_agrees("other", "whole", FP32_TOLERANCE);
    }
    assert_status(75, "ranks 8 bertmill " EMBED "%s --device cpu --stop-at 5 --out broken", recipes[_i]);
    assert_status(0, "rm -r base; ranks 8 bertmill finetune embed --out broken");
    assert_identical("broken", "other");
}
END_TEST

START_TEST(a_batch_agrees_on_the_emulator_and_resumes_to_the_bit)
{
    static const struct {
        const char *ranks, *options;
        double tolerance;
    } layouts[] = {
        {"", "--precision bf16", BF16_TOLERANCE},
        {"ranks 3", "--precision fp16 --micro-batch 1", BF16_TOLERANCE},
        {"", "--precision fp32 --micro-batch 2", FP32_TOLERANCE},
        {"ranks 8", "--precision fp32", FP32_TOLERANCE},
        {"ranks 3", "--precision fp32 --micro-batch 1", FP32_TOLERANCE},
    };
    make_pairs();
    assert_status(0, "bertmill " EMBED "%s --device cpu --eval-every 0 --out whole", recipes[_i]);
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        assert_status(0,
                      "rm -rf other; %s bertmill-emulated finetune embed whole/recipe.ini --device cuda --no-autotune "
                      "%s --out other",
                      layouts[i].ranks, layouts[i].options);
        assert_training_agrees("other", "whole", layouts[i].tolerance);
    }
    assert_status(75, "ranks 3 bertmill-emulated finetune embed other/recipe.ini --stop-at 5 --out broken");
    assert_status(0, "ranks 3 bertmill-emulated finetune embed --stop-at 0 --out broken");
    assert_identical("broken", "other");
}
END_TEST

START_TEST(a_rank_without_pairs_and_an_abandoned_step_hang_nothing)
{
    make_pairs();
    assert_status(0, "bertmill " EMBED "%s --device cpu --batch 2 --pooling cls --out one", recipes[_i]);
    assert_status(0, "ranks 3 bertmill " EMBED "%s --device cpu --batch 2 --pooling cls --skip-steps 14 --out three",
                  recipes[_i]);
    ck_assert_double_eq_tol(metric("three", "train", "loss").values[2], metric("one", "train", "loss").values[2], 1e-3);
    assert_fails(75, "was abandoned",
                 "ranks 2 env CLOCK_TICK_US=10000" PRELOADED "bertmill " EMBED
                 "%s --device cpu --batch 40000 --micro-batch 1 --time-limit 40s --out late",
                 recipes[_i]);
}
END_TEST

START_TEST(pairs_are_learned_and_the_export_scores_the_same)
{
    const char *score = _i ? "spearman" : "mrr";
    make_pairs();
    const char *data = _i ? "scored" : "plain";
    double before = number_in(shell("bertmill evaluate base --data %s --pooling mean --json", data).out, score);
    assert_status(0, "bertmill " EMBED "%s --device cpu --steps 120 --out run && bertmill export run --out model",
                  recipes[_i]);
    double after = number_in(contents_of("run/results.json"), score);
    ck_assert_double_gt(after, before + 5);
    ck_assert_double_eq_tol(number_in(shell("bertmill evaluate model --data %s --json", data).out, score), after, 1e-3);
    ck_assert_int_eq(count_occurrences(contents_of("run/predictions.json"), "\"similarity\""), PAIRS);
    ck_assert_double_eq_tol(number_in(shell("bertmill predict model --text wind --second-text Wind").out, "similarity"),
                            1, 1e-5);
}
END_TEST

/* Returns the largest difference between the numbers of two .npy files, whose headers must be equal. */
static double largest_difference(const char *a, const char *b)
{
    assert_status(0, "cmp -n 128 %s %s && test $(wc -c <%s) = $(wc -c <%s)", a, b, a, b);
    return strtod(shell("for f in %s %s; do od -v -An -w4 -j128 -tf4 $f >$f.txt; done; paste %s.txt %s.txt | "
                        "awk '{d = $1 - $2; d = d < 0 ? -d : d; if (d > m) m = d} END {print m + 0}'",
                        a, b, a, b)
                      .out,
                  NULL);
}

START_TEST(any_number_of_ranks_writes_the_same_rows_in_order)
{
    make_pairs();
    assert_status(0,
                  "for i in $(seq 90); do cat texts; done >many; bertmill embed base many --device cpu --out one.npy");
    assert_status(0, "head -c 128 one.npy | grep -aq '(8640, 64)' && test $(wc -c <one.npy) = $((128 + 8640 * 256))");
    /* MPICH's launcher cannot pass on so much standard input, so a shell within each rank opens the file. */
    assert_status(0, "ranks 3 sh -c 'exec bertmill embed base - --device cpu --out three.npy <many'");
    ck_assert_double_lt(largest_difference("one.npy", "three.npy"), 1e-5);
    assert_status(
        0, "head -n 2 texts >two; bertmill embed base two --out a.npy && ranks 8 bertmill embed base two --out b.npy");
    ck_assert_double_lt(largest_difference("a.npy", "b.npy"), 1e-5);
    if (!cuda_backend())
        return;
    assert_status(0, "ranks 2 bertmill-emulated embed base two --device cuda --precision bf16 --out c.npy");
    ck_assert_double_lt(largest_difference("a.npy", "c.npy"), 0.05);
}
END_TEST

START_TEST(bad_input_is_refused_and_leaves_no_file)
{
    static const char *const commands[][2] = {
        {"embed base texts --out texts", "not the input"},
        {"embed base texts --out plain", "is there already"},
        {"embed base set --out set/train.txt --overwrite", "may be part of the input"},
        {"embed base empty --out v.npy", "has no rows"},
        {"embed base late --out v.npy", "line 40001: its \"text\" is missing"},
        {"embed base texts --dimensions 65 --out v.npy", "vectors have 64"},
        {"embed base texts --prompt query --out v.npy", "no prompt named \"query\""},
        {EMBED "--train plain --dev plain --matryoshka 128 --out run", "from 2 to the model's width, 64"},
        {EMBED "--train scored --dev scored --batch 1 --out run", "nothing to be compared with"},
        {EMBED "--train texts --dev plain --out run", "has only one column"},
        {"finetune classify --from base --train scored --dev scored --pooling cls --out run",
         "does not apply to classify"},
    };
    make_pairs();
    assert_status(
        0,
        ": >empty; { yes '{\"text\": \"the wind is on the water\"}' | head -n 40000; echo '{\"text\": null}'; } >late");
    assert_status(0, "mkdir set && cp texts set/train.txt");
    for (int i = 0; i < COUNT_OF(commands); i++)
        assert_refused(commands[i][1], "bertmill %s", commands[i][0]);
    assert_status(0, "! ls | grep -q v.npy");
    assert_fails(3, "diverged", "bertmill " EMBED "%s --lr 1e30 --clip 0 --out wild", recipes[0]);
}
END_TEST

START_TEST(the_model_cards_recipe_keeps_the_space_after_a_prefix)
{
    make_pairs();
    assert_status(0, "bertmill " EMBED "--train plain --dev plain --device cpu --query-prefix 'query: ' --out run && "
                     "bertmill export run --out model");
    assert_contains(contents_of("model/README.md"), "\nquery-prefix      = \"query: \"\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("embedding");
    TCase *c = test_case(suite, "embedding");
    tcase_add_loop_test(c, pairs_are_learned_and_the_export_scores_the_same, 0, COUNT_OF(recipes));
    tcase_add_loop_test(c, a_batch_agrees_on_any_ranks_and_micro_batch_and_resumes_to_the_bit, 0, COUNT_OF(recipes));
    tcase_add_loop_test(c, a_rank_without_pairs_and_an_abandoned_step_hang_nothing, 0, COUNT_OF(recipes));
    tcase_add_test(c, any_number_of_ranks_writes_the_same_rows_in_order);
    tcase_add_test(c, bad_input_is_refused_and_leaves_no_file);
    tcase_add_test(c, the_model_cards_recipe_keeps_the_space_after_a_prefix);
    if (!cuda_backend())
        test_skip("embedding models on the emulator", "this build has no CUDA toolkit");
    else if (wants_long_tests("embedding models on the emulator"))
        tcase_add_loop_test(test_case(suite, "emulated"), a_batch_agrees_on_the_emulator_and_resumes_to_the_bit, 0,
                            COUNT_OF(recipes));
    return suite;
}
