#include "train/embedding/cosent.h"

#include "base/unit_vector.h"

#include <stdlib.h>

static double log_add_exp(double a, double b)
{
    return a == -INFINITY ? b : a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

struct sorted_pair {
    struct scored_pair *pair;
    double lower, higher; /* the log of the sum of exp(s) over the lower scores, and of exp(-s) over the higher ones */
};

static int by_score(const void *first, const void *second)
{
    const struct scored_pair *a = ((const struct sorted_pair *)first)->pair,
                             *b = ((const struct sorted_pair *)second)->pair;
    return a->score != b->score ? (a->score > b->score) - (a->score < b->score) : (a > b) - (a < b);
}

/* Walks through the sorted pairs, up or down, and gives each the sum over those before it that have another score. */
static void accumulate(struct sorted_pair *sorted, int64_t count, bool upward)
{
    double all = -INFINITY, others = -INFINITY, score = NAN;
    for (int64_t i = 0; i < count; i++) {
        struct sorted_pair *p = &sorted[upward ? i : count - 1 - i];
        others = p->pair->score == score ? others : all;
        score = p->pair->score;
        *(upward ? &p->lower : &p->higher) = others;
        all = log_add_exp(all, upward ? p->pair->similarity : -p->pair->similarity);
    }
}

double cosent_loss(struct scored_pair *pairs, int64_t count)
{
    struct sorted_pair *sorted = memory_alloc(count, sizeof *sorted);
    int64_t used = 0;
    for (int64_t i = 0; i < count; i++)
        if (!isnan(pairs[i].score))
            sorted[used++].pair = &pairs[i];
    qsort(sorted, (size_t)used, sizeof *sorted, by_score);
    accumulate(sorted, used, true);
    accumulate(sorted, used, false);
    double loss = 0;
    for (const struct sorted_pair *p = sorted; p < sorted + used; p++)
        loss = log_add_exp(loss, p->pair->similarity + p->higher);
    for (const struct sorted_pair *p = sorted; p < sorted + used; p++)
        p->pair->similarity = exp(p->pair->similarity + p->higher - loss) - exp(p->lower - p->pair->similarity - loss);
    free(sorted);
    return loss;
}

/* The ranks exchange two numbers for each pair, and no vectors. */
double cosent_run(const struct batch_vectors *v, struct vector_part part, const struct world *world)
{
    const struct batch *b = v->batch;
    double temperature = v->examples->vector_loss.temperature;
    int64_t places = batch_rank_samples(&b->layout);
    struct scored_pair *own = memory_alloc(places, sizeof *own), *all = memory_alloc(places * world->size, sizeof *all);
    float *first = memory_alloc(2 * part.size, sizeof *first), *second = first + part.size;
    for (int64_t i = 0; i < places; i++) {
        own[i].score = NAN;
        if (i >= b->own.samples)
            continue;
        vectors_unit(v, 2 * i, part, first);
        vectors_unit(v, 2 * i + 1, part, second);
        own[i] = (struct scored_pair){dot_product(first, second, part.size) / temperature,
                                      v->examples->groups[b->drawn[i].group].score};
    }
    world_gather(world, own, all, (int)(places * (int64_t)sizeof *own));
    double loss = cosent_loss(all, places * world->size);
    for (int64_t i = 0; i < b->own.samples; i++) {
        double factor = all[world->rank * places + i].similarity / temperature;
        vectors_unit(v, 2 * i, part, first);
        vectors_unit(v, 2 * i + 1, part, second);
        vectors_add_gradient(v, 2 * i, part, second, factor);
        vectors_add_gradient(v, 2 * i + 1, part, first, factor);
    }
    free(first);
    free(all);
    free(own);
    return loss;
}
