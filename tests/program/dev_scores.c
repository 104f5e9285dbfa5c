/* finetune's --metric and several files for --dev, and the tables that report makes of several seeds. */
#include "program/tasks.h"

#include "base/memory.h"

#define SINGLE "classify", "single", "single"

/* The labels of --dev are wrong, so that its loss rises as the model learns, and the last step is not the best. */
START_TEST(a_metric_may_be_one_that_is_minimized)
{
    make_tasks();
    assert_status(0, "sed 's/,river$/,x/; s/,stone$/,river/; s/,x$/,stone/' single-dev >wrong-dev");
    assert_status(0, FINETUNE " --steps 60 --eval-every 4 --metric loss --out run", "classify", "single", "wrong");
    struct series loss = metric("run", "eval", "loss");
    int best = 0;
    for (int i = 0; i < loss.count; i++)
        best = loss.values[i] < loss.values[best] ? i : best;
    ck_assert_int_lt(best, loss.count - 1);
    ck_assert_double_eq(number_in(contents_of("run/results.json"), "best_step"), 4 * (best + 1));
    ck_assert_double_eq_tol(number_in(contents_of("run/results.json"), "loss"), loss.values[best], 1e-6);
    assert_json_has(contents_of("run/results.json"), "{\"metric\": \"loss\"}");
}
END_TEST

START_TEST(a_metric_is_checked_first_and_a_new_one_starts_afresh)
{
    make_tasks();
    assert_refused("are accuracy, f1_micro, f1_macro, matthews, auroc_macro, loss",
                   FINETUNE " --metric f1_binary --out run", SINGLE);
    assert_status(75, FINETUNE " --steps 40 --eval-every 10 --stop-at 30 --metric matthews --out run", SINGLE);
    assert_refused("--allow-change metric", "bertmill finetune classify --metric loss --out run");
    assert_status(0, "bertmill finetune classify --metric loss --allow-change metric --out run");
    ck_assert_double_eq(number_in(contents_of("run/results.json"), "best_step"), 40);
    assert_refused("has finished", "bertmill finetune classify --metric accuracy --allow-change metric --out run");
}
END_TEST

START_TEST(answers_without_spaces_are_judged_by_characters)
{
    make_tasks();
    scratch_file("han-dev", "{\"context\": \"\u6cb3\u6d41\u7684\u4e1c\u5cb8\", \"question\": \"?\", "
                            "\"answers\": [{\"text\": \"\u4e1c\u5cb8\", \"answer_start\": 3}]}\n");
    assert_status(75, FINETUNE " --steps 2 --stop-at 1 --out han", "squad", "squad", "han");
    assert_status(0, FINETUNE " --steps 2 --out han", "squad", "squad", "han");
    assert_json_has(contents_of("han/results.json"), "{\"metric\": \"f1_characters\"}");
    assert_status(0, "echo '{\"context\": \"\", \"question\": \"\", \"answers\": []}' >>squad-dev");
    assert_status(0, FINETUNE " --steps 2 --metric exact_match --out exact", "squad", "squad", "squad");
    assert_status(0, FINETUNE " --steps 2 --out latin", "squad", "squad", "squad");
    assert_json_has(contents_of("latin/results.json"), "{\"metric\": \"f1\"}");
}
END_TEST

/* The second file must be scored with the threshold that the first has tuned, as evaluate scores it afterwards. */
START_TEST(further_dev_files_are_scored_and_decide_nothing)
{
    make_tasks();
    const char *run = "--steps 24 --eval-every 3 --train multi-train --from base --lr 2e-3 --batch 16 --device cpu";
    assert_status(0, "mkdir b; head -n 30 multi-train >b/multi-dev");
    assert_status(0, "bertmill finetune classify %s --dev multi-dev --out one", run);
    assert_status(75, "bertmill finetune classify %s --dev multi-dev+b/multi-dev --stop-at 23 --out two", run);
    assert_refused("--allow-change dev", "bertmill finetune classify --dev multi-dev --out two");
    assert_status(0, "bertmill finetune classify --out two && cmp one/predictions.json two/predictions.json");
    assert_status(0, "ranks 3 bertmill finetune classify %s --dev 'multi-dev + b/multi-dev' --out three", run);

    json_t *alone = json_loads(shell("bertmill evaluate one --data b/multi-dev --device cpu --json").out, 0, NULL);
    for (int i = 0; i < 2; i++) {
        json_t *results = json_loads(contents_of(i ? "three/results.json" : "two/results.json"), 0, NULL),
               *second = json_object_get(json_object_get(results, "dev_files"), "b/multi-dev");
        static const char *const names[] = {"f1_micro", "threshold", "loss"};
        for (int k = 0; k < COUNT_OF(names); k++)
            ck_assert_double_eq_tol(number_of(second, names[k]), number_of(alone, names[k]), 1e-3);
        json_decref(results);
    }
    json_decref(alone);
    ck_assert_int_eq(count_occurrences(contents_of("two/predictions-2.json"), "\"id\""), 30);
    ck_assert_int_eq(count_occurrences(contents_of("two/metrics.jsonl"), "\"b/multi-dev\": {\"f1_micro\""), 8);
    assert_refused("multi-dev twice", "bertmill finetune classify %s --dev multi-dev+./multi-dev --out four", run);
}
END_TEST

struct made_run {
    const char *name, *state, *dev, *lr;
    int seed;
    double accuracy;
};

static void make_run(struct made_run r)
{
    assert_status(
        0,
        "mkdir -p 'runs/%s' && cd 'runs/%s'\n"
        "echo '{\"version\": 1, \"state\": \"%s\", \"step\": 1, \"steps\": 1, \"attempt\": 1}' >status.json\n"
        "printf 'from = /m/dev-base\\ntrain = /t\\ndev = %s\\nlr = %s\\nseed = %d\\nthreads = %d\\n' >recipe.ini\n"
        "echo '{\"accuracy\": %.1f, \"best_step\": 1}' >results.json\n"
        "echo '{\"kind\": \"eval\", \"step\": 1, \"accuracy\": %.1f, \"time\": 1.5}' >metrics.jsonl",
        r.name, r.name, r.state, r.dev, r.lr, r.seed, r.seed, r.accuracy, r.accuracy);
}

START_TEST(report_gives_the_mean_and_deviation_of_finished_seeds)
{
    static const struct made_run runs[] = {
        {"a-seed1", "finished", "/d/RTE/dev.tsv", "1", 1, 60},
        {"a-seed12", "finished", "/d/RTE/dev.tsv", "1", 12, 62},
        {"a-seed13", "finished", "/d/RTE/dev.tsv", "1", 13, 67},
        {"a-seed4", "diverged", "/d/RTE/dev.tsv", "1", 4, 0},
        {"a-seed5", "finished", "/d/RTE/dev.tsv", "1", 1, 60},
        {"b|<i>$", "finished", "/d/RTE/dev.tsv", "2", 1, 61},
        {"c", "finished", "/d/qnli.csv", "1", 1, 80},
    };
    for (int i = 0; i < COUNT_OF(runs); i++)
        make_run(runs[i]);
    ck_assert_str_eq(shell("LC_ALL=C; bertmill report runs/* --out report.html").out,
                     "| Model | RTE (accuracy) | qnli.csv (accuracy) | Average |\n|---|---|---|---|\n"
                     "| dev-base | 63.00 \u00b1 3.61 | 80.00 | 71.50 |\n\n"
                     "| Runs | Settings | Seeds | accuracy | Left out |\n|---|---|---|---|---|\n"
                     "| a-seed\\* | lr 1 | 3 | 63.00 \u00b1 3.61 | a-seed4 (diverged), a-seed5 (a repeated seed) |\n"
                     "| b\\|\\<i\\>\\$ | lr 2 | 1 | 61.00 |  |\n| c |  | 1 | 80.00 |  |\n");
    assert_contains(contents_of("report.html"), "<td>dev-base</td><td>63.00 \u00b1 3.61</td>");
    ck_assert_ptr_null(strstr(contents_of("report.html"), "<i>$"));
    assert_contains(shell("bertmill report runs/* --table latex").out,
                    "b\\textbar{}\\textless{}i\\textgreater{}\\$ & lr 2 & 1 & 61.00 &  \\\\\n");
    assert_contains(shell("bertmill report runs/a* --json").out, "\"deviation\": 3.6055");
    ck_assert_str_eq(shell("bertmill report runs/c --out report.html").out, "");

    /* Neither a task without a score nor another use of the same file may hide in the average. */
    make_run((struct made_run){"d", "diverged", "/d/CoLA/dev.tsv", "1", 1, 0});
    assert_status(0, "mkdir -p runs/e/.job-7; cp -r runs/c runs/f; echo 'label-field = 3' >>runs/f/recipe.ini");
    struct outcome o = shell("bertmill report runs/[c-f]");
    assert_contains(o.err, "runs/e has not started");
    assert_contains(o.out,
                    "| Model | qnli.csv, as in c (accuracy) | CoLA (no score yet) | qnli.csv, as in f (accuracy) |\n");
    assert_contains(shell("rm runs/c/results.json; bertmill report runs/c").out, "c (no results.json)");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dev scores");
    TCase *c = test_case(suite, "dev-scores");
    tcase_add_test(c, a_metric_may_be_one_that_is_minimized);
    tcase_add_test(c, a_metric_is_checked_first_and_a_new_one_starts_afresh);
    tcase_add_test(c, answers_without_spaces_are_judged_by_characters);
    tcase_add_test(c, further_dev_files_are_scored_and_decide_nothing);
    tcase_add_test(c, report_gives_the_mean_and_deviation_of_finished_seeds);
    return suite;
}
