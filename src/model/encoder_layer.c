#include "model/encoder_layer.h"

enum { QUERY, KEY, VALUE, PARTS };

/* Adds the query, key and value projections from `first` to `last`, stacked so that one GEMM computes them. */
static struct dense projections_add(struct graph *g, const struct model_config *c, struct name scope,
                                    const char *suffix, int first, int last)
{
    const struct layer_names *n = &family_of(c)->layer;
    const char *names[PARTS] = {n->query, n->key, n->value};
    struct name full[PARTS];
    for (int part = first; part <= last; part++) {
        full[part] = name_in(scope, names[part]);
        names[part] = name_append(&full[part], suffix);
    }
    struct param_spec weight = {TENSOR_MATRIX, .rows = c->hidden, .cols = c->hidden, .hidden_matrices = 1},
                      bias = {TENSOR_BIAS, .rows = c->hidden};
    struct dense d = {0};
    d.weight = params_add_stack(&g->params, names + first, last - first + 1, "weight", weight);
    if (!c->lacks_bias[BIAS_ATTENTION])
        d.bias = params_add_stack(&g->params, names + first, last - first + 1, "bias", bias);
    return d;
}

/* Adds the parameters of relative attention. Its query projection has no bias, as each of the three terms adds one. */
static void relative_add(struct graph *g, const struct model_config *c, struct name scope, struct layer *l)
{
    static const char *const biases[TERM_COUNT] = {"r_w_bias", "r_r_bias", "r_s_bias"};
    const struct layer_names *n = &family_of(c)->layer;
    int heads = (int)c->heads;
    int64_t H = c->hidden;
    l->q.weight = params_add(&g->params, name_in(scope, n->query).text, "weight",
                             (struct param_spec){TENSOR_MATRIX, H, H, .hidden_matrices = 1});
    l->kv = projections_add(g, c, scope, "", KEY, VALUE);

    scope = name_in(scope, n->relative);
    struct relative_attention *a = &l->relative;
    *a = (struct relative_attention){heads, .tokens = ROWS_TOKENS, .types = INDEX_TYPES};
    for (enum term term = 0; term < TERM_COUNT; term++)
        a->biases[term] =
            params_add(&g->params, scope.text, biases[term], (struct param_spec){TENSOR_BIAS, H, .heads = heads});
    a->kernel = params_add(&g->params, scope.text, "r_kernel",
                           (struct param_spec){TENSOR_MATRIX, H, H, .hidden_matrices = 1, .heads = heads});
    a->segments =
        params_add(&g->params, scope.text, "seg_embed", (struct param_spec){TENSOR_MATRIX, 2, H, .heads = heads});
}

static void attention_add(struct graph *g, const struct model_config *c, struct name scope, struct layer *l)
{
    const struct family *f = family_of(c);
    if (f->relative_attention)
        relative_add(g, c, scope, l);
    else if (f->layer.key)
        l->qkv = projections_add(g, c, scope, "", QUERY, VALUE);
    else
        l->qkv = dense_add_as(g, name_in(scope, f->layer.query),
                              (struct dense_spec){c->hidden, PARTS * c->hidden, BIAS_ATTENTION, .pieces = PARTS}, c);
    if (f->global_suffix) {
        l->q = projections_add(g, c, scope, f->global_suffix, QUERY, QUERY);
        l->kv = projections_add(g, c, scope, f->global_suffix, KEY, VALUE);
    }
}

struct layer layer_add(struct graph *g, const struct model_config *c, struct name scope, struct name next_norm)
{
    const struct family *f = family_of(c);
    const struct layer_names *n = &f->layer;
    int64_t H = c->hidden, F = c->ffn;

    struct layer l = {0};
    attention_add(g, c, scope, &l);
    l.attention.dense = dense_add_as(g, name_in(scope, n->attention_output),
                                     (struct dense_spec){H, H, BIAS_ATTENTION, .ends_sublayer = true}, c);
    l.attention.norm = norm_add(g, name_in(scope, f->pre_norm ? n->ffn_norm : n->attention_norm), H, c);
    l.ffn_up = dense_add_as(g, name_in(scope, n->ffn_up),
                            (struct dense_spec){H, f->gated_ffn ? 2 * F : F, BIAS_FFN, .is_gated = f->gated_ffn}, c);
    l.ffn.dense =
        dense_add_as(g, name_in(scope, n->ffn_down), (struct dense_spec){F, H, BIAS_FFN, .ends_sublayer = true}, c);
    l.ffn.norm = norm_add(g, f->pre_norm ? next_norm : name_in(scope, n->ffn_norm), H, c);
    return l;
}

/* `in.normed` has been through the sublayer's last projection, but for its bias. */
static struct stream end_sublayer(struct graph *g, const struct model_config *c, struct sublayer_output e,
                                  struct stream in, struct dropout dropout)
{
    struct branch branch = {in.normed, e.dense.bias, dropout};
    struct joined out = op_add_norm(g, branch, in.residual, e.norm);
    return (struct stream){out.normed, family_of(c)->pre_norm ? out.sum : out.normed};
}

/* The site is named by the layer's index, so layers that share their weights still drop different elements. */
static struct dropout layer_dropout(const struct graph *g, int64_t index, const char *site, double rate)
{
    return dropout_named(g, name_in(name_numbered(name_of("bert.encoder.layer"), index), site).text, rate);
}

/* Self-attention. Only some tasks have global tokens, so pretraining leaves their projections unused. */
static struct value attend(struct graph *g, const struct model_config *c, const struct layer *l, int64_t index,
                           struct value x)
{
    struct attention a = {(int)c->heads, c->windows[index],
                          .dropout = layer_dropout(g, index, "attention.self", c->attention_dropout)};
    struct value qkv = dense_apply(g, x, l->qkv);
    if (family_of(c)->rotary)
        op_rotary(g, qkv, a.heads, c->rotary_bases[a.window != 0]);
    if (family_of(c)->global_suffix && head_has_global_tokens(c->head)) {
        a.global_q = dense_apply(g, op_gather(g, x, (struct selection){ROWS_GLOBAL, INDEX_GLOBAL}), l->q);
        a.global_kv = dense_apply(g, x, l->kv);
    }
    return op_attention(g, qkv, a);
}

/* In a layer that pools, the queries and the residual are pooled, while the keys and values keep their length. */
static struct stream attend_relatively(struct graph *g, const struct model_config *c, const struct layer *l,
                                       struct layer_use use, struct value x)
{
    struct relative_attention a = l->relative;
    a.stride = row_stride(graph_value(g, x).row_set);
    a.dropout = layer_dropout(g, use.index, "attention.self", c->attention_dropout);
    struct value queries = use.pools_to ? op_pool(g, x, level_rows(use.pools_to)) : x;
    struct value q = dense_apply(g, queries, l->q);
    return (struct stream){op_relative_attention(g, q, dense_apply(g, x, l->kv), a), queries};
}

/* Leaves the bias of the down projection to the next op. */
static struct value feed_forward(struct graph *g, const struct model_config *c, const struct layer *l, int64_t index,
                                 struct value x)
{
    const struct family *f = family_of(c);
    struct dropout dropout = layer_dropout(g, index, "intermediate", f->drops_in_ffn ? c->ffn_dropout : 0);
    struct dense up = l->ffn_up;
    if (c->activation == ACTIVATION_GELU_TANH && !f->gated_ffn && !dropout.threshold && up.bias.rows)
        return op_tanh_gelu_feed_forward(g, x, (struct feed_forward){up.weight, up.bias, l->ffn.dense.weight});
    x = f->gated_ffn ? op_gated_activation(g, dense_apply(g, x, up), c->activation)
                     : dense_activation(g, x, up, c->activation);
    return project(g, op_dropout(g, x, dropout), l->ffn.dense.weight);
}

struct stream layer_apply(struct graph *g, const struct model_config *c, const struct layer *l, struct layer_use use,
                          struct stream s)
{
    const struct family *f = family_of(c);
    if (f->relative_attention)
        s = attend_relatively(g, c, l, use, s.normed);
    else
        s.normed = attend(g, c, l, use.index, s.normed);
    if (use.kept) {
        s.normed = op_gather(g, s.normed, *use.kept);
        s.residual = op_gather(g, s.residual, *use.kept);
    }
    double rate = f->one_attention_rate ? c->attention_dropout : f->no_dropout_after_attention ? 0 : c->hidden_dropout;
    s.normed = project(g, s.normed, l->attention.dense.weight);
    s = end_sublayer(g, c, l->attention, s, layer_dropout(g, use.index, "attention.output", rate));
    s.normed = feed_forward(g, c, l, use.index, s.normed);
    return end_sublayer(g, c, l->ffn, s,
                        layer_dropout(g, use.index, "output", f->no_dropout_after_ffn ? 0 : c->hidden_dropout));
}
