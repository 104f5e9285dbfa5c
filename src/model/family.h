/*
 * What sets the families of encoders apart: their features, and the names that transformers gives their tensors and
 * settings. Code asks whether a family has a feature, and never which family it is, so a new family is one more entry
 * in `families`. Each field stands for one feature, and its zero value means that the family lacks it.
 */
#pragma once

#include "backend/ops.h"

enum family_id {
    FAMILY_BERT,
    FAMILY_DISTILBERT,
    FAMILY_ROBERTA,
    FAMILY_PRE_NORM,
    FAMILY_ALBERT,
    FAMILY_LONGFORMER,
    FAMILY_MODERNBERT,
    FAMILY_ELECTRA,
    FAMILY_FUNNEL,
    FAMILY_XLM_ROBERTA,
    FAMILY_COUNT
};

/* A pretraining objective. The order is that of the choices of --objective. */
enum objective { OBJECTIVE_MLM, OBJECTIVE_MLM_NSP, OBJECTIVE_MLM_SOP, OBJECTIVE_ELECTRA };

static inline bool objective_has_pairs(enum objective objective)
{
    return objective == OBJECTIVE_MLM_NSP || objective == OBJECTIVE_MLM_SOP;
}

/* Whether layers may have a sliding attention window, and how config.json says which do. */
enum window_form {
    WINDOWS_NONE,
    WINDOWS_PER_LAYER,     /* "attention_window" gives every layer a window, as in Longformer */
    WINDOWS_BY_LAYER_TYPE, /* "layer_types" mixes full and sliding attention, as in ModernBERT */
};

/* Names within a layer. Each norm is the one after its sublayer, or in a pre-norm model the one before it. */
struct layer_names {
    const char *query, *key, *value; /* if one tensor holds all three, `query` names it and the others are NULL */
    const char *attention_output, *attention_norm;
    const char *ffn_up, *ffn_down, *ffn_norm;
    const char *relative; /* the scope of the parameters of relative attention */
};

struct embedding_names {
    const char *words, *norm;
};

struct mlm_head_names {
    const char *transform, *norm; /* NULL if the head computes the logits directly */
    const char *bias;             /* the scope of the logits' bias */
    const char *decoder;          /* the scope of the tied copies of that bias and of the token embeddings */
};

/* A dropout rate that has its own key in config.json. */
struct dropout_key {
    const char *name; /* NULL if the family has no such key */
    double fallback;  /* the default rate, or FOLLOWS_HIDDEN for the hidden dropout rate */
};
enum { FOLLOWS_HIDDEN = -1 };

/* The classification head, on the first token: a dense layer, an activation, dropout, and the output layer. */
struct class_head {
    const char *dense; /* NULL if the pooler serves as the dense layer */
    const char *output;
    enum activation activation;
    bool drops_input;
    struct dropout_key dropout;
};

/* The names of transformers' model classes. NULL where it has none. */
struct architectures {
    const char *base, *mlm, *nsp, *both;
    const char *discriminator, *without_decoder;
};

struct family {
    const char *model_type;
    const char *defaults;     /* JSON, under BERT's keys: the defaults that differ from BERT's */
    const char *renamed_keys; /* JSON: its name for each of BERT's keys, or null if it has none */
    const char *fixed_keys;   /* JSON: further keys that must be absent or have the value given */
    enum objective objective; /* the default of --objective */
    double mask_rate;         /* the default of --mask-rate, or 0 for the usual one */
    /* The families that a model joins when it is made pre-norm, or given a window. 0 (FAMILY_BERT) means none. */
    enum family_id pre_norm_twin, windowed_twin;

    /* Embeddings */
    bool has_embedding_size;     /* the embeddings have a width of their own, "embedding_size" */
    bool always_projects;        /* project the embeddings even if they already have the layers' width */
    bool no_position_embeddings; /* there is no learned table of positions */
    bool no_type_embeddings;     /* there is no table of token types, even if the inputs have types */
    bool shifts_positions;       /* positions count from the padding token's id + 1, as in RoBERTa */
    bool ignores_position_type;  /* "position_embedding_type" may be anything, and not only "absolute" */

    /* The stack of layers */
    bool pre_norm;
    bool no_first_norm;     /* the embeddings' norm also serves as a pre-norm model's first norm */
    bool shares_layers;     /* all layers have the same weights, as in ALBERT */
    bool pooled_blocks;     /* Funnel's blocks and decoder; only relative attention can pool */
    bool gated_ffn;         /* the feed-forward sublayer is a gated linear unit (GeGLU) */
    bool may_lack_biases;   /* config.json says which norms and dense layers have a bias */
    bool depth_scaled_init; /* output projections are initialized smaller by sqrt(2 x layers) */

    /* Attention */
    bool relative_attention;   /* Funnel's attention; its kernels have none of the next three features */
    bool rotary;               /* rotary position embeddings (RoPE) on the queries and keys */
    enum window_form windows;  /* sliding window attention */
    const char *global_suffix; /* ends the names of the projections for global tokens; NULL if there are none */

    /* Dropout */
    bool no_dropout_after_attention, no_dropout_after_ffn;
    bool one_attention_rate; /* dropout after attention's output projection uses the attention dropout rate */
    bool drops_in_ffn;       /* dropout after the feed-forward activation, at a rate of its own */

    /* Heads */
    bool erf_in_mlm_head;         /* the MLM head uses the erf form of GELU, whatever the layers use */
    bool shares_transform;        /* a task's head starts with the MLM head's dense layer and norm */
    bool may_pool_mean;           /* "classifier_pooling" may choose the mean of all tokens over the first token */
    bool tags_use_hidden_dropout; /* a tagger's head has the hidden dropout rate, and not the classifier's */
    bool has_discriminator_head;  /* a pretrained model may have ELECTRA's head, even without a generator */

    /* Names. Where a part is optional, NULL means that the family lacks it. */
    const char *base;           /* the encoder's scope, which holds the next six names */
    const char *layers;         /* followed by a layer's number, or by a block's and a layer's */
    const char *decoder_layers; /* the layers of the decoder that `pooled_blocks` brings */
    const char *projection;     /* from the embeddings' width to the layers' */
    const char *pooler, *last_norm;
    struct embedding_names embeddings;
    const char *nsp_head; /* it reads the pooler */
    const char *span_head;
    struct layer_names layer;
    struct mlm_head_names mlm_head;
    struct class_head class_head;
    struct dropout_key span_dropout;
    struct architectures architectures;
};

extern const struct family families[FAMILY_COUNT];

/* In any family, a generator uses ELECTRA's MLM head, and ELECTRA's name for the projection if it has no other. */
#define GENERATOR_FAMILY (&families[FAMILY_ELECTRA])
