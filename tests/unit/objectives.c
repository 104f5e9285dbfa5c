/* Whole words, sentence order and packing, alone and together. samples.c has the plain rules. */
#include "data/masking.h"
#include "support/support.h"
#include "unit/toy_corpus.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>

enum { PACKS = 1, WHOLE_WORDS = 2, MIXES = 4 * 3 };

static struct written w;

/* Three tokens in ten go on with a word. */
static const bool *continuations(void)
{
    static bool *table;
    if (!table) {
        int32_t size = toy_rules(128, PAIRS_NONE).vocabulary;
        table = memory_alloc(size, sizeof *table);
        for (int32_t id = TOY_FIRST_ID; id < size; id++)
            table[id] = random_below(random_at(9, (uint64_t)id), 10) < 3;
    }
    return table;
}

static int mix_of(enum pairing pairs, int switches)
{
    return 4 * (int)pairs + switches;
}

static struct sampler open_mix(int mix, int64_t seq_len, double mask_rate)
{
    struct sample_rules rules = toy_rules(seq_len, mix / 4);
    rules.packs = mix & PACKS;
    rules.continuations = mix & WHOLE_WORDS ? continuations() : NULL;
    rules.mask_rate = mask_rate;
    struct sampler s;
    sampler_open_training(&s, toy_corpus(), rules, 1, 0);
    return s;
}

static struct sample unmasked_at(struct sampler *s, int64_t position)
{
    struct sample x = toy_write(s, position, &w);
    for (int i = 0; i < x.targets; i++)
        w.ids[w.positions[i]] = w.labels[i];
    return x;
}

/* Within a segment, ids count up, and a [SEP] stands exactly where a document ends. Returns where the next starts. */
static int assert_segment(const struct sampler *s, struct segment text, int at, int type)
{
    bool ok = true;
    for (int64_t token = text.start; token < text.start + text.length; token++, at++) {
        if (token > text.start && toy_starts_document(token))
            ok &= w.types[at] == type && w.ids[at++] == s->rules.special.sep && s->rules.packs;
        ok &= w.ids[at] == TOY_FIRST_ID + token && w.types[at] == type;
    }
    ck_assert(ok && w.ids[at] == s->rules.special.sep && w.types[at] == type);
    return at + 1;
}

START_TEST(unmasking_gives_back_the_text_and_the_label_is_true)
{
    static const int64_t lengths[] = {8, 31, 512, 4096};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        struct sampler s = open_mix(_i, lengths[i], i % 2 ? 0.9 : 0.15);
        for (int64_t position = 0; position < 400; position++) {
            struct sample x = unmasked_at(&s, position);
            int end = assert_segment(&s, x.first, 1, 0);
            ck_assert_int_eq(s.rules.pairs ? assert_segment(&s, x.second, end, 1) : end, x.length);
            ck_assert(x.length <= lengths[i] && x.targets <= sample_max_targets(&s.rules));
            bool ok = true; /* each of Check's assertions makes a system call */
            for (int k = 0; k < x.targets; k++)
                ok &= w.labels[k] >= TOY_FIRST_ID && (k == 0 || w.positions[k] > w.positions[k - 1]);
            ck_assert(ok);
            if (s.rules.pairs && !x.pair_label)
                ck_assert(x.second.length == 0 || x.second.start == x.first.start + x.first.length);
            if (s.rules.pairs == PAIRS_ORDER && x.pair_label)
                ck_assert_int_eq(x.first.start, x.second.start + x.second.length);
        }
        sampler_close(&s);
    }
}
END_TEST

START_TEST(rates_and_labels_have_the_right_shares)
{
    double rate = _i % 3 == 0 ? 0.4 : 0.15;
    struct sampler s = open_mix(_i, 128, rate);
    double text = 0, targets = 0, masked = 0, kept = 0, early = 0, pairs = 0, false_pairs = 0;
    for (int64_t position = 0; position < 10000; position++) {
        struct sample x = toy_write(&s, position, &w);
        for (int i = 0; i < x.targets; i++) {
            masked += w.ids[w.positions[i]] == s.rules.special.mask;
            kept += w.ids[w.positions[i]] == w.labels[i];
            early += 2 * w.positions[i] < x.length - 1 ? 1 : 2 * w.positions[i] == x.length - 1 ? 0.5 : 0;
        }
        text += (double)(x.first.length + x.second.length);
        targets += x.targets;
        pairs += x.length > 8;
        false_pairs += x.length > 8 && x.pair_label;
    }
    /* Rounding moves a sample's count by up to half a token. */
    ck_assert_double_eq_tol(targets, rate * text, 0.5 * 10000);
    assert_share(masked, targets, 0.8);
    assert_share(kept, targets, 0.1);
    ck_assert_double_eq_tol(early / targets, 0.5, 0.01);
    if (s.rules.pairs)
        assert_share(false_pairs, pairs, 0.5);
    sampler_close(&s);
}
END_TEST

START_TEST(words_are_masked_whole)
{
    struct sampler s = open_mix(mix_of(PAIRS_NEXT, WHOLE_WORDS | _i), 128, 0.15);
    double later_pieces = 0, targets = 0;
    for (int64_t position = 0; position < 3000; position++) {
        struct sample x = unmasked_at(&s, position);
        bool is_target[128] = {0}, whole = true;
        for (int i = 0; i < x.targets; i++)
            is_target[w.positions[i]] = true;
        for (int i = 2; i < x.length; i++)
            if (continuations()[w.ids[i]] && w.ids[i - 1] >= TOY_FIRST_ID) {
                whole &= is_target[i] == is_target[i - 1];
                later_pieces += is_target[i];
            }
        ck_assert(whole || x.length < 16);
        targets += x.targets;
    }
    ck_assert_double_eq_tol(later_pieces / targets, 0.3, 0.03);
    sampler_close(&s);
}
END_TEST

/* A document that fits is the same text in every epoch. */
START_TEST(masks_differ_between_epochs)
{
    enum { EPOCHS = 20, DOCUMENT = 4 };
    struct sampler s = open_mix(mix_of(PAIRS_NONE, _i ? WHOLE_WORDS : 0), 128, 0.15);
    int times[128] = {0}, samples = 0, max = 0, reached = 0;
    for (int64_t position = 0; position < EPOCHS * s.order.epoch_samples; position++) {
        if (order_at(&s.order, position).document != DOCUMENT)
            continue;
        struct sample x = toy_write(&s, position, &w);
        ck_assert_int_eq(x.length, 128);
        samples++;
        for (int i = 0; i < x.targets; i++) {
            reached += times[w.positions[i]]++ == 0;
            max = (int)max64(max, times[w.positions[i]]);
        }
    }
    ck_assert(samples >= EPOCHS && max < samples / 2 && reached > 115);
    sampler_close(&s);
}
END_TEST

START_TEST(packed_samples_are_full_and_an_epoch_holds_each_token_about_once)
{
    static const int64_t lengths[] = {8, 128, 4096};
    struct sampler s = open_mix(mix_of(PAIRS_NONE, PACKS), lengths[_i], 0.15);
    int64_t tokens = s.order.part->tokens, all = 0;
    for (int64_t epoch = 0; epoch < 3; epoch++) {
        bool *seen = memory_alloc(tokens, sizeof *seen);
        for (int64_t i = 0; i < s.order.epoch_samples; i++) {
            struct sample x = sampler_at(&s, epoch * s.order.epoch_samples + i);
            ck_assert_int_ge(x.length, lengths[_i] - 1);
            memset(seen + x.first.start, true, (size_t)x.first.length);
            all += x.first.length;
        }
        ck_assert_ptr_null(memchr(seen, false, (size_t)tokens));
        free(seen);
    }
    ck_assert_int_le(all / 3, tokens + 2 * lengths[_i] + s.order.part->documents);
    sampler_close(&s);
}
END_TEST

static int64_t length_of_sentence_cut_at(const struct corpus_part *p, int64_t token)
{
    int64_t i = last_at_most(p->sentence_starts, 0, p->sentences + 1, token);
    return p->sentence_starts[i] == token ? 0 : p->sentence_starts[i + 1] - p->sentence_starts[i];
}

START_TEST(ordered_pairs_keep_short_sentences_whole_and_reach_every_token)
{
    struct sampler s = open_mix(mix_of(PAIRS_ORDER, 0), 128, 0.15);
    const struct corpus_part *p = s.order.part;
    bool *seen = memory_alloc(p->tokens, sizeof *seen);
    for (int64_t position = 0; position < 30 * s.order.epoch_samples; position++) {
        struct sample x = sampler_at(&s, position);
        int64_t start = (x.pair_label ? x.second : x.first).start, length = x.first.length + x.second.length;
        int64_t cut[] = {length_of_sentence_cut_at(p, start), length_of_sentence_cut_at(p, start + length)};
        ck_assert((cut[0] == 0 || cut[0] > 62) && (cut[1] == 0 || cut[1] > 62));
        memset(seen + start, true, (size_t)length);
    }
    ck_assert_ptr_null(memchr(seen, false, (size_t)p->tokens));
    free(seen);
    sampler_close(&s);
}
END_TEST

/* Runs resume across releases on the strength of these. */
START_TEST(samples_never_change)
{
    static const uint64_t digests[MIXES] = {0xab996698416bf86bU, 0x4180f601d41bd6bdU, 0x2fb4883f694c8e48U,
                                            0x623762aba132abdaU, 0xfcb6ec2ab6ac97U,   0x371bd61287a483a0U,
                                            0xbc7a0f5d565732f6U, 0xa5e045f833adc815U, 0x2600d259f253bed5U,
                                            0x7366869c76bcecf9U, 0xbf826f61887f2939U, 0x4b745019597c01faU};
    ck_assert_uint_eq(toy_digest(open_mix(_i, 128, 0.15), 1000, 500), digests[_i]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("objectives");
    TCase *c = test_case(suite, "objectives");
    tcase_add_loop_test(c, unmasking_gives_back_the_text_and_the_label_is_true, 0, MIXES);
    tcase_add_loop_test(c, rates_and_labels_have_the_right_shares, 0, MIXES);
    tcase_add_loop_test(c, words_are_masked_whole, 0, 2);
    tcase_add_loop_test(c, masks_differ_between_epochs, 0, 2);
    tcase_add_loop_test(c, packed_samples_are_full_and_an_epoch_holds_each_token_about_once, 0, 3);
    tcase_add_test(c, ordered_pairs_keep_short_sentences_whole_and_reach_every_token);
    tcase_add_loop_test(c, samples_never_change, 0, MIXES);
    return suite;
}
