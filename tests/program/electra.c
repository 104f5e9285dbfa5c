/* ELECTRA's objective, with several encoders. tests/parity compares what it computes with transformers. */
#include "cuda_backend.h"
#include "program/tasks.h"

#define ELECTRA PRETRAIN " --objective electra"

static const char *const encoders[] = {
    "{" SIZES "}",
    "{\"model_type\": \"funnel\", \"block_sizes\": [1, 1], \"num_decoder_layers\": 1, \"d_model\": 64, \"n_head\": 2,"
    " \"d_head\": 32, \"d_inner\": 128}",
    "{\"model_type\": \"modernbert\", \"local_attention\": 12, " SIZES "}",
};

static double last_of(const char *run, const char *kind, const char *field)
{
    struct series s = metric(run, kind, field);
    return s.values[s.count - 1];
}

static void assert_same_draws(const char *run, const char *reference)
{
    struct series found = metric(run, "train", "replaced"), wanted = metric(reference, "train", "replaced");
    for (int step = 0; step < 10; step++)
        ck_assert_double_eq(found.values[step], wanted.values[step]);
}

START_TEST(a_run_is_the_same_however_it_is_laid_out_or_broken)
{
    make_inputs();
    scratch_file("model.json", encoders[_i]);
    assert_status(0, ELECTRA " --out whole");
    assert_status(75, ELECTRA " --stop-at 7 --out broken");
    assert_status(0, "bertmill pretrain --out broken");
    assert_identical("broken", "whole");

    assert_status(0, "ranks 3 " ELECTRA " --micro-batch 2 --out three");
    assert_agree("three", "whole", FP32_TOLERANCE);
    assert_same_draws("three", "whole");

    assert_status(0, ELECTRA " --recompute --out again");
    assert_training_agrees("again", "whole", 0);
    assert_status(0, "bertmill export whole --out a && bertmill export again --out b && same_model a b");
}
END_TEST

START_TEST(both_losses_are_logged_and_evaluate_repeats_them)
{
    make_inputs();
    struct outcome o = shell(ELECTRA " --out run");
    assert_contains(o.err, "(generator ");
    assert_contains(o.err, "where the base rate gives");
    ck_assert_double_eq_tol(last_of("run", "train", "loss"),
                            last_of("run", "train", "mlm_loss") + 50 * last_of("run", "train", "discriminator_loss"),
                            1e-6);
    /* The untrained generator never samples the right token, so every masked token is replaced. */
    struct series replaced = metric("run", "train", "replaced");
    ck_assert(replaced.values[0] > 13 && replaced.values[0] < 17);
    ck_assert_double_gt(last_of("run", "train", "discriminator_accuracy"), 75);

    double logged = last_of("run", "eval", "discriminator_loss");
    o = shell("bertmill evaluate run --data corpus.h5 --eval-samples 9 --device cpu --json");
    ck_assert_double_eq_tol(number_in(o.out, "discriminator_loss"), logged, 1e-5);
}
END_TEST

START_TEST(the_discriminator_fine_tunes_without_its_generator)
{
    make_tasks();
    scratch_file("model.json", encoders[_i]);
    assert_status(0, ELECTRA " --steps 2,1 --warmup 0 --out model");
    struct outcome o = shell(FINETUNE " --from model --epochs 6 --out tuned --json", "classify", "single", "single");
    ck_assert_double_ge(number_in(o.out, "accuracy"), 95);
    assert_status(0, "bertmill inspect tuned --json >facts && ! grep generator facts");
    assert_status(
        0, "bertmill export model --out folder && ! grep -a generator folder/config.json folder/model.safetensors");
}
END_TEST

START_TEST(a_generator_is_kept_by_from_and_by_a_longer_stage)
{
    make_inputs();
    assert_status(0, ELECTRA " --generator-size 0.5 --out first");
    struct outcome o =
        shell(PRETRAIN " --from first --seq-len 96,200 --window 0,400 --steps 1,1 --lr 0 --warmup 0 --out next");
    assert_contains(o.err, "which has a width of 32");
    ck_assert_ptr_null(strstr(o.err, "newly initialized"));
    struct series loss = metric("next", "eval", "mlm_loss");
    ck_assert_double_eq_tol(loss.values[0], last_of("first", "eval", "mlm_loss"), 1e-5);
    ck_assert_double_eq_tol(loss.values[1], loss.values[0], 0.3);

    assert_contains(shell(PRETRAIN " --from first --objective mlm --steps 1,1 --warmup 0 --out words").err,
                    "no MLM head, so that is newly initialized");
    assert_contains(shell(ELECTRA " --from words --steps 1,1 --warmup 0 --out back").err,
                    "no generator, so that is newly initialized");
}
END_TEST

START_TEST(a_run_forks_extends_and_is_timed)
{
    make_inputs();
    scratch_file("model.json", encoders[_i]);
    assert_status(0, ELECTRA " --out run");
    assert_status(0, "bertmill pretrain --fork run:%d --out fork", STAGE_1_STEPS);
    ck_assert_double_eq(last_of("fork", "eval", "loss"), last_of("run", "eval", "loss"));

    assert_status(0, "bertmill extend run --seq-len 600 --out long.h5");
    struct outcome o = shell("bertmill evaluate long.h5 --data corpus.h5 --eval-samples 9 --device cpu --json");
    ck_assert_double_eq_tol(number_in(o.out, "discriminator_loss"), last_of("run", "eval", "discriminator_loss"), 1e-5);
    /* The generator's loss, which includes the sampling, and the discriminator's. */
    o = shell("bertmill bench small.ini --objective electra --steps 2 --warmup 0 --device cpu --json");
    assert_contains(o.out, "\"cross_entropy\"");
    assert_contains(o.out, "\"task_loss\"");
}
END_TEST

START_TEST(a_head_that_was_never_trained_is_announced)
{
    make_inputs();
    scratch_file("model.json", encoders[1]);
    assert_status(0, PRETRAIN " --steps 1,1 --warmup 0 --out words");
    assert_contains(shell(ELECTRA " --from words --steps 1,1 --warmup 0 --out next").err,
                    "no head for replaced tokens");
}
END_TEST

static const struct {
    const char *command, *message;
} refusals[] = {
    {PRETRAIN " --generator-size 0.5 --out new", "is for --objective electra"},
    {PRETRAIN " --generator-size 0.5 --from run:1 --out new", "a generator of width 16, which cannot change"},
    {PRETRAIN " --generator-size 0.5 --out run", "a generator of width 16, which cannot change"},
    {PRETRAIN " --objective mlm --allow-change objective --out run", "the objective must be electra"},
    {PRETRAIN " --model electra-small --objective mlm+nsp --out new", "no NSP or SOP head"},
    {"bertmill predict run:1 --text '[MASK]'", "no MLM head"},
};

START_TEST(what_does_not_go_with_a_generator_is_refused)
{
    make_inputs();
    assert_status(75, ELECTRA " --stop-at 1 --out run");
    for (int i = 0; i < COUNT_OF(refusals); i++)
        assert_refused(refusals[i].message, "%s", refusals[i].command);
    assert_status(0, "test ! -e new");
}
END_TEST

START_TEST(the_recipes_are_planned)
{
    static const char *const recipes[] = {"electra-small", "electra-base", "funnel-b4-4-4", "funnel-b6-6-6"};
    for (int i = 0; i < COUNT_OF(recipes); i++)
        ck_assert_double_gt(number_in(shell("bertmill plan %s --json", recipes[i]).out, "hours"), 1);
}
END_TEST

#define SHORT " --steps 12,1 --batch 6,1 --eval-samples 2 --eval-every 0"

START_TEST(the_emulator_draws_and_learns_as_the_cpu_does)
{
    make_inputs();
    scratch_file("model.json", encoders[_i]);
    assert_status(0, ELECTRA SHORT " --out cpu");
    assert_status(0, "ranks 2 bertmill-emulated pretrain cpu/recipe.ini --device cuda --precision fp32 --out fp32");
    assert_agree("fp32", "cpu", FP32_TOLERANCE);
    assert_same_draws("fp32", "cpu");

    const char *gpu = "bertmill-emulated pretrain cpu/recipe.ini --device cuda --precision",
               *half = _i ? "bf16" : "fp16";
    assert_status(0, "%s %s --out half", gpu, half);
    assert_agree("half", "cpu", BF16_TOLERANCE);
    assert_status(75, "%s %s --stop-at 5 --out broken", gpu, half);
    assert_status(0, "bertmill-emulated pretrain --out broken");
    assert_identical("broken", "half");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("electra");
    TCase *c = test_case(suite, "electra");
    int encoder_count = wants_long_tests("ELECTRA's other encoders on several ranks") ? COUNT_OF(encoders) : 1;
    tcase_add_loop_test(c, a_run_is_the_same_however_it_is_laid_out_or_broken, 0, encoder_count);
    tcase_add_test(c, both_losses_are_logged_and_evaluate_repeats_them);
    tcase_add_loop_test(c, the_discriminator_fine_tunes_without_its_generator, 0, 2);
    tcase_add_test(c, a_generator_is_kept_by_from_and_by_a_longer_stage);
    tcase_add_loop_test(c, a_run_forks_extends_and_is_timed, 0, 2);
    tcase_add_test(c, a_head_that_was_never_trained_is_announced);
    tcase_add_test(c, what_does_not_go_with_a_generator_is_refused);
    tcase_add_test(c, the_recipes_are_planned);
    if (!cuda_backend())
        test_skip("ELECTRA on the emulator", "this build has no CUDA toolkit");
    else if (wants_long_tests("ELECTRA on the emulator"))
        tcase_add_loop_test(test_case(suite, "emulated"), the_emulator_draws_and_learns_as_the_cpu_does, 0, 2);
    return suite;
}
