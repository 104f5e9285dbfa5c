/* Runs that add layers to their model between stages, under --layers. */
#include "program/modern_runs.h"

#include <hdf5.h>
#include <stdio.h>

enum { WIDTH = 32, FFN = 48 };

/* Writes deep.json, which has six layers. */
static void make_deep_inputs(const char *model_type)
{
    make_modern_inputs();
    char config[256];
    snprintf(config, sizeof config,
             "{\"model_type\": \"%s\", \"num_hidden_layers\": 6, \"hidden_size\": %d, \"num_attention_heads\": 2, "
             "\"intermediate_size\": %d}",
             model_type, WIDTH, FFN);
    scratch_file("deep.json", config);
}

#define DEEP SMALL "--model deep.json "

struct matrix {
    float values[WIDTH * FFN];
};

static struct matrix read_matrix(int step, const char *section, const char *scope, int layer, const char *tensor)
{
    char path[64], name[128];
    snprintf(path, sizeof path, "run/checkpoints/step-%08d.h5", step);
    snprintf(name, sizeof name, "%s/%s.%d.%s", section, scope, layer, tensor);
    struct matrix m = {0};
    hid_t file = H5Fopen(scratch_path(path), H5F_ACC_RDONLY, H5P_DEFAULT), dataset = H5Dopen2(file, name, H5P_DEFAULT);
    ck_assert_msg(dataset >= 0 && H5Dget_storage_size(dataset) <= sizeof m, "%s is missing or too large", name);
    ck_assert(H5Dread(dataset, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, m.values) >= 0);
    ck_assert(H5Dclose(dataset) >= 0 && H5Fclose(file) >= 0);
    ck_assert_msg(m.values[0] != 0, "%s is zero", name);
    return m;
}

static const struct {
    const char *model_type, *scope, *tensor;
    int layers, sources[6];
} growths[] = {
    {"modernbert", "model.layers", "mlp.Wo.weight", 3, {0, 1, 2, 0, 1, 2}},
    {"modernbert", "model.layers", "attn.Wo.weight", 4, {0, 1, 2, 3, 2, 3}},
    {"modernbert", "model.layers", "mlp_norm.weight", 1, {0, 0, 0, 0, 0, 0}},
    {"bert", "bert.encoder.layer", "attention.self.key.weight", 2, {0, 1, 0, 1, 0, 1}},
    {"electra", "generator.electra.encoder.layer", "output.dense.weight", 5, {0, 1, 2, 3, 4, 4}},
};

/* The step after the growth is skipped, so its checkpoint shows how the stage began. */
START_TEST(new_layers_are_copies_with_their_moments)
{
    static const char *const sections[] = {"weights", "optimizer/m", "optimizer/v"};
    make_deep_inputs(growths[_i].model_type);
    assert_status(0, "ranks %d " DEEP "--layers %d,auto --steps 2,1 --skip-steps 3 --optimizer adamw --out run",
                  1 + _i % 3, growths[_i].layers);
    for (int section = 0; section < COUNT_OF(sections); section++) {
        for (int layer = 0; layer < 6; layer++) {
            const char *scope = growths[_i].scope, *tensor = growths[_i].tensor;
            struct matrix found = read_matrix(3, sections[section], scope, layer, tensor),
                          wanted = read_matrix(2, sections[section], scope, growths[_i].sources[layer], tensor);
            ck_assert_mem_eq(&found, &wanted, sizeof found);
        }
    }
}
END_TEST

START_TEST(a_model_that_gets_a_window_as_it_grows_copies_its_global_projections)
{
    make_deep_inputs("bert");
    assert_status(0, DEEP "--layers 3,auto --window auto,8 --steps 2,1 --skip-steps 3 --out run");
    struct matrix found = read_matrix(3, "weights", "longformer.encoder.layer", 4, "attention.self.key_global.weight"),
                  wanted = read_matrix(2, "weights", "bert.encoder.layer", 1, "attention.self.key.weight");
    ck_assert_mem_eq(&found, &wanted, sizeof found);
}
END_TEST

START_TEST(an_early_stage_trains_as_a_model_with_that_many_layers)
{
    make_deep_inputs(_i ? "albert" : "modernbert");
    assert_status(0, "sed 's/layers\": 6/layers\": 2/' deep.json > shallow.json");
    assert_status(0, SMALL "--model shallow.json --steps 3 --out shallow && bertmill export shallow --out a");
    assert_status(0, DEEP "--layers 2,auto --steps 3,1 --out run && bertmill export run:3 --out b");
    assert_status(0, "cmp a/model.safetensors b/model.safetensors && cmp a/config.json b/config.json");
    assert_exported("run", "{\"num_hidden_layers\": 6}");
}
END_TEST

#define GROWING DEEP "--layers 1,4,auto --lr 4e-3 --schedule constant --optimizer muon --init local "

/* The second stage ends within the period of the windows, and the first has no window at all. */
START_TEST(resuming_is_bit_identical_and_ends_with_the_whole_model)
{
    make_deep_inputs("modernbert");
    assert_status(0, GROWING "--steps 2 --out whole");
    for (int step = 1; step < 6; step++)
        assert_status(75, GROWING "--steps 2 --stop-at %d --out run", step);
    assert_status(0, "bertmill pretrain --stop-at 0 --out run");
    assert_identical("run", "whole");
    assert_status(0, DEEP "--steps 1 --out plain && bertmill export plain --out a && bertmill export run --out b && "
                          "cmp a/config.json b/config.json");
}
END_TEST

START_TEST(ranks_and_accumulation_agree)
{
    make_deep_inputs("modernbert");
    assert_status(0,
                  GROWING "--steps 3,3,40 --out one && ranks 3 " GROWING "--steps 3,3,40 --micro-batch 1 --out three");
    assert_agree("three", "one", FP32_TOLERANCE);
}
END_TEST

START_TEST(a_fork_of_an_early_stage_decays_the_whole_model)
{
    make_deep_inputs("modernbert");
    assert_status(75, GROWING "--steps 4 --stop-at 2 --out parent");
    assert_refused("add --layers auto", "bertmill pretrain --fork parent:2 --decay 2 --out run");
    assert_status(0, "bertmill pretrain --fork parent:2 --decay 2 --layers auto --out run");
    assert_exported("run", "{\"num_hidden_layers\": 6}");
}
END_TEST

START_TEST(a_resume_may_add_the_layers_early)
{
    make_deep_inputs("modernbert");
    struct outcome o = shell(DEEP "--steps 4,4 --layers 3,auto --stop-at 1 --out run");
    assert_contains(o.err, "model: 6 layers");
    assert_contains(o.err, "stage 1 trains 3 of the model's 6 layers");
    assert_refused("--allow-change layers", "bertmill pretrain --layers auto --stop-at 2 --out run");
    assert_status(75, "bertmill pretrain --layers auto --allow-change layers --stop-at 2 --out run");
    assert_exported("run:2", "{\"num_hidden_layers\": 6}");
}
END_TEST

/* The first stage would fit. The whole model needs a terabyte. */
START_TEST(a_model_that_will_outgrow_the_memory_is_refused_at_the_start)
{
    make_modern_inputs();
    scratch_file("deep.json", "{\"model_type\": \"modernbert\", \"num_hidden_layers\": 1000, \"hidden_size\": 2048, "
                              "\"num_attention_heads\": 32, \"intermediate_size\": 8192}");
    assert_refused("the model and its optimizer need", DEEP "--steps 1 --layers 1,auto --out run");
}
END_TEST

START_TEST(no_trained_layer_is_dropped_and_none_is_left_out)
{
    make_deep_inputs("modernbert");
    assert_refused("--layers 7 is more than the model's 6", DEEP "--steps 2 --layers 3,7 --out run");
    assert_refused("ends the run with 4 of the model's 6 layers", DEEP "--steps 2 --layers 2,4 --out run");
    assert_refused("a model can only grow", DEEP "--steps 2 --layers auto,2,auto --out run");
    assert_refused("--window would not reach the layers", DEEP "--steps 2 --layers 2,auto --window 8 --out run");
    assert_refused("cannot be stacked", SMALL "--model funnel-b4-4-4 --steps 2 --layers 4,auto --out run");
    assert_status(75, DEEP "--steps 2 --layers 3,auto --stop-at 1 --out run");
    assert_refused("a model can only grow", "bertmill pretrain --layers 2,auto --allow-change layers --out run");
    for (int layers = 2; layers <= 4; layers += 2)
        assert_refused("can neither add to nor drop the 3 layers of --from",
                       "bertmill pretrain --from run:1 --data corpus.h5 --steps 2 --layers %d,auto --out other",
                       layers);
    assert_refused("give a whole number from 1 to 1000, or auto", DEEP "--steps 2 --layers 2,all --out other");
}
END_TEST

START_TEST(a_stage_that_is_over_keeps_its_layers)
{
    make_deep_inputs("modernbert");
    const char *budget = _i ? "tokens" : "steps";
    struct outcome o = shell(DEEP "--%s %d --layers 1,auto --keep-every 1 --out parent", budget, _i ? 1000 : 2);
    assert_contains(o.err, "grows from 1 to 6 layers");
    ck_assert_msg(!strstr(o.err, "now has a window"), "no layer's window changed: %s", o.err);
    int steps = (int)number_in(shell("grep '\"kind\": *\"eval' parent/metrics.jsonl | head -n 1").out, "step");
    const char *fork = "bertmill pretrain --layers 2,auto --fork parent";
    for (int step = steps; step <= steps + 1; step++)
        assert_refused("stage 1 is over, so its --layers must stay 1", "%s:%d --allow-change layers --out run", fork,
                       step);
    assert_status(0, "%s:%d --%s %d --allow-change layers,%s --keep-every 1 --out run", fork, steps, budget,
                  _i ? 2000 : 4, budget);
    char next[32];
    snprintf(next, sizeof next, "run:%d", steps + 1);
    assert_exported(next, "{\"num_hidden_layers\": 2}");
}
END_TEST

START_TEST(plan_counts_the_layers_of_each_stage)
{
    const char *plan = "bertmill plan --model bert-large --batch 8192 --json --steps";
    double grown = number_in(shell("%s 1000,1 --layers 12,auto", plan).out, "hours");
    ck_assert_double_eq_tol(grown / number_in(shell("%s 1000,1", plan).out, "hours"), 0.5, 0.03);
    assert_contains(shell("bertmill plan --batch 10 --steps 5,3 --layers 6,auto").out, "tokens      10,240 in all");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stacking");
    TCase *c = test_case(suite, "stacking");
    tcase_add_loop_test(c, new_layers_are_copies_with_their_moments, 0, COUNT_OF(growths));
    tcase_add_test(c, a_model_that_gets_a_window_as_it_grows_copies_its_global_projections);
    tcase_add_loop_test(c, an_early_stage_trains_as_a_model_with_that_many_layers, 0, 2);
    tcase_add_test(c, resuming_is_bit_identical_and_ends_with_the_whole_model);
    tcase_add_test(c, ranks_and_accumulation_agree);
    tcase_add_test(c, a_fork_of_an_early_stage_decays_the_whole_model);
    tcase_add_test(c, a_resume_may_add_the_layers_early);
    tcase_add_test(c, a_model_that_will_outgrow_the_memory_is_refused_at_the_start);
    tcase_add_test(c, no_trained_layer_is_dropped_and_none_is_left_out);
    tcase_add_loop_test(c, a_stage_that_is_over_keeps_its_layers, 0, 2);
    tcase_add_test(c, plan_counts_the_layers_of_each_stage);
    return suite;
}
