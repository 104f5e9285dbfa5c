/* Mixtures of corpora, as users train on them. */
#include "program/runs.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "checkpoint/checkpoint.h"
#include "support/shard_files.h"
#include "support/sparse.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define PREPARE "bertmill prepare --tokenizer \"$source/data/sample/vocab.txt\" --holdout 0.2 "
#define QUICK \
    "bertmill pretrain --model quick.json --device cpu --threads 1 --seq-len 32 --batch 8 --lr 1e-2 --warmup 0 " \
    "--schedule constant --eval-samples 16 --eval-every 0 "
#define TWO "--data corpus.h5+short.h5 "

/* Adds short.h5, whose documents are two words and a number each, and quick.json, a model that takes no time. */
static void make_corpora(void)
{
    make_inputs();
    scratch_file("quick.json", "{\"num_hidden_layers\": 1, \"hidden_size\": 8, \"num_attention_heads\": 1, "
                               "\"intermediate_size\": 8, \"max_position_embeddings\": 96}");
    assert_status(0, "awk 'NF {print $2, $3, NR}' text.txt >short.txt && " PREPARE
                     "short.txt --documents line --out short.h5");
}

/* Returns the lines of one kind in a run's metrics, as a new array. */
static json_t *lines_of(const char *run, const char *kind)
{
    char *path = string_format("%s/metrics.jsonl", run);
    json_t *lines = json_array();
    for (const char *line = contents_of(path); *line; line = strchr(line, '\n') + 1) {
        json_t *json = json_loadb(line, strcspn(line, "\n"), JSON_REJECT_DUPLICATES, NULL);
        ck_assert_msg(json, "not a line of JSON: %.300s", line);
        if (strcmp(json_string_value(json_object_get(json, "kind")), kind) == 0)
            json_array_append(lines, json);
        json_decref(json);
    }
    free(path);
    return lines;
}

/* Returns a corpus's tokens in the steps from `first` to `last`, and checks that each step's add up. */
static double tokens_of(const char *run, const char *corpus, int first, int last)
{
    json_t *lines = lines_of(run, "train");
    double tokens = 0;
    for (int step = first; step <= last; step++) {
        json_t *line = json_array_get(lines, (size_t)step - 1), *by_corpus = json_object_get(line, "corpus_tokens");
        double sum = 0;
        for (void *at = json_object_iter(by_corpus); at; at = json_object_iter_next(by_corpus, at))
            sum += json_number_value(json_object_iter_value(at));
        ck_assert_double_eq(sum, number_of(line, "tokens"));
        tokens += number_of(by_corpus, corpus);
    }
    json_decref(lines);
    return tokens;
}

/* Returns a corpus's figure in the run's evaluation number `index`. */
static double evaluated(const char *run, int index, const char *corpus, const char *key)
{
    json_t *lines = lines_of(run, "eval");
    double value =
        number_of(json_object_get(json_object_get(json_array_get(lines, (size_t)index), "corpora"), corpus), key);
    json_decref(lines);
    return value;
}

static struct checkpoint_metadata metadata_of(const char *run, int step)
{
    char *name = string_format("%s/checkpoints/step-%08d.h5", run, step);
    struct checkpoint_metadata m;
    struct world alone = world_alone();
    struct error err;
    assert_ok(checkpoint_read_metadata(scratch_path(name), &m, &alone, &err), &err);
    free(name);
    return m;
}

static void assert_same_field(const char *run, const char *reference, const char *field)
{
    assert_status(0,
                  "json-tool get kind=train %s <%s/metrics.jsonl >found && test -s found && "
                  "json-tool get kind=train %s <%s/metrics.jsonl | diff - found >&2",
                  field, run, field, reference);
}

static const char *const objectives[] = {"mlm", "mlm+nsp", "mlm+sop", "electra", "mlm --pack", "mlm+nsp --pack"};

START_TEST(over_1000_steps_each_share_of_the_tokens_is_within_a_point_of_its_weight)
{
    make_corpora();
    assert_status(0, QUICK TWO "--mix 7+3 --steps 1000 --batch 4 --objective %s --out run", objectives[_i]);
    double first = tokens_of("run", "corpus.h5", 1, 1000), second = tokens_of("run", "short.h5", 1, 1000);
    printf("%s: %.2f%% of the tokens, for a weight of 70%%\n", objectives[_i], 100 * first / (first + second));
    ck_assert_double_eq_tol(first / (first + second), 0.7, 0.01);
}
END_TEST

#define STAGED PRETRAIN " " TWO "--mix 0.8+0.2,0.3+0.7 --threads 1 "

START_TEST(a_mixture_agrees_over_ranks)
{
    make_corpora();
    assert_status(0, STAGED "--out one && ranks 3 " STAGED "--micro-batch 2 --out three");
    assert_agree("three", "one", FP32_TOLERANCE);
    assert_same_field("three", "one", "corpus_tokens");
    ck_assert_double_eq_tol(evaluated("three", 0, "short.h5", "mlm_loss"), evaluated("one", 0, "short.h5", "mlm_loss"),
                            1e-3);
    struct checkpoint_metadata one = metadata_of("one", ALL_STEPS), three = metadata_of("three", ALL_STEPS);
    for (int stage = 0; stage < 2; stage++)
        ck_assert_int_eq(one.state.stages[stage].mixture.sources->quota,
                         three.state.stages[stage].mixture.sources->quota);
    metadata_free(&one);
    metadata_free(&three);
}
END_TEST

START_TEST(a_mixture_resumes_bit_identically_across_a_change_of_weights)
{
    make_corpora();
    const char *train = _i ? "ranks 2 " STAGED "--seq-len 32" : STAGED;
    assert_status(0, "%s --out whole", train);
    for (int step = 19; step < ALL_STEPS; step += 5)
        assert_status(75, "%s --stop-at %d --out run", train, step);
    assert_status(0, "%s --stop-at 0 --out run", train);
    assert_identical("run", "whole");
    assert_same_field("run", "whole", "corpus_tokens");
}
END_TEST

/* With a constant learning rate, nothing but the data could tell two stages from one. */
START_TEST(a_new_stage_goes_on_where_the_last_one_ended)
{
    make_corpora();
    const char *data = _i ? TWO "--mix 1+1" : "--data corpus.h5";
    assert_status(0, QUICK "%s --steps 12 --out one && " QUICK "%s --steps 5,7 --out two", data, data);
    assert_same_field("two", "one", "loss");
}
END_TEST

START_TEST(a_corpus_keeps_its_place_while_it_has_no_weight_or_is_left_out)
{
    make_corpora();
    assert_status(0, QUICK "--data corpus.h5 --steps 12 --out alone");
    assert_status(0, QUICK "--data corpus.h5,short.h5+corpus.h5,short.h5,short.h5+corpus.h5 --mix 1,1+0,1,0+1 "
                           "--steps 5,2,2,7 --out run");
    struct series alone = metric("alone", "train", "tokens"), run = metric("run", "train", "tokens");
    for (int step = 0; step < alone.count; step++)
        ck_assert_double_eq(run.values[step < 5 ? step : step + 4], alone.values[step]);
    ck_assert_double_eq(tokens_of("run", "corpus.h5", 6, 7), 0);
    ck_assert_double_gt(evaluated("run", 1, "corpus.h5", "mlm_loss"), 0);
}
END_TEST

static const char *const edits[][2] = {
    {TWO "--mix 1+4 --allow-change mix", TWO "--mix 1+1,1+4"},
    {TWO "--mix auto --mix-exponent 0.5 --allow-change mix,mix-exponent", TWO "--mix 1+1,auto --mix-exponent auto,0.5"},
    {"--data short.h5 --mix auto --allow-change data,mix", "--data corpus.h5+short.h5,short.h5 --mix 1+1,auto"},
};

START_TEST(weights_that_are_edited_on_resume_apply_from_that_step_as_a_new_stage_would)
{
    make_corpora();
    assert_status(75, QUICK TWO "--mix 1+1 --steps 12 --stop-at 5 --out run");
    assert_refused("--mix was 1+1, and is now 1+4: leave it as it was, or add --allow-change mix",
                   "bertmill pretrain --mix 1+4 --out run");
    assert_status(75, "bertmill pretrain %s --stop-at 8 --out run", edits[_i][0]);
    assert_status(0, "bertmill pretrain --stop-at 0 --out run && " QUICK "%s --steps 5,7 --out staged", edits[_i][1]);
    assert_same_field("run", "staged", "loss");
    assert_status(0, "bertmill export run --out model");
    assert_contains(contents_of("model/README.md"), "| `corpus.h5` |");
}
END_TEST

START_TEST(moved_corpora_resume_and_other_ones_are_refused)
{
    make_corpora();
    assert_status(0,
                  "mkdir data && mv corpus.h5 short.h5 data && " QUICK "--data data --mix 1+1 --steps 6 --out whole");
    assert_status(75, QUICK "--data data --mix 1+1 --steps 6 --stop-at 3 --out run");
    assert_refused("cannot open the corpus", "mv data moved && bertmill pretrain --stop-at 0 --out run");
    assert_refused("short.h5 is not the corpus that stage 1 of this run has in that place, corpus.h5",
                   "bertmill pretrain --data moved/short.h5+moved/corpus.h5 --allow-change mix --out run");
    assert_refused("--mix would give it another corpus's weight",
                   "bertmill pretrain --data moved/short.h5+moved/corpus.h5 --allow-change data --out run");
    assert_refused("evaluate takes one corpus", "bertmill evaluate whole --data moved/short.h5+moved/corpus.h5");
    assert_refused("stage 1 of this run has 2 corpora, and --data now gives it 3",
                   "cp moved/short.h5 new.h5 && bertmill pretrain --data moved+new.h5 --out run");
    assert_status(0, "bertmill pretrain --data moved --mix '50%% + 50%%' --stop-at 0 --out run");
    assert_same_field("run", "whole", "loss");
}
END_TEST

/* The corpus has 3 windows. Its second stage has samples of twice the length. */
START_TEST(a_large_corpus_goes_on_at_the_same_fraction_of_its_epoch_under_another_length)
{
    make_corpora();
    sparse_corpus_write(scratch_path("large.h5"), 17000);
    assert_status(0, QUICK "--data large.h5 --seq-len 16,32 --steps 20,1 --out run");
    struct checkpoint_metadata m = metadata_of("run", 21);
    const struct stage_state *first = &m.state.stages[0], *second = &m.state.stages[1];
    ck_assert_uint_eq(second->mixture.sources->stream, first->mixture.sources->stream);
    double reached = mixture_epochs(&first->mixture, 0, first->position);
    ck_assert_double_eq_tol(mixture_epochs(&second->mixture, 0, 0), reached, 0.02 * reached);
    metadata_free(&m);
}
END_TEST

/* The first stage has corpus.h5's largest weight, which narrows the window of large.h5 in the last. */
START_TEST(a_corpus_that_joins_in_a_later_stage_has_the_same_order_after_a_resume)
{
    make_corpora();
    sparse_corpus_write(scratch_path("large.h5"), 9000);
    const char *train = QUICK "--data corpus.h5,short.h5,large.h5+corpus.h5 --mix 1,1,1+1 --steps 2,2,2";
    assert_status(75, "%s --out whole && %s --stop-at 3 --out run", train, train);
    assert_status(75, "bertmill pretrain --stop-at 5 --out run");
    assert_status(0, "bertmill pretrain --stop-at 0 --out run");
    struct checkpoint_metadata whole = metadata_of("whole", 6), run = metadata_of("run", 6);
    struct shuffle_sizes planned = whole.state.stages[2].mixture.sources->shuffle,
                         resumed = run.state.stages[2].mixture.sources->shuffle;
    ck_assert_int_eq(resumed.window_blocks, planned.window_blocks);
    ck_assert_int_eq(resumed.block_tokens, planned.block_tokens);
    ck_assert(planned.is_stratified && resumed.is_stratified);
    assert_identical("run", "whole");
    metadata_free(&whole);
    metadata_free(&run);
}
END_TEST

START_TEST(a_corpus_keeps_its_epochs_through_a_stage_with_another_length_that_gives_it_no_weight)
{
    make_corpora();
    assert_status(0, QUICK TWO "--mix 1+1,0+1,0+1 --seq-len 32,64,64 --steps 10,1,1 --out run");
    double epochs = evaluated("run", 0, "corpus.h5", "epochs");
    ck_assert_double_gt(epochs, 0);
    ck_assert_double_eq_tol(evaluated("run", 2, "corpus.h5", "epochs"), epochs, 1e-9);
}
END_TEST

START_TEST(the_last_corpus_of_a_mixture_still_has_its_tokens_forecast)
{
    make_corpora();
    assert_status(75, QUICK TWO "--mix 1+1 --steps 12 --stop-at 2 --out run");
    assert_status(0, "bertmill pretrain --data corpus.h5 --mix auto --allow-change data,mix --stop-at 0 --out run");
    struct checkpoint_metadata m = metadata_of("run", 12);
    double tokens = tokens_of("run", "corpus.h5", 3, 12);
    ck_assert_double_eq_tol(10 * 8 * m.state.stages[0].mixture.sources->sample_tokens, tokens, 0.1 * tokens);
    metadata_free(&m);
}
END_TEST

START_TEST(what_a_folder_holds_besides_corpora_is_logged_once)
{
    make_corpora();
    assert_status(0, "mkdir web && mv corpus.h5 web && echo words >web/README.md && " QUICK
                     "--data web --steps 1 --out first");
    struct outcome o = shell("bertmill pretrain --from first --device cpu --threads 1 --seq-len 32 --batch 8 "
                             "--data web,web+short.h5 --steps 1,1 --out run");
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    ck_assert_int_eq(count_occurrences(o.err, "left out README.md"), 1);
}
END_TEST

/* At the lower rate the shards have more targets in a sample than the text, and at the higher one fewer. */
START_TEST(masked_shards_mix_with_text)
{
    make_corpora();
    struct buffer shard = {0};
    struct error err;
    numbered_shard_append(&shard, 0, 50);
    assert_ok(file_replace(scratch_path("shard"), shard.data, shard.length, &err), &err);
    buffer_free(&shard);
    assert_status(0, PREPARE "shard --out masked.h5");
    assert_fails(0, "1 of the corpora come masked",
                 QUICK "--data masked.h5+corpus.h5 --mix 1+1 --mask-rate %s --steps 200 --out run",
                 _i ? "0.6" : "0.02");
    double masked = tokens_of("run", "masked.h5", 1, 200), text = tokens_of("run", "corpus.h5", 1, 200);
    ck_assert_double_eq_tol(masked / (masked + text), 0.5, 0.01);
    ck_assert_double_gt(evaluated("run", 0, "masked.h5", "mlm_loss"), 0);
    assert_refused("masked.h5 holds masked samples of up to",
                   QUICK "--data corpus.h5+masked.h5 --seq-len 8 --steps 1 --out short");
}
END_TEST

static const char *const refusals[][2] = {
    {TWO "--mix 1+2+3", "stage 1 has 2 corpora, and --mix gives it 3 weights"},
    {TWO "--mix 1+1,1", "stage 2 has 2 corpora, and --mix gives it 1 weight:"},
    {TWO "--mix 0.5,0.5", "Commas separate stages"},
    {"--data corpus.h5,short.h5 --mix 0.8,0.2", "Commas separate stages"},
    {"--data corpus.h5 --mix 1+1", "stage 1 has 1 corpus, and --mix gives it 2 weights"},
    {TWO "--mix 0+0", "not all 0"},
    {TWO "--mix 1+-1", "give weights joined by +"},
    {TWO "--mix 1++1", "give weights joined by +"},
    {TWO "--mix 1+nan", "give weights joined by +"},
    {TWO "--mix 50%+0.5", "give weights joined by +"},
    {TWO "--mix 1+1 --mix-exponent 0.3", "set one of them to auto"},
    {"--data corpus.h5 short.h5", "short.h5 is not a part of --data"},
    {"--data corpus.h5 --data short.h5", "with + between the corpora"},
    {"--data corpus.h5+", "give a path on both sides of each +"},
    {"--data corpus.h5+corpus.h5", "corpus.h5 twice in one stage"},
    {"--data absent.h5+corpus.h5", "absent.h5: No such file"},
    {"--data corpus.h5+other.h5", "other.h5 has a different tokenizer from the rest of this run"},
    {"--data empty", "empty is a folder that holds no corpus"},
    {"--data broken", "cut.h5 is damaged or cut short"},
};

START_TEST(mistakes_are_refused_by_name)
{
    make_corpora();
    assert_status(0, "bertmill vocab text.txt --size 60 --out other.json && mkdir empty broken && "
                     "bertmill prepare text.txt --documents blank --tokenizer other.json --out other.h5 && "
                     "cp short.h5 broken && head -c 3000 corpus.h5 >broken/cut.h5");
    for (int i = 0; i < COUNT_OF(refusals); i++) {
        assert_refused(refusals[i][1], QUICK "%s --steps 2 --out run", refusals[i][0]);
        assert_refused(refusals[i][1], "bertmill plan --model quick.json --seq-len 32 %s", refusals[i][0]);
    }
}
END_TEST

static json_t *planned_corpora(const char *options)
{
    struct outcome o = shell("bertmill plan --model quick.json --seq-len 32 --json %s", options);
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    json_t *plan = json_loads(o.out, 0, NULL);
    json_t *corpora = json_incref(json_object_get(json_array_get(json_object_get(plan, "stages"), 0), "corpora"));
    json_decref(plan);
    return corpora;
}

static double planned(const char *options, const char *corpus, const char *key)
{
    json_t *corpora = planned_corpora(options);
    double value = number_of(json_object_get(corpora, corpus), key);
    json_decref(corpora);
    return value;
}

START_TEST(weights_follow_the_sizes_an_exponent_or_a_folder)
{
    make_corpora();
    double first = planned(TWO, "corpus.h5", "size"), second = planned(TWO, "short.h5", "size");
    ck_assert_double_eq_tol(planned(TWO, "corpus.h5", "weight"), first / (first + second), 1e-9);
    ck_assert_double_eq_tol(planned(TWO "--mix-exponent 0", "corpus.h5", "weight"), 0.5, 1e-9);
    ck_assert_double_eq_tol(planned(TWO "--mix-exponent 0.3", "corpus.h5", "weight"),
                            pow(first, 0.3) / (pow(first, 0.3) + pow(second, 0.3)), 1e-6);
    assert_status(0, "mkdir web && cp corpus.h5 web/a.h5 && cp short.h5 web/b && echo words >web/README.md && "
                     "cp short.h5 web/c.h5.partial && echo >web/._a.h5");
    ck_assert_double_eq_tol(planned("--data web+short.h5 --mix 0.9+0.1", "b", "weight"),
                            0.9 * second / (first + second), 1e-9);
    ck_assert_double_eq_tol(planned("--data web+short.h5 --mix 1e+0+2+1", "b", "weight"), 0.5, 1e-9);
}
END_TEST

START_TEST(corpora_of_any_name_are_told_apart)
{
    make_corpora();
    assert_status(0, "mkdir -p c++/en c++/de && cp corpus.h5 c++/en/train.h5 && cp short.h5 c++/de/train.h5 && "
                     "cp short.h5 'c++/a+b \"<i>|.h5' && cp short.h5 c++/c++.h5 && cp quick.json c++");
    scratch_file("c++/mix.ini", "data = en/train.h5 + de/train.h5+c++.h5 + a+b \"<i>|.h5\nmix-exponent = 0\n");
    assert_status(75, QUICK "c++/mix.ini --steps 4 --stop-at 2 --out run");
    assert_status(0, "bertmill pretrain --stop-at 0 --out run && bertmill report run --out r.html && "
                     "bertmill export run --out model && bertmill pretrain run/recipe.ini --out again");
    static const char *const names[] = {"en/train.h5", "de/train.h5", "c++.h5", "a+b \"<i>|.h5"};
    for (int i = 0; i < COUNT_OF(names); i++)
        ck_assert_double_gt(tokens_of("run", names[i], 1, 4), 0);
    assert_same_field("again", "run", "loss");
    ck_assert(!strstr(contents_of("r.html"), "<i>|"));
    assert_contains(contents_of("model/README.md"), "<i>\\|.h5` |");
}
END_TEST

START_TEST(a_missing_corpus_with_a_plus_in_its_name_is_not_split_after_a_folder)
{
    make_corpora();
    assert_status(75, "mkdir wiki && mv corpus.h5 wiki+books.h5 && " QUICK
                      "--data wiki+books.h5,short.h5 --steps 1,2 --stop-at 2 --out run");
    assert_status(0, "rm wiki+books.h5 && bertmill pretrain --stop-at 0 --out run");
    assert_contains(contents_of("run/recipe.ini"), "/wiki+books.h5,");
    assert_refused("wiki+books.h5: No such file", QUICK "--data wiki+books.h5 --steps 1 --out other");
}
END_TEST

START_TEST(each_corpus_is_reported_everywhere)
{
    make_corpora();
    const char *options = TWO "--mix 3+1 --steps 40 --batch 8";
    struct outcome o = shell(QUICK "%s --out run", options);
    ck_assert_int_eq(o.status, 0);
    char *log = string_copy(o.err);
    double loss = evaluated("run", 0, "short.h5", "mlm_loss"), epochs = evaluated("run", 0, "short.h5", "epochs");
    double tokens = tokens_of("run", "short.h5", 1, 40);
    ck_assert_double_eq_tol(metric("run", "eval", "mlm_loss").values[0],
                            0.75 * evaluated("run", 0, "corpus.h5", "mlm_loss") + 0.25 * loss, 1e-6);
    ck_assert_double_eq_tol(
        number_in(shell("bertmill evaluate run --data short.h5 --eval-samples 16 --json").out, "mlm_loss"), loss, 1e-4);
    ck_assert_double_eq_tol(planned(options, "short.h5", "epochs"), epochs, 1e-6);
    ck_assert_double_eq_tol(planned(options, "short.h5", "tokens"), tokens, 0.05 * tokens);

    assert_status(0, "bertmill report run --out r.html && bertmill export run --out model && "
                     "grep -q eval_mlm_loss/short.h5 run/events.* && grep -q train_tokens/short.h5 run/events.*");
    struct formatted count = format_count((int64_t)tokens);
    char *in_log = string_format("%s %10.3g%10.4f  short.h5\n", count.text, epochs, loss);
    char *in_card = string_format("| 25.00%% | %s | %.2f | %.4f |", count.text, epochs, loss);
    char *in_report = string_format("<td>short.h5</td><td>%s</td>", count.text);
    char *scores_in_report = string_format("<td>25.00%%</td><td>%.2f</td><td>%.4f</td>", epochs, loss);
    assert_contains(log, in_log);
    assert_contains(contents_of("model/README.md"), in_card);
    assert_contains(contents_of("r.html"), in_report);
    assert_contains(contents_of("r.html"), scores_in_report);
    assert_contains(contents_of("r.html"), "Held-out MLM loss by corpus");
    char *texts[] = {log, in_log, in_card, in_report, scores_in_report};
    for (int i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}
END_TEST

START_TEST(many_repeats_of_a_corpus_are_announced_before_training)
{
    make_corpora();
    assert_fails(75, "short.h5 will be repeated for", QUICK TWO "--mix 1+1 --steps 5,500 --stop-at 1 --out run");
    assert_fails(0, "epochs by the end of stage 2", "bertmill plan run/recipe.ini --device cuda");
    struct outcome o = shell(QUICK TWO "--mix 1+1 --steps 5 --out brief");
    ck_assert(o.status == 0 && !strstr(o.err, "repeated"));
}
END_TEST

/* The copies are hard links. The limit is the hard one too, so the program cannot raise it. */
START_TEST(a_thousand_corpora_train_under_the_usual_limit_of_open_files_and_stay_readable)
{
    make_corpora();
    assert_status(0, "mkdir many && for i in $(seq 1000 1999); do ln corpus.h5 many/$i.h5 || exit; done");
    struct outcome o = shell("ulimit -n 1024 && ranks 2 " QUICK "--data many --steps 4 --batch 500 --out run");
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    assert_contains(o.err, "984 others");
    ck_assert_int_lt(count_occurrences(o.err, "\n"), 70);
    json_t *lines = lines_of("run", "eval");
    ck_assert_uint_eq(json_object_size(json_object_get(json_array_get(lines, 0), "corpora")), 1000);
    json_decref(lines);
    ck_assert_double_gt(evaluated("run", 0, "1999.h5", "mlm_loss"), 0);
    ck_assert_double_gt(evaluated("run", 0, "1999.h5", "epochs"), 0);
    assert_status(0, "bertmill export run --out model && test $(wc -l <model/README.md) -lt 100 && "
                     "bertmill plan run/recipe.ini --device cuda >plan && grep -q others plan && test $(wc -l <plan) "
                     "-lt 60 && bertmill report run --out r.html");
    assert_status(0,
                  "bertmill status run >status && ! grep -q h5 status && bertmill status run --json | grep -q 1999.h5");
    assert_contains(contents_of("r.html"), "<summary>984 more</summary>");
}
END_TEST

static void damage_ids(const char *name)
{
    struct corpus c;
    struct error err;
    assert_ok(corpus_open(&c, scratch_path(name), &err), &err);
    int fd = open(scratch_path(name), O_RDWR);
    uint16_t id = (uint16_t)(corpus_id(&c.train, 3) ^ 1);
    ck_assert(pwrite(fd, &id, sizeof id, c.extents[CORPUS_TRAIN][CORPUS_IDS].offset + 3 * (int64_t)sizeof id) > 0);
    close(fd);
    corpus_close(&c);
}

/* With large.h5, the corpora are too large to be read at the start. The limit leaves the last one no descriptor. */
START_TEST(damage_to_any_corpus_is_noticed_and_blamed_on_it)
{
    make_corpora();
    assert_status(0, "mkdir many && for i in $(seq 10 79); do cp corpus.h5 many/$i.h5 || exit; done");
    if (_i)
        sparse_corpus_write(scratch_path("many/0-large.h5"), 9000);
    damage_ids("many/79.h5");
    assert_refused("many/79.h5 is damaged",
                   "ulimit -n 256 && " QUICK "--data many --mix-exponent 0 --steps 30 --out run");
    assert_status(0, "cp corpus.h5 many/79.h5 && " QUICK "--data many --mix-exponent 0 --steps 30 --out run");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mixtures");
    TCase *c = test_case(suite, "shares");
    tcase_add_loop_test(c, over_1000_steps_each_share_of_the_tokens_is_within_a_point_of_its_weight, 0,
                        COUNT_OF(objectives));
    c = test_case(suite, "places");
    tcase_add_test(c, a_mixture_agrees_over_ranks);
    tcase_add_loop_test(c, a_mixture_resumes_bit_identically_across_a_change_of_weights, 0, 2);
    tcase_add_loop_test(c, a_new_stage_goes_on_where_the_last_one_ended, 0, 2);
    tcase_add_test(c, a_corpus_keeps_its_place_while_it_has_no_weight_or_is_left_out);
    tcase_add_loop_test(c, weights_that_are_edited_on_resume_apply_from_that_step_as_a_new_stage_would, 0,
                        COUNT_OF(edits));
    tcase_add_test(c, moved_corpora_resume_and_other_ones_are_refused);
    tcase_add_test(c, a_large_corpus_goes_on_at_the_same_fraction_of_its_epoch_under_another_length);
    c = test_case(suite, "stages");
    tcase_add_test(c, a_corpus_that_joins_in_a_later_stage_has_the_same_order_after_a_resume);
    tcase_add_test(c, a_corpus_keeps_its_epochs_through_a_stage_with_another_length_that_gives_it_no_weight);
    tcase_add_test(c, the_last_corpus_of_a_mixture_still_has_its_tokens_forecast);
    c = test_case(suite, "options");
    tcase_add_test(c, what_a_folder_holds_besides_corpora_is_logged_once);
    tcase_add_loop_test(c, masked_shards_mix_with_text, 0, 2);
    tcase_add_test(c, mistakes_are_refused_by_name);
    tcase_add_test(c, weights_follow_the_sizes_an_exponent_or_a_folder);
    tcase_add_test(c, corpora_of_any_name_are_told_apart);
    tcase_add_test(c, a_missing_corpus_with_a_plus_in_its_name_is_not_split_after_a_folder);
    tcase_add_test(c, each_corpus_is_reported_everywhere);
    tcase_add_test(c, many_repeats_of_a_corpus_are_announced_before_training);
    c = test_case(suite, "many");
    tcase_add_test(c, a_thousand_corpora_train_under_the_usual_limit_of_open_files_and_stay_readable);
    tcase_add_loop_test(c, damage_to_any_corpus_is_noticed_and_blamed_on_it, 0, 2);
    return suite;
}
