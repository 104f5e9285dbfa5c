/* Masked samples reach the ranks unchanged, each once in an epoch. tests/parity/test_shards.py covers HDF5 shards. */
#include "base/file.h"
#include "base/log.h"
#include "data/batch.h"
#include "data/prepare.h"
#include "io/tfrecord.h"
#include "support/shard_files.h"
#include "support/support.h"

#include <stdlib.h>

static struct error err;
static struct tokenizer *tokenizer;

static void load_tokenizer(void)
{
    tokenizer = tokenizer_load(source_path("data/sample/vocab.txt"), (struct casing){0}, &err);
    assert_ok(tokenizer, &err);
    assert_ok(folder_create(scratch_path("in"), &err), &err);
}

static void free_tokenizer(void)
{
    tokenizer_free(tokenizer);
}

static void save(const char *name, struct buffer *b)
{
    assert_ok(file_replace(scratch_path(name), b->data, b->length, &err), &err);
    buffer_free(b);
}

static bool prepare(double holdout, bool skips, struct corpus *c)
{
    const char *input = scratch_path("in"), *out = scratch_path("corpus.h5");
    struct prepare_request r = {{&input, 1, "text", "auto", .skip_bad_records = skips, .threads = 2},
                                tokenizer,
                                out,
                                holdout,
                                .overwrite = true};
    struct world alone = world_alone();
    return corpus_prepare(&r, &alone, &err) && corpus_open(c, out, &err) && corpus_verify(c, &err);
}

/* RFC 3720's first example says that 32 zeros have the CRC 8A9136AA. */
START_TEST(the_checksum_is_a_masked_crc32c)
{
    const uint32_t crc = 0x8A9136AAU;
    ck_assert_uint_eq(tfrecord_checksum((struct text){(char[32]){0}, 32}), (crc >> 15 | crc << 17) + 0xA282EAD8U);
}
END_TEST

/* Checks that a sequence equals the numbered sample that it was made from, and returns that number. */
static int assert_is_numbered_sample(const struct feed *feed, int64_t sequence)
{
    const int32_t *tokens = feed->rows[ROWS_TOKENS].offsets + sequence,
                  *targets = feed->rows[ROWS_MASKED].offsets + sequence;
    const int32_t *ids = feed->indices[INDEX_IDS] + tokens[0];
    int number = (ids[1] - NUMBERED_FIRST_ID) * NUMBERED_BASE + ids[2] - NUMBERED_FIRST_ID;
    struct integers f[SHARD_FIELDS];
    numbered_sample(number, f);
    bool same = feed->indices[INDEX_PAIR_LABELS][sequence] == f[SHARD_PAIR_LABEL].items[0];
    for (int i = 0; i < NUMBERED_LENGTH; i++)
        same &= i < tokens[1] - tokens[0] ? ids[i] == f[SHARD_IDS].items[i] &&
                                                feed->indices[INDEX_TYPES][tokens[0] + i] == f[SHARD_TYPES].items[i]
                                          : f[SHARD_MASK].items[i] == 0;
    for (int i = 0; i < NUMBERED_TARGETS; i++)
        same &= i < targets[1] - targets[0]
                    ? feed->rows[ROWS_MASKED].positions[targets[0] + i] == f[SHARD_POSITIONS].items[i] &&
                          feed->indices[INDEX_MASK_LABELS][targets[0] + i] == f[SHARD_LABELS].items[i]
                    : f[SHARD_WEIGHTS].items[i] == 0;
    ck_assert_msg(same, "sample %d has changed", number);
    return number;
}

static void count_seen(struct sampler *s, struct batch_layout layout, int64_t first, int64_t end, int *seen)
{
    char *bytes = memory_alloc(batch_max_bytes(&s->rules, &layout), 1);
    struct batch b;
    batch_open(&b, &s->rules, layout, bytes, bytes);
    for (int64_t position = first; position < end; position += layout.samples) {
        batch_fill(&b, s, position, min64(layout.samples, end - position), false);
        for (const struct feed *feed = b.feeds; feed < b.feeds + b.micro_batches; feed++)
            for (int64_t i = 0; i < feed->rows[ROWS_TOKENS].sequences; i++)
                seen[assert_is_numbered_sample(feed, i)]++;
    }
    batch_close(&b);
    free(bytes);
}

static const int shard_sizes[][4] = {{0, 1, 7, 1000}, {1000, 0, 7, 1}, {0, 1, 0, 0}, {7, 0, 0, 0}};

START_TEST(each_sample_comes_once_an_epoch_and_unchanged_on_any_number_of_ranks)
{
    int count = 0;
    for (int i = 0; i < 4; count += shard_sizes[_i][i++]) {
        struct buffer b = {0};
        numbered_shard_append(&b, count, shard_sizes[_i][i]);
        save((char[]){'i', 'n', '/', (char)('a' + i), '\0'}, &b);
    }
    struct corpus c;
    assert_ok(prepare(DEFAULT_HOLDOUT, false, &c), &err);
    ck_assert(c.train.documents == count && c.holdout.documents == 0);
    struct sample_rules rules = {NUMBERED_LENGTH, PAIRS_NEXT, .mask_rate = 0.01, .masked = c.masked,
                                 .shuffle = {.block_tokens = 500, .window_blocks = 7}};
    sample_rules_set_tokenizer(&rules, tokenizer, NULL);
    struct sampler s;
    sampler_open_training(&s, &c, rules, 0, 0);

    static const int rank_counts[] = {1, 2, 3, 5};
    for (const int *ranks = rank_counts; ranks < rank_counts + COUNT_OF(rank_counts); ranks++) {
        int *seen = memory_alloc(count, sizeof *seen);
        for (int64_t epoch = 0; epoch < 3; epoch++) {
            for (int rank = 0; rank < *ranks; rank++)
                count_seen(&s, (struct batch_layout){13, 2, rank, *ranks}, epoch * count, (epoch + 1) * count, seen);
            for (int i = 0; i < count; i++)
                ck_assert_int_eq(seen[i], epoch + 1);
        }
        free(seen);
    }
    sampler_close(&s);
    corpus_close(&c);
}
END_TEST

START_TEST(a_share_is_held_out_if_asked)
{
    struct buffer b = {0};
    numbered_shard_append(&b, 0, 2000);
    save("in/shard", &b);
    struct corpus c;
    assert_ok(prepare(0.2, false, &c), &err);
    ck_assert_int_eq(c.train.documents + c.holdout.documents, 2000);
    ck_assert_double_eq_tol((double)c.holdout.documents / 2000, 0.2, 0.04);
    ck_assert(c.masked.length == NUMBERED_LENGTH && c.masked.targets == NUMBERED_TARGETS);
    corpus_close(&c);
}
END_TEST

enum { ABSENT = -1, SHORTER = -2 };

static const struct {
    enum shard_field field;
    int index;
    int64_t value;
    const char *message;
    bool can_be_skipped;
} flaws[] = {
    {SHARD_IDS, 3, 30000, "id 30000 is beyond the vocabulary", false},
    {SHARD_LABELS, 0, -5, "id -5 is beyond the vocabulary", false},
    {SHARD_IDS, 0, 101, "does not start with [CLS]", false},
    {SHARD_TYPES, 10, 0, "segment_ids is not zeros and then ones", true},
    {SHARD_MASK, 4, 0, "input_mask is not ones and then zeros", true},
    {SHARD_POSITIONS, 1, 20, "position 20 is outside", true},
    {SHARD_POSITIONS, 1, 7, "listed twice", true},
    {SHARD_PAIR_LABEL, 0, 2, "not a single 0 or 1", true},
    {SHARD_LABELS, ABSENT, 0, "it has no masked_lm_ids", true},
    {SHARD_TYPES, SHORTER, 0, "differ in length", true},
};

START_TEST(a_bad_sample_is_named_and_a_wrong_vocabulary_is_never_skipped)
{
    struct integers f[SHARD_FIELDS], *field = &f[flaws[_i].field];
    struct buffer b = {0}, example = {0};
    numbered_shard_append(&b, 0, 3);
    numbered_sample(3, f);
    if (flaws[_i].index >= 0)
        ((int64_t *)field->items)[flaws[_i].index] = flaws[_i].value;
    *field =
        (struct integers){flaws[_i].index == ABSENT ? NULL : field->items, field->count - (flaws[_i].index == SHORTER)};
    example_append(&example, f, true);
    tfrecord_put(&b, (struct text){example.data, example.length});
    numbered_shard_append(&b, 4, 2);
    save("in/shard", &b);

    struct corpus c = {0};
    ck_assert(!prepare(0, false, &c) && err.status == STATUS_BAD_INPUT);
    assert_contains(err.message, "in/shard, sample 4: ");
    assert_contains(err.message, flaws[_i].message);
    ck_assert_int_eq(prepare(0, true, &c), flaws[_i].can_be_skipped);
    if (!flaws[_i].can_be_skipped)
        assert_contains(err.message, flaws[_i].message);
    ck_assert_int_eq(c.train.documents, flaws[_i].can_be_skipped ? 5 : 0);
    corpus_close(&c);
    buffer_free(&example);
}
END_TEST

START_TEST(a_flipped_bit_or_a_cut_anywhere_is_found)
{
    struct buffer first = {0}, b = {0};
    struct corpus c;
    numbered_shard_append(&first, 0, 1);
    for (int64_t at = first.length;; at += 5) {
        numbered_shard_append(&b, 0, 2);
        if (at + 1 >= b.length)
            break;
        b.data[at] ^= _i ? 4 : 0;
        b.length = _i ? b.length : at + 1;
        save("in/shard", &b);
        ck_assert(!prepare(0, false, &c));
        assert_contains(err.message, _i ? "does not match its checksum" : "sample 2: the file is cut short");
    }
    buffer_free(&first);
    buffer_free(&b);
}
END_TEST

START_TEST(text_and_shards_do_not_mix)
{
    struct buffer b = {0};
    numbered_shard_append(&b, 0, 9);
    save("in/m", &b);
    scratch_file(_i ? "in/a" : "in/z", "The sea.\n");
    struct corpus c;
    ck_assert(!prepare(0, true, &c));
    assert_contains(err.message, _i ? "shards need a corpus of their own" : "in/z is not a shard");
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("shards");
    TCase *c = test_case(suite, "shards");
    tcase_add_checked_fixture(c, load_tokenizer, free_tokenizer);
    tcase_add_test(c, the_checksum_is_a_masked_crc32c);
    tcase_add_loop_test(c, each_sample_comes_once_an_epoch_and_unchanged_on_any_number_of_ranks, 0,
                        COUNT_OF(shard_sizes));
    tcase_add_test(c, a_share_is_held_out_if_asked);
    tcase_add_loop_test(c, a_bad_sample_is_named_and_a_wrong_vocabulary_is_never_skipped, 0, COUNT_OF(flaws));
    tcase_add_loop_test(c, a_flipped_bit_or_a_cut_anywhere_is_found, 0, 2);
    tcase_add_loop_test(c, text_and_shards_do_not_mix, 0, 2);
    return suite;
}
