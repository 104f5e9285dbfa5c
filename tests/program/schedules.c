/* What changes from step to step and from stage to stage: the learning rate, the batch, the masks and the model. */
#include "program/modern_runs.h"

#include "data/batch_ramp.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *options, *rates;
} courses[] = {
    {"--steps 8 --lr 8e-4 --schedule wsd --warmup 2 --decay 50%", "4e-4 8e-4 8e-4 8e-4 6e-4 4e-4 2e-4 0"},
    {"--steps 4 --lr 8e-4 --schedule linear --warmup 0 --min-lr 4e-4", "7e-4 6e-4 5e-4 4e-4"},
    /* The default warm-up gives way to a decay of the whole stage. */
    {"--steps 4 --lr 8e-4 --schedule wsd --decay 4", "6e-4 4e-4 2e-4 0"},
    /* Only the first stage warms up. */
    {"--steps 12,12,2 --lr 6e-4 --schedule constant,constant,wsd --decay 100%",
     "5e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 "
     "6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 3e-4 0"},
    /* A stage whose rate jumps up warms up again. */
    {"--steps 1,12 --lr 1e-4,6e-4 --schedule constant,constant",
     "1e-4 5e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4"},
    /* So does every stage under a single constant schedule, as in release 0.1.0. */
    {"--steps 1,12 --lr 6e-4 --schedule constant", "6e-4 5e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4 6e-4"},
    /* Ettin's three stages. */
    {"--steps 1,4,4 --lr 8e-4,8e-4,4e-4 --min-lr 0,4e-4,1.6e-5 --schedule constant,wsd,wsd --decay 100% "
     "--decay-shape sqrt",
     "8e-4 6e-4 5.171573e-4 4.535898e-4 4e-4 2.08e-4 1.284710e-4 6.744624e-5 1.6e-5"},
};

START_TEST(the_rates_of_a_run_follow_its_options)
{
    make_modern_inputs();
    assert_status(0, SMALL "%s --out run", courses[_i].options);
    assert_course("run", "lr", courses[_i].rates);
}
END_TEST

static const struct {
    const char *options, *message;
} refusals[] = {
    {"--steps 8 --decay 2", "--decay 2 would be ignored under --schedule linear"},
    {"--steps 8 --decay-shape sqrt", "--decay-shape sqrt would be ignored under --schedule linear"},
    {"--steps 8 --schedule constant --min-lr 1e-5", "--min-lr 1e-5 would be ignored under --schedule constant"},
    {"--steps 8 --schedule constant,wsd --decay 2,4", "--decay 2 would be ignored in stage 1"},
    {"--steps 8 --schedule wsd --decay 9", "--decay 9 is longer than --steps 8"},
    {"--steps 8 --schedule constant,wsd --warmup 2 --decay 100%", "stage 2: --warmup 2 and --decay 100% together"},
    {"--steps 8 --lr 1e-4 --min-lr 1e-3", "--min-lr 1e-3 is above --lr 1e-4"},
    {"--steps 8 --rope-theta 0.5", "--rope-theta 0.5 is below 1"},
    {"--steps 8 --rope-theta 10000 --model model.json", "a bert has no rotary positions"},
    {"--steps 8,8 --mask-rate 0.3,0.2,0.1", "--mask-rate has 3 values and --steps has 2"},
    {"", "--steps N is missing"},
    {"--steps 8 --tokens 1M", "--steps 8 and --tokens 1M both give the length of stage 1"},
    {"--steps 8,auto", "--steps and --tokens are both auto for stage 2"},
    {"--tokens 40", "--tokens 40 is under half of stage 1's first step"},
    {"--tokens 0.5", "give a whole number of tokens"},
    {"--steps 8,8 --weight-decay 0.1,0.01", "--weight-decay has one value for all stages"},
    {"--steps 8,8,8 --mix 0.9,0.1", "+ separates the corpora or weights of one stage"},
    {"--tokens 900T", "--tokens 900T makes over 1,000,000,000 steps"},
    {"--tokens 1M --warmup 2M", "--warmup 2M is longer than --tokens 1M, which is "},
    {"--tokens 1M --schedule wsd --decay 2M", "--decay 2M is longer than --tokens 1M"},
    {"--tokens 1M --schedule wsd --warmup 0.5M --decay 0.6M", "--warmup 0.5M and --decay 0.6M together"},
    {"--tokens 1M --batch-ramp 2M", "--batch-ramp 2M is longer than --tokens 1M"},
    {"--steps 8 --warmup 2k", "write 2000 for steps, or 0.002M for tokens"},
    {"--steps 8 --batch-ramp 9", "--batch-ramp 9 is longer than --steps 8"},
    {"--steps 8 --start-batch 2", "--start-batch 2 would be ignored without a ramp"},
    {"--steps 8 --batch-ramp 4,0 --start-batch 2,3", "--start-batch 3 would be ignored in stage 2"},
    {"--steps 8 --batch-ramp 4 --start-batch 7", "--start-batch 7 is above --batch 6"},
};

START_TEST(contradictions_are_refused_by_name)
{
    make_modern_inputs();
    for (int i = 0; i < COUNT_OF(refusals); i++)
        assert_refused(refusals[i].message, SMALL "%s --out run", refusals[i].options);
    assert_refused("must first go through bertmill prepare",
                   "bertmill pretrain --model modern.json --data text.txt --steps 8 --out run");
}
END_TEST

START_TEST(fine_tuning_takes_wsd_but_no_lengths_in_tokens)
{
    assert_status(0, "cp -R \"$source/tests/released/0.1.0/.\" . && chmod -R u+w .");
    const char *run = "bertmill finetune classify --from pretraining:4 --train rows.tsv --dev rows.tsv --seq-len 24 "
                      "--steps 4 --lr 3e-4 --schedule wsd --min-lr 1e-4 --device cpu --out run";
    assert_refused("--decay 1M counts tokens", "%s --decay 1M", run);
    assert_status(0, "%s --decay 2", run);
    assert_course("run", "lr", "3e-4 3e-4 2e-4 1e-4");
}
END_TEST

START_TEST(each_step_is_exported_with_the_rotary_base_window_and_mask_rate_that_it_had)
{
    make_modern_inputs();
    assert_status(0, SMALL "--steps 2 --rope-theta 100,auto,5000 --window 8,16,4 --mask-rate 0.4,0.3,0.1 --out run");
    static const char *const format = "{\"global_rope_theta\": %d.0, \"local_rope_theta\": 10000.0, "
                                      "\"local_attention\": %d, \"bertmill_sampling\": {\"mask-rate\": [\"%s\"]}}";
    char wanted[256];
    snprintf(wanted, sizeof wanted, format, 100, 8, "0.4");
    assert_exported("run:2", wanted);
    snprintf(wanted, sizeof wanted, format, 100, 16, "0.3");
    assert_exported("run:4", wanted);
    snprintf(wanted, sizeof wanted, format, 5000, 4, "0.1");
    assert_exported("run:6", wanted);
}
END_TEST

static const char *const changes[] = {"--rope-theta 160000,10", "--window 8,16", "--window 8,2", "--mask-rate 0.3,0.6"};

START_TEST(a_change_between_stages_affects_only_the_later_stage)
{
    make_modern_inputs();
    const char *run = SMALL "--steps 3,1 --lr 1e-2 --schedule constant";
    assert_status(0, "%s --out plain && %s %s --out changed", run, run, changes[_i]);
    struct series plain = metric("plain", "train", "grad_norm"), changed = metric("changed", "train", "grad_norm");
    for (int i = 0; i < 4; i++)
        ck_assert((plain.values[i] == changed.values[i]) == (i < 3));
}
END_TEST

START_TEST(the_held_out_loss_has_its_own_mask_rate)
{
    make_modern_inputs();
    const char *run = SMALL "--steps 1 --lr 0 --pack --mask-rate";
    assert_status(0, "%s 0.1,0.3,0.8 --out own && %s 0.1,0.3,0.8 --eval-mask-rate 0.8 --out fixed", run, run);
    struct series own = metric("own", "eval", "loss"), fixed = metric("fixed", "eval", "loss");
    struct series own_train = metric("own", "train", "loss"), fixed_train = metric("fixed", "train", "loss");
    for (int i = 0; i < 3; i++) {
        ck_assert((fabs(own.values[i] - own.values[2]) < 1e-5) == (i == 2));
        ck_assert_double_eq_tol(fixed.values[i], own.values[2], 1e-5);
        ck_assert_double_eq_tol(fixed_train.values[i], own_train.values[i], 1e-5);
    }
}
END_TEST

START_TEST(evaluate_masks_a_run_as_it_masks_the_runs_export)
{
    make_modern_inputs();
    assert_status(0, SMALL "--steps 2 --pack --mask-rate 0.3 --eval-mask-rate 0.1 --out run && "
                           "bertmill export run --out model");
    const char *evaluate = "bertmill evaluate --data corpus.h5 --eval-samples 8 --json";
    static const char *const rates[] = {"", "--mask-rate 0.8"};
    for (int i = 0; i < COUNT_OF(rates); i++)
        ck_assert_double_eq_tol(number_in(shell("%s run %s", evaluate, rates[i]).out, "mlm_loss"),
                                number_in(shell("%s model %s", evaluate, rates[i]).out, "mlm_loss"), 1e-6);
}
END_TEST

/* The batch ramp */

static const struct {
    const char *options, *batches;
} ramps[] = {
    {"--steps 7 --batch 16 --batch-ramp 5", "2 5 9 12 16 16 16"},
    {"--steps 8 --batch 4 --batch-ramp 87.5%", "1 1 2 2 3 3 4 4"},
    {"--steps 3,4 --batch 6,8 --batch-ramp 0,3 --start-batch 50%", "6 6 6 4 6 8 8"},
    {"--steps 1,3 --batch-ramp 0,3 --start-batch 100%,2", "6 2 4 6"},
    {"--steps 6 --batch 6 --pack --batch-ramp 0.00064M --start-batch 2", "2 3 4 5 6 6"},
};

START_TEST(the_batch_follows_its_ramp)
{
    make_modern_inputs();
    assert_status(0, SMALL "%s --out run", ramps[_i].options);
    assert_course("run", "samples", ramps[_i].batches);
}
END_TEST

static double sum_of(struct series s, int first, int end)
{
    double sum = 0;
    for (int i = first; i < end; i++)
        sum += s.values[i];
    return sum;
}

START_TEST(ramps_stages_and_skipped_steps_leave_out_no_sample)
{
    make_modern_inputs();
    assert_status(0, SMALL "--steps 44 --batch 1 --out single");
    assert_status(0, SMALL "--steps 5,4 --batch 6,8 --batch-ramp 4 --start-batch 2 --skip-steps 2,7 --out ramped");
    struct series lengths = metric("single", "train", "tokens"), tokens = metric("ramped", "train", "tokens"),
                  batches = metric("ramped", "train", "samples");
    ck_assert_double_eq(sum_of(batches, 0, batches.count), 41);
    for (int step = 0; step < tokens.count; step++)
        ck_assert_double_eq(tokens.values[step],
                            sum_of(lengths, (int)sum_of(batches, 0, step), (int)sum_of(batches, 0, step + 1)));
}
END_TEST

/* The first steps have fewer samples than there are ranks. */
START_TEST(ranks_and_accumulation_agree_under_a_ramp)
{
    make_modern_inputs();
    const char *run = SMALL "--tokens 8K --batch 13 --batch-ramp 9 --start-batch 1 --lr 4e-3 --schedule wsd";
    assert_status(0, "%s --accumulate 1 --out one && %s --micro-batch 1 --out small", run, run);
    assert_status(0, "ranks 3 %s --micro-batch 2 --out three", run);
    assert_agree("small", "one", FP32_TOLERANCE);
    assert_agree("three", "one", FP32_TOLERANCE);
    struct series one = metric("one", "train", "tokens"), three = metric("three", "train", "tokens");
    ck_assert_int_eq(three.count, one.count);
    ck_assert_mem_eq(three.values, one.values, (size_t)one.count * sizeof *one.values);
}
END_TEST

/* Budgets in tokens */

static const char *const budgeted[] = {
    "--data corpus.h5 --seq-len 64",
    "--data corpus.h5 --seq-len 64 --pack --batch-ramp 50%",
    "--data corpus.h5 --seq-len 32 --model model.json --objective mlm+nsp --batch-ramp 20",
    "--data corpus.h5+short.h5 --mix 1+1 --seq-len 96 --batch-ramp 0.01M",
};

/* Rounding to whole steps may miss by half a step, and the lengths of the last, partial epoch vary by chance. */
START_TEST(a_stage_trains_on_its_budget_of_tokens)
{
    make_two_corpora();
    struct outcome o = shell(ON_ANY_DATA "%s --batch 8 --tokens 30K --out run", budgeted[_i]);
    ck_assert_msg(o.status == 0, "%s", o.err);
    struct series tokens = metric("run", "train", "tokens");
    printf("%s: %.0f tokens\n", budgeted[_i], sum_of(tokens, 0, tokens.count));
    ck_assert_double_eq_tol(sum_of(tokens, 0, tokens.count), 30000, 0.02 * 30000);
    char line[64];
    snprintf(line, sizeof line, "the budget of 30,000 tokens makes %d steps", tokens.count);
    assert_contains(o.err, line);
}
END_TEST

START_TEST(a_warm_up_and_a_decay_in_tokens_allow_for_the_ramp)
{
    make_modern_inputs();
    /* The batches are 2, 3, 4, 5 and then 6 sequences of about 32 tokens. */
    assert_status(0, SMALL "--pack --tokens 1216 --batch-ramp 5 --start-batch 2 --lr 6e-4 --schedule wsd "
                           "--warmup 0.000288M --decay 0.000384M --out run");
    assert_course("run", "lr", "2e-4 4e-4 6e-4 6e-4 6e-4 6e-4 3e-4 0");
}
END_TEST

static const char *const budget_changes[] = {
    "--tokens 20K --batch 5 --allow-change tokens,batch",
    "--tokens 20K --seq-len 16 --allow-change tokens,seq-len",
    "--tokens 20K --data short.h5 --allow-change tokens,data",
};

START_TEST(a_budget_holds_when_a_resume_changes_the_samples)
{
    make_two_corpora();
    assert_status(75, ON_ANY_DATA "--data corpus.h5 --seq-len 64 --batch 12 --tokens 15K --stop-at 20 --out run");
    assert_status(0, "cp -R run whole && bertmill pretrain %s --stop-at 0 --out whole", budget_changes[_i]);
    struct series tokens = metric("whole", "train", "tokens");
    ck_assert_double_eq_tol(sum_of(tokens, 0, tokens.count), 20000, 0.02 * 20000);
    assert_status(75, "bertmill pretrain %s --stop-at 30 --out run", budget_changes[_i]);
    assert_status(0, "bertmill pretrain --stop-at 0 --out run");
    assert_identical("run", "whole");
}
END_TEST

START_TEST(a_resume_may_switch_between_steps_and_tokens)
{
    make_modern_inputs();
    assert_status(75, SMALL "--pack --steps 2,4 --stop-at 4 --out run");
    const char *resume = "bertmill pretrain --stop-at 0 --out run";
    assert_refused("--tokens was auto, and is now 1K", "%s --tokens 1K", resume);
    assert_refused("stage 1 is over, so its --steps must stay 2", "%s --tokens 1K --allow-change tokens", resume);
    assert_refused("--tokens 200 leaves no step in stage 2",
                   "%s --steps 2,auto --tokens auto,200 --allow-change steps,tokens", resume);
    assert_status(0, "%s --steps 2,auto --tokens auto,960 --allow-change steps,tokens", resume);
    assert_steps("run", 7);
    assert_status(0, "%s --steps 2,5,1 --allow-change steps && bertmill export run --out model", resume);
    assert_steps("run", 8);
}
END_TEST

START_TEST(a_first_budget_counts_the_earlier_steps_at_their_own_length)
{
    make_modern_inputs();
    assert_status(75, SMALL "--pack --steps 9 --stop-at 5 --out run");
    assert_status(0,
                  "bertmill pretrain --tokens 1440 --seq-len 16 --allow-change tokens,seq-len --stop-at 0 --out run");
    assert_steps("run", 5 + (1440 - 5 * 6 * 32) / (6 * 16));
}
END_TEST

/* A step has about 192 tokens. */
START_TEST(a_lower_budget_may_end_a_stage_at_the_step_that_it_has_reached)
{
    make_modern_inputs();
    assert_status(75, SMALL "--pack --tokens 1920,768 --lr 4e-3 --warmup 0 --stop-at 2 --out run");
    assert_status(75, "bertmill pretrain --tokens 384,768 --allow-change tokens --stop-at 3 --out run");
    assert_status(0, "bertmill pretrain --stop-at 0 --out run");
    assert_course("run", "lr", "3.6e-3 3.2e-3 3e-3 2e-3 1e-3 0");
}
END_TEST

/* Three steps of 6 sequences overshoot the first budget by two sequences, and fall short of the second by as many. */
START_TEST(a_new_batch_does_not_move_the_end_that_a_stage_has_reached)
{
    make_modern_inputs();
    assert_status(75, SMALL "--pack --tokens %d,128 --stop-at 3 --out run", _i ? 640 : 512);
    assert_status(0, "bertmill pretrain --batch 1 --allow-change batch --stop-at 0 --out run");
    assert_course("run", "stage", "1 1 1 2 2 2 2");
}
END_TEST

/* The checkpoints of such a run do not store the mean length of its samples. */
START_TEST(a_released_run_can_finish_on_a_budget)
{
    assert_status(0, "cp -R \"$source/tests/released/0.1.0/.\" . && chmod -R u+w .");
    const char *run = "bertmill pretrain --data corpus.h5 --steps 7,auto --tokens auto,500 --allow-change steps,tokens "
                      "--stop-at 0 --out pretraining";
    assert_status(0, "%s", run);
    assert_contains(shell("%s", run).err, "has already finished");
}
END_TEST

/* Resuming */

/* This is the recipe of today's encoders at a small size. Its first corpus may be deleted after the second stage. */
#define WHOLE_RECIPE \
    "model = modern.json\ndata = corpus.h5 + short.h5, corpus.h5 + short.h5, short.h5\nmix = 3 + 1, 3 + 1, 1\n" \
    "seq-len = 32, 64, 64\ntokens = 600, 400, 150\nbatch = 7, 4, 4\nbatch-ramp = 0.0003M, 100%, 0\n" \
    "mask-rate = 0.3, 0.3, 0.15\nrope-theta = 100, 1600, 1600\nschedule = constant, wsd, wsd\ndecay = 100%\n" \
    "lr = 8e-3, 8e-3, 4e-3\nmin-lr = 0, 4e-3, 1e-4\ndecay-shape = sqrt\noptimizer = muon\ndropout = 0.1\n" \
    "eval-mask-rate = 0.2\neval-samples = 4\neval-every = 4\ndevice = cpu\nthreads = 1\n"

START_TEST(resuming_is_bit_identical_at_every_step)
{
    make_two_corpora();
    scratch_file("whole.ini", WHOLE_RECIPE);
    assert_status(0, "bertmill pretrain whole.ini --out whole");
    struct series stages = metric("whole", "train", "stage");
    ck_assert(stages.count >= 12 && stages.values[stages.count - 2] == 3);
    for (int step = 1; step < stages.count; step++)
        assert_status(75, "bertmill pretrain whole.ini --stop-at %d --out run", step);
    assert_status(0, "rm corpus.h5 && bertmill pretrain --stop-at 0 --out run");
    assert_identical("run", "whole");
}
END_TEST

/* Recipes */

/* A stage's figure from the output of plan --json. */
static double planned(const char *plan, int stage, const char *key)
{
    json_t *json = json_loads(plan, 0, NULL);
    double value = number_of(json_array_get(json_object_get(json, "stages"), (size_t)stage), key);
    json_decref(json);
    return value;
}

static const struct {
    const char *recipe;
    double tokens[4]; /* in each stage */
    int64_t start_batch;
    double warmup_tokens, ramp_tokens;
} published[] = {
    {"modernbert-base", {1719e9, 250e9, 50e9}, 768, 3e9, 50e9},
    {"modernbert-large", {900e9, 819e9, 250e9, 50e9}, 448, 2e9, 10e9},
    {"bert-base", {900000.0 * 256 * 128, 100000.0 * 256 * 512}, 256, 10000.0 * 256 * 128, 0},
};

START_TEST(the_installed_recipes_have_the_published_lengths)
{
    const char *plan = shell("bertmill plan %s --gpus-per-node 8 --json", published[_i].recipe).out;
    for (int stage = 0; stage < 4 && published[_i].tokens[stage] > 0; stage++)
        ck_assert_double_eq_tol(planned(plan, stage, "tokens") / published[_i].tokens[stage], 1, 1e-3);
    ck_assert_double_eq(planned(plan, 0, "start_batch"), (double)published[_i].start_batch);
    struct batch_ramp ramp = {published[_i].start_batch, (int64_t)planned(plan, 0, "ramp_steps")};
    int64_t batch = (int64_t)planned(plan, 0, "batch"), warmup = llround(planned(plan, 0, "warmup_steps"));
    double length = planned(plan, 0, "seq_len");
    ck_assert_double_eq_tol(length * (double)ramp_samples(ramp, batch, warmup), published[_i].warmup_tokens,
                            2e-3 * published[_i].warmup_tokens);
    ck_assert_double_eq_tol(length * (double)ramp_samples(ramp, batch, ramp.steps), published[_i].ramp_tokens,
                            2e-3 * published[_i].ramp_tokens + 1);
}
END_TEST

START_TEST(the_command_line_replaces_a_recipes_budget_and_schedule)
{
    const char *plan = shell("bertmill plan modernbert-base --steps 50 --schedule cosine --batch-ramp 0 --json").out;
    ck_assert(planned(plan, 2, "steps") == 50 && planned(plan, 0, "start_batch") == 4608);
    plan = shell("bertmill plan bert-base --tokens 32768K --json").out;
    ck_assert(planned(plan, 0, "steps") == 1000 && planned(plan, 1, "steps") == 250);
}
END_TEST

/* The program in old/ has the recipe of release 0.1.0 under this name. */
START_TEST(a_job_script_for_the_released_modernbert_base_is_told_what_it_gets)
{
    make_modern_inputs();
    assert_status(0, "mkdir -p old/data/recipes && cp \"$BERTMILL_BUILD/bertmill\" old && "
                     "cp \"$source/data/recipes/modernbert-base-short.ini\" old/data/recipes/modernbert-base.ini");
    const char *script = "pretrain modernbert-base --model modern.json --data corpus.h5 --device cpu --threads 1 "
                         "--seq-len 16,32 --batch 2 --steps 2,2 --eval-samples 2";
    assert_status(75, "old/bertmill %s --stop-at 1 --out run", script);
    assert_contains(shell("bertmill %s --stop-at 0 --out run", script).err,
                    "keeps the options that the recipe modernbert-base had");
    assert_steps("run", 4);
    assert_contains(contents_of("run/recipe.ini"), "= cosine");

    struct outcome o = shell("bertmill %s --out new", script);
    ck_assert_int_eq(o.status, 2);
    assert_contains(o.err, "give modernbert-base-short");
    assert_contains(o.err, "has 3 values and --seq-len has 2");
    assert_contains(shell("bertmill plan modernbert-base --steps 100").err, "give modernbert-base-short");
}
END_TEST

/* A ramp from almost nothing has half the tokens of as many full steps, and on one GPU takes half their time. */
START_TEST(plan_counts_the_smaller_steps_of_a_ramp)
{
    const char *plan = "bertmill plan --model bert-base --steps 1000 --batch 8192 --json";
    double full = planned(shell("%s", plan).out, 0, "hours");
    ck_assert_double_eq_tol(planned(shell("%s --batch-ramp 100%% --start-batch 1", plan).out, 0, "hours") / full, 0.5,
                            0.02);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("schedules");
    TCase *c = test_case(suite, "rates");
    tcase_add_loop_test(c, the_rates_of_a_run_follow_its_options, 0, COUNT_OF(courses));
    tcase_add_test(c, contradictions_are_refused_by_name);
    tcase_add_test(c, fine_tuning_takes_wsd_but_no_lengths_in_tokens);
    c = test_case(suite, "stages");
    tcase_add_test(c, each_step_is_exported_with_the_rotary_base_window_and_mask_rate_that_it_had);
    tcase_add_loop_test(c, a_change_between_stages_affects_only_the_later_stage, 0, COUNT_OF(changes));
    tcase_add_test(c, the_held_out_loss_has_its_own_mask_rate);
    tcase_add_test(c, evaluate_masks_a_run_as_it_masks_the_runs_export);
    tcase_add_test(c, resuming_is_bit_identical_at_every_step);
    c = test_case(suite, "ramp");
    tcase_add_loop_test(c, the_batch_follows_its_ramp, 0, COUNT_OF(ramps));
    tcase_add_test(c, ramps_stages_and_skipped_steps_leave_out_no_sample);
    tcase_add_test(c, ranks_and_accumulation_agree_under_a_ramp);
    c = test_case(suite, "tokens");
    tcase_add_loop_test(c, a_stage_trains_on_its_budget_of_tokens, 0, COUNT_OF(budgeted));
    tcase_add_test(c, a_warm_up_and_a_decay_in_tokens_allow_for_the_ramp);
    tcase_add_loop_test(c, a_budget_holds_when_a_resume_changes_the_samples, 0, COUNT_OF(budget_changes));
    tcase_add_test(c, a_resume_may_switch_between_steps_and_tokens);
    c = test_case(suite, "new budgets");
    tcase_add_test(c, a_first_budget_counts_the_earlier_steps_at_their_own_length);
    tcase_add_test(c, a_lower_budget_may_end_a_stage_at_the_step_that_it_has_reached);
    tcase_add_loop_test(c, a_new_batch_does_not_move_the_end_that_a_stage_has_reached, 0, 2);
    tcase_add_test(c, a_released_run_can_finish_on_a_budget);
    c = test_case(suite, "recipes");
    tcase_add_test(c, a_job_script_for_the_released_modernbert_base_is_told_what_it_gets);
    tcase_add_loop_test(c, the_installed_recipes_have_the_published_lengths, 0, COUNT_OF(published));
    tcase_add_test(c, the_command_line_replaces_a_recipes_budget_and_schedule);
    tcase_add_test(c, plan_counts_the_smaller_steps_of_a_ramp);
    return suite;
}
