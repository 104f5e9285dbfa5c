/* Corpora that are larger than a window, and than 32 bits can count. */
#include "base/log.h"
#include "data/masking.h"
#include "data/read_ahead.h"
#include "support/sparse.h"
#include "support/support.h"
#include "unit/toy_corpus.h"

#include <stdlib.h>
#include <unistd.h>

static struct corpus open_sparse(const char *name, int64_t documents)
{
    struct corpus c;
    struct error err;
    sparse_corpus_write(scratch_path(name), documents);
    assert_ok(corpus_open(&c, scratch_path(name), &err), &err);
    return c;
}

START_TEST(tokens_past_2_to_the_32_are_reached_and_right)
{
    static struct written w;
    struct corpus c = open_sparse("corpus.h5", (1 << 16) + SPARSE_WRITTEN_DOCUMENTS);
    struct sample_rules rules = toy_rules(4096, PAIRS_NONE);
    rules.shuffle = DEFAULT_SHUFFLE_SIZES;
    rules.packs = _i;
    struct sampler s;
    sampler_open_training(&s, &c, rules, 0, 0);
    int64_t late_tokens = 0, wrong = 0;
    for (int64_t position = 0; position < s.order.epoch_samples; position++) {
        if (sampler_at(&s, position).first.start < INT64_C(1) << 32)
            continue;
        struct sample x = toy_write(&s, position, &w);
        for (int i = 0; i < x.targets; i++)
            w.ids[w.positions[i]] = w.labels[i];
        for (int64_t i = 1, token = x.first.start; i < x.length; i++)
            wrong += w.ids[i] != rules.special.sep && w.ids[i] != sparse_id(token++);
        late_tokens += x.first.length;
    }
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_ge(late_tokens, c.train.tokens - (INT64_C(1) << 32) - rules.seq_len);
    sampler_close(&s);
    corpus_close(&c);
}
END_TEST

/* What this process has read through system calls, in windows of 8 blocks of 2 MiB. */
static int windows_read(void)
{
    char line[64] = "";
    FILE *file = fopen("/proc/self/io", "r");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    return (int)((strtoll(line + strlen("rchar:"), NULL, 10) + (1 << 23)) >> 24);
}

START_TEST(each_window_is_read_once_and_half_a_window_early_across_epochs_and_stages)
{
    enum { WINDOWS = 3 };
    struct corpus c = open_sparse("corpus.h5", (int64_t)WINDOWS * 8 * 16);
    struct shuffle_sizes sizes = {.block_tokens = 1 << 20, .window_blocks = 8};
    struct mixture first = mixture_of_corpus(&c, sizes), second = mixture_of_corpus(&c, sizes);
    second.sources->stream = 1;
    struct stream_range now = {&first, toy_rules(512, PAIRS_NONE), .seed = 1}, next = now;
    next.mixture = &second;
    struct sampler s;
    sampler_open_training(&s, &c, now.rules, now.seed, 0);
    int64_t window = s.order.epoch_samples / WINDOWS;
    now.end = next.end = 5 * window - 50;

    int before = windows_read();
    struct read_ahead *l = read_ahead_open(now, next);
    for (int64_t quarter = 1; quarter < 20; quarter += 2) {
        read_ahead_move(l, quarter * window / 4);
        read_ahead_wait(l);
        ck_assert_int_eq(windows_read() - before, (quarter + 2) / 4 + 1);
    }
    read_ahead_close(l);
    mixture_free(&first);
    mixture_free(&second);
    sampler_close(&s);
    corpus_close(&c);
}
END_TEST

START_TEST(the_ranks_of_a_node_each_read_their_share_of_a_window)
{
    enum { RANKS = 4 };
    struct corpus c = open_sparse("corpus.h5", (int64_t)RANKS * 8 * 16);
    struct mixture m =
        mixture_of_corpus(&c, (struct shuffle_sizes){.block_tokens = 1 << 20, .window_blocks = (int64_t)RANKS * 8});
    struct stream_range now = {&m, toy_rules(512, PAIRS_NONE), .end = 100};
    int before = windows_read();
    for (int rank = 0; rank < RANKS; rank++) {
        c.verified = (struct node_memory){.rank = rank, .ranks = RANKS};
        struct read_ahead *l = read_ahead_open(now, (struct stream_range){0});
        read_ahead_move(l, 0);
        read_ahead_wait(l);
        read_ahead_close(l);
        ck_assert_int_eq(windows_read() - before, rank + 1);
    }
    c.verified = (struct node_memory){0};
    mixture_free(&m);
    corpus_close(&c);
}
END_TEST

/* The toy corpus with a shared table, and with an index that a test may change. */
static struct corpus toy_with_table(struct sample_rules rules)
{
    struct corpus c = *toy_corpus();
    size_t bytes = (size_t)(c.train.documents + 1) * sizeof(int64_t);
    c.train.document_starts = memcpy(memory_alloc(1, bytes), c.train.document_starts, bytes);
    c.train.block_table = block_table_alloc(&c.train, rules.shuffle.block_tokens);
    block_table_compute(c.train.block_table, &c.train);
    return c;
}

static void free_toy_with_table(struct corpus *c)
{
    free((void *)c->train.document_starts);
    free(c->train.block_table);
}

static void look_up_an_epoch(void *sampler)
{
    for (int64_t position = 0; position < sampler_epoch_samples(sampler); position++)
        sampler_at(sampler, position);
}

START_TEST(with_a_shared_table_a_window_needs_only_its_own_part_of_the_index)
{
    struct sample_rules rules = toy_rules(128, PAIRS_NEXT);
    struct corpus c = toy_with_table(rules);
    struct sampler plain, shared;
    sampler_open_training(&plain, toy_corpus(), rules, 0, 0);
    const struct order *o = &plain.order;
    sampler_at(&plain, 0);
    int64_t slots = order_first_slot(o, 1), samples = o->slot_samples[slots];

    int64_t *index = (int64_t *)c.train.document_starts;
    memset(index, 0xff, (size_t)(c.train.documents + 1) * sizeof *index);
    for (int64_t slot = 0; slot < slots; slot++) {
        const struct block_start *start = &o->table->starts[o->slot_blocks[slot]];
        for (int64_t d = max64(start[0].document - 1, 0); d <= start[1].document; d++)
            index[d] = o->part->document_starts[d];
    }
    sampler_open_training(&shared, &c, rules, 0, 0);
    ck_assert_uint_eq(toy_digest(shared, 0, samples), toy_digest(plain, 0, samples));

    struct error err;
    sampler_open_training(&shared, &c, rules, 0, 0);
    ck_assert(!damage_catch(NULL, look_up_an_epoch, &shared, &err));
    sampler_close(&shared);
    free_toy_with_table(&c);
}
END_TEST

struct block_check {
    const struct corpus_part *part;
    int64_t block;
};

static void check_block(void *context)
{
    const struct block_check *c = context;
    block_table_check(c->part->block_table, c->part, c->block);
}

/* A block's start moves by a token, or to the start of a neighboring document. */
START_TEST(a_wrong_entry_of_the_table_is_found_by_both_of_its_blocks)
{
    struct sample_rules rules = toy_rules(128, PAIRS_NONE);
    struct corpus c = toy_with_table(rules);
    struct block_start *start = c.train.block_table->starts;
    int64_t block = 1;
    while (start[block].document - start[block - 1].document < 2 ||
           start[block + 1].document - start[block].document < 2)
        block++;
    start[block].document += _i - 1;
    start[block].token = c.train.document_starts[start[block].document] + (_i == 1);

    struct error err;
    for (int64_t i = 0; i < c.train.block_table->blocks; i++)
        ck_assert_int_eq(damage_catch(NULL, check_block, &(struct block_check){&c.train, i}, &err),
                         i != block - 1 && i != block);
    struct sampler s;
    sampler_open_training(&s, &c, rules, 0, 0);
    ck_assert(!damage_catch(NULL, look_up_an_epoch, &s, &err));
    assert_contains(err.message, "does not match the table of its blocks");
    sampler_close(&s);
    free_toy_with_table(&c);
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("large");
    TCase *c = test_case(suite, "large");
    tcase_add_loop_test(c, tokens_past_2_to_the_32_are_reached_and_right, 0, 2);
    tcase_add_test(c, with_a_shared_table_a_window_needs_only_its_own_part_of_the_index);
    tcase_add_loop_test(c, a_wrong_entry_of_the_table_is_found_by_both_of_its_blocks, 0, 3);
    if (access("/proc/self/io", R_OK) == 0) {
        tcase_add_test(c, each_window_is_read_once_and_half_a_window_early_across_epochs_and_stages);
        tcase_add_test(c, the_ranks_of_a_node_each_read_their_share_of_a_window);
    } else {
        test_skip("reading ahead", "this kernel does not count what a process reads");
    }
    return suite;
}
