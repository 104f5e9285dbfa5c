/* finetune, evaluate, predict and score, as users run them. */
#include "cuda_backend.h"
#include "program/tasks.h"

static const struct {
    const char *task, *files, *score;
    int steps; /* enough steps for the loss to fall by a fifth */
} tasks[] = {
    {"classify", "single", "accuracy", 40}, {"classify", "multi", "f1_micro", 64}, {"classify", "value", "pearson", 40},
    {"squad", "squad", "f1", 40},           {"record", "record", "f1", 40},        {"tag", "tags", "f1", 40},
};

#define EACH_TASK tasks[_i].task, tasks[_i].files, tasks[_i].files
#define SINGLE "classify", "single", "single"

START_TEST(a_task_is_learned_and_its_export_scores_the_same)
{
    make_tasks();
    struct outcome run = shell(FINETUNE " --lr 1e-3 --epochs 30 --out run", EACH_TASK);
    ck_assert_msg(run.status == 0, "%s", tail(run.err));
    assert_contains(run.err, "no head for the task, so that is newly initialized");
    assert_contains(run.err, " examples/s  ");
    assert_contains(run.err, "s: reading ");
    double score = number_in(contents_of("run/results.json"), tasks[_i].score);
    ck_assert_double_gt(score, 95);

    assert_status(0, "bertmill export run --out model");
    for (int i = 0; i < 2; i++) {
        const char *again =
            shell("bertmill evaluate %s --data %s-dev --device cpu --json", i ? "run" : "model", tasks[_i].files).out;
        ck_assert_double_eq_tol(number_in(again, tasks[_i].score), score, 1e-3);
    }
    if (strcmp(tasks[_i].task, "classify") != 0) {
        assert_status(0, "bertmill predict model %s-dev --device cpu >lines", tasks[_i].files);
        for (int i = 0; i < 2; i++)
            ck_assert_double_eq(number_in(shell("bertmill score %s --data %s-dev --json --predictions %s",
                                                tasks[_i].task, tasks[_i].files, i ? "lines" : "run/predictions.json")
                                              .out,
                                          "f1"),
                                score);
    }
    assert_contains(shell(FINETUNE " --from model --steps 1 --out more", EACH_TASK).err,
                    "is for the same task, and is kept");
}
END_TEST

START_TEST(a_run_resumes_to_the_bit_and_agrees_over_ranks)
{
    make_tasks();
    assert_status(0, FINETUNE " --steps %d --out whole", EACH_TASK, tasks[_i].steps);
    assert_status(75, FINETUNE " --steps %d --stop-at 13 --out broken", EACH_TASK, tasks[_i].steps);
    assert_status(0, "ranks 3 " FINETUNE " --steps %d --micro-batch 1 --seq-len 32 --out three", EACH_TASK,
                  tasks[_i].steps);
    assert_status(0, "rm -r base; bertmill finetune %s --out broken", tasks[_i].task);
    assert_identical("broken", "whole");
    assert_training_agrees("three", "whole", FP32_TOLERANCE);
}
END_TEST

START_TEST(sixteen_bits_agree_with_fp32_on_the_emulator)
{
    static const char *const precisions[] = {"bf16", "fp16"};
    make_tasks();
    assert_status(0, "head -n 9 %s-dev >short-dev; " FINETUNE " --steps %d --out fp32", tasks[_i].files, tasks[_i].task,
                  tasks[_i].files, "short", tasks[_i].steps);
    for (int i = 0; i < COUNT_OF(precisions); i++) {
        assert_status(0, "bertmill-emulated finetune %s fp32/recipe.ini --device cuda --precision %s --out %s",
                      tasks[_i].task, precisions[i], precisions[i]);
        assert_training_agrees(precisions[i], "fp32", BF16_TOLERANCE);
    }
    json_t *results = json_loads(contents_of("bf16/results.json"), 0, NULL),
           *seconds = json_object_get(results, "seconds");
    ck_assert_double_gt(number_of(seconds, "autotuning"), 0);
    double parts_s = number_of(seconds, "reading") + number_of(seconds, "autotuning") + number_of(seconds, "training") +
                     number_of(seconds, "evaluation") + number_of(seconds, "other");
    ck_assert_double_eq_tol(parts_s, number_of(seconds, "total"), 1e-3);
    json_decref(results);
}
END_TEST

START_TEST(squad_2_learns_to_abstain)
{
    make_tasks();
    assert_status(0, FINETUNE " --epochs 8 --out run", "squad", "squad", "squad");
    ck_assert_double_gt(number_in(contents_of("run/results.json"), "unanswerable_exact_match"), 95);
    ck_assert_double_gt(number_in(contents_of("run/results.json"), "answerable_f1"), 95);
    const char *ask = "bertmill predict run --device cpu --text What? --second-text";
    assert_json_has(shell("%s 'The long Stone is on the water.'", ask).out, "{\"id\": 0, \"answer\": \"Stone\"}");
    assert_json_has(shell("%s 'The long river is on the water.'", ask).out, "{\"answer\": \"\"}");
    assert_status(0, "%s 'The long river is on the water.' --threshold 1e9 | json-tool get answer | grep .", ask);
}
END_TEST

START_TEST(any_number_of_ranks_gives_the_same_predictions_in_order)
{
    static const int counts[] = {2, 3, 8};
    make_tasks();
    assert_status(0, FINETUNE " --epochs 6 --out run", EACH_TASK);
    /* Probabilities differ by rounding. */
    const char *cut =
        strcmp(tasks[_i].task, "tag") == 0 ? "json-tool without entities" : "json-tool without probabilities";
    assert_status(0, "bertmill predict run %s-dev --device cpu | %s >one", tasks[_i].files, cut);
    ck_assert_int_eq(count_occurrences(contents_of("one"), "\n"), DEV_ROWS);
    assert_status(0, "seq 0 %d >order; json-tool get id <one | tr -d a-z | cmp - order", DEV_ROWS - 1);
    for (int i = 0; i < COUNT_OF(counts); i++)
        assert_status(0, "ranks %d bertmill predict run %s-dev --device cpu | %s | cmp - one", counts[i],
                      tasks[_i].files, cut);
}
END_TEST

START_TEST(ranks_refuse_a_file_that_they_cannot_all_read_alike)
{
    make_tasks();
    assert_status(0, "head -n 50 squad-train >short-train; mkfifo pipe-train");
    static const char *const cases[][2] = {{"short", "short-train is not the same as on rank 0"},
                                           {"missing", "missing-train"},
                                           {"pipe", "pipe-train can be read by one rank only"}};
    /* Each rank works in a folder of its own, in which the same name leads to another file. */
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][1],
                       "mkdir -p a b; ln -sf ../squad-train a/%s-train; ln -sf ../%s-train b\n"
                       "run=\"bertmill finetune squad --device cpu --from $PWD/base --train %s-train "
                       "--dev $PWD/squad-dev --out $PWD/run\"\n"
                       "ranks_and_last 1 \"env -C a $run\" \"env -C b $run\"",
                       cases[i][0], cases[i][0], cases[i][0]);
}
END_TEST

/* The labels of --dev are wrong, so that its score falls as the model learns. */
START_TEST(the_best_checkpoint_is_kept_and_is_the_runs_model)
{
    make_tasks();
    assert_status(0, "sed 's/,river$/,x/; s/,stone$/,river/; s/,wind$/,stone/; s/,x$/,wind/' single-dev >wrong-dev");
    assert_status(75, FINETUNE " --steps 60 --eval-every 2 --checkpoint-every 5 --keep 1 --stop-at 55 --out run",
                  "classify", "single", "wrong");
    assert_contains(shell("bertmill finetune classify --out run").err, "the best, for its predictions");
    struct series accuracy = metric("run", "eval", "accuracy");
    int best = 0;
    for (int i = 0; i < accuracy.count; i++)
        best = accuracy.values[i] > accuracy.values[best] ? i : best;
    ck_assert_double_gt(accuracy.values[best], accuracy.values[accuracy.count - 1]);
    ck_assert_double_eq(number_in(contents_of("run/results.json"), "best_step"), 2 * (best + 1));
    ck_assert_double_eq_tol(number_in(contents_of("run/results.json"), "accuracy"), accuracy.values[best], 1e-6);
    ck_assert_int_eq(count_occurrences(shell("ls run/checkpoints").out, ".h5"), 2);
    ck_assert_double_eq(number_in(shell("bertmill inspect run --json").out, "step"), 2 * (best + 1));
    ck_assert_double_eq(number_in(shell("bertmill inspect run:best --json").out, "step"), 2 * (best + 1));
    ck_assert_double_eq(number_in(shell("bertmill inspect run:last --json").out, "step"), 60);

    assert_status(0, "mv run/predictions.json before; rm run/results.json; bertmill finetune classify --out run; cmp "
                     "before run/predictions.json");
    assert_contains(shell("rm wrong-dev single-train; bertmill finetune classify --out run").err, "already finished");
}
END_TEST

START_TEST(a_run_is_finished_only_with_true_results)
{
    make_tasks();
    assert_fails(1, "results.json",
                 "bertmill finetune classify --device cpu --from base --train single-train --dev single-dev "
                 "--epochs 2 --stop-at 1 --out run; "
                 "mkdir -p run/results.json/in-the-way; bertmill finetune classify --out run");
    assert_state("run", "failed", 10, 2);
    assert_status(0, "rm -r run/results.json; bertmill finetune classify --out run && test -s run/results.json");
    assert_state("run", "finished", 10, 3);
    assert_refused("--allow-change dev", "bertmill finetune classify --dev single-train --out run");
    assert_refused("would do nothing", "bertmill finetune classify --dev single-train --allow-change dev --out run");
    assert_refused("add --steps", "bertmill finetune classify --batch 8 --allow-change batch --out run");

    const char *longer = "bertmill finetune classify --steps 30 --allow-change steps --out run";
    assert_status(75, "%s --stop-at 11", longer);
    assert_contains(shell(FINETUNE " --from run --out new", SINGLE).err, "has not finished");
    assert_contains(shell("rm run/checkpoints/step-0000000* run/checkpoints/*10.h5; %s", longer).err,
                    "had the best score, and is gone");
    ck_assert_double_gt(number_in(contents_of("run/results.json"), "best_step"), 11);
}
END_TEST

START_TEST(what_calls_for_a_second_look_is_said)
{
    make_tasks();
    assert_status(0, "echo 'x,The old mill.,mill' >>single-dev");
    const char *log = shell(FINETUNE " --steps 3 --lr 0.3 --seq-len 10 --out run", SINGLE).err;
    assert_contains(log, "160 rows; separator comma, a header; text: \"text\"; labels: \"label\"; id: \"id\"");
    assert_contains(log, "problem: single-label, with 3 labels");
    assert_contains(log, "not seen in training, and that count as missed: \"mill\"");
    assert_contains(log, "--seq-len 10 cuts off ");
    assert_contains(log, "predicts the same for every example");
    assert_contains(log, "this attempt took ");

    assert_status(0, "head -n 2 single-dev >one; sed '2s/[a-z]*$/river|wind/' single-train >joined");
    assert_contains(shell("bertmill evaluate run --data one --device cpu").err, "one: 1 row; ");
    assert_contains(shell("bertmill evaluate run --data joined --device cpu").err,
                    "warning: joined seems to have several labels in a cell, but the model is single-label");
}
END_TEST

START_TEST(a_threshold_is_named_if_it_makes_the_predictions_constant)
{
    make_tasks();
    assert_status(0, FINETUNE " --steps 2 --out run", "classify", "multi", "multi");
    const char *log = shell("bertmill evaluate run --data multi-dev --threshold 1 --device cpu").err;
    assert_contains(log, "with --threshold 1, the model predicts the same labels for every example");
    ck_assert_ptr_null(strstr(log, "learned nothing"));
}
END_TEST

START_TEST(a_run_is_not_started_in_an_exported_model)
{
    make_tasks();
    assert_status(0, "bertmill export base --out model && cp -r model before");
    assert_refused("holds a Hugging Face model", FINETUNE " --steps 2 --out model", SINGLE);
    assert_refused("holds a Hugging Face model", "ranks 2 " PRETRAIN " --out model");
    assert_status(0, "diff -r model before");

    /* A config without weights is no model, and a run that holds its own export can still resume. */
    assert_status(75, "mkdir run; cp model/config.json run; " FINETUNE " --steps 4 --stop-at 2 --out run", SINGLE);
    assert_status(0, "cp model/* run && bertmill finetune classify --out run");
}
END_TEST

START_TEST(an_export_reads_files_as_finetune_was_told)
{
    make_tasks();
    assert_status(
        0, "for p in train dev; do sed '1d; s/^r[0-9]*,/So it goes,/; 2s/[a-z]*$/skip/' single-$p >pair-$p; done");
    assert_status(
        0,
        FINETUNE
        " --text-field 2,1 --no-header --missing-label skip --epochs 4 --out run && bertmill export run --out model",
        "classify", "pair", "pair");
    struct outcome again = shell("bertmill evaluate model --data pair-dev --device cpu --json");
    assert_contains(again.err, "text: column 2, column 1");
    ck_assert_double_eq(number_in(again.out, "unlabelled_rows"), 1);
    ck_assert_double_eq(number_in(again.out, "examples"), DEV_ROWS - 1);
    ck_assert_double_eq_tol(number_in(again.out, "accuracy"), number_in(contents_of("run/results.json"), "accuracy"),
                            1e-3);
    /* The row that was left out keeps its number. */
    json_t *predictions = json_loads(contents_of("run/predictions.json"), 0, NULL);
    ck_assert_double_eq(number_of(json_array_get(predictions, 0), "id"), 1);
    json_decref(predictions);

    assert_status(0, "sed -i 's/,river$/,RIVER/' pair-train");
    assert_contains(shell(FINETUNE
                          " --from model --text-field 2,1 --no-header --missing-label skip --steps 1 --out more",
                          "classify", "pair", "pair")
                        .err,
                    "is for the same task, and is kept");
}
END_TEST

START_TEST(a_pretrained_model_fills_masks_and_is_evaluated_as_in_its_run)
{
    make_inputs();
    assert_status(0, "bertmill pretrain small.ini --device cpu --out run");
    struct series loss = metric("run", "eval", "mlm_loss");
    const char *again =
        shell("ranks 2 bertmill evaluate run --data corpus.h5 --eval-samples 9 --device cpu --json").out;
    ck_assert_double_eq_tol(number_in(again, "mlm_loss"), loss.values[loss.count - 1], 1e-5);
    scratch_file("lines", "The old [MASK] is, or was [MASK].\n\nOne [MASK]\n");
    const char *lines = shell("bertmill predict run lines --device cpu").out;
    ck_assert_int_eq(count_occurrences(lines, "\n"), 2);
    assert_json_has(strchr(lines, '\n') + 1, "{\"id\": 2}");
    ck_assert_int_eq(count_occurrences(lines, "\"probability\""), 3L * 5);
}
END_TEST

static const struct {
    const char *command, *message;
} refusals[] = {
    {"finetune glue --out new", "no task \"glue\""},
    {"finetune classify --train single-train --dev single-dev --out new", "--from MODEL is missing"},
    {"finetune classify --batch 4 --problem regression --allow-change problem --out run", "model cannot change"},
    {"evaluate run --data single-dev --eval-samples 3", "is for a corpus"},
    {"evaluate base --data corpus.h5 --stride 3", "does not apply to a corpus"},
    {"finetune classify run/recipe.ini --epochs 1 --steps 2 --out new", "--epochs and --steps"},
    {"finetune classify run/recipe.ini --batch 2,4 --out new", "has one stage"},
    {"finetune classify run/recipe.ini --stride 3 --out new", "--stride does not apply to classify"},
    {"finetune classify run/recipe.ini --seq-len 97 --out new", "the model's 96 positions"},
    {"finetune classify run/recipe.ini --dev value-dev --out new", "value-dev"},
    {"finetune classify run/recipe.ini --from run --out new", "has not finished"},
    {"finetune squad run/recipe.ini --out new", "single-train: not valid JSON: question answering takes"},
    {"finetune classify --train single-dev --out run", "--allow-change train"},
    {"finetune classify --dev single-train --out run", "--allow-change dev"},
    {"finetune classify --lr 1 --out run", "--allow-change lr"},
    {"finetune squad --out run", "a run of bertmill finetune classify"},
    {"finetune squad --out base", "a run of bertmill pretrain"},
    {"pretrain --out run", "a run of bertmill finetune classify"},
    {"evaluate base --data single-dev", "is not fine-tuned, so --data must be a corpus"},
    {"evaluate base:best --data corpus.h5", "no checkpoint \"best\""},
    {"evaluate run --data corpus.h5", "corpus.h5 is a corpus, which is only for pretraining"},
    {"finetune squad run/recipe.ini --train corpus.h5 --out new", "corpus.h5 is a corpus"},
    {"evaluate run --data squad-dev", "squad-dev looks like a file for question answering"},
    {"evaluate run --data multi-dev", "seems to have several labels in a cell, but the model is single-label: use"},
    {"evaluate run --data columns", "which column holds the label of this single-label model"},
    {"predict run", "the input is missing, so give a file or --text"},
    {"predict run single-dev --text a", "give a file or --text, and not both"},
    {"predict run --data single-dev", "give the file after the model"},
    {"predict run --text a --second-text b", "takes one text, and not a pair: leave out --second-text"},
    {"predict run --text 'The old mill' --second-text b", "leave out --second-text"},
    {"predict base --text 'The old [MASK]' --second-text b", "leave out --second-text"},
    {"score squad --predictions single-dev", "(The file of questions with their gold answers, or"},
    {"predict run --text a --threshold 0.5", "--threshold is for"},
    {"predict base --text a", "has no [MASK]"},
    {"score classify --data single-dev --predictions single-dev", "squad, record or tag"},
    {"score squad --data squad-dev --predictions run/status.json", "status.json"},
};

START_TEST(bad_input_is_refused_and_changes_nothing)
{
    make_tasks();
    scratch_file("columns", "text,river,wind\nThe old mill.,1,1\nThe long river.,1,0\n");
    assert_status(75, FINETUNE " --steps 9 --stop-at 2 --out run; s=$?; cp -r run before; exit $s", SINGLE);
    for (int i = 0; i < COUNT_OF(refusals); i++)
        assert_refused(refusals[i].message, "bertmill %s", refusals[i].command);
    assert_status(0, "test ! -e new && diff -r run before");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("finetune");
    TCase *c = test_case(suite, "finetune");
    tcase_add_loop_test(c, a_task_is_learned_and_its_export_scores_the_same, 0, COUNT_OF(tasks));
    tcase_add_test(c, a_run_resumes_to_the_bit_and_agrees_over_ranks);
    tcase_add_test(c, any_number_of_ranks_gives_the_same_predictions_in_order);
    tcase_add_test(c, ranks_refuse_a_file_that_they_cannot_all_read_alike);
    if (wants_long_tests("each further task on several ranks")) {
        tcase_add_loop_test(c, a_run_resumes_to_the_bit_and_agrees_over_ranks, 1, COUNT_OF(tasks));
        tcase_add_loop_test(c, any_number_of_ranks_gives_the_same_predictions_in_order, 1, 2);
        tcase_add_loop_test(c, any_number_of_ranks_gives_the_same_predictions_in_order, 3, COUNT_OF(tasks));
    }
    tcase_add_test(c, squad_2_learns_to_abstain);
    tcase_add_test(c, the_best_checkpoint_is_kept_and_is_the_runs_model);
    tcase_add_test(c, a_run_is_finished_only_with_true_results);
    tcase_add_test(c, what_calls_for_a_second_look_is_said);
    tcase_add_test(c, a_threshold_is_named_if_it_makes_the_predictions_constant);
    tcase_add_test(c, a_run_is_not_started_in_an_exported_model);
    tcase_add_test(c, an_export_reads_files_as_finetune_was_told);
    tcase_add_test(c, a_pretrained_model_fills_masks_and_is_evaluated_as_in_its_run);
    tcase_add_test(c, bad_input_is_refused_and_changes_nothing);
    if (!cuda_backend())
        test_skip("fine-tuning in 16 bits", "this build has no CUDA toolkit");
    else if (wants_long_tests("fine-tuning in 16 bits"))
        tcase_add_loop_test(test_case(suite, "emulated"), sixteen_bits_agree_with_fp32_on_the_emulator, 0,
                            COUNT_OF(tasks));
    return suite;
}
