#include "data/batch.h"

#include "data/masking.h"
#include "support/support.h"
#include "unit/toy_corpus.h"

#include <stdlib.h>

static const struct batch_case {
    int64_t seq_len, samples, micro_batch;
    int ranks;
} cases[] = {
    {128, 64, 64, 1}, {128, 64, 1, 1},  {128, 61, 5, 3},   {128, 3, 2, 5},    {8, 100, 7, 2},
    {512, 128, 4, 8}, {4096, 40, 1, 2}, {128, 333, 2, 65}, {128, 70, 1, 130},
};

enum { POSITION = 1234 };

/* The device's memory is the host's here, so the feeds can be read. */
static void fill(struct batch *b, struct sampler *s, const struct batch_case *c, int rank)
{
    struct batch_layout layout = {c->samples, c->micro_batch, rank, c->ranks};
    int64_t bytes = batch_max_bytes(&s->rules, &layout);
    char *memory = memory_alloc(bytes, 1);
    batch_open(b, &s->rules, layout, memory, memory);
    batch_fill(b, s, POSITION, c->samples, true);
    ck_assert_int_le(b->bytes, bytes);
    ck_assert_int_le(b->micro_batches, batch_max_micro_batches(&layout));
}

static void release(struct batch *b)
{
    free(b->host);
    batch_close(b);
}

/* Sums that do not depend on the order of sequences, over all that a model reads of each target. */
static uint64_t digest_targets(const struct feed *f)
{
    const struct rows *tokens = &f->rows[ROWS_TOKENS], *needed = &f->rows[ROWS_NEEDED], *masked = &f->rows[ROWS_MASKED];
    uint64_t sum = 0;
    for (int64_t r = 0; r < masked->count; r++) {
        int32_t middle = f->indices[INDEX_MASKED][r], token = f->indices[INDEX_NEEDED][middle];
        ck_assert(masked->keys[r] == needed->keys[middle] && masked->keys[r] == tokens->keys[token]);
        ck_assert_int_eq(f->indices[INDEX_PLACES][r], token);
        ck_assert_int_eq(masked->positions[r], f->indices[INDEX_POSITIONS][token]);
        sum += random_at((uint64_t)f->indices[INDEX_IDS][token], (uint64_t)f->indices[INDEX_MASK_LABELS][r]);
    }
    for (int64_t q = 0; q < tokens->sequences; q++) {
        ck_assert_int_eq(f->indices[INDEX_NEEDED][f->indices[INDEX_FIRST][q]], tokens->offsets[q]);
        sum += random_at((uint64_t)(tokens->offsets[q + 1] - tokens->offsets[q]),
                         (uint64_t)f->indices[INDEX_PAIR_LABELS][q]);
    }
    return sum;
}

static uint64_t digest_stream(struct sampler *s, int64_t count, int64_t *targets)
{
    static int32_t ids[4096], types[4096], positions[4096], labels[4096];
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++) {
        struct sample x = sampler_at(s, POSITION + i);
        sample_write(s, &x, (struct masked_sample){ids, types, positions, labels});
        for (int k = 0; k < x.targets; k++)
            sum += random_at((uint64_t)ids[positions[k]], (uint64_t)labels[k]);
        sum += random_at((uint64_t)x.length, x.pair_label);
        *targets += x.targets;
    }
    return sum;
}

START_TEST(the_ranks_passes_together_hold_the_steps_samples)
{
    const struct batch_case *c = &cases[_i];
    struct sampler s;
    sampler_open_training(&s, toy_corpus(), toy_rules(c->seq_len, true), 3, 0);
    s.rules.levels = _i % (MAX_LEVELS + 1);
    int64_t targets = 0;
    uint64_t expected = digest_stream(&s, c->samples, &targets), found = 0;

    for (int rank = 0; rank < c->ranks; rank++) {
        struct batch b;
        fill(&b, &s, c, rank);
        struct capacity capacity = batch_capacity(&s.rules, &b.layout);
        ck_assert_int_eq(b.counts.targets[LOSS_MLM], targets);
        for (const struct feed *f = b.feeds; f < b.feeds + b.micro_batches; f++) {
            for (int set = 0; set < ROWS_POOLED + s.rules.levels; set++) {
                ck_assert_int_le(f->rows[set].count, capacity.rows[set]);
                ck_assert_int_eq(f->rows[set].offsets[f->rows[set].sequences], f->rows[set].count);
            }
            ck_assert_float_eq_tol(f->loss_scales[LOSS_MLM] * (float)targets, 1, 1e-6);
            ck_assert_float_eq_tol(f->loss_scales[LOSS_NSP] * (float)c->samples, 1, 1e-6);
            found += digest_targets(f);
        }
        release(&b);
    }
    ck_assert_uint_eq(found, expected);
    sampler_close(&s);
}
END_TEST

START_TEST(ranks_get_nearly_equal_tokens)
{
    const struct batch_case c = {512, 128, 4, 8};
    struct sampler s;
    sampler_open_training(&s, toy_corpus(), toy_rules(c.seq_len, true), 3, 0);
    for (int rank = 0; rank < c.ranks; rank++) {
        struct batch b;
        fill(&b, &s, &c, rank);
        int64_t tokens = 0;
        for (int64_t pass = 0; pass < b.micro_batches; pass++)
            tokens += b.feeds[pass].rows[ROWS_TOKENS].count;
        ck_assert_double_eq_tol((double)(tokens * c.ranks) / (double)b.counts.tokens, 1, 0.05);
        release(&b);
    }
    sampler_close(&s);
}
END_TEST

START_TEST(groups_are_consecutive_bounded_and_nearly_equal)
{
    for (int ranks = 1; ranks <= 1100; ranks++) {
        int64_t groups = ceil_div(ranks, MAX_GROUP_RANKS);
        struct rank_group last = {0};
        bool ok = true;
        for (int rank = 0; rank < ranks; rank++) {
            struct rank_group g = balance_group(rank, ranks);
            ok &= rank == last.first + last.size ? g.first == rank : g.first == last.first && g.size == last.size;
            ok &= g.size <= MAX_GROUP_RANKS && g.size >= ranks / groups;
            last = g;
        }
        ck_assert_msg(ok && last.first + last.size == ranks, "%d ranks", ranks);
    }
}
END_TEST

/* Runs the stages as a job's ranks do, each with a batch of its own, and with copies in place of the collectives. */
static struct batch *simulate_ranks(struct sampler *s, const struct batch_case *c)
{
    struct mixer m = mixer_of_sampler(s);
    struct batch *all = memory_alloc(c->ranks, sizeof *all);
    for (int rank = 0; rank < c->ranks; rank++) {
        struct batch_layout layout = {c->samples, c->micro_batch, rank, c->ranks};
        char *memory = memory_alloc(batch_max_bytes(&s->rules, &layout), 1);
        batch_open(&all[rank], &s->rules, layout, memory, memory);
        batch_measure(&all[rank], &m, POSITION, c->samples);
        ck_assert_int_le(all[rank].slice.samples, ceil_div(c->samples, c->ranks));
    }
    for (int rank = 0; rank < c->ranks; rank++) {
        struct rank_group group = balance_group(rank, c->ranks);
        int64_t slice = all[rank].balance.slice_samples;
        for (int member = 0; member < group.size; member++)
            memcpy(all[rank].balance.group_lengths + member * slice, all[group.first + member].balance.slice_lengths,
                   (size_t)slice * sizeof(int32_t));
        batch_build(&all[rank], &m, POSITION, group, true);
    }
    return all;
}

static void release_ranks(struct batch *all, int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        release(&all[rank]);
    free(all);
}

static const struct batch_case many_ranks[] = {
    {128, 1000, 4, 7}, {128, 1030, 4, 64}, {128, 1100, 4, 65}, {512, 4096, 4, 256}, {128, 16001, 4, 1000},
};

START_TEST(many_ranks_run_each_sample_once_with_nearly_equal_tokens)
{
    const struct batch_case *c = &many_ranks[_i];
    struct sampler s;
    sampler_open_training(&s, toy_corpus(), toy_rules(c->seq_len, true), 3, 0);
    struct batch *all = simulate_ranks(&s, c);
    int *uses = memory_alloc(c->samples, sizeof *uses);
    int64_t tokens = 0, measured_tokens = 0, max_tokens = 0;
    for (const struct batch *b = all; b < all + c->ranks; b++) {
        ck_assert_int_le(b->own.samples, batch_rank_samples(&b->layout));
        for (int64_t i = 0; i < b->own.samples; i++)
            uses[b->balance.assigned[i].index] +=
                b->drawn[i].key == sampler_at(&s, POSITION + b->balance.assigned[i].index).key;
        /* Snake order leaves any two ranks of a group within one sample of each other. */
        const struct batch *first = &all[balance_group(b->layout.rank, c->ranks).first];
        ck_assert_int_le(llabs(b->own.tokens - first->own.tokens), c->seq_len);
        tokens += b->own.tokens;
        measured_tokens += b->slice.tokens;
        max_tokens = max64(max_tokens, b->own.tokens);
    }
    int64_t once = 0;
    for (int64_t i = 0; i < c->samples; i++)
        once += uses[i] == 1;
    ck_assert_int_eq(once, c->samples);
    ck_assert_int_eq(measured_tokens, tokens);
    ck_assert_double_le((double)(max_tokens * c->ranks) / (double)tokens, 1.06);
    free(uses);
    release_ranks(all, c->ranks);
    sampler_close(&s);
}
END_TEST

static int longest_first(const void *a, const void *b)
{
    const struct assigned_sample *x = a, *y = b;
    return x->length != y->length ? y->length - x->length : (int)(x->index - y->index);
}

/* The assignment decides a run's rounding, so it is held fixed. */
START_TEST(one_group_deals_the_whole_sorted_batch_in_snake_order)
{
    const struct batch_case *c = &many_ranks[_i];
    struct sampler s;
    sampler_open_training(&s, toy_corpus(), toy_rules(c->seq_len, true), 3, 0);
    struct assigned_sample *sorted = memory_alloc(c->samples, sizeof *sorted);
    for (int64_t i = 0; i < c->samples; i++)
        sorted[i] = (struct assigned_sample){i, sampler_at(&s, POSITION + i).length};
    qsort(sorted, (size_t)c->samples, sizeof *sorted, longest_first);
    struct batch *all = simulate_ranks(&s, c);
    for (int64_t i = 0; i < c->samples; i++) {
        int64_t round = i / c->ranks, rank = round % 2 ? c->ranks - 1 - i % c->ranks : i % c->ranks;
        ck_assert_uint_eq(all[rank].drawn[round].key, sampler_at(&s, POSITION + sorted[i].index).key);
    }
    free(sorted);
    release_ranks(all, c->ranks);
    sampler_close(&s);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("batch");
    TCase *c = test_case(suite, "batch");
    tcase_add_loop_test(c, the_ranks_passes_together_hold_the_steps_samples, 0, COUNT_OF(cases));
    tcase_add_test(c, ranks_get_nearly_equal_tokens);
    tcase_add_test(c, groups_are_consecutive_bounded_and_nearly_equal);
    tcase_add_loop_test(c, many_ranks_run_each_sample_once_with_nearly_equal_tokens, 0, COUNT_OF(many_ranks));
    tcase_add_loop_test(c, one_group_deals_the_whole_sorted_batch_in_snake_order, 0, 2);
    return suite;
}
