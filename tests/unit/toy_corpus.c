#include "unit/toy_corpus.h"

#include "base/random.h"
#include "data/masking.h"
#include "support/support.h"

#include <math.h>

enum { DOCUMENTS = 120, MAX_TOKENS = DOCUMENTS * 3000 };

static int32_t ids[MAX_TOKENS];
static int64_t sentence_starts[MAX_TOKENS + 1], document_starts[DOCUMENTS + 1], document_sentences[DOCUMENTS + 1];
static struct corpus corpus;

const struct corpus *toy_corpus(void)
{
    static const int64_t document_lengths[] = {1, 2, 3000, 17, 126, 127, 125, 510, 511, 64, 1400, 253, 380};
    static const int64_t sentence_lengths[] = {20, 7, 33, 1, 25, 12, 18, 41, 9, 22, 30, 15, 700, 27, 11, 24, 19, 35};
    int64_t tokens = 0, sentences = 0;
    for (int d = 0; d < DOCUMENTS; d++) {
        int64_t end = tokens + document_lengths[d % COUNT_OF(document_lengths)];
        while (tokens < end) {
            tokens = min64(end, tokens + sentence_lengths[sentences % COUNT_OF(sentence_lengths)]);
            sentence_starts[++sentences] = tokens;
        }
        document_starts[d + 1] = tokens;
        document_sentences[d + 1] = sentences;
    }
    for (int32_t i = 0; i < tokens; i++)
        ids[i] = TOY_FIRST_ID + i;
    corpus.train = corpus.holdout = (struct corpus_part){
        .tokens = tokens,
        .sentences = sentences,
        .documents = DOCUMENTS,
        .id_bytes = sizeof *ids,
        .ids = ids,
        .sentence_starts = sentence_starts,
        .document_starts = document_starts,
        .document_sentences = document_sentences,
    };
    return &corpus;
}

struct sample_rules toy_rules(int64_t seq_len, enum pairing pairs)
{
    return (struct sample_rules){
        .seq_len = seq_len,
        .pairs = pairs,
        .mask_rate = 0.15,
        .vocabulary = (int32_t)(TOY_FIRST_ID + toy_corpus()->train.tokens),
        .special = {.pad = 0, .unknown = 1, .cls = 2, .sep = 3, .mask = 4},
        .shuffle = {.block_tokens = 2000, .window_blocks = 5},
    };
}

int64_t toy_document_of(int64_t token)
{
    return last_at_most(document_starts, 0, DOCUMENTS, token);
}

bool toy_starts_document(int64_t token)
{
    return document_starts[toy_document_of(token)] == token;
}

struct sample toy_write(struct sampler *s, int64_t position, struct written *w)
{
    struct sample sample = sampler_at(s, position);
    sample_write(s, &sample, (struct masked_sample){w->ids, w->types, w->positions, w->labels});
    return sample;
}

uint64_t toy_digest(struct sampler s, int64_t first, int64_t count)
{
    static struct written w;
    uint64_t sum = 0;
    for (int64_t position = first; position < first + count; position++) {
        struct sample x = toy_write(&s, position, &w);
        sum = random_at(sum, x.pair_label);
        for (int i = 0; i < x.length; i++)
            sum = random_at(sum, (uint64_t)w.ids[i] << 1 | (uint64_t)w.types[i]);
        for (int i = 0; i < x.targets; i++)
            sum = random_at(sum, (uint64_t)w.positions[i] << 32 | (uint64_t)w.labels[i]);
    }
    sampler_close(&s);
    return sum;
}

void assert_share(double count, double total, double expected)
{
    ck_assert_double_eq_tol(count / total, expected, 4.5 * sqrt(expected * (1 - expected) / total));
}
