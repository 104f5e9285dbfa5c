#include "model/heads.h"

#include "model/encoder.h"
#include "model/generator_config.h"
#include "model/layers.h"

static struct dense pooler_add(struct graph *g, const struct model_config *c)
{
    g->params.group = PART_POOLER;
    return dense_add(g, name_in(name_of(family_of(c)->base), family_of(c)->pooler), c->hidden, c->hidden);
}

static struct value first_tokens(struct graph *g, struct encoder e)
{
    return op_gather(g, e.hidden, (struct selection){ROWS_FIRST, INDEX_FIRST});
}

/* Pretraining */

/* A head up to its last layer, whose logits are x output.weight^T + output.bias. */
struct head_features {
    struct value x;
    struct dense output;
};

/* The dense layer, activation and norm that the MLM head starts with, as do all heads with `shares_transform`. */
static struct value transform(struct graph *g, const struct model_config *c, const struct family *f, struct value x)
{
    g->params.group = f->shares_transform ? PART_TRANSFORM : PART_MLM_HEAD;
    struct dense_spec spec = {c->hidden, embedding_width(c), BIAS_TRANSFORM, .ends_sublayer = true};
    struct dense dense = dense_add_as(g, name_of(f->mlm_head.transform), spec, c);
    struct norm norm = norm_add(g, name_of(f->mlm_head.norm), spec.outputs, c);
    return op_norm(g, dense_activation(g, x, dense, f->erf_in_mlm_head ? ACTIVATION_GELU : c->activation), norm);
}

/* The MLM head's output weights are tied to the token embeddings. */
static struct head_features mlm_head(struct graph *g, const struct model_config *c, const struct family *f,
                                     struct encoder e)
{
    struct value x = op_gather(g, e.hidden, (struct selection){ROWS_MASKED, INDEX_MASKED});
    if (f->mlm_head.transform)
        x = transform(g, c, f, x);
    g->params.group = PART_MLM_HEAD;
    struct param bias = params_add(&g->params, f->mlm_head.bias, "bias",
                                   (struct param_spec){TENSOR_BIAS, c->vocabulary, .row_multiple = e.words.rows});
    return (struct head_features){x, {e.words, bias}};
}

static struct value nsp_head(struct graph *g, const struct model_config *c, struct encoder e, bool used)
{
    struct dense pooler = pooler_add(g, c);
    g->params.group = PART_NSP_HEAD;
    struct dense classes = output_layer_add(g, name_of(family_of(c)->nsp_head), c->hidden, 2);
    if (!used)
        return (struct value){0};

    struct value x = dense_activation(g, first_tokens(g, e), pooler, ACTIVATION_TANH);
    struct classifier classifier = {classes.weight, classes.bias, 2, INDEX_PAIR_LABELS, .loss = LOSS_NSP};
    return op_cross_entropy(g, x, classifier).logits;
}

static struct classified mlm_loss(struct graph *g, const struct model_config *c, struct head_features words,
                                  const struct sampling *sampling)
{
    return op_cross_entropy(g, words.x,
                            (struct classifier){words.output.weight, words.output.bias, c->vocabulary,
                                                INDEX_MASK_LABELS, LOSS_MLM, sampling});
}

struct discriminator_head {
    struct dense dense, output;
};

static struct discriminator_head discriminator_head_add(struct graph *g, const struct model_config *c)
{
    g->params.group = PART_DISCRIMINATOR;
    struct dense dense = dense_add(g, name_of("discriminator_predictions.dense"), c->hidden, c->hidden);
    return (struct discriminator_head){
        dense, output_layer_add(g, name_of("discriminator_predictions.dense_prediction"), c->hidden, 1)};
}

static struct model_outputs mlm_pretraining(struct graph *g, const struct model_config *c,
                                            const struct embeddings *shared, bool nsp)
{
    struct encoder e = encoder_describe(g, c, shared, (struct value){0}, READS_NEEDED);
    struct model_outputs out = {0};
    if (family_of(c)->nsp_head)
        out.logits[LOSS_NSP] = nsp_head(g, c, e, nsp);
    else if (family_of(c)->pooler)
        pooler_add(g, c);
    out.logits[LOSS_MLM] = mlm_loss(g, c, mlm_head(g, c, family_of(c), e), NULL).logits;
    if (family_of(c)->has_discriminator_head)
        discriminator_head_add(g, c);
    return out;
}

/* ELECTRA's generator: the family's layers at a smaller width, with an MLM head. */
static struct head_features generator(struct graph *g, const struct model_config *c, const struct embeddings *shared)
{
    struct model_config smaller = generator_model(c);
    int64_t first = g->params.count;
    g->params.prefix = GENERATOR_SCOPE ".";
    struct encoder e = encoder_describe(g, &smaller, shared, (struct value){0}, READS_NEEDED);
    struct head_features words = mlm_head(g, &smaller, GENERATOR_FAMILY, e);
    for (int64_t i = first; i < g->params.count; i++)
        g->params.tensors[i].group = PART_GENERATOR;
    g->params.prefix = NULL;
    return words;
}

/* ELECTRA's replaced token detection: the generator fills the masks, and the model finds the tokens that changed. */
static struct model_outputs replaced_tokens(struct graph *g, const struct model_config *c,
                                            const struct embeddings *shared)
{
    static const struct sampling sampling = {GENERATOR_SCOPE, ROWS_TOKENS, INDEX_PLACES, INDEX_IDS, TALLY_DRAWS};
    struct classified words = mlm_loss(g, c, generator(g, c, shared), &sampling);
    struct model_outputs out = {.logits[LOSS_MLM] = words.logits, .sampled_ids = words.sampled_ids};

    struct encoder e = encoder_describe(g, c, shared, words.sampled_ids, READS_ALL);
    if (family_of(c)->pooler)
        pooler_add(g, c);
    struct discriminator_head head = discriminator_head_add(g, c);
    struct value logits = project(g, dense_activation(g, e.hidden, head.dense, c->activation), head.output.weight);
    out.scores = op_task_loss(
        g, logits,
        (struct predictor){head.output.bias, 1, LOSS_BINARY_CROSS_ENTROPY, LOSS_DISCRIMINATOR, words.replaced});
    return out;
}

/* Tasks */

static struct head_features task_output(struct graph *g, const struct model_config *c, struct value x, const char *name,
                                        double dropout)
{
    g->params.group = PART_TASK_HEAD;
    struct dense output = output_layer_add(g, name_of(name), c->hidden, c->head.outputs);
    return (struct head_features){op_dropout(g, x, dropout_site("head", dropout)), output};
}

static struct head_features span_head(struct graph *g, const struct model_config *c, struct encoder e)
{
    const struct family *f = family_of(c);
    struct value x = f->shares_transform ? transform(g, c, f, e.hidden) : e.hidden;
    return task_output(g, c, x, f->span_head, f->span_dropout.name ? c->span_dropout : 0);
}

static struct head_features tag_head(struct graph *g, const struct model_config *c, struct encoder e)
{
    const struct family *f = family_of(c);
    struct value x = op_gather(g, e.hidden, (struct selection){ROWS_MASKED, INDEX_MASKED});
    return task_output(g, c, f->shares_transform ? transform(g, c, f, x) : x, "classifier",
                       f->tags_use_hidden_dropout ? c->hidden_dropout : c->class_dropout);
}

static struct value class_features(struct graph *g, const struct model_config *c, struct value x)
{
    const struct class_head *h = &family_of(c)->class_head;
    if (family_of(c)->shares_transform)
        return transform(g, c, family_of(c), x);
    g->params.group = PART_TASK_HEAD;
    struct dense dense = h->dense ? dense_add(g, name_of(h->dense), c->hidden, c->hidden) : pooler_add(g, c);
    x = op_dropout(g, x, dropout_site("head.input", h->drops_input ? c->class_dropout : 0));
    return dense_activation(g, x, dense, h->activation);
}

static struct head_features class_head(struct graph *g, const struct model_config *c, struct encoder e)
{
    struct value x = c->pools_mean ? op_mean(g, e.hidden, ROWS_FIRST) : first_tokens(g, e);
    return task_output(g, c, class_features(g, c, x), family_of(c)->class_head.output, c->class_dropout);
}

/* The pooler is not used, but transformers' class for a bare encoder expects it in an export. */
static struct value embedding_vectors(struct graph *g, const struct model_config *c,
                                      const struct embeddings *embeddings)
{
    bool pools_mean = c->head.kind == HEAD_MEAN_VECTOR;
    struct encoder e = encoder_describe(g, c, embeddings, (struct value){0}, pools_mean ? READS_ALL : READS_NEEDED);
    if (family_of(c)->pooler)
        pooler_add(g, c);
    return op_outside_loss(g, pools_mean ? op_mean(g, e.hidden, ROWS_FIRST) : first_tokens(g, e));
}

static enum reading reading_of(const struct model_config *c)
{
    if (head_rows(c->head) == ROWS_MASKED)
        return READS_NEEDED;
    return c->head.kind == HEAD_SPANS || c->pools_mean ? READS_ALL : READS_FIRST;
}

struct model_outputs model_describe(struct graph *g, const struct model_config *c, bool nsp)
{
    static const enum loss_kind loss_kinds[] = {
        [HEAD_SPANS] = LOSS_COLUMN_SOFTMAX,
        [HEAD_SINGLE_LABEL] = LOSS_ROW_SOFTMAX,
        [HEAD_MULTI_LABEL] = LOSS_BINARY_CROSS_ENTROPY,
        [HEAD_REGRESSION] = LOSS_SQUARED_ERROR,
        [HEAD_TAGS] = LOSS_ROW_SOFTMAX,
        [HEAD_WORDS] = LOSS_ROW_SOFTMAX,
    };
    struct embeddings embeddings = embeddings_add(g, c);
    if (c->head.kind == HEAD_NONE)
        return model_has_generator(c) ? replaced_tokens(g, c, &embeddings) : mlm_pretraining(g, c, &embeddings, nsp);
    if (head_gives_vectors(c->head))
        return (struct model_outputs){.scores = embedding_vectors(g, c, &embeddings)};
    struct encoder e = encoder_describe(g, c, &embeddings, (struct value){0}, reading_of(c));
    struct head_features head = c->head.kind == HEAD_WORDS   ? mlm_head(g, c, family_of(c), e)
                                : c->head.kind == HEAD_SPANS ? span_head(g, c, e)
                                : c->head.kind == HEAD_TAGS  ? tag_head(g, c, e)
                                                             : class_head(g, c, e);
    struct predictor predictor = {head.output.bias, c->head.outputs, loss_kinds[c->head.kind], .loss = LOSS_TASK};
    return (struct model_outputs){.scores = op_task_loss(g, project(g, head.x, head.output.weight), predictor)};
}

void model_list_tensors(struct graph *g, const struct model_config *c)
{
    struct model_config pretrained = *c;
    pretrained.head = (struct head){0};
    model_describe(g, &pretrained, true);
    if (c->head.kind == HEAD_NONE)
        return;
    struct graph task = {0};
    model_describe(&task, c, false);
    for (const struct tensor *t = task.params.tensors; t < task.params.tensors + task.params.count; t++)
        if (part_of(t) == PART_TASK_HEAD)
            params_add_like(&g->params, t);
    graph_free(&task);
}
