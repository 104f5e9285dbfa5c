/* Forks of a run with stages, and forks into a decay. going_back.c has the forks that repair a run. */
#include "program/modern_runs.h"

#define STABLE SMALL "--lr 8e-3 --warmup 2 --batch-ramp 4 --keep-every 1 "

/* A fork's metrics start after its parent's step. */
static void assert_continues(const char *fork, const char *reference, const char *field, int fork_step, int steps)
{
    struct series found = metric(fork, "train", field), wanted = metric(reference, "train", field);
    ck_assert_int_eq(found.count, steps);
    for (int i = 0; i < steps; i++)
        ck_assert_double_eq(found.values[i], wanted.values[fork_step + i]);
}

static const struct {
    const char *parent, *decay;
} forks[] = {
    {"--steps 20,4 --seq-len 32,48", "4"},
    {"--tokens 3K", "50%"},
    {"--steps 8", "0.00066M"},
};

START_TEST(a_fork_into_a_decay_ends_as_a_run_that_had_planned_it)
{
    make_modern_inputs();
    assert_status(0, STABLE "--steps 12 --schedule wsd --decay 4 --min-lr 1e-3 --decay-shape sqrt --out planned");
    assert_status(0, STABLE "%s --schedule constant --out stable", forks[_i].parent);
    assert_status(0, "bertmill pretrain --fork stable:8 --decay %s --min-lr 1e-3 --decay-shape sqrt --out decayed",
                  forks[_i].decay);
    assert_continues("decayed", "planned", "lr", 8, 4);
    assert_continues("decayed", "planned", "loss", 8, 4);
    assert_status(0, "bertmill export planned --out a && bertmill export decayed --out b && "
                     "cmp a/model.safetensors b/model.safetensors");
}
END_TEST

START_TEST(a_fork_into_a_decay_takes_its_own_data_and_resumes_by_its_own_command)
{
    make_two_corpora();
    assert_status(0, ON_ANY_DATA "--data corpus.h5+short.h5 --mix 9+1 --seq-len 32 --batch 6 --tokens 300,1K "
                                 "--schedule constant --keep-every 1 --out stable");
    const char *fork = "bertmill pretrain --fork stable:5 --decay 0.0008M --data short.h5+corpus.h5 --mix 1+1 "
                       "--seq-len 48 --mask-rate 0.1 --rope-theta 500";
    assert_status(0, "%s --out whole", fork);
    assert_status(75, "%s --stop-at 6 --out run", fork);
    assert_status(75, "bertmill pretrain --stop-at 7 --out run");
    assert_refused("--mask-rate was 0.3, 0.3, 0.1, and is now 0.3, 0.3, 0.2", "%s --mask-rate 0.2 --out run", fork);
    assert_status(0, "rm -r stable && %s --stop-at 0 --out run && %s --out run", fork, fork);
    assert_status(0, "cmp $(ls run/checkpoints/* | tail -n 1) $(ls whole/checkpoints/* | tail -n 1)");
    struct series stages = metric("run", "train", "stage"), lengths = metric("run", "train", "seq_len");
    ck_assert(stages.count > 3 && stages.values[0] == 3 && lengths.values[0] == 48);
    assert_exported("run", "{\"global_rope_theta\": 500.0}");
}
END_TEST

START_TEST(a_fork_decays_from_the_rate_and_the_batch_of_its_step)
{
    make_modern_inputs();
    assert_status(0, STABLE "--steps 6 --start-batch 3 --out parent");
    assert_status(0, "bertmill pretrain --fork parent:3 --decay 3 --out run");
    assert_course("run", "lr", "4e-3 2e-3 0");
    assert_course("run", "samples", "5 5 5");
    assert_status(0, "bertmill pretrain --fork run:4 --decay 2 --out again");
    assert_course("again", "lr", "2e-3 0");

    const char *fork = "bertmill pretrain --out refused --fork parent";
    assert_refused("leaves nothing to decay", "%s:6 --decay 3", fork);
    assert_refused("--decay 0 is no length", "%s:3 --decay 0", fork);
    assert_refused("--lr has 2 values", "%s:3 --decay 3 --lr 1e-3,1e-4", fork);
    assert_refused("--start-batch would be ignored", "%s:3 --decay 3 --start-batch 2", fork);
    assert_refused("leave --schedule out", "%s:3 --decay 3 --schedule cosine", fork);
    assert_refused("give --fork and --decay without --steps", "%s:3 --decay 3 --steps 6", fork);
}
END_TEST

START_TEST(a_fork_decays_to_the_floor_of_its_parents_last_stage)
{
    make_modern_inputs();
    assert_status(0, SMALL "--steps 4,2 --lr 8e-3,4e-3 --min-lr 4e-3,2e-3 --schedule wsd --decay 2 --warmup 0 "
                           "--keep-every 1 --out parent && bertmill pretrain --fork parent:2 --decay 3 --out run");
    assert_course("run", "lr", "6e-3 4e-3 2e-3");
}
END_TEST

START_TEST(a_fork_resumes_only_under_the_name_of_its_own_parent)
{
    make_modern_inputs();
    assert_status(0, STABLE "--steps 6 --out parent");
    const char *fork = "bertmill pretrain --decay 9 --out run --fork";
    assert_status(75, "%s parent:3 --stop-at 4", fork);
    assert_refused("was not forked from", "%s parent:2", fork);
    assert_refused("was not forked from", "%s absent:3", fork);
    assert_refused("was not forked from", "bertmill pretrain --fork parent:3 --out parent");
    assert_status(75, "mv parent renamed && %s renamed:3 --stop-at 5", fork);
    assert_status(75, "%s parent:3 --stop-at 6", fork);
    assert_status(75, "%s elsewhere/parent:3 --stop-at 7", fork);
    ck_assert_int_eq(metric("run", "train", "lr").count, 4);
}
END_TEST

static const char *const changing_forks[] = {
    "parent:2",
    "parent:1 --decay 2 --rope-theta 5000 --window 4",
    "parent:1 --rope-theta 5000 --window 4 --allow-change rope-theta,window",
};

/* The time limit leaves no room for a step. */
START_TEST(a_fork_saves_its_parents_step_with_the_model_that_trained_it)
{
    make_modern_inputs();
    assert_status(0, SMALL "--steps 2,2 --rope-theta 100,5000 --window 8,4 --keep-every 1 --out parent");
    const char *fork = changing_forks[_i];
    assert_status(75, "bertmill pretrain --fork %s --time-limit 0.001s --out run", fork);
    assert_exported("run", "{\"global_rope_theta\": 100.0, \"local_attention\": 8}");
    assert_status(0, "bertmill pretrain --time-limit 0s --out run && bertmill pretrain --fork %s --out whole", fork);
    assert_exported("run", "{\"global_rope_theta\": 5000.0, \"local_attention\": 4}");
    assert_status(0, "bertmill export whole --out other && cmp model/model.safetensors other/model.safetensors");
}
END_TEST

START_TEST(a_fork_that_extends_its_model_ends_as_its_parent)
{
    make_modern_inputs();
    assert_status(0, "ranks 2 " SMALL "--model model.json --steps 2,2 --seq-len 32,600 --window 0,16 --batch 2 "
                     "--optimizer muon --out parent");
    assert_status(0, "ranks 2 bertmill pretrain --fork parent:2 --out run");
    assert_status(0, "bertmill export parent --out a && bertmill export run --out b && "
                     "cmp a/model.safetensors b/model.safetensors");
}
END_TEST

/* Release 0.1.0 started a new shuffle in each stage. */
START_TEST(a_fork_of_a_released_run_keeps_its_place_in_the_data)
{
    assert_status(0, "cp -R \"$source/tests/released/0.1.0/.\" . && chmod -R u+w .");
    assert_status(0, "bertmill pretrain --fork pretraining:4 --decay 2 --data corpus.h5 --out decayed");
    assert_continues("decayed", "pretraining-unbroken", "tokens", 4, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("forks");
    TCase *c = test_case(suite, "forks");
    tcase_add_loop_test(c, a_fork_into_a_decay_ends_as_a_run_that_had_planned_it, 0, COUNT_OF(forks));
    tcase_add_test(c, a_fork_into_a_decay_takes_its_own_data_and_resumes_by_its_own_command);
    tcase_add_test(c, a_fork_decays_from_the_rate_and_the_batch_of_its_step);
    tcase_add_test(c, a_fork_decays_to_the_floor_of_its_parents_last_stage);
    tcase_add_test(c, a_fork_resumes_only_under_the_name_of_its_own_parent);
    tcase_add_loop_test(c, a_fork_saves_its_parents_step_with_the_model_that_trained_it, 0, COUNT_OF(changing_forks));
    tcase_add_test(c, a_fork_that_extends_its_model_ends_as_its_parent);
    tcase_add_test(c, a_fork_of_a_released_run_keeps_its_place_in_the_data);
    return suite;
}
