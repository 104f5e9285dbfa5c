#include "data/prepare.h"
#include "support/support.h"
#include "unit/toy_corpus.h"

#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const int64_t lengths[] = {8, 9, 31, 128, 512, 4096};

static struct sampler open_toy(int64_t seq_len, bool pairs, uint64_t seed, int stage)
{
    struct sampler s;
    sampler_open_training(&s, toy_corpus(), toy_rules(seq_len, pairs), seed, stage);
    return s;
}

START_TEST(an_epoch_holds_every_token_and_every_piece_once)
{
    struct sampler s = open_toy(lengths[_i], false, 1, 0);
    const struct corpus_part *part = s.order.part;
    for (int64_t epoch = 0; epoch < 3; epoch++) {
        bool *seen = memory_alloc(part->tokens, sizeof *seen);
        int64_t *index_sums = memory_alloc(part->documents, sizeof(int64_t)),
                *counts = memory_alloc(part->documents, sizeof(int64_t));
        for (int64_t i = epoch * s.order.epoch_samples; i < (epoch + 1) * s.order.epoch_samples; i++) {
            struct piece piece = order_at(&s.order, i);
            index_sums[piece.document] += (piece.index + 1) * (piece.index + 1);
            counts[piece.document] = piece.count;
            struct segment text = sampler_at(&s, i).first;
            memset(seen + text.start, true, (size_t)text.length);
        }
        ck_assert_ptr_null(memchr(seen, false, (size_t)part->tokens));
        for (int64_t d = 0, n = counts[0]; d < part->documents; n = counts[++d % part->documents])
            ck_assert_int_eq(index_sums[d], n * (n + 1) * (2 * n + 1) / 6);
        free(counts);
        free(index_sums);
        free(seen);
    }
    sampler_close(&s);
}
END_TEST

START_TEST(a_pair_is_one_documents_text_or_two_of_one_window)
{
    struct sampler s = open_toy(lengths[_i], true, 1, 0);
    int64_t *windows = memory_alloc(s.order.part->documents, sizeof *windows);
    for (int64_t i = 0; i < s.order.epoch_samples; i++) {
        struct piece piece = order_at(&s.order, i);
        windows[piece.document] = piece.window;
    }
    ck_assert_int_gt(s.order.windows, 3);

    for (int64_t i = 0; i < s.order.epoch_samples; i++) {
        struct sample x = sampler_at(&s, i);
        int64_t first = toy_document_of(x.first.start), second = toy_document_of(x.second.start);
        ck_assert(x.first.length > 0 && x.second.length > 0 && x.length <= lengths[_i]);
        ck_assert_int_eq(toy_document_of(x.first.start + x.first.length - 1), first);
        ck_assert_int_eq(toy_document_of(x.second.start + x.second.length - 1), second);
        ck_assert(x.pair_label ? second != first : x.second.start == x.first.start + x.first.length && second == first);
        ck_assert_int_eq(windows[second], windows[first]);
    }
    free(windows);
    sampler_close(&s);
}
END_TEST

START_TEST(unmasking_gives_back_the_text)
{
    bool pairs = _i % 2;
    struct sampler s = open_toy(lengths[_i / 2], pairs, 1, 0);
    static struct written w;
    for (int64_t position = 0; position < 300; position++) {
        struct sample x = toy_write(&s, position, &w);
        int64_t text = x.first.length + x.second.length;
        ck_assert_int_eq(x.targets, max64(1, (15 * text + 50) / 100));
        ck_assert_int_le(x.targets, sample_max_targets(&s.rules));
        for (int i = 0; i < x.targets; i++) {
            ck_assert(w.labels[i] >= TOY_FIRST_ID && (i == 0 || w.positions[i] > w.positions[i - 1]));
            w.ids[w.positions[i]] = w.labels[i];
        }
        ck_assert(w.ids[0] == s.rules.special.cls && w.ids[x.length - 1] == s.rules.special.sep);
        ck_assert(w.ids[x.first.length + 1] == s.rules.special.sep && w.types[x.first.length + 1] == 0);
        ck_assert_int_eq(w.types[x.length - 1], pairs);
        for (int64_t i = 0; i < x.first.length; i++)
            ck_assert(w.ids[1 + i] == TOY_FIRST_ID + x.first.start + i && w.types[1 + i] == 0);
        for (int64_t i = 0, at = x.first.length + 2; i < x.second.length; i++)
            ck_assert(w.ids[at + i] == TOY_FIRST_ID + x.second.start + i && w.types[at + i] == 1);
    }
    sampler_close(&s);
}
END_TEST

START_TEST(masks_and_labels_have_the_right_shares)
{
    struct sampler s = open_toy(128, true, 1, 0);
    static struct written w;
    double targets = 0, masked = 0, kept = 0, pairs = 0, random = 0, full = 0, at_start = 0, at_end = 0;
    for (int64_t position = 0; position < 20000; position++) {
        struct sample x = toy_write(&s, position, &w);
        for (int i = 0; i < x.targets; i++) {
            masked += w.ids[w.positions[i]] == s.rules.special.mask;
            kept += w.ids[w.positions[i]] == w.labels[i];
        }
        targets += x.targets;
        bool is_single_token = s.order.part->document_starts[toy_document_of(x.first.start) + 1] == x.first.start + 1;
        pairs += !is_single_token;
        random += !is_single_token && x.pair_label;
        full += x.length == 128;
        at_start += x.length == 128 && w.positions[0] == 1;
        at_end += x.length == 128 && w.positions[x.targets - 1] == 126;
    }
    assert_share(masked, targets, 0.8);
    assert_share(kept, targets, 0.1);
    assert_share(random, pairs, 0.5);
    assert_share(at_start, full, 19.0 / 125);
    assert_share(at_end, full, 19.0 / 125);
    sampler_close(&s);
}
END_TEST

static struct sampler open_holdout(int64_t seq_len, bool pairs)
{
    struct sampler s;
    sampler_open_holdout(&s, toy_corpus(), toy_rules(seq_len, pairs));
    return s;
}

/* Runs resume across releases on the strength of these. To change a sample, add a SAMPLER_VERSION and keep this one. */
START_TEST(samples_never_change)
{
    ck_assert_int_eq(SAMPLER_VERSION, 2);
    ck_assert_uint_eq(toy_digest(open_toy(128, true, 0, 0), 0, 2000), UINT64_C(0xb998e3d311e2b631));
    ck_assert_uint_eq(toy_digest(open_toy(512, true, 42, 1), INT64_C(5000000000), 500), UINT64_C(0x3cc44d99ea8eb110));
    ck_assert_uint_eq(toy_digest(open_toy(128, false, 7, 0), 0, 2000), UINT64_C(0xbf2bd66595b149be));
    ck_assert_uint_eq(toy_digest(open_holdout(128, true), 0, 500), UINT64_C(0x99825fb461178d0e));
}
END_TEST

START_TEST(a_sample_depends_on_seed_stage_and_position_alone)
{
    struct sampler wandering = open_toy(128, true, 1, 0);
    for (int64_t i = 0; i < 50; i++)
        sampler_at(&wandering, random_below(random_at(0, (uint64_t)i), 1000000));
    uint64_t plain = toy_digest(open_toy(128, true, 1, 0), 700, 100);
    ck_assert_uint_eq(toy_digest(wandering, 700, 100), plain);
    ck_assert_uint_ne(toy_digest(open_toy(128, true, 2, 0), 700, 100), plain);
    ck_assert_uint_ne(toy_digest(open_toy(128, true, 1, 1), 700, 100), plain);
}
END_TEST

static void open_wikipedia(struct corpus *corpus)
{
    struct error err;
    struct tokenizer *t = tokenizer_load(test_data_path("vocab/bert-base-uncased.txt"), (struct casing){0}, &err);
    assert_ok(t, &err);
    const char *input = test_data_path("text/wikipedia"), *path = scratch_path("wikipedia.h5");
    struct prepare_request request = {{&input, 1, "text", "auto", .threads = 1}, t, path, .holdout = 0};
    struct world alone = world_alone();
    assert_ok(corpus_prepare(&request, &alone, &err) && corpus_open(corpus, path, &err), &err);
    tokenizer_free(t);
}

/* NVIDIA's script fills 99% and 56% in its shards of other articles; its rules would fill 79% and 41% on these. */
START_TEST(samples_of_wikipedia_are_about_as_full_as_nvidias)
{
    static const struct {
        int64_t seq_len;
        double min_fill;
    } wanted[] = {{128, 0.88}, {512, 0.56}};
    struct corpus corpus;
    open_wikipedia(&corpus);
    struct sample_rules rules = {
        .seq_len = wanted[_i].seq_len, .pairs = PAIRS_NEXT, .mask_rate = 0.15, .shuffle = DEFAULT_SHUFFLE_SIZES};
    struct sampler s;
    sampler_open_training(&s, &corpus, rules, 0, 0);
    double tokens[2] = {0}, samples[2] = {0}, tiny = 0, all = (double)s.order.epoch_samples;
    for (int64_t i = 0; i < s.order.epoch_samples; i++) {
        struct sample x = sampler_at(&s, i);
        tokens[x.pair_label] += x.length;
        samples[x.pair_label]++;
        tiny += x.length < 16;
    }
    double fill = (tokens[0] + tokens[1]) / all / (double)rules.seq_len;
    printf("length %" PRId64 ": fill %.3f, %.4f under 16 tokens\n", rules.seq_len, fill, tiny / all);
    ck_assert_double_ge(fill, wanted[_i].min_fill);
    ck_assert_double_lt(tiny / all, 0.02);
    /* A pair's length says next to nothing about its label. */
    ck_assert_double_eq_tol(tokens[1] / samples[1] / (tokens[0] / samples[0]), 1, 0.05);
    sampler_close(&s);
    corpus_close(&corpus);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("samples");
    TCase *c = test_case(suite, "samples");
    tcase_add_loop_test(c, an_epoch_holds_every_token_and_every_piece_once, 0, COUNT_OF(lengths));
    tcase_add_loop_test(c, a_pair_is_one_documents_text_or_two_of_one_window, 0, COUNT_OF(lengths));
    tcase_add_loop_test(c, unmasking_gives_back_the_text, 0, 2 * COUNT_OF(lengths));
    tcase_add_test(c, masks_and_labels_have_the_right_shares);
    tcase_add_test(c, samples_never_change);
    tcase_add_test(c, a_sample_depends_on_seed_stage_and_position_alone);
    if (test_data_path("text/wikipedia"))
        tcase_add_loop_test(c, samples_of_wikipedia_are_about_as_full_as_nvidias, 0, 2);
    else
        test_skip("the fill of samples from Wikipedia", "BERTMILL_TEST_DATA is not set");
    return suite;
}
