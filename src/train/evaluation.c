#include "train/evaluation.h"

bool evaluation_open(struct evaluation *e, struct evaluation_data data, struct batch_layout layout, struct device *d,
                     struct error *err)
{
    data.rules.examples = data.evaluator ? data.evaluator->examples : NULL;
    *e = (struct evaluation){.data = data};
    sampler_open_holdout(&e->sampler, data.corpus, data.rules);
    layout.samples = min64(layout.samples, data.max_samples);
    /* One rank may abandon an evaluation before the others, so the loaders must not exchange anything. */
    e->loader = loader_open((struct loader_request){&e->sampler, layout, d, .dropout = false}, err);
    return e->loader;
}

void evaluation_close(struct evaluation *e)
{
    loader_close(e->loader);
    sampler_close(&e->sampler);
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
        if (e->data.evaluator)
            evaluator_take_micro_batch(e->data.evaluator, &x->runner, head_scores, samples);
        executor_end_micro_batch(x);
        samples += feed->rows[ROWS_TOKENS].sequences;
    }
    return true;
}

static void add_counts(struct step_totals *totals, const struct batch_counts *own)
{
    totals->samples += (double)own->samples;
    totals->tokens += (double)own->tokens;
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        totals->targets[loss] += (double)own->targets[loss];
}

static struct batch_counts counts_of(const struct step_totals *totals)
{
    struct batch_counts counts = {.samples = (int64_t)totals->samples, .tokens = (int64_t)totals->tokens};
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        counts.targets[loss] = (int64_t)totals->targets[loss];
    return counts;
}

struct evaluation_result evaluation_run(struct evaluation *e, struct executor *x, struct value head_scores)
{
    struct device *d = x->runner.device;
    loader_start(e->loader, 0, min64(e->data.max_samples, sampler_epoch_samples(&e->sampler)));
    if (e->data.evaluator)
        evaluator_clear(e->data.evaluator);
    struct step_totals totals = {0};
    bool complete = true;
    for (const struct batch *batch = NULL; complete && (batch = loader_next(e->loader));) {
        complete = evaluate_batch(e, x, batch, head_scores);
        d->backend->wait(d);
        add_counts(&totals, &batch->own);
    }

    runner_take_totals(&x->runner, totals.losses);
    d->backend->wait(d);
    unsigned requests = executor_agree(x, &totals, stopping_causes(&x->deadline, 0) | (complete ? 0 : REQUEST_ABANDON));
    executor_mark_phase(x, NULL);
    if (e->data.evaluator)
        evaluator_gather(e->data.evaluator, x->world);
    struct batch_counts counts = counts_of(&totals);
    if (evaluation_lacks_pairs(e->data.corpus, &e->data.rules)) {
        totals.losses[LOSS_NSP] = (struct loss_totals){0};
        counts.targets[LOSS_NSP] = 0;
    }
    return (struct evaluation_result){scores_from_totals(totals.losses, counts), requests};
}
