#include "train/evaluation.h"

#include <math.h>
#include <stdlib.h>

/* Up to this many corpora are each evaluated as they would be alone. More of them share the samples of this many. */
enum { MAX_FULLY_EVALUATED = 8 };

int evaluation_count_held_out(const struct mixture *m)
{
    int count = 0;
    for (int i = 0; i < m->count; i++)
        count += m->sources[i].corpus->holdout.documents > 0;
    return count;
}

bool evaluation_open(struct evaluation *e, struct evaluation_data data, struct batch_layout layout, struct device *d,
                     struct error *err)
{
    data.rules.examples = data.evaluator ? data.evaluator->examples : NULL;
    if (data.rules.eval_mask_rate > 0)
        data.rules.mask_rate = data.rules.eval_mask_rate;
    int corpora = data.mixture ? evaluation_count_held_out(data.mixture) : 1;
    if (corpora > MAX_FULLY_EVALUATED)
        data.max_samples = ceil_div(min64(data.max_samples, mixer_holdout_start(1)) * MAX_FULLY_EVALUATED, corpora);
    *e = (struct evaluation){.data = data};
    mixer_open_holdout(&e->mixer, data.mixture, data.rules);
    e->corpus_scores = memory_alloc(e->mixer.count, sizeof *e->corpus_scores);
    layout.samples = min64(layout.samples, data.max_samples);
    /* One rank may abandon an evaluation before the others, so the loaders must not exchange anything. */
    e->loader = loader_open((struct loader_request){&e->mixer, layout, d, .dropout = false}, err);
    return e->loader;
}

void evaluation_close(struct evaluation *e)
{
    loader_close(e->loader);
    mixer_close(&e->mixer);
    free(e->corpus_scores);
    *e = (struct evaluation){0};
}

/* Returns false if it has dropped any micro-batch. */
static bool evaluate_batch(const struct evaluation *e, struct executor *x, const struct batch *batch,
                           struct value head_scores)
{
    if (!executor_accept_batch(x, batch))
        return false;
    const struct sample *samples = batch->drawn;
    for (const struct feed *feed = batch->feeds; feed < batch->feeds + batch->micro_batches; feed++) {
        if (!executor_begin_micro_batch(x))
            return false;
        executor_mark_phase(x, "evaluation");
        runner_evaluate(&x->runner, feed);
        if (e->data.evaluator) {
            evaluator_take_micro_batch(e->data.evaluator, &x->runner, head_scores, samples);
            samples += feed->rows[ROWS_TOKENS].sequences;
        }
        executor_end_micro_batch(x);
    }
    return true;
}

/* The sums over one corpus's samples. This holds only doubles, so that all corpora take a single all-reduce. */
struct corpus_totals {
    struct loss_totals losses[MAX_LOSSES];
    double samples, tokens, targets[LOSS_COUNT];
};

static void add_counts(struct corpus_totals *totals, const struct batch_counts *own)
{
    totals->samples += (double)own->samples;
    totals->tokens += (double)own->tokens;
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        totals->targets[loss] += (double)own->targets[loss];
}

/* Runs this rank's share of one corpus. Returns false if it has dropped any micro-batch. */
static bool evaluate_corpus(struct evaluation *e, struct executor *x, int source, struct value head_scores,
                            struct corpus_totals *totals)
{
    struct device *d = x->runner.device;
    int64_t first = mixer_holdout_start(source);
    loader_start(e->loader, first,
                 first + min64(e->data.max_samples, sampler_epoch_samples(&e->mixer.samplers[source])));
    bool complete = true;
    for (const struct batch *batch = NULL; complete && (batch = loader_next(e->loader));) {
        complete = evaluate_batch(e, x, batch, head_scores);
        d->backend->wait(d);
        add_counts(totals, &batch->own);
    }
    runner_take_totals(&x->runner, totals->losses);
    d->backend->wait(d);
    return complete;
}

static struct scores scores_of_corpus(const struct evaluation *e, int source, struct corpus_totals totals)
{
    if (e->data.mixture && evaluation_lacks_pairs(e->data.mixture->sources[source].corpus, &e->data.rules)) {
        totals.losses[LOSS_NSP] = (struct loss_totals){0};
        totals.targets[LOSS_NSP] = 0;
    }
    struct batch_counts counts = {.samples = (int64_t)totals.samples, .tokens = (int64_t)totals.tokens};
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        counts.targets[loss] = (int64_t)totals.targets[loss];
    return scores_from_totals(totals.losses, counts);
}

struct evaluation_result evaluation_run(struct evaluation *e, struct executor *x, struct value head_scores)
{
    if (e->data.evaluator)
        evaluator_clear(e->data.evaluator);
    int count = e->mixer.count;
    struct corpus_totals *totals = memory_alloc(count, sizeof *totals);
    bool complete = true;
    for (int i = 0; complete && i < count; i++)
        complete = evaluate_corpus(e, x, i, head_scores, &totals[i]);

    unsigned requests = executor_agree(x, &(struct step_totals){0},
                                       stopping_causes(&x->deadline, 0) | (complete ? 0 : REQUEST_ABANDON));
    world_sum(x->world, (double *)totals, count * (int)(sizeof *totals / sizeof(double)));
    executor_mark_phase(x, NULL);
    if (e->data.evaluator)
        evaluator_gather(e->data.evaluator, x->world);
    for (int i = 0; i < count; i++)
        e->corpus_scores[i] = scores_of_corpus(e, i, totals[i]);
    free(totals);
    /* An embedding model's graph computes no loss that would show it to have diverged. */
    if (e->data.evaluator && !evaluator_is_finite(e->data.evaluator))
        e->corpus_scores->loss = NAN;
    return (struct evaluation_result){
        count > 1 ? scores_of_mixture(e->corpus_scores, e->data.mixture) : *e->corpus_scores, requests};
}
