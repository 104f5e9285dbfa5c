/* An output appears whole or not at all, and replaces nothing that a user has made or still needs. */
#include "faults/faults.h"

#include <stdlib.h>

#define PREPARE "bertmill prepare --threads 1 --tokenizer corpus.h5 --out place/c.h5 "
#define VOCAB "bertmill vocab text.txt --threads 1 --out place/tokenizer.json "

static void make_runs(void)
{
    make_quick_inputs();
    assert_status(0, "mkdir place; sed 's/river/stone/' text.txt >other.txt\n" QUICK_RUN " --steps 2 --out a &&\n"
                     "bertmill extend a --seq-len 200 --out b.h5");
}

enum { FOLDER_OUTPUTS = 3 }; /* these come first, and the other outputs are single files */

static const struct {
    const char *before, *output, *command;
} outputs[] = {
    {":", "place/model", "bertmill export b.h5 --out place/model"},
    {"bertmill export a --out place/model && mkdir place/model/.git && echo mine >place/model/.git/HEAD", "place/model",
     "bertmill export b.h5 --out place/model"},
    {"mkdir place/model && echo mine >place/model/added_tokens.json", "place/model",
     "bertmill export a --overwrite --out place/model"},
    {VOCAB "--size 60", "place/tokenizer.json", VOCAB "--size 70 --overwrite"},
    {":", "place/long.h5", "bertmill extend a --seq-len 300 --out place/long.h5"},
    {":", "place/mean.h5", "bertmill merge a a --out place/mean.h5"},
    {PREPARE "text.txt", "place/c.h5", PREPARE "other.txt --overwrite"},
    {"echo mine >place/p.jsonl && echo 'The [MASK]' >masks.txt", "place/p.jsonl",
     "bertmill predict a masks.txt --threads 1 --overwrite --out place/p.jsonl"},
    {"bertmill report a a --out place/r.html", "place/r.html", "bertmill report a --out place/r.html"},
};

START_TEST(a_kill_or_a_full_disk_at_any_write_leaves_the_old_output_or_the_new)
{
    make_runs();
    struct outcome o = shell("%s || exit; \"$source/tests/faults/interrupt\" %s %s %s", outputs[_i / 2].before,
                             _i % 2 ? "ENOSPC" : "KILL", outputs[_i / 2].output, outputs[_i / 2].command);
    ck_assert_msg(o.status == 0, "%s", tail(o.err));
    ck_assert_int_ge(strtol(o.out, NULL, 10), 5);
}
END_TEST

static const struct {
    const char *before, *command, *says;
} kept[] = {
    {"bertmill export a --out place/m && echo >>place/m/config.json", "bertmill export b.h5 --out place/m",
     "config.json in place/m has been edited"},
    {"bertmill export a --out place/m && echo more >>place/m/vocab.txt", "bertmill export a --out place/m",
     "vocab.txt in place/m has been edited"},
    {"bertmill export a --out place/m && rm place/m/.bertmill-export.json", "bertmill export b.h5 --out place/m",
     "was not written by an export"},
    {"mkdir place/m && echo {} >place/m/special_tokens_map.json", "bertmill export a --out place/m",
     "special_tokens_map.json in place/m"},
    {VOCAB "--size 60", VOCAB "--size 70", "is another tokenizer"},
    {PREPARE "text.txt", PREPARE "other.txt", "is another corpus"},
    {"bertmill report a --out place/r.html && sed -i 's/Curves/Mine/' place/r.html",
     "bertmill report a --out place/r.html", "has been edited"},
};

START_TEST(what_a_user_made_or_needs_is_replaced_only_when_asked)
{
    make_runs();
    assert_status(0, "%s && cp -R place before", kept[_i].before);
    assert_refused(kept[_i].says, "%s", kept[_i].command);
    assert_status(0, "diff -r -x c.h5.partial before place");
    assert_status(0, "%s --overwrite && ! diff -r before place", kept[_i].command);
    /* The command may replace its own earlier output without being asked to. */
    assert_status(0, "%s", kept[_i].command);
}
END_TEST

START_TEST(a_corpus_that_may_not_replace_another_is_not_lost)
{
    make_runs();
    assert_refused("complete as place/c.h5.partial", PREPARE "text.txt && " PREPARE "other.txt");
    assert_status(0, "mv place/c.h5.partial new.h5 && " PREPARE "other.txt --overwrite && cmp new.h5 place/c.h5");
}
END_TEST

START_TEST(predictions_go_to_a_new_file_as_they_would_to_standard_output)
{
    make_runs();
    const char *predict = "ranks 2 bertmill predict a masks.txt";
    assert_status(0, "echo 'The [MASK]' >masks.txt; %s >printed && %s --out new/p && cmp printed new/p", predict,
                  predict);
    assert_refused("is there already", "%s --out new/p", predict);
    assert_refused("not the input", "%s --out masks.txt --overwrite", predict);
    assert_refused("not the input", "cp masks.txt p.partial; bertmill predict a p.partial --out p");
    assert_refused("a plain file", "%s --out folder/", predict);
}
END_TEST

START_TEST(a_reader_that_leaves_the_log_costs_no_output)
{
    make_runs();
    assert_status(0, "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; " PREPARE "text.txt 2>&4 && " VOCAB "--size 60 2>&4 && "
                     "bertmill export a --out m 2>&4 && bertmill inspect place/c.h5 --verify");
    assert_status(0, "exec 3<>pipe 4>pipe 3<&-; bertmill merge a a --out mean.h5 2>&4 && "
                     "bertmill extend a --seq-len 300 --out long.h5 2>&4 && bertmill report a --out r.html 2>&4");
}
END_TEST

static const char *const model_writers[] = {"bertmill merge b.h5", "bertmill extend --seq-len 300"};

START_TEST(a_models_temporary_file_destroys_no_other_file)
{
    make_runs();
    assert_refused("which is an input", "cp b.h5 x.h5.partial; %s x.h5.partial --out x.h5", model_writers[_i]);
    assert_status(0, "cmp b.h5 x.h5.partial");
    assert_status(0, "echo mine >notes; ln -s notes y.h5.partial; %s b.h5 --out y.h5", model_writers[_i]);
    assert_status(0, "test ! -L y.h5 && echo mine | cmp - notes && bertmill inspect y.h5 --verify");
}
END_TEST

START_TEST(a_corpus_is_not_written_through_a_leftover_link)
{
    make_runs();
    assert_status(0, "echo mine >notes; ln -s ../notes place/c.h5.partial; " PREPARE "text.txt");
    assert_status(0, "test ! -L place/c.h5 && echo mine | cmp - notes");
}
END_TEST

START_TEST(a_second_export_to_a_folder_in_use_is_refused)
{
    make_runs();
    assert_fails(4, "another process is writing",
                 "mkdir -p m/.bertmill-partial; flock m/.bertmill-partial/lock bertmill export a --out m");
}
END_TEST

/* strace stops the first command at its first sync, and it goes on only after the second has finished. */
START_TEST(of_two_commands_with_one_output_the_earlier_fails_and_spoils_nothing)
{
    make_runs();
    assert_fails(4, "another process has removed",
                 "%s || exit\n"
                 "strace -f -qq -o trace -e trace=fsync -e inject=fsync:signal=STOP:when=1 %s &\n"
                 "until grep -qs SIGSTOP trace; do sleep 0.05; done\n"
                 "%s && cp -R place alone\n"
                 "kill -CONT $(awk '{ print $1; exit }' trace); wait $!",
                 outputs[_i].before, outputs[_i].command, outputs[_i].command);
    assert_status(0, "diff -r alone place && ! ls place/*.partial");
}
END_TEST

START_TEST(predictions_do_not_replace_a_file_that_appeared_meanwhile)
{
    make_runs();
    assert_refused("is there already", "mkfifo masks.txt; bertmill predict a masks.txt --out p &\n"
                                       "{ echo mine >p; echo 'The [MASK]'; } >masks.txt; wait $!");
    assert_status(0, "echo mine | cmp - p");
}
END_TEST

#define CANNOT_PRINT "cannot write to standard output"

static const struct {
    const char *command, *message;
} printers[] = {
    {"evaluate a --data corpus.h5", CANNOT_PRINT},
    {"status a", CANNOT_PRINT},
    {"inspect a", CANNOT_PRINT},
    {"inspect corpus.h5 --json", CANNOT_PRINT},
    {"plan", CANNOT_PRINT},
    {"--help", CANNOT_PRINT},
    {"tokenize --tokenizer a text.txt", "cannot write the ids"},
    {"predict a --text 'The [MASK]'", "cannot write the predictions"},
};

START_TEST(a_failed_write_to_standard_output_is_a_failure)
{
    make_runs();
    for (int i = 0; i < COUNT_OF(printers); i++) {
        assert_status(0, "bertmill %s", printers[i].command);
        assert_fails(1, printers[i].message, "bertmill %s >/dev/full", printers[i].command);
        assert_fails(1, printers[i].message, "bertmill %s >&-", printers[i].command);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("outputs");
    TCase *c = fault_case(suite, "outputs");
    TCase *interrupted = fault_case(suite, "interrupted");
    TCase *displaced = fault_case(suite, "displaced");
    /* NOLINTNEXTLINE(bugprone-command-processor): a fixed command */
    if (system("strace -o /dev/null true 2>/dev/null") == 0) {
        tcase_add_loop_test(interrupted, a_kill_or_a_full_disk_at_any_write_leaves_the_old_output_or_the_new, 0,
                            2 * COUNT_OF(outputs));
        tcase_add_loop_test(displaced, of_two_commands_with_one_output_the_earlier_fails_and_spoils_nothing,
                            FOLDER_OUTPUTS, COUNT_OF(outputs));
    } else {
        test_skip("a kill, a full disk or a second writer for every output", "strace is missing, or may not trace");
    }
    tcase_add_test(displaced, predictions_do_not_replace_a_file_that_appeared_meanwhile);
    tcase_add_loop_test(c, what_a_user_made_or_needs_is_replaced_only_when_asked, 0, COUNT_OF(kept));
    tcase_add_test(c, a_corpus_that_may_not_replace_another_is_not_lost);
    tcase_add_test(c, predictions_go_to_a_new_file_as_they_would_to_standard_output);
    TCase *safety = fault_case(suite, "safety");
    tcase_add_test(safety, a_reader_that_leaves_the_log_costs_no_output);
    tcase_add_loop_test(safety, a_models_temporary_file_destroys_no_other_file, 0, COUNT_OF(model_writers));
    tcase_add_test(safety, a_corpus_is_not_written_through_a_leftover_link);
    tcase_add_test(c, a_second_export_to_a_folder_in_use_is_refused);
    tcase_add_test(c, a_failed_write_to_standard_output_is_a_failure);
    return suite;
}
