/*
 * Measures the data loader without a model.
 *
 * loader CORPUS                              the tokens that one thread puts into batches in a second
 * mpirun loader CORPUS BATCH SEQ_LEN STEPS   a rank's CPU time for each step, and its memory
 */
#include "data/loader.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "cpu/cpu.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH_TOKENS = 1 << 18, MICRO_BATCH = 16, WARMUP_STEPS = 3 };

#define SECONDS 1.0

static struct batch_counts per_second(const struct corpus *c, struct sample_rules rules, struct batch_layout layout)
{
    struct sampler s;
    struct batch b;
    struct batch_counts done = {0};
    char *bytes = memory_alloc(batch_max_bytes(&rules, &layout), 1);
    sampler_open_training(&s, c, rules, 0, 0);
    batch_open(&b, &rules, layout, bytes, bytes);
    double start_s = clock_now_s(), spent_s = 0;
    while (spent_s < SECONDS) {
        batch_fill(&b, &s, done.samples, layout.samples, true);
        done.samples += b.counts.samples;
        done.tokens += b.counts.tokens;
        spent_s = clock_now_s() - start_s;
    }
    batch_close(&b);
    sampler_close(&s);
    free(bytes);
    return (struct batch_counts){(int64_t)((double)done.samples / spent_s),
                                 .tokens = (int64_t)((double)done.tokens / spent_s)};
}

static void print_row(const char *name, const struct corpus *c, struct sample_rules rules)
{
    static const int64_t lengths[] = {128, 512, 4096};
    printf("%-24s", name);
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        rules.seq_len = max64(lengths[i], c->masked.length);
        struct batch_layout layout = {ceil_div(BATCH_TOKENS, rules.seq_len), MICRO_BATCH, 0, 1};
        printf("%10.1f", 1e-6 * (double)per_second(c, rules, layout).tokens);
    }
    putchar('\n');
}

static void print_throughput(const struct corpus *c, struct sample_rules rules, const struct tokenizer *t)
{
    bool *continuations = tokenizer_continuations(t);
    struct sample_rules words = rules, packed = rules;
    words.continuations = continuations;
    packed.packs = true;
    packed.pairs = PAIRS_NONE;
    printf("%-24s%10d%10d%10d\n", "million tokens/s at", 128, 512, 4096);
    print_row("mlm+nsp", c, rules);
    print_row("mlm+nsp --whole-word", c, words);
    print_row("mlm --pack", c, packed);
    free(continuations);
}

static double cpu_s(clockid_t clock)
{
    struct timespec t;
    clock_gettime(clock, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The loader's thread is the only other one that works. The main thread's time is mostly MPI's busy waiting. */
static double other_threads_cpu_s(void)
{
    return cpu_s(CLOCK_PROCESS_CPUTIME_ID) - cpu_s(CLOCK_THREAD_CPUTIME_ID);
}

/* Returns the bytes that the process has allocated, or 0 if the C library does not tell. */
static int64_t allocated_bytes(void)
{
#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 233
    struct mallinfo2 m = mallinfo2();
    return (int64_t)(m.uordblks + m.hblkhd);
#else
    return 0;
#endif
}

/* Returns a sum over the samples and their masks, which does not depend on their order or on the rank that has them. */
static uint64_t digest(const struct batch *b)
{
    uint64_t sum = 0;
    for (const struct feed *f = b->feeds; f < b->feeds + b->micro_batches; f++)
        for (int64_t row = 0; row < f->rows[ROWS_TOKENS].count; row++)
            sum += random_at(f->rows[ROWS_TOKENS].keys[row], (uint64_t)f->indices[INDEX_IDS][row]);
    return sum;
}

/* Collective. The first steps fault in the corpus's pages, and the last two load nothing more, so neither is timed. */
static void time_steps(struct loader *l, const struct world *world, int64_t batch, int64_t steps)
{
    loader_start(l, 0, (WARMUP_STEPS + steps + 2) * batch);
    double spent_s = 0, imbalance = 0;
    uint64_t sum = 0;
    for (int64_t step = -WARMUP_STEPS; step < steps + 2; step++) {
        const struct batch *b = loader_next(l);
        if (step == 0 || step == steps)
            spent_s = other_threads_cpu_s() - spent_s;
        sum += digest(b) + (world->rank == 0 ? (uint64_t)b->counts.targets[LOSS_MLM] : 0);
        imbalance += (double)(world_max(world, b->own.tokens) * world->size) / (double)b->counts.tokens - 1;
    }
    double step_ms = 1e3 * spent_s / (double)steps, max_ms = 1e-6 * (double)world_max(world, (int64_t)(1e6 * step_ms));
    world_sum(world, &step_ms, 1);
    world_sum_counts(world, (int64_t *)&sum, 1);
    if (world->rank != 0)
        return;
    printf("CPU time of the loader's thread: %.2f ms a step on average, and %.2f on the slowest rank\n",
           step_ms / world->size, max_ms);
    printf("tokens of the busiest rank: %.2f%% above the mean\n", 100 * imbalance / (double)(WARMUP_STEPS + steps + 2));
    printf("digest of the samples, which is the same on any number of ranks: %016" PRIx64 "\n", sum);
}

/* Collective. */
static bool print_rank_cost(const struct corpus *c, struct sample_rules rules, const struct world *world, int64_t batch,
                            int64_t steps, struct error *err)
{
    struct device *d = cpu_backend()->open(&(struct device_request){world, PRECISION_FP32, 1}, err);
    if (!d)
        return false;
    struct sampler s;
    struct batch_layout layout = {batch, MICRO_BATCH, world->rank, world->size};
    int64_t before = allocated_bytes();
    sampler_open_training(&s, c, rules, 0, 0);
    struct mixer mixer = mixer_of_sampler(&s);
    struct loader *l = loader_open((struct loader_request){&mixer, layout, d, true, NULL, world}, err);
    int64_t bytes = world_max(world, allocated_bytes() - before);
    bool ok = world_agree(world, l, err);
    if (ok && world->rank == 0)
        printf("%d ranks, batch %" PRId64 ", length %" PRId64 "\nmemory of a rank's loader: %" PRId64 " bytes\n",
               world->size, batch, rules.seq_len, bytes);
    if (ok)
        time_steps(l, world, batch, steps);
    loader_close(l);
    sampler_close(&s);
    d->backend->close(d);
    return ok;
}

static bool run_on_ranks(const struct corpus *c, struct sample_rules rules, char **arguments)
{
    struct world world;
    struct error err;
    int64_t batch = strtoll(arguments[0], NULL, 10), steps = strtoll(arguments[2], NULL, 10);
    rules.seq_len = max64(strtoll(arguments[1], NULL, 10), c->masked.length);
    bool ok = world_start(&world, &err) &&
              ((batch > 0 && steps > 0 && rules.seq_len >= MIN_SEQ_LEN) ||
               error_set(&err, "BATCH and STEPS must be positive, and SEQ_LEN must be %d or more", MIN_SEQ_LEN)) &&
              print_rank_cost(c, rules, &world, batch, steps, &err);
    if (!ok && world.rank == 0)
        error_print(&err);
    world_stop(&world);
    return ok;
}

int main(int argc, char **argv)
{
    struct corpus c;
    struct error err = {.message = "usage: loader CORPUS [BATCH SEQ_LEN STEPS]"};
    struct tokenizer *t = (argc == 2 || argc == 5) && corpus_open(&c, argv[1], &err)
                              ? tokenizer_parse(c.tokenizer_json, (struct casing){0}, &err)
                              : NULL;
    if (!t) {
        error_print(&err);
        return STATUS_BAD_INPUT;
    }
    struct sample_rules rules = {128, PAIRS_NEXT, .mask_rate = 0.15, .masked = c.masked,
                                 .shuffle = DEFAULT_SHUFFLE_SIZES};
    sample_rules_set_tokenizer(&rules, t, NULL);
    if (argc == 2)
        print_throughput(&c, rules, t);
    bool ok = argc == 2 || run_on_ranks(&c, rules, argv + 2);
    tokenizer_free(t);
    corpus_close(&c);
    return ok ? 0 : STATUS_BAD_INPUT;
}
