/* Finds the anchors, partners, hard negatives and scores in an embedding model's files. */
#include "task/sets.h"

#include <stdlib.h>

#define ROW(separator, more) "the old mill" separator "a long river" more "\n"
#define ROWS(separator, one, two) ROW(separator, one) "the wind is" separator "wet stone" two "\n"

#define TWICE(rows) rows rows
#define CODED ROWS(",", ",0", ",1") ROW(",", ",2")
#define SIX(a, b) \
    ROWS(",", "," a "1" b, "," a "2" b) ROWS(",", "," a "3" b, "," a "4" b) ROWS(",", "," a "5" b, "," a "6" b)
#define RATED(n) ROW(",", "," #n "1") ROW(",", "," #n "4") ROW(",", "," #n "7")

static const struct {
    const char *file, *expected; /* each pair's number of texts, with its score if it has one, or a part of the error */
    struct table_options options;
} files[] = {
    {ROWS("\t", "", ""), .expected = "2|2|"},
    {"anchor,positive\n" ROWS(",", "", ""), .expected = "2|2|"},
    {"Query;Passage;Negative\n" ROWS(";", ";the day", ";"), .expected = "3|2|"},
    {ROWS("\t", "\tthe day\tthe night", "\tone day\tone night"), .expected = "4|4|"},
    {ROWS(",", ",4.5", ",0"), .expected = "2=4.5|2=0|"},
    {"sentence1;sentence2;score\n" ROWS(";", ";4,5", ";1"), .expected = "2=4.5|2=1|"},
    {"pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\n7\t" ROW("\t", "\t3\tNEUTRAL") "9\t" ROW(
         "\t", "\t5\tENTAILMENT"),
     .expected = "2=3|2=5|"},
    {"question1,question2,is_duplicate\n" ROWS(",", ",1", ",0"), .expected = "2=1|2=0|"},
    {"sentence1,sentence2,score\n" ROWS(",", ",1", ",0"), "2|2|", .options.label_fields = "none"},
    {"{\"query\": \"a\", \"pos\": [\"b\", \"c\"], \"neg\": [\"d\"], \"neg_scores\": [1]}\n{\"query\": \"e\", \"pos\": "
     "[\"f\"], \"neg\": []}\n",
     .expected = "3|3|2|"},
    {"{\"title\": \"a\", \"body\": \"b\", \"id\": 1}\n", .expected = "2|"},
    {"{\"title\": \"a b\", \"body\": \"b c\", \"source\": \"c d\"}\n",
     .expected = "give --text-field with the anchor's"},
    {"{\"title\": \"a b\", \"body\": \"b c\", \"source\": \"c d\"}\n", "2|", .options.text_fields = "title,body"},
    {"premise,hypothesis,label\n" ROWS(",", ",0", ",2"), .expected = "holds classes, and not scores"},
    {"sentence1,sentence2,gold_label\n" ROWS(",", ",neutral", ",entailment"),
     .expected = "holds classes, and not scores"},
    {ROWS("\t", "\tneutral", "\tentailment"), .expected = "holds neither texts nor scores"},
    {"anchor,positive,negative,score\n" ROWS(",", ",x,1", ",y,0"), .expected = "both scores and hard negatives"},
    {"anchor,positive,score\n" ROWS(",", ",1", ",1"), .expected = "the same score for every pair"},
    {"anchor,positive,score\n" ROWS(",", ",1", ",2") "a,b,\n", .expected = "line 4: its score is not a number"},
    {"anchor,positive\n" ROWS(",", "", "") "a, \n", .expected = "line 4: its \"positive\" is empty"},
    {"{\"anchor\": \"a\", \"positive\": null}\n", .expected = "line 1: its \"positive\" is missing"},
    {"anchor,positive\n" ROWS(",", "", ""), "names a column that it lacks", .options.text_fields = "a,b"},
    {"question1,question2,duplicate\n" ROWS(",", ",1", ",0"), .expected = "\"duplicate\" may say which pairs belong"},
    {"query,passage,verdict\n" ROWS(",", ",yes", ",no"), .expected = "\"verdict\" may say which pairs belong"},
    {"query,passage,verdict\n" ROWS(",", ",True", ",False"), "2=1|2=0|", .options.label_fields = "verdict"},
    {"query,passage,verdict\n" ROWS(",", ",yes", ",no"), "holds classes", .options.label_fields = "verdict"},
    {"query,passage,passage_id,source\n" ROWS(",", ",7,web", ",9,web"), .expected = "2|2|"},
    {"text1,text2,is_identical\n" ROWS(",", ",1", ",0"), .expected = "\"is_identical\" may say which pairs belong"},
    {"text1,text2,verdict\n" TWICE(ROWS(",", ",not alike", ",very alike")), .expected = "\"verdict\" may say which"},
    {"a b,c d,not alike\ne f,g h,very alike\ni j,k l,not alike\nm n,o p,not alike\n",
     .expected = "unclear which columns hold a pair"},
    {"text1,text2,match\n" ROWS(",", ",45%", ",7.5 %"), .expected = "\"match\" may say which pairs belong"},
    {"text1,text2,rating\n" RATED(1) RATED(3) RATED(5) RATED(7), .expected = "\"rating\" may say which pairs belong"},
    {"text1,text2,pmid\n" RATED(11) RATED(13) RATED(15) RATED(17), .expected = "2|2|2|2|2|2|2|2|2|2|2|2|"},
    {"question,answer,category\n" ROWS(",", ",3", ",12"), .expected = "\"category\" may say which pairs belong"},
    {"text1,text2,entailment\n" CODED, .expected = "holds classes, and not scores"},
    {CODED, .expected = "holds whole numbers up to 2, which may be classes"},
    {CODED, "2=0|2=1|2=2|", .options.label_fields = "3"},
    {"text1,text2,label\n" CODED, .expected = "holds whole numbers up to 2, which may be classes"},
    {"text1,text2,label\n" ROWS(",", ",0", ",2"), .expected = "which may be classes"},
    {"text1,text2,similarity\n" CODED ROW(",", ",-2"), .expected = "2=0|2=1|2=2|2=-2|"},
    {"text1,text2,score\n" CODED, .expected = "2=0|2=1|2=2|"},
    {"text1,text2,class\n" SIX("kind", ""), .expected = "\"class\" may say which pairs belong"},
    {"text1,text2,rating\n" SIX("", "/10"), .expected = "\"rating\" may say which pairs belong"},
    {"text1,text2,source\n" SIX("site", ""), .expected = "2|2|2|2|2|2|"},
    {"text1,text2,__index_level_0__\n" ROWS(",", ",3", ",12"), .expected = "2|2|"},
    {"Unnamed: 0,id,question,answer\n0,a," ROW(",", "") "1,b," ROW(",", "") "0,c," ROW(",", ""), .expected = "2|2|2|"},
    {"query,positive,negative,neg_source,negative_rank\n" ROWS(",", ",x y,bm25,1", ",y z,random,7"),
     .expected = "3|3|"},
    {"query,positive,neg_answer,neg_docid\n" ROWS(",", ",x y,D1000", ",y z,D1001"), .expected = "3|3|"},
    {"query,positive,negative_answer\n" TWICE(ROWS(",", ",x y", ",")), .expected = "3|2|3|2|"},
    {"query,positive,Hard Negative 1,hardNegatives\n" ROWS(",", ",x,z", ",y,z"), .expected = "4|4|"},
    {"query,positive,negative,neg_source\n" ROWS(",", ",x y,bm25 top 9", ",y z,bm25 top 9"),
     .expected = "\"neg_source\" may hold hard negatives, or notes"},
    {"query,positive,negative_title\n" TWICE(ROWS(",", ",x y", ",y z")),
     .expected = "may hold hard negatives, or notes"},
    {"query,positive,negative_title\n" ROWS(",", ",x y", ",y z"), "3|3|", .options.text_fields = "1,2,3"},
    {"query,positive,neg_text,neg_id\n" ROWS(",", ",x,7", ",y,9"), .expected = "3|3|"},
    {"query,positive,year\n" ROWS(",", ",2020", ",2021"), .expected = "2|2|"},
    {"{\"query\": \"a b\", \"documents\": [\"b c\", \"c d\"], \"scores\": [9, 0]}\n",
     .expected = "\"scores\" may say which pairs belong"},
    {"7\t" ROW("\t", "") "7\t" ROW("\t", "") "9\t" ROW("\t", ""), .expected = "may hold scores or ids"},
    {"1\t" ROW("\t", "") "0\t" ROW("\t", ""), .expected = "2=1|2=0|"},
    {ROWS(",", ",4.5,", ",0,"), .expected = "2=4.5|2=0|"},
    {"sent0,sent1,hard_neg\n" ROWS(",", ",x", ",y"), .expected = "3|3|"},
    {"query,pos,neg1,neg_2\n" ROWS(",", ",x,y", ",y,z"), .expected = "4|4|"},
    {"query,pos,neg\n" ROWS(",", ",\"['x', 'y']\"", ",[]"), .expected = "lists that were written as text"},
    {"{\"query\": 1, \"positive\": 2}\n", .expected = "holds numbers, which may be ids"},
    {"{\"query\": \"a\", \"pos\": \"b\", \"neg\": []}\n{\"query\": \"a\", \"pos\": \"b\", \"neg\": [{\"text\": "
     "\"c\"}]}\n",
     .expected = "line 2: its \"neg\" is neither a text nor a list of texts"},
};

START_TEST(a_file_is_read_or_refused_with_the_cause)
{
    struct task_request r = request_for(scratch_file("file", files[_i].file), NULL);
    json_t *pretrained = json_pack("{s{}}", "prompts");
    r.table = files[_i].options;
    r.pretrained_head = (struct head){HEAD_MEAN_VECTOR, 8};
    r.pretrained_settings = pretrained;
    struct task_set s;
    struct error err;
    struct buffer found = {0};
    if (!task_read(&s, &embed_task, &r, &err))
        buffer_printf(&found, "%s", err.message);
    for (const struct example_group *g = s.examples.groups; g < s.examples.groups + s.examples.group_count; g++)
        buffer_printf(&found, s.examples.vector_loss.is_scored ? "%d=%g|" : "%d|", g->texts, g->score);
    if (text_ends_with(text_of(files[_i].expected), "|"))
        ck_assert_str_eq(found.data, files[_i].expected);
    else
        assert_contains(found.data, files[_i].expected);
    buffer_free(&found);
    task_close(&s);
    json_decref(pretrained);
}
END_TEST

START_TEST(a_model_that_gives_every_text_one_vector_finds_no_partner)
{
    struct task_request r = request_for(scratch_file("file", ROWS("\t", "", "")), NULL);
    r.purpose = FOR_SCORING;
    r.head = (struct head){HEAD_MEAN_VECTOR, 2};
    struct task_set s;
    struct error err;
    assert_ok(task_read(&s, &embed_task, &r, &err), &err);
    json_t *scores = embed_task.score(&s, (float[]){1, 0, 1, 0, 1, 0, 1, 0});
    ck_assert_double_eq(score_in(scores, "accuracy_at_1"), 0);
    ck_assert_double_eq(score_in(scores, "mrr"), 50);
    json_decref(scores);
    task_close(&s);
}
END_TEST

START_TEST(one_long_row_does_not_set_the_room_for_all)
{
    struct example_group groups[100];
    for (int i = 0; i < COUNT_OF(groups); i++)
        groups[i] = (struct example_group){.texts = i == 7 ? 200 : 3};
    struct examples e = {.groups = groups, .group_count = COUNT_OF(groups), .largest_group = 200};
    ck_assert_int_eq(examples_most_texts(&e, 1, 64), 200);
    ck_assert_int_eq(examples_most_texts(&e, 64, 64), 2 * 200 + 62 * 3); /* a batch may span two epochs */
    ck_assert_int_eq(examples_most_texts(&e, 64, 250), 4 * 200 + 60 * 3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pairs");
    TCase *c = test_case(suite, "pairs");
    tcase_add_loop_test(c, a_file_is_read_or_refused_with_the_cause, 0, COUNT_OF(files));
    tcase_add_test(c, a_model_that_gives_every_text_one_vector_finds_no_partner);
    tcase_add_test(c, one_long_row_does_not_set_the_room_for_all);
    return suite;
}
