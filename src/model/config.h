/* An encoder's architecture. */
#pragma once

#include "backend/ops.h"
#include "base/error.h"
#include "model/family.h"
#include "model/inputs.h"

#include <jansson.h>

#define MODEL_CONFIG_FILE "config.json"

enum { MAX_LAYERS = 1000, MAX_WINDOW = 1 << 21 };

enum bias_site { BIAS_NORM, BIAS_ATTENTION, BIAS_FFN, BIAS_TRANSFORM, BIAS_SITE_COUNT };

/* A stack of layers that pools its sequences between blocks, and has a decoder to restore their length. */
struct blocks_config {
    int count;                                              /* 0 for a plain stack */
    int32_t sizes[MAX_LEVELS + 1], repeats[MAX_LEVELS + 1]; /* layers, and how often each of them runs */
    int32_t decoder_layers;
};

/* The sizes in which a generator differs from its discriminator. {0} for a model that has none. */
struct generator_config {
    int64_t hidden, heads, ffn;
};

struct model_config {
    int64_t layers, hidden, heads, ffn;
    int64_t vocabulary, positions, token_types;
    bool omits_types; /* it has token types, but its tokenizer gives a task's second text type 0 too */
    enum activation activation;
    double norm_epsilon, init_deviation;
    double hidden_dropout, attention_dropout;
    enum family_id family;
    int64_t embedding;      /* their width, in a family that projects them; otherwise 0 */
    int64_t first_position; /* rows of the position embeddings that lie before the `positions`, unused */
    struct head head;
    double class_dropout, span_dropout; /* in those heads */
    bool pools_mean;                    /* of all the tokens, where others classify by the first */
    double ffn_dropout;                 /* after its activation */
    bool lacks_bias[BIAS_SITE_COUNT];
    double rotary_bases[2];      /* without a window, and with one */
    int32_t windows[MAX_LAYERS]; /* by layer: the total width, or 0 for full attention */
    struct blocks_config blocks;
    struct generator_config generator;
};

static inline const struct family *family_of(const struct model_config *c)
{
    return &families[c->family];
}

static inline int64_t embedding_width(const struct model_config *c)
{
    return c->embedding ? c->embedding : c->hidden;
}

/* The token types that a task's examples may have. */
static inline int64_t model_input_types(const struct model_config *c)
{
    return c->omits_types ? 1 : c->token_types;
}

/* How often it pools. */
static inline int model_levels(const struct model_config *c)
{
    return c->blocks.count ? c->blocks.count - 1 : 0;
}

static inline bool model_has_generator(const struct model_config *c)
{
    return c->generator.hidden > 0;
}

/* 0 if no layer has one. */
int model_widest_window(const struct model_config *c);

/* Makes a model that has no weights yet pre-norm, if its family has such a twin. */
bool model_config_make_pre_norm(struct model_config *c, struct error *err);

/* Fits a model that has no weights yet to its tokenizer. */
void model_config_fit_tokens(struct model_config *c, int64_t vocabulary, int64_t pad_id);
