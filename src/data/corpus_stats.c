#include "data/corpus_stats.h"

#include "data/order.h"

#include <math.h>
#include <stdlib.h>

enum { RUNS = 1024 };

struct token_counts {
    int64_t *counts; /* [vocabulary] */
    int64_t all;
};

static void count_ids(struct token_counts *t, const struct corpus_part *p, bool of_targets, int32_t vocabulary,
                      int64_t max)
{
    const void *ids = of_targets ? p->target_labels : p->ids;
    int64_t length = of_targets ? p->targets : p->tokens, spacing = ceil_div(length, RUNS);
    for (int64_t first = 0; first < length; first += spacing) {
        int64_t end = min64(length, first + min64(spacing, ceil_div(max, RUNS)));
        for (int64_t i = first; i < end; i++) {
            int32_t id = corpus_id_in(p, ids, i);
            require_intact(id >= 0 && id < vocabulary);
            t->counts[id]++;
        }
        t->all += end - first;
    }
}

struct counting {
    const struct corpus *corpus;
    int32_t vocabulary;
    int64_t max;
    struct token_counts text, labels, held_out; /* only masked samples have labels */
};

static void count_parts(void *context)
{
    struct counting *n = context;
    bool is_masked = n->corpus->masked.length > 0;
    count_ids(&n->text, &n->corpus->train, false, n->vocabulary, n->max);
    if (is_masked)
        count_ids(&n->labels, &n->corpus->train, true, n->vocabulary, n->max);
    count_ids(&n->held_out, &n->corpus->holdout, is_masked, n->vocabulary, n->max);
}

static double cross_entropy(struct token_counts found, struct token_counts guessed, int32_t vocabulary)
{
    double sum = 0;
    for (int32_t id = 0; id < vocabulary; id++)
        sum -= (double)found.counts[id] * log((double)(guessed.counts[id] + 1) / (double)(guessed.all + vocabulary));
    return found.all > 0 ? sum / (double)found.all : NAN;
}

bool corpus_stats_gather(struct corpus_stats *stats, const struct corpus *c, int32_t vocabulary, int32_t unknown_id,
                         int64_t max_tokens, struct error *err)
{
    int64_t *counts = memory_alloc(3 * (int64_t)vocabulary, sizeof *counts);
    struct counting n = {c,
                         vocabulary,
                         max_tokens,
                         .text.counts = counts,
                         .labels.counts = counts + vocabulary,
                         .held_out.counts = counts + 2 * (int64_t)vocabulary};
    bool ok = damage_catch(c->train.ids, count_parts, &n, err);
    struct token_counts train = c->masked.length > 0 ? n.labels : n.text;
    *stats =
        (struct corpus_stats){n.text.all, unknown_id < 0 ? 0 : (double)n.text.counts[unknown_id] / (double)n.text.all,
                              ok ? cross_entropy(n.held_out.all > 0 ? n.held_out : train, train, vocabulary) : NAN};
    free(counts);
    return ok;
}

void corpus_stats_lengths(const struct corpus_part *p, int64_t counts[LENGTH_CLASSES])
{
    memset(counts, 0, LENGTH_CLASSES * sizeof *counts);
    for (int64_t d = 0; d < p->documents; d++) {
        int k = 0;
        while (k + 1 < LENGTH_CLASSES && INT64_C(1) << k < p->document_starts[d + 1] - p->document_starts[d])
            k++;
        counts[k]++;
    }
}
