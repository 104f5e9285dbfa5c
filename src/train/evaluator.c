#include "train/evaluator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Returns the index of an example's first result. For the example after the last, that is the number of results. */
static int64_t first_result(const struct examples *e, int64_t example)
{
    return e->head.kind != HEAD_TAGS ? example : example < e->count ? e->items[example].first_tag : e->tag_count;
}

float *evaluator_result(const struct evaluator *e, int64_t example)
{
    return e->results + first_result(e->examples, example) * e->result_floats;
}

/* Returns the size of the results in 64-bit words, which is the unit in which they are gathered. */
static int64_t result_words(const struct evaluator *e)
{
    return ceil_div(first_result(e->examples, e->examples->count) * e->result_floats, 2);
}

void evaluator_open(struct evaluator *e)
{
    e->results = memory_alloc(result_words(e), sizeof(uint64_t));
    e->best_results = memory_alloc(result_words(e), sizeof(uint64_t));
}

void evaluator_close(struct evaluator *e)
{
    free(e->results);
    free(e->best_results);
    *e = (struct evaluator){0};
}

void evaluator_clear(const struct evaluator *e)
{
    memset(e->results, 0, (size_t)result_words(e) * sizeof(uint64_t));
}

void evaluator_take_micro_batch(const struct evaluator *e, const struct runner *r, struct value scores,
                                const struct sample *samples)
{
    struct value_info info = graph_value(r->graph, scores);
    const struct rows *rows = &r->feed->rows[info.row_set];
    float *all = memory_alloc(rows->count * info.cols, sizeof *all);
    runner_download(r, scores, all);
    const float *next = all;
    for (const struct sample *s = samples; s < samples + rows->sequences; s++) {
        e->postprocess(e->context, s->example, next, evaluator_result(e, s->example));
        next += info.cols * rows_in_set(info.row_set, sample_sizes(s));
    }
    free(all);
}

/* Each result is zero on all ranks but the one that computed it, so an XOR over the ranks gathers it exactly. */
void evaluator_gather(const struct evaluator *e, const struct world *world)
{
    enum { MAX_WORDS = 1 << 24 };
    for (int64_t done = 0; done < result_words(e); done += MAX_WORDS)
        world_xor(world, (uint64_t *)(void *)e->results + done, (int)min64(MAX_WORDS, result_words(e) - done));
}

bool evaluator_is_finite(const struct evaluator *e)
{
    for (int64_t i = 0; i < first_result(e->examples, e->examples->count) * e->result_floats; i++)
        if (!isfinite(e->results[i]))
            return false;
    return true;
}

void evaluator_keep_as_best(struct evaluator *e, int64_t step)
{
    memcpy(e->best_results, e->results, (size_t)result_words(e) * sizeof(uint64_t));
    e->best_step = step;
    e->best_loss = e->loss;
}

bool metric_is_minimized(const char *metric)
{
    return strcmp(metric, "loss") == 0 || strcmp(metric, "mean_squared_error") == 0;
}
