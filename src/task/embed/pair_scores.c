#include "task/embed/pair_scores.h"

#include "base/integer.h"
#include "base/unit_vector.h"
#include "dist/watchdog.h"
#include "task/correlation.h"
#include "tokenizer/vocab.h"
#include "train/embedding/cosent.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

static const float *vector_of(const struct pair_results *r, int64_t text)
{
    return r->vectors + text * r->texts->head.outputs;
}

double pair_cosine(const struct pair_results *r, int64_t pair, int64_t size)
{
    const float *a = vector_of(r, r->pairs[pair].first), *b = vector_of(r, r->pairs[pair].first + 1);
    return dot_product(a, b, size) * inverse_length(a, size) * inverse_length(b, size);
}

static json_t *score_correlation(const struct pair_results *r, int64_t size)
{
    struct ranked *points = memory_alloc(r->count, sizeof *points);
    struct scored_pair *pairs = memory_alloc(r->count, sizeof *pairs);
    for (int64_t i = 0; i < r->count; i++) {
        points[i] = (struct ranked){pair_cosine(r, i, size), r->pairs[i].score};
        pairs[i] = (struct scored_pair){points[i].key / r->texts->vector_loss.temperature, r->pairs[i].score};
    }
    double pearson = correlation_of(moments_of(points, r->count));
    json_t *scores = json_pack("{sf sf sf}", "spearman", rank_correlation(points, r->count), "pearson", pearson, "loss",
                               cosent_loss(pairs, r->count));
    free(pairs);
    free(points);
    return scores;
}

/* The distinct texts among the partners and the hard negatives. */
struct candidate_set {
    float *units; /* [count, size] */
    int32_t count;
    int32_t *partners; /* for each pair, the candidate that is its partner */
};

static struct candidate_set list_candidates(const struct pair_results *r, int64_t size)
{
    struct candidate_set c = {memory_alloc((r->texts->count - r->count) * size, sizeof(float)), 0,
                              memory_alloc(r->count, sizeof *c.partners)};
    struct vocab hashes = {0};
    for (int64_t i = 0; i < r->count; i++) {
        for (int64_t text = r->pairs[i].first + 1; text < r->pairs[i].first + r->pairs[i].texts; text++) {
            uint64_t hash = example_hash(r->texts, text);
            int32_t index = vocab_intern(&hashes, (struct text){(const char *)&hash, sizeof hash});
            if (index == c.count)
                unit_vector(c.units + c.count++ * size, vector_of(r, text), size);
            if (text == r->pairs[i].first + 1)
                c.partners[i] = index;
        }
    }
    vocab_free(&hashes);
    return c;
}

struct retrieval_sums {
    double firsts, reciprocal_ranks, loss;
};

/* A tie counts against the partner, so a model that gives every text the same vector does not score 100. */
static void add_anchor(struct retrieval_sums *sums, const float *cosines, int32_t count, int32_t partner,
                       double temperature)
{
    int64_t rank = 0;
    float top = cosines[partner];
    for (int32_t i = 0; i < count; i++) {
        rank += cosines[i] >= cosines[partner];
        top = cosines[i] > top ? cosines[i] : top;
    }
    double exps = 0;
    for (int32_t i = 0; i < count; i++)
        exps += expf((cosines[i] - top) / (float)temperature);
    sums->firsts += rank == 1;
    sums->reciprocal_ranks += 1 / (double)rank;
    sums->loss += (top - cosines[partner]) / temperature + log(exps);
}

/* The other partners that the pair's row lists are right too, so they are no rivals. Their pairs are its neighbours. */
static void drop_other_partners(float *cosines, const struct pair_results *r, const struct candidate_set *c,
                                int64_t pair)
{
    for (int64_t step = -1; step <= 1; step += 2)
        for (int64_t i = pair + step; i >= 0 && i < r->count && r->pairs[i].row == r->pairs[pair].row; i += step)
            if (c->partners[i] != c->partners[pair])
                cosines[c->partners[i]] = -INFINITY;
}

static json_t *score_retrieval(const struct pair_results *r, int64_t size)
{
    enum { CHUNK_ROWS = 128 };
    struct candidate_set c = list_candidates(r, size);
    float *anchors = memory_alloc(CHUNK_ROWS * size, sizeof *anchors),
          *cosines = memory_alloc(CHUNK_ROWS * (int64_t)c.count, sizeof *cosines);
    struct retrieval_sums sums = {0};
    for (int64_t first = 0; first < r->count; first += CHUNK_ROWS) {
        watchdog_progress();
        int rows = (int)min64(CHUNK_ROWS, r->count - first);
        for (int row = 0; row < rows; row++)
            unit_vector(anchors + row * size, vector_of(r, r->pairs[first + row].first), size);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, c.count, (int)size, 1, anchors, (int)size, c.units,
                    (int)size, 0, cosines, c.count);
        for (int row = 0; row < rows; row++) {
            float *own = cosines + (int64_t)row * c.count;
            drop_other_partners(own, r, &c, first + row);
            add_anchor(&sums, own, c.count, c.partners[first + row], r->texts->vector_loss.temperature);
        }
    }
    free(cosines);
    free(anchors);
    free(c.units);
    free(c.partners);
    double count = (double)r->count;
    return json_pack("{sf sf sf si}", "mrr", 100 * sums.reciprocal_ranks / count, "accuracy_at_1",
                     100 * sums.firsts / count, "loss", sums.loss / count, "candidates", c.count);
}

/* The loss is a sum over the Matryoshka sizes, as in training. The other scores are those of the whole vectors. */
json_t *pairs_score(const struct pair_results *r)
{
    const struct vector_loss *loss = &r->texts->vector_loss;
    json_t *(*score)(const struct pair_results *, int64_t) = loss->is_scored ? score_correlation : score_retrieval;
    int64_t width = r->size;
    json_t *scores = score(r, width), *per_size = json_object();
    double sum = 0;
    for (int i = 0; i < loss->size_count; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", loss->sizes[i]);
        json_t *own = loss->sizes[i] == width ? json_copy(scores) : score(r, loss->sizes[i]);
        sum += json_number_value(json_object_get(own, "loss"));
        json_object_del(own, "candidates");
        json_object_set_new(per_size, name, own);
    }
    json_object_set_new(scores, "loss", json_real(sum));
    if (loss->size_count > 1 || loss->sizes[0] != r->texts->head.outputs)
        json_object_set(scores, "per_size", per_size);
    json_decref(per_size);
    return scores;
}
