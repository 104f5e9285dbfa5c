/* Reads files for tagging, and turns them into examples, predictions and scores. tests/parity compares with seqeval. */
#include "base/random.h"
#include "task/sets.h"

#include <stdlib.h>

/* Returns each sentence as word/tag word/tag|, with the tags of a model that is always right, or else the error. */
static char *describe(struct task_request *r)
{
    struct task_set s;
    struct error err;
    struct buffer text = {0};
    bool ok = task_read(&s, &tag_task, r, &err);
    float *results = ok ? oracle_results(&s) : NULL;
    for (int64_t i = 0; ok && i < s.count; i++) {
        json_t *line = tag_task.predict(&s, results, i), *words = json_object_get(line, "words");
        for (size_t k = 0; k < json_array_size(words); k++) {
            buffer_printf(&text, "%s%s", k ? " " : "", json_string_value(json_array_get(words, k)));
            if (r->purpose != FOR_PREDICTING)
                buffer_printf(&text, "/%s", json_string_value(json_array_get(json_object_get(line, "tags"), k)));
        }
        buffer_printf(&text, "|");
        json_decref(line);
    }
    r->head = s.examples.head;
    free(results);
    task_close(&s);
    return ok ? text.data : string_copy(err.message);
}

#define CLEAN "old\tB-x\nmill\tI-x\n\nwind\tO\n"
#define READ "old/B-x mill/I-x|wind/O|"
#define CONLLU(id, form, upos, xpos) id "\t" form "\t_\t" upos "\t" xpos "\t_\t0\t_\t_\t_\n"
#define UD \
    "# sent_id = 1\n# text = a\n" CONLLU("1-2", "du", "_", "_") CONLLU("1", "de", "ADP", "P") \
        CONLLU("2", "le x", "DET", "D") CONLLU("2.1", "is", "AUX", "V") "\n" CONLLU("1", "#", "SYM", "Y")

static const struct {
    const char *file, *expected; /* the sentences, or a part of the error */
    struct table_options options;
    const char *tag_names;
} files[] = {
    {CLEAN, .expected = READ},
    {"\xef\xbb\xbfold B-x\r\nmill  I-x \r\n \r\n\r\nwind O", .expected = READ},
    {"old\t\tB-x\t\nmill I-x\n\t\nwind\tO\n\n\n", .expected = READ},
    {"-DOCSTART- -X- -X- O\n\nold JJ B-NP B-x\nmill NN I-NP I-x\n-DOCSTART-\nwind NN B-NP O\n", .expected = READ},
    {"# id = 1\n# newdoc\nold B-x\nmill I-x\n\n#begin document two\nwind O\n", .expected = READ},
    {"# id 7\tdomain=en\nold _ _ B-x\nmill _ _ I-x\n\n# id 8\tdomain=en\nwind _ _ O\n", .expected = READ},
    {"Token\tLabel\n" CLEAN, .expected = READ},
    {"B-x\told\nI-x\tmill\n\nO\twind\n", .expected = READ},
    {"1\told\tB-x\t-\tme\n2\tmill\tI-x\t-\tme\n\n1\twind\tO\t-\t-\n", .expected = READ},
    {"1\tB-x\n2\tI-x\n\n3\tO\n", .expected = "1/B-x 2/I-x|3/O|"},
    {"#\tB-y\n#mill\tO\n\n#wind\tB-x\na\tO\n", .expected = "#/B-y #mill/O|#wind/B-x a/O|"},
    {"# O\n#mill B-x\n\n# B-y\na O\n", .expected = "#/O #mill/B-x|#/B-y a/O|"},
    {"old mill\tB-x\nwind\tO\nis\tO\n", .expected = "old mill/B-x wind/O is/O|"},
    {"old\tB-x\n\xe2\x80\x8b\tI-x\nmill\tE-x\n\tO\nwind\tS-x\n",
     .expected = "old/B-x \xe2\x80\x8b/I-x mill/E-x /O wind/S-x|"},
    {"sentence_id\twords\tlabels\n0\told\tB-x\n0\tmill\tI-x\n0\ta\tO\n1\twind\tO\n1\tis\tO\n",
     .expected = "old/B-x mill/I-x a/O|wind/O is/O|"},
    {"1\told\tB-x\n2\tmill\tI-x\n1\twind\tO\n", .expected = READ},
    {"\"\"\"\"\tO\n\"5\"\"\"\tB-x\nmill\tO\n", .expected = "\"/O 5\"/B-x mill/O|"},
    {"\"old\"\t\"B-x\"\n\"mill\"\t\"I-x\"\n\n\"wind\"\t\"O\"\n", .expected = READ},
    {"\"\tO\n\"old\"\tB-x\n", .expected = "\"/O \"old\"/B-x|"},
    {"old 1\nmill 2\n\nwind 0\n", READ, .tag_names = "['O', 'B-x', 'I-x']"},
    {"1\told\n2\tmill\n\n0\twind\n", "give --label-field 1", .tag_names = "O,B-x,I-x"},
    {"1\told\n2\tmill\n\n0\twind\n", READ, {.label_fields = "1"}, "O,B-x,I-x"},
    {"old PER\nmill 0\nis 0\nwet 0\n", .expected = "write it as the letter O"},
    {UD, .expected = "de/ADP le x/DET|#/SYM|"},
    {UD, "de/P le x/D|#/Y|", .options.label_fields = "XPOS"},
    {"{\"tokens\": [\"old\", \"mill\"], \"pos_tags\": [1, 2], \"ner_tags\": [\"B-x\", \"I-x\"]}\n"
     "{\"tokens\": [\"wind\"], \"pos_tags\": [1], \"ner_tags\": [\"O\"]}\n",
     .expected = READ},
    {"[{\"w\": [\"old\", \"mill\"], \"t\": [1, 2]}, {\"w\": [\"wind\"], \"t\": [0]}]",
     READ,
     {.text_fields = "w", .label_fields = "t"},
     "O, B-x, I-x"},
    {"{\"tokens\": [\"old\", \"mill\"], \"tags\": [1, 2]}", .expected = "give their names in order"},
    {"{\"tokens\": [\"a\", \"b\"], \"tags\": [0, -100]}", "line 1: the tag -100 has no name", .tag_names = "O,B"},
    {"{\"tokens\": [\"a\", \"b\"], \"tags\": [0, 1]}", "the tag 1 has no name of its own", .tag_names = "O,O"},
    {"{\"tokens\": [\"a\", \"b\"], \"tags\": [\"O\"]}", .expected = "line 1: it has 2 words and 1 tags"},
    {"{\"tokens\": [\"a\", null], \"tags\": [\"O\", \"B\"]}", .expected = "item 2 of \"tokens\""},
    {"{\"text\": \"old mill\", \"label\": \"x\"}", .expected = "give --text-field, from \"text\", \"label\""},
    {CLEAN "stone\n", .expected = "line 5: it has 1 column where most lines have 2"},
    {CLEAN "\n#stone\n", .expected = "line 6: it has 1 column"},
    {CLEAN "stone\t0\n", .expected = "line 5: the tag \"0\" is not the letter O"},
    {CLEAN "stone\tb-X\n", .expected = "line 5: the tag \"b-X\" is also spelled \"B-x\""},
    {"1\told\tB-x\tO\n2\tmill\tI-x\tB-y\n", .expected = "give its number as --label-field"},
    {"old old ADJ\nmills mill NOUN\n", .expected = "give its number as --label-field"},
    {CLEAN, "it has no column \"3\"", .options.label_fields = "3"},
    {"word,tag\nold,O\n", .expected = "looks like CSV"},
    {"old\nmill\n", .expected = "it has only one column"},
    {"the old mill\tgood\nthe long river\tbad\n", .expected = "use the task classify"},
    {"old\tO\nmill\tO\n", .expected = "nothing to learn"},
    {"\n-DOCSTART- O\n", .expected = "has no words"},
};

START_TEST(a_file_is_read_or_refused_with_the_cause)
{
    struct task_request r = request_for(scratch_file("file", files[_i].file), NULL);
    r.table = files[_i].options;
    r.tag_names = files[_i].tag_names;
    char *found = describe(&r);
    if (text_ends_with(text_of(files[_i].expected), "|"))
        ck_assert_str_eq(found, files[_i].expected);
    else
        assert_contains(found, files[_i].expected);
    free(found);
}
END_TEST

static const char *const inputs[][2] = {
    {CLEAN, "old mill|wind|"},
    {"old\nmill.\n\nwind\n", "old mill.|wind|"},
    {"old. O\nmill B-x\n", "old. mill|"},
    {UD, "de le x|#|"},
    {"The old mill, at last.\n\nIt's \xe5\x8c\x97\xe4\xba\xac\n",
     "The old mill , at last .||It ' s \xe5\x8c\x97 \xe4\xba\xac|"},
    {"I like it\nI hate it\n", "I like it|I hate it|"},
    {"Paris\nSt.Ives\n", "Paris|St . Ives|"},
    {"Good morning\nGood night\n\nThank you\nGood bye\n", "Good morning|Good night||Thank you|Good bye|"},
    {"a. DT\nb NN\nc NN\nd NN\ne NN\n\nf DT\ng NN\nh NN\ni NN\nj NN\n", "a. b c d e|f g h i j|"},
    {"id\ttext\n7\tThe old mill.\n", "The old mill .|"},
    {"{\"text\": \"old mill.\"}\n{\"text\": [\"old\", \"mill.\"]}\n", "old mill .|old mill.|"},
    {"{\"text\": \"x\", \"tokens\": [\"mill.\"]}\n", "mill.|"},
};

START_TEST(predict_tells_words_from_raw_text)
{
    struct task_request r = request_for(scratch_file("train", CLEAN), NULL);
    free(describe(&r));
    r.purpose = FOR_PREDICTING;
    r.path = scratch_file("input", inputs[_i][0]);
    char *found = describe(&r);
    ck_assert_str_eq(found, inputs[_i][1]);
    free(found);
}
END_TEST

/* Some words have more tokens than a window holds, and the tags are random, so a word that is out of place shows. */
START_TEST(every_word_of_a_long_sentence_is_tagged_once_with_context)
{
    enum { WORDS = 300 };
    struct buffer file = {0};
    for (uint64_t i = 0; i < WORDS; i++)
        buffer_printf(&file, "%.*s\t%s\n", i % 50 == 7 ? 40 : 1 + (int)(i % 3),
                      "a,b.c,d.e,f.g,h.i,j.k,l.m,n.o,p.q,r.s,t.",
                      (const char *[]){"O", "B-x", "I-x", "B-y"}[random_below(random_mix(i), 4)]);
    struct task_request r = request_for(scratch_file("file", file.data), NULL);
    r.seq_len = MIN_SEQ_LEN + 7 * _i;
    struct task_set s;
    struct error err;
    assert_ok(task_read(&s, &tag_task, &r, &err), &err);
    const struct examples *e = &s.examples;
    ck_assert_int_eq(e->tag_count, WORDS);
    for (const struct example *x = e->items; x < e->items + e->count; x++) {
        ck_assert_int_le(example_length(e, x), r.seq_len);
        ck_assert_int_gt(x->targets, 0);
        int32_t last = e->tags[x->first_tag + x->targets - 1].position;
        ck_assert_int_le(last + (x->first.start + x->first.length < e->tokens.count ? (r.seq_len - 2) / 4 : 0),
                         x->first.length);
    }
    float *results = oracle_results(&s);
    json_t *scores = tag_task.score(&s, results);
    ck_assert_double_eq(score_in(scores, "accuracy"), 100);
    ck_assert_double_eq(score_in(scores, "f1"), 100);
    json_decref(scores);
    free(results);
    task_close(&s);
    buffer_free(&file);
}
END_TEST

static const struct {
    const char *gold, *predicted, *first_score;
    double f1, entities;
} schemes[] = {
    {"B-x I-x O B-y", "B-x E-x O S-y", "f1", 100, 2},
    {"B-x L-x U-x U-x", "B-x I-x B-x B-x", "f1", 100, 3},
    {"x-B x-I O y_B", "B-x I-x o B-y", "f1", 100, 2},
    {"PER PER O ORG", "B-PER I-PER O B-ORG", "f1", 100, 2},
    {"PER PER O ORG", "PER PER PER ORG", "f1", 50, 2},
    {"I-x I-x B-x O", "B-x I-x B-x O", "f1", 100, 2},
    {"B I O B", "B O O B", "f1", 50, 2},
    {"B M E S", "B E S S", "f1", 40, 2},
    {"NOUN NOUN VERB ADP", "NOUN VERB VERB ADP", "accuracy", 75, 4},
};

static const char *write_tags(const char *name, const char *tags, const char *word)
{
    struct buffer text = {0};
    for (const char *at = tags; *at; at += strspn(at, " ")) {
        int bytes = (int)strcspn(at, " ");
        buffer_printf(&text, "%s%.*s\n", word, bytes, at);
        at += bytes;
    }
    const char *path = scratch_file(name, text.data);
    buffer_free(&text);
    return path;
}

START_TEST(entities_are_found_in_every_scheme)
{
    struct task_request gold = {FOR_SCORING, .path = write_tags("gold", schemes[_i].gold, "w\t")};
    struct error err;
    json_t *scores = tag_task.score_file(&gold, write_tags("predicted", schemes[_i].predicted, ""), &err);
    assert_ok(scores, &err);
    ck_assert_str_eq(json_object_iter_key(json_object_iter(scores)), schemes[_i].first_score);
    ck_assert_double_eq_tol(score_in(scores, "f1"), schemes[_i].f1, 1e-9);
    ck_assert_double_eq(score_in(scores, "entities"), schemes[_i].entities);
    json_decref(scores);
}
END_TEST

START_TEST(predictions_for_another_file_are_refused)
{
    static const char *const cases[][2] = {
        {"old\tO\nmill\tO\nwind\tO\n", "sentence 1 has 3 tags for 2 words"},
        {"old\tO\nmill\tO\n", "it has 1 sentences, and not 2"},
        {"a\tO\nb\tO\n\nwind\tO\n", "most of its words are different"},
    };
    struct task_request gold = {FOR_SCORING, .path = scratch_file("gold", CLEAN)};
    struct error err;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_ptr_null(tag_task.score_file(&gold, scratch_file("predicted", cases[i][0]), &err));
        assert_contains(err.message, cases[i][1]);
    }
}
END_TEST

static const struct {
    const char *gold, *predicted, *label_field, *prediction_field;
    double f1; /* negative if the command must ask for --prediction-field */
} beside_gold[] = {
    {"a B-x\n", "token label prediction\na B-x O\n", .f1 = 0},
    {"a B-x\n", "token label mine\na B-x O\n", .f1 = 0},
    {"a B-x\n", "{\"tokens\": [\"a\"], \"ner_tags\": [\"B-x\"], \"pred\": [\"O\"]}", .f1 = 0},
    {"a B-x\n", "{\"tokens\": [\"a\"], \"ner_tags\": [\"B-x\"], \"tags\": [\"O\"]}", .f1 = -1},
    {"a B-NP B-x\n", "a B-NP B-x\n", "2", .f1 = -1},
    {"a B-NP B-x\n", "a B-NP B-x\n", "2", "2", 100},
};

START_TEST(gold_tags_beside_the_predictions_are_not_taken_for_them)
{
    struct task_request gold = {FOR_SCORING, scratch_file("gold", beside_gold[_i].gold),
                                .table.label_fields = beside_gold[_i].label_field,
                                .prediction_field = beside_gold[_i].prediction_field};
    struct error err;
    json_t *scores = tag_task.score_file(&gold, scratch_file("predicted", beside_gold[_i].predicted), &err);
    ck_assert_double_eq(scores ? score_in(scores, "f1") : -1, beside_gold[_i].f1);
    if (!scores)
        assert_contains(err.message, "--prediction-field");
    json_decref(scores);
}
END_TEST

START_TEST(the_loss_is_a_mean_over_the_tags_that_the_model_has)
{
    struct task_request r = request_for(scratch_file("train", CLEAN), NULL);
    free(describe(&r));
    r.purpose = FOR_SCORING;
    r.path = scratch_file("dev", "old\tB-x\nmill\tE-x\nwind\tO\n");
    struct task_set s;
    struct error err;
    assert_ok(task_read(&s, &tag_task, &r, &err), &err);
    ck_assert_int_eq(example_loss_terms(&s.examples, 0), 2);
    task_close(&s);
    r.path = scratch_file("dev", "old\tADJ\nmill\tNOUN\n");
    ck_assert(!task_read(&s, &tag_task, &r, &err));
    assert_contains(err.message, "has none of the model's tags");
    task_close(&s);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tagging");
    TCase *c = test_case(suite, "tagging");
    tcase_add_loop_test(c, a_file_is_read_or_refused_with_the_cause, 0, COUNT_OF(files));
    tcase_add_loop_test(c, predict_tells_words_from_raw_text, 0, COUNT_OF(inputs));
    tcase_add_loop_test(c, every_word_of_a_long_sentence_is_tagged_once_with_context, 0, 8);
    tcase_add_loop_test(c, entities_are_found_in_every_scheme, 0, COUNT_OF(schemes));
    tcase_add_test(c, predictions_for_another_file_are_refused);
    tcase_add_loop_test(c, gold_tags_beside_the_predictions_are_not_taken_for_them, 0, COUNT_OF(beside_gold));
    tcase_add_test(c, the_loss_is_a_mean_over_the_tags_that_the_model_has);
    return suite;
}
