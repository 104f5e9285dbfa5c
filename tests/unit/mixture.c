/* The interleaving of a mixture's corpora, their shares of the tokens, and the memory that they take. */
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "data/calibration.h"
#include "data/checksums.h"
#include "data/mixer.h"
#include "data/read_ahead.h"
#include "support/sparse.h"
#include "support/support.h"
#include "unit/toy_corpus.h"

#include <linux/magic.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MANY = 1000 };

static struct mixture mixture_with_room(int count)
{
    return (struct mixture){memory_alloc(count, sizeof(struct mixture_source)), .count = count};
}

static const struct {
    int count;
    int64_t offset;
} interleavings[] = {{1, 0}, {2, 0}, {3, 17}, {7, INT64_C(1) << 55}, {MANY, 0}, {MANY, INT64_C(1) << 55}};

START_TEST(each_corpus_gives_its_samples_in_order_and_keeps_close_to_its_quota)
{
    enum { POSITIONS = 50000 };
    struct mixture m = mixture_with_room(interleavings[_i].count);
    m.offset = interleavings[_i].offset;
    for (int i = 0; i < m.count; i++)
        m.sources[i].weight = i % 5 == 2 ? 0 : pow(random_unit(random_at(1, (uint64_t)i)), 4);
    mixture_set_quotas(&m);
    for (int i = 0; i < m.count; i++)
        mixture_set_place(&m, i, 0, 0);

    int64_t *given = memory_alloc(m.count, sizeof *given), wrong = 0;
    double worst = 0;
    for (int64_t position = 0; position < POSITIONS; position++) {
        struct mixture_draw draw = mixture_at(&m, position);
        wrong += draw.place != given[draw.source]++ || draw.place != mixture_place(&m, draw.source, position);
        double due = (double)(position + 1) * (double)m.sources[draw.source].quota / MIXTURE_QUOTA_TOTAL;
        worst = fmax(worst, fabs((double)given[draw.source] - due));
    }
    for (int i = 0; i < m.count; i++)
        wrong += given[i] != mixture_place(&m, i, POSITIONS) || (m.sources[i].weight == 0 && given[i] > 0);
    ck_assert_int_eq(wrong, 0);
    ck_assert_double_le(worst, ceil(log2(m.count)) + 1e-3);
    free(given);
    mixture_free(&m);
}
END_TEST

/* A corpus of offsets alone, with sentences of up to 25 tokens. */
static struct corpus corpus_of_lengths(int64_t documents, int64_t (*length_of)(int64_t document))
{
    int64_t *starts = memory_alloc(documents + 1, sizeof *starts),
            *firsts = memory_alloc(documents + 1, sizeof *firsts);
    for (int64_t d = 0; d < documents; d++) {
        starts[d + 1] = starts[d] + length_of(d);
        firsts[d + 1] = firsts[d] + ceil_div(length_of(d), 25);
    }
    int64_t *sentences = memory_alloc(firsts[documents] + 1, sizeof *sentences);
    for (int64_t d = 0; d < documents; d++)
        for (int64_t s = firsts[d]; s < firsts[d + 1]; s++)
            sentences[s + 1] = min64(sentences[s] + 25, starts[d + 1]);
    return (struct corpus){.train = {starts[documents], firsts[documents], documents, .sentence_starts = sentences,
                                     .document_starts = starts, .document_sentences = firsts}};
}

static void free_corpus_of_lengths(const struct corpus *c)
{
    free((void *)c->train.sentence_starts);
    free((void *)c->train.document_starts);
    free((void *)c->train.document_sentences);
}

static int64_t title_length(int64_t document)
{
    return 1 + random_below(random_at(2, (uint64_t)document), 12);
}

static int64_t book_length(int64_t document)
{
    return 20000 + random_below(random_at(3, (uint64_t)document), 80000);
}

/* Half of these have under 20 tokens, and one in a hundred has over 1,000. */
static int64_t web_page_length(int64_t document)
{
    return (int64_t)(10 / (random_unit(random_at(4, (uint64_t)document)) + 1e-4));
}

static void add_source(struct mixture *m, int index, const struct corpus *c, double weight, struct sample_rules rules)
{
    struct sampler s;
    sampler_open_training(&s, c, rules, 0, 0);
    m->sources[index] = (struct mixture_source){
        c, .tokens = c->train.tokens, weight, .stream = (uint64_t)index, rules.shuffle, sampler_epoch_samples(&s)};
    sampler_close(&s);
}

static void calibrate(struct mixture *m, struct sample_rules rules)
{
    struct world alone = world_alone();
    struct error err;
    assert_ok(calibration_run(m, rules, 0, &alone, &err), &err);
}

/* ELECTRA has the samples of MLM. */
START_TEST(over_1000_steps_each_share_of_the_tokens_is_within_a_point_of_its_weight)
{
    enum { STEPS = 1000, BATCH = 256 };
    static const double weights[] = {0.2, 0.45, 0.35};
    static const int64_t lengths[] = {32, 128, 512};
    struct corpus corpora[] = {corpus_of_lengths(400000, title_length), corpus_of_lengths(400, book_length),
                               corpus_of_lengths(200000, web_page_length)};
    struct sample_rules rules = toy_rules(lengths[_i / 6], (enum pairing)(_i % 3));
    rules.packs = _i / 3 % 2;
    rules.shuffle = DEFAULT_SHUFFLE_SIZES;
    struct mixture m = mixture_with_room(COUNT_OF(corpora));
    for (int i = 0; i < m.count; i++)
        add_source(&m, i, &corpora[i], weights[i], rules);
    calibrate(&m, rules);

    struct mixer mixer;
    mixer_open_training(&mixer, &m, rules, 0);
    double tokens[COUNT_OF(corpora)] = {0}, total = 0, worst = 0;
    for (int64_t position = 0; position < (int64_t)STEPS * BATCH; position++) {
        struct sample sample = mixer_at(&mixer, position);
        tokens[sample.source] += sample.length;
        total += sample.length;
    }
    for (int i = 0; i < m.count; i++) {
        worst = fmax(worst, 100 * fabs(tokens[i] / total - weights[i]));
        free_corpus_of_lengths(&corpora[i]);
    }
    printf("length %d, pairs %d, pack %d: %.3f points from the weights\n", (int)rules.seq_len, rules.pairs, rules.packs,
           worst);
    ck_assert_double_le(worst, 1);
    mixer_close(&mixer);
    mixture_free(&m);
}
END_TEST

static int64_t sorted_length(int64_t document)
{
    return document < 100000 ? 8 : 400;
}

/* The measured samples all come from the first window, which is a single block of short or of long documents. */
START_TEST(the_mean_length_is_that_of_the_whole_corpus_even_if_it_is_sorted_by_length)
{
    struct corpus c = corpus_of_lengths(102000, sorted_length);
    struct sample_rules rules = toy_rules(128, PAIRS_NONE);
    rules.shuffle = (struct shuffle_sizes){.block_tokens = 1 << 16, .window_blocks = 1};
    struct mixture m = mixture_with_room(2);
    add_source(&m, 0, &c, 0.001, rules);
    add_source(&m, 1, &c, 0.999, rules);
    calibrate(&m, rules);
    struct sampler s;
    sampler_open_training(&s, &c, rules, 0, 0);
    double mean = 0;
    for (int64_t place = 0; place < sampler_epoch_samples(&s); place++)
        mean += sampler_at(&s, place).length / (double)sampler_epoch_samples(&s);
    /* A plain mean would be 10 or 128. */
    ck_assert_double_eq_tol(m.sources[0].sample_tokens, mean, 0.2 * mean);
    ck_assert_double_eq_tol(m.sources[1].sample_tokens, mean, 0.05 * mean);
    sampler_close(&s);
    mixture_free(&m);
    free_corpus_of_lengths(&c);
}
END_TEST

/* The corpora below have 1 to 2 billion tokens, and so several windows of the real size. */
enum { UNEVEN_DOCUMENTS = 3000000 };

/* A third of the documents are articles, and the others are short posts, as when two sources were concatenated. */
static int64_t concatenated_length(int64_t document)
{
    return 1 + random_below(random_at(5, (uint64_t)document), document < UNEVEN_DOCUMENTS / 3 ? 2400 : 300);
}

/* The mean length falls tenfold, as in an encyclopedia whose oldest articles come first. */
static int64_t falling_length(int64_t document)
{
    int64_t longest = (int64_t)3000 * UNEVEN_DOCUMENTS / (UNEVEN_DOCUMENTS + 9 * document);
    return 1 + random_below(random_at(6, (uint64_t)document), longest);
}

/* These are sorted, from 50 tokens to 2,000. */
static int64_t rising_length(int64_t document)
{
    return (int64_t)(50 * pow(40, (double)document / UNEVEN_DOCUMENTS));
}

/* Each document is a single sentence, which saves memory. */
static struct corpus corpus_of_whole_documents(int64_t documents, int64_t (*length_of)(int64_t document))
{
    int64_t *starts = memory_alloc(documents + 1, sizeof *starts),
            *firsts = memory_alloc(documents + 1, sizeof *firsts);
    for (int64_t d = 0; d < documents; d++) {
        starts[d + 1] = starts[d] + length_of(d);
        firsts[d + 1] = d + 1;
    }
    return (struct corpus){.train = {starts[documents], documents, documents, .sentence_starts = starts,
                                     .document_starts = starts, .document_sentences = firsts}};
}

/* Returns by how many points the first corpus misses its weight, in the worst of its first windows. */
static double worst_miss_in_a_window(struct mixture *m, struct sample_rules rules)
{
    enum { WINDOWS = 6, SAMPLES = 40000 };
    calibrate(m, rules);
    struct mixer mixer;
    mixer_open_training(&mixer, m, rules, 0);
    struct order *o = &mixer.samplers->order;
    double worst = 0;
    for (int64_t window = 0; window < WINDOWS; window++) {
        order_window_at(o, window / max64(1, o->windows) * o->epoch_samples);
        mixture_set_place(m, 0, 0,
                          o->epoch * o->epoch_samples + o->slot_samples[order_first_slot(o, window % o->windows)]);
        double own = 0, total = 0;
        for (int64_t position = 0; position < SAMPLES; position++) {
            struct sample sample = mixer_at(&mixer, position);
            own += sample.source == 0 ? sample.length : 0;
            total += sample.length;
        }
        worst = fmax(worst, 100 * fabs(own / total - m->sources->weight));
    }
    mixer_close(&mixer);
    return worst;
}

/* A thousand steps can lie within a single window, so the shares must hold in each. */
START_TEST(the_shares_hold_in_each_window_of_a_corpus_whose_parts_differ_in_length)
{
    static int64_t (*const kinds[])(int64_t) = {concatenated_length, falling_length, rising_length};
    static const double weights[] = {0.05, 0.15, 0.25, 0.5};
    struct corpus uneven = corpus_of_whole_documents(UNEVEN_DOCUMENTS, kinds[_i]);
    struct corpus books = corpus_of_lengths(40, book_length);
    struct sample_rules rules = toy_rules(512, PAIRS_NONE);
    rules.shuffle = DEFAULT_SHUFFLE_SIZES;
    for (int i = 0; i < COUNT_OF(weights); i++) {
        struct mixture m = mixture_with_room(2);
        add_source(&m, 0, &uneven, weights[i], rules);
        add_source(&m, 1, &books, 1 - weights[i], rules);
        m.sources->shuffle = mixture_shuffle_sizes(rules.shuffle, weights[i], uneven.train.tokens);
        double stratified = worst_miss_in_a_window(&m, rules);
        m.sources->shuffle.is_stratified = false;
        printf("kind %d, weight %.2f: %.2f points from the weight, and %.2f with a plain shuffle of the blocks\n", _i,
               weights[i], stratified, worst_miss_in_a_window(&m, rules));
        fflush(stdout);
        ck_assert_double_le(stratified, 1);
        mixture_free(&m);
    }
    free((void *)uneven.train.document_starts);
    free((void *)uneven.train.document_sentences);
    free_corpus_of_lengths(&books);
}
END_TEST

/* Most of these window sizes leave some blocks over. The digest holds the order of sampler version 2 fixed. */
START_TEST(a_stratified_epoch_has_every_block_once)
{
    struct corpus c = corpus_of_lengths(2000, web_page_length);
    uint64_t digest = 0;
    for (int64_t window_blocks = 1; window_blocks <= 70; window_blocks++) {
        struct order o;
        order_open(&o, &c.train, PIECES_WITHIN_DOCUMENTS, 100, (struct shuffle_sizes){2000, window_blocks, true}, 1);
        order_window_at(&o, window_blocks % 3 * o.epoch_samples);
        bool *is_dealt = memory_alloc(o.blocks, sizeof *is_dealt);
        int64_t distinct = 0;
        for (int64_t slot = 0; slot < o.blocks; slot++) {
            distinct += !is_dealt[o.slot_blocks[slot]];
            is_dealt[o.slot_blocks[slot]] = true;
            digest = random_at(digest, (uint64_t)o.slot_blocks[slot]);
        }
        ck_assert_int_eq(distinct, o.blocks);
        free(is_dealt);
        order_close(&o);
    }
    ck_assert_uint_eq(digest, UINT64_C(0x6d46b79c5900f4eb));
    free_corpus_of_lengths(&c);
}
END_TEST

/* Runs resume across releases on the strength of this. To change it, add a SAMPLER_VERSION and keep this one. */
START_TEST(the_interleaving_of_version_2_never_changes)
{
    struct mixture m = mixture_with_room(5);
    static const int64_t quotas[] = {500000000, 1, 0, 73741823, 499999999};
    for (int i = 0; i < m.count; i++)
        m.sources[i].quota = quotas[i];
    ck_assert(mixture_sum_quotas(&m));
    uint64_t digest = 0;
    for (int64_t i = 0; i < 2000; i++) {
        struct mixture_draw draw = mixture_at(&m, i < 1000 ? i : i * i * i * i);
        digest = random_at(random_at(digest, (uint64_t)draw.source), (uint64_t)draw.place);
    }
    ck_assert_uint_eq(digest, UINT64_C(0x5826db9e70c65888));
    mixture_free(&m);
}
END_TEST

static int64_t window_tokens(struct shuffle_sizes sizes)
{
    return sizes.block_tokens * sizes.window_blocks;
}

START_TEST(a_window_stays_within_its_share_and_a_lone_corpus_keeps_the_full_one)
{
    struct shuffle_sizes full = DEFAULT_SHUFFLE_SIZES;
    for (int64_t tokens = INT64_C(1) << 30; tokens < INT64_C(1) << 44; tokens *= 7) {
        struct shuffle_sizes alone = mixture_shuffle_sizes(full, 1, tokens);
        ck_assert(alone.block_tokens == full.block_tokens && alone.window_blocks == full.window_blocks);
        for (int corpora = 2; corpora <= 8000; corpora += 7) {
            int64_t window = window_tokens(mixture_shuffle_sizes(full, 1.0 / corpora, tokens));
            ck_assert((window - 1) * corpora <= window_tokens(full) && 2 * window * corpora >= window_tokens(full));
        }
    }
}
END_TEST

static int64_t bytes_read(void)
{
    char line[64] = "";
    FILE *file = fopen("/proc/self/io", "r");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtoll(line + strlen("rchar:"), NULL, 10);
}

/* One file stands for all the corpora, each with its own stream. It has no descriptor, as most of so many have not. */
START_TEST(the_read_ahead_of_1000_corpora_stays_within_two_windows)
{
    struct corpus c;
    struct error err;
    sparse_corpus_write(scratch_path("corpus.h5"), 256);
    assert_ok(corpus_open(&c, scratch_path("corpus.h5"), &err), &err);
    corpus_close_file(&c);
    struct sample_rules rules = toy_rules(512, PAIRS_NONE);
    struct shuffle_sizes full = {.block_tokens = 1 << 20, .window_blocks = 128};
    rules.shuffle = mixture_shuffle_sizes(full, 1.0 / MANY, c.train.tokens);
    ck_assert_int_lt(rules.shuffle.block_tokens, SPARSE_DOCUMENT_TOKENS);
    c.train.block_table = block_table_alloc(&c.train, rules.shuffle.block_tokens);
    block_table_compute(c.train.block_table, &c.train);
    rules.shuffle = mixture_fit_window(rules.shuffle, &c.train);
    struct mixture m = mixture_with_room(MANY);
    for (int i = 0; i < MANY; i++)
        add_source(&m, i, &c, 1.0 / MANY, rules);
    mixture_set_quotas(&m);

    int64_t before = bytes_read(), window_bytes = window_tokens(full) * c.train.id_bytes;
    int64_t window_samples = MANY * m.sources->epoch_samples / (c.train.documents / rules.shuffle.window_blocks);
    struct read_ahead *l =
        read_ahead_open((struct stream_range){&m, rules, .end = 10 * window_samples}, (struct stream_range){0});
    for (int quarter = 1; quarter <= 3; quarter += 2) {
        read_ahead_move(l, quarter * window_samples / 4);
        read_ahead_wait(l);
        double windows = (double)(bytes_read() - before) / (double)window_bytes;
        printf("%d/4 through the first window, the read-ahead has read %.3f windows\n", quarter, windows);
        ck_assert_double_le(windows, (quarter + 1) / 2.0);
        ck_assert_double_ge(windows, (quarter + 1) / 4.0);
    }
    read_ahead_close(l);
    mixture_free(&m);
    corpus_close(&c);
}
END_TEST

static void verify_last_token(void *corpus)
{
    const struct corpus_part *p = &((const struct corpus *)corpus)->train;
    checksums_verify_tokens(p, p->tokens - 1, p->tokens);
}

static void verify_unchanged(void *corpus)
{
    checksums_read_unchanged(&((const struct corpus *)corpus)->train, verify_last_token, corpus);
}

START_TEST(a_corpus_without_a_descriptor_is_still_verified_and_outlives_its_path)
{
    struct corpus c;
    struct error err;
    struct world alone = world_alone();
    const char *path = scratch_path("corpus.h5");
    sparse_corpus_write(path, 2);
    assert_ok(corpus_open(&c, path, &err), &err);
    corpus_close_file(&c);
    assert_ok(corpus_enable_checksums(&c, NULL, &alone, &err), &err);
    ck_assert(damage_catch(c.train.ids, verify_unchanged, &c, &err));

    FILE *file = fopen(path, "r+");
    bool is_replaced = _i % 2, is_damaged = _i / 2;
    ck_assert(file && (!is_replaced || rename(scratch_file("other.h5", "another file"), path) == 0));
    /* A file's modification time moves in ticks of some milliseconds. */
    usleep(30000);
    const struct corpus_extent *e = &c.extents[CORPUS_TRAIN][CORPUS_IDS];
    ck_assert(!is_damaged || pwrite(fileno(file), "\1", 1, e->offset + e->bytes - 1) == 1);
    fclose(file);
    ck_assert_int_eq(damage_catch(c.train.ids, verify_unchanged, &c, &err), !is_damaged);
    if (is_damaged)
        assert_contains(err.message, "corpus.h5 is damaged");
    corpus_close(&c);
}
END_TEST

static int64_t cached_bytes(const struct corpus *c)
{
    int64_t page_bytes = sysconf(_SC_PAGESIZE), pages = ceil_div(c->mapping_bytes, page_bytes), bytes = 0;
    unsigned char *is_cached = memory_alloc(pages, 1);
    ck_assert(mincore(c->mapping, (size_t)c->mapping_bytes, is_cached) == 0);
    for (int64_t page = 0; page < pages; page++)
        bytes += (is_cached[page] & 1) * page_bytes;
    free(is_cached);
    return bytes;
}

/* Verifying the small block reads the 4 MiB around it. */
START_TEST(verifying_a_small_block_leaves_only_that_block_in_the_page_cache)
{
    enum { FIRST = 5 << 20, TOKENS = 1 << 16 };
    struct corpus c;
    struct error err;
    struct world alone = world_alone();
    const char *path = scratch_path("corpus.h5");
    sparse_corpus_write(path, 128);
    assert_ok(file_sync(path, &err), &err);
    file_drop_cached_pages(path);
    assert_ok(corpus_open(&c, path, &err) && corpus_enable_checksums(&c, NULL, &alone, &err), &err);
    if (_i)
        corpus_close_file(&c);
    corpus_spare_cache(&c);
    int64_t before = cached_bytes(&c);
    checksums_verify_tokens(&c.train, FIRST, FIRST + TOKENS);
    ck_assert_int_ge(cached_bytes(&c) - before, (int64_t)TOKENS * c.train.id_bytes);
    ck_assert_int_le(cached_bytes(&c) - before, CORPUS_BLOCK_BYTES / 8);
    corpus_close(&c);
}
END_TEST

static bool scratch_is_on_a_local_disk(void)
{
    struct statfs disk;
    const char *folder = getenv("TMPDIR");
    return statfs(folder ? folder : "/tmp", &disk) == 0 &&
           (disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC || disk.f_type == OVERLAYFS_SUPER_MAGIC);
}

START_TEST(a_tokenizer_that_is_known_already_is_not_read_again)
{
    struct corpus first, same, other;
    struct error err;
    const char *path = scratch_path("corpus.h5");
    sparse_corpus_write(path, 2);
    assert_ok(corpus_open(&first, path, &err) && corpus_open_expecting(&same, path, first.tokenizer_hash, &err) &&
                  corpus_open_expecting(&other, path, first.tokenizer_hash + 1, &err),
              &err);
    ck_assert(!same.tokenizer_json && other.tokenizer_json);
    ck_assert(same.tokenizer_hash == first.tokenizer_hash && other.tokenizer_hash == first.tokenizer_hash);
    corpus_close(&first);
    corpus_close(&same);
    corpus_close(&other);
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("mixture");
    TCase *c = test_case(suite, "strata");
    tcase_add_loop_test(c, the_shares_hold_in_each_window_of_a_corpus_whose_parts_differ_in_length, 0, 3);
    tcase_add_test(c, a_stratified_epoch_has_every_block_once);
    c = test_case(suite, "mixture");
    tcase_add_loop_test(c, each_corpus_gives_its_samples_in_order_and_keeps_close_to_its_quota, 0,
                        COUNT_OF(interleavings));
    tcase_add_loop_test(c, over_1000_steps_each_share_of_the_tokens_is_within_a_point_of_its_weight, 0, 18);
    tcase_add_test(c, the_mean_length_is_that_of_the_whole_corpus_even_if_it_is_sorted_by_length);
    tcase_add_test(c, the_interleaving_of_version_2_never_changes);
    tcase_add_test(c, a_window_stays_within_its_share_and_a_lone_corpus_keeps_the_full_one);
    tcase_add_loop_test(c, a_corpus_without_a_descriptor_is_still_verified_and_outlives_its_path, 0, 4);
    tcase_add_test(c, a_tokenizer_that_is_known_already_is_not_read_again);
    if (scratch_is_on_a_local_disk())
        tcase_add_loop_test(c, verifying_a_small_block_leaves_only_that_block_in_the_page_cache, 0, 2);
    else
        test_skip("the page cache", "the scratch folder's file system may not drop pages when asked");
    if (access("/proc/self/io", R_OK) == 0)
        tcase_add_test(c, the_read_ahead_of_1000_corpora_stays_within_two_windows);
    else
        test_skip("reading ahead", "this kernel does not count what a process reads");
    return suite;
}
