/* What a corpus's tokens are like. A large corpus is judged by evenly spaced runs of it. */
#pragma once

#include "data/corpus.h"
#include "tokenizer/tokenizer.h"

struct corpus_stats {
    int64_t tokens; /* of the training part, that were looked at */
    double unknown_share;

    /*
     * The MLM loss of guessing by the training part's frequencies, each count raised by one: on the held-out part, or
     * without one on the training part itself. Of masked samples, it is their labels that count. NaN if they have none.
     */
    double frequency_loss;
};

/* False if it meets damage. The loss is then NaN. */
bool corpus_stats_gather(struct corpus_stats *corpus_stats, const struct corpus *c, int32_t vocabulary,
                         int32_t unknown_id, int64_t max_tokens, struct error *err);

/* counts[k] = the documents of over 2^(k-1) and up to 2^k tokens. */
enum { LENGTH_CLASSES = 21 };
void corpus_stats_lengths(const struct corpus_part *p, int64_t counts[LENGTH_CLASSES]);
