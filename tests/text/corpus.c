#include "data/corpus.h"
#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "data/prepare.h"
#include "support/support.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct error err;
static struct tokenizer *tokenizer;

static void load_tokenizer(void)
{
    tokenizer = tokenizer_load(source_path("data/sample/vocab.txt"), (struct casing){0}, &err);
    assert_ok(tokenizer, &err);
}

static void free_tokenizer(void)
{
    tokenizer_free(tokenizer);
}

static bool prepare(const char *input, const char *out, double holdout)
{
    struct prepare_request r = {{&input, 1, "text", "blank", .threads = 2}, tokenizer, out, holdout, .overwrite = true};
    struct world alone = world_alone();
    return corpus_prepare(&r, &alone, &err);
}

static struct corpus prepared(const char *input, double holdout)
{
    struct corpus c;
    const char *out = scratch_path("corpus.h5");
    assert_ok(prepare(input, out, holdout) && corpus_open(&c, out, &err) && corpus_verify(&c, &err), &err);
    return c;
}

static struct buffer contents_of(const char *path)
{
    struct buffer contents = {0};
    assert_ok(file_read(path, 1 << 30, &contents, &err), &err);
    return contents;
}

static void assert_holds_ids_of(const struct corpus_part *p, const char *path)
{
    struct buffer text = contents_of(path);
    struct ids ids = {0};
    tokenizer_encode(tokenizer, text.data, text.length, &ids);
    ck_assert_int_eq(p->tokens, ids.count);
    int64_t same = 0;
    while (same < ids.count && corpus_id(p, same) == ids.items[same])
        same++;
    ck_assert_int_eq(same, ids.count);
    ids_free(&ids);
    buffer_free(&text);
}

static void assert_nothing_like(const char *pattern)
{
    glob_t found;
    ck_assert_int_eq(glob(scratch_path(pattern), 0, NULL, &found), GLOB_NOMATCH);
}

START_TEST(the_corpus_holds_the_ids_of_the_text_and_the_tokenizer)
{
    struct corpus c = prepared(source_path("data/sample/corpus.txt"), 0);
    assert_holds_ids_of(&c.train, source_path("data/sample/corpus.txt"));
    ck_assert_int_eq(c.train.documents, 32);
    ck_assert_int_eq(c.train.id_bytes, 2);
    ck_assert_int_eq(c.holdout.documents, 0);
    char *json = tokenizer_json(tokenizer);
    ck_assert(strcmp(c.tokenizer_json, json) == 0);
    assert_nothing_like("corpus.h5?*");
    free(json);
    corpus_close(&c);
}
END_TEST

START_TEST(offsets_mark_sentences_and_documents_and_none_is_empty)
{
    struct corpus c = prepared(scratch_file("text", "The sea. A river\n\u200b\n\n\u200b\n\nwater\n"), 0);
    ck_assert_int_eq(c.train.sentences, 3);
    ck_assert_int_eq(c.train.documents, 2);
    ck_assert_mem_eq(c.train.sentence_starts, ((int64_t[]){0, 3, 5, 6}), 4 * sizeof(int64_t));
    ck_assert_mem_eq(c.train.document_starts, ((int64_t[]){0, 5, 6}), 3 * sizeof(int64_t));
    ck_assert_mem_eq(c.train.document_sentences, ((int64_t[]){0, 2, 3}), 3 * sizeof(int64_t));
    corpus_close(&c);
}
END_TEST

/* Replaces the tokenizer with one in which each number from 5 is its own id. */
static void use_numbers(int size)
{
    struct buffer entries = {0};
    buffer_printf(&entries, "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n");
    for (int id = 5; id < size; id++)
        buffer_printf(&entries, "%d\n", id);
    tokenizer_free(tokenizer);
    tokenizer = tokenizer_load(scratch_file("vocab.txt", entries.data), (struct casing){0}, &err);
    assert_ok(tokenizer, &err);
    buffer_free(&entries);
}

START_TEST(ids_widen_with_the_vocabulary)
{
    use_numbers(65536 + _i);
    const char *text = scratch_file("text", "5 65535 65536");
    struct corpus c = prepared(text, 0);
    ck_assert_int_eq(c.train.id_bytes, _i ? 4 : 2);
    assert_holds_ids_of(&c.train, text);
    corpus_close(&c);
}
END_TEST

START_TEST(the_held_out_share_is_right_and_copies_stay_together)
{
    enum { DOCUMENTS = 4000 };
    use_numbers(5 + DOCUMENTS);
    struct buffer text = {0};
    for (int i = 0; i < 2 * DOCUMENTS; i++)
        buffer_printf(&text, i < DOCUMENTS ? "%d 5\n\n" : " %d\r\n5\r\n\r\n", 5 + i % DOCUMENTS);
    struct corpus c = prepared(scratch_file("text", text.data), 0.1);

    ck_assert_int_eq(c.train.documents + c.holdout.documents, 2 * (int64_t)DOCUMENTS);
    int64_t half = c.holdout.documents / 2;
    ck_assert_double_eq_tol((double)half / DOCUMENTS, 0.1, 0.02);
    for (int64_t d = 0; d < half; d++)
        ck_assert_int_eq(corpus_id(&c.holdout, 2 * d), corpus_id(&c.holdout, 2 * (half + d)));
    buffer_free(&text);
    corpus_close(&c);
}
END_TEST

START_TEST(by_default_a_lone_document_is_never_held_out)
{
    use_numbers(2000);
    struct buffer text = {0};
    for (int i = 5; i < 2000; i++)
        buffer_printf(&text, "%d\n\n", i);
    struct corpus all = prepared(scratch_file("text", text.data), DEFAULT_HOLDOUT);
    ck_assert_int_gt(all.holdout.documents, 0);
    text.length = 0;
    buffer_printf(&text, "%d\n", corpus_id(&all.holdout, 0));
    struct corpus lone = prepared(scratch_file("text", text.data), DEFAULT_HOLDOUT);
    ck_assert(lone.holdout.documents == 0 && corpus_id(&lone.train, 0) == corpus_id(&all.holdout, 0));
    corpus_close(&lone);
    corpus_close(&all);
    buffer_free(&text);
}
END_TEST

START_TEST(long_documents_are_cut_at_a_sentence_if_possible)
{
    const int64_t max = CORPUS_MAX_DOCUMENT_TOKENS, short_sentences = max / 3 + 1;
    struct buffer text = {0};
    for (int64_t i = 0; i < short_sentences; i++)
        buffer_append(&text, "a b c\n", 6);
    for (int64_t i = 0; i < 2 * max + 7; i++)
        buffer_append(&text, i % 3 ? "d " : "e ", 2);
    const char *path = scratch_file("text", text.data);

    struct corpus c = prepared(path, 0);
    assert_holds_ids_of(&c.train, path);
    int64_t end = 3 * short_sentences, starts[] = {0, end - 3, end, end + max, end + 2 * max, end + 2 * max + 7};
    ck_assert_int_eq(c.train.documents, COUNT_OF(starts) - 1);
    ck_assert_mem_eq(c.train.document_starts, starts, sizeof starts);
    buffer_free(&text);
    corpus_close(&c);
}
END_TEST

START_TEST(preparing_again_gives_the_same_bytes_even_within_the_input_folder)
{
    scratch_file("in/text", "The sea.\n\nA river.\n");
    const char *out = scratch_path("in/corpus.h5");
    assert_ok(prepare(scratch_path("in"), out, 0), &err);
    struct buffer first = contents_of(out);
    sleep(1); /* so that any time stamp in the file would differ */
    assert_ok(prepare(scratch_path("in"), out, 0), &err);
    struct buffer second = contents_of(out);
    ck_assert(text_equals((struct text){first.data, first.length}, (struct text){second.data, second.length}));
    buffer_free(&first);
    buffer_free(&second);
}
END_TEST

static const struct {
    const char *input, *out;
    double holdout;
    const char *message;
} refusals[] = {
    {"in/text", "in/text", 0, "is an input"},   {"in", "in/../in/text", 0, "is an input"},
    {"text.partial", "text", 0, "is an input"}, {"text.partial", "in/text", 0, "is not a corpus"},
    {"in/text", "in", 0, "must name a file"},   {"absent", "out", 0, "No such file"},
    {"blank", "out", 0, "no text in"},          {"titles", "out", 0, "bare titles"},
    {"in/text", "out", 1, "less than 1"},       {"in/text", "out", 0.999999, "no document to train on"},
};

START_TEST(a_refusal_changes_nothing)
{
    const char *kept[] = {scratch_file("in/text", "The sea."), scratch_file("text.partial", "The sea.")};
    scratch_file("blank", " \n\n");
    scratch_file("titles", "<doc title=\"Sea\">\nSea\n</doc>\n");

    ck_assert(!prepare(scratch_path(refusals[_i].input), scratch_path(refusals[_i].out), refusals[_i].holdout));
    ck_assert_int_eq(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, refusals[_i].message);
    assert_nothing_like("out*");
    for (int i = 0; i < COUNT_OF(kept); i++) {
        struct buffer contents = contents_of(kept[i]);
        ck_assert_str_eq(contents.data, "The sea.");
        buffer_free(&contents);
    }
}
END_TEST

START_TEST(a_failed_write_leaves_the_old_corpus)
{
    struct corpus old = prepared(scratch_file("text", "The sea."), 0), now;
    struct rlimit usual;
    ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    const char *input = source_path("data/sample/corpus.txt");
    ck_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){40000, usual.rlim_max}) == 0);
    bool ok = prepare(input, old.path, 0);
    ck_assert(setrlimit(RLIMIT_FSIZE, &usual) == 0);

    ck_assert(!ok);
    ck_assert_int_eq(err.status, STATUS_FAILED);
    assert_contains(err.message, "File too large");
    assert_nothing_like("corpus.h5?*");
    assert_ok(corpus_open(&now, old.path, &err) && corpus_verify(&now, &err), &err);
    ck_assert_uint_eq(now.fingerprint, old.fingerprint);
    corpus_close(&now);
    corpus_close(&old);
}
END_TEST

static const char *damaged_copy(const struct corpus *c, int64_t bytes, const void *flipped)
{
    const char *path = scratch_path("damaged.h5");
    FILE *file = fopen(path, "wb");
    ck_assert(file && fwrite(c->mapping, 1, (size_t)bytes, file) == (size_t)bytes);
    if (flipped) {
        fseek(file, (const char *)flipped - (const char *)c->mapping, SEEK_SET);
        fputc(*(const char *)flipped ^ 1, file);
    }
    fclose(file);
    return path;
}

START_TEST(a_truncated_corpus_does_not_open)
{
    enum { HDF5_SIGNATURE_BYTES = 8 };
    struct corpus c = prepared(source_path("data/sample/corpus.txt"), 0.1), cut;
    for (int64_t bytes = c.mapping_bytes - 1; bytes >= 0; bytes -= 997) {
        ck_assert(!corpus_open(&cut, damaged_copy(&c, bytes, NULL), &err));
        ck_assert_int_eq(err.status, STATUS_BAD_INPUT);
        assert_contains(err.message, bytes >= HDF5_SIGNATURE_BYTES ? "is damaged or cut short" : "is not a corpus");
    }
    corpus_close(&c);
}
END_TEST

START_TEST(a_corpus_without_its_fingerprint_does_not_open)
{
    struct corpus c = prepared(source_path("data/sample/corpus.txt"), 0.1), unfinished;
    const char *place = memmem(c.mapping, (size_t)c.mapping_bytes, &c.fingerprint, sizeof c.fingerprint);
    FILE *file = fopen(c.path, "r+b");
    ck_assert(file && fseek(file, place - (const char *)c.mapping, SEEK_SET) == 0);
    ck_assert(fwrite(&(uint64_t){CORPUS_UNFINISHED}, sizeof c.fingerprint, 1, file) == 1 && fclose(file) == 0);
    ck_assert(!corpus_open(&unfinished, c.path, &err));
    assert_contains(err.message, "was never finished");
    corpus_close(&c);
}
END_TEST

START_TEST(a_flipped_bit_is_found)
{
    struct corpus c = prepared(source_path("data/sample/corpus.txt"), 0.1), bad;
    const struct corpus_part *p = _i ? &c.holdout : &c.train;
    const void *ends[] = {p->sentence_starts, p->sentence_starts + p->sentences, p->document_starts + p->documents,
                          p->document_sentences + p->documents};
    for (int i = 0; i < COUNT_OF(ends); i++) {
        ck_assert(!corpus_open(&bad, damaged_copy(&c, c.mapping_bytes, ends[i]), &err));
        assert_contains(err.message, "is damaged");
    }

    const void *within[] = {p->ids, p->sentence_starts + 1, p->document_starts + 1,
                            (const char *)(p->document_sentences + 1) + 6,
                            memmem(c.mapping, (size_t)c.mapping_bytes, "water", 5)};
    for (int i = 0; i < COUNT_OF(within); i++) {
        assert_ok(corpus_open(&bad, damaged_copy(&c, c.mapping_bytes, within[i]), &err), &err);
        ck_assert(!corpus_verify(&bad, &err));
        assert_contains(err.message, "is damaged");
        corpus_close(&bad);
    }
    corpus_close(&c);
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("corpus");
    TCase *c = test_case(suite, "corpus");
    tcase_add_checked_fixture(c, load_tokenizer, free_tokenizer);
    tcase_add_test(c, the_corpus_holds_the_ids_of_the_text_and_the_tokenizer);
    tcase_add_test(c, offsets_mark_sentences_and_documents_and_none_is_empty);
    tcase_add_loop_test(c, ids_widen_with_the_vocabulary, 0, 2);
    tcase_add_test(c, the_held_out_share_is_right_and_copies_stay_together);
    tcase_add_test(c, by_default_a_lone_document_is_never_held_out);
    tcase_add_test(c, long_documents_are_cut_at_a_sentence_if_possible);
    tcase_add_test(c, preparing_again_gives_the_same_bytes_even_within_the_input_folder);
    tcase_add_loop_test(c, a_refusal_changes_nothing, 0, COUNT_OF(refusals));
    tcase_add_test(c, a_failed_write_leaves_the_old_corpus);
    tcase_add_test(c, a_truncated_corpus_does_not_open);
    tcase_add_test(c, a_corpus_without_its_fingerprint_does_not_open);
    tcase_add_loop_test(c, a_flipped_bit_is_found, 0, 2);
    return suite;
}
