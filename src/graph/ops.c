/*
 * For each op: how a node becomes a kernel's arguments, what its backward kernel keeps, and how it is added. The losses
 * are in loss_ops.c.
 */
#include "graph/ops.h"

#include "graph/op_support.h"

static struct dropout dropout_of(const struct runner *r, const struct node *n)
{
    return r->feed->dropout && n->dropout.threshold ? n->dropout : dropout_make(0, 0);
}

/* Adds the node to the graph, and returns its first output, which has `cols` columns. */
static struct value add(struct graph *g, struct node n, int64_t cols)
{
    n.outputs[0] = graph_add_value(g, n.row_set, cols, false);
    graph_add_node(g, n);
    return n.outputs[0];
}

/* Embed */

static void run_embed(const struct runner *r, const struct node *n, enum direction direction)
{
    struct embed_args a = {
        .rows = r->feed->rows[n->row_set],
        .cols = cols_of(r, n->outputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
    };
    for (; a.tables < MAX_EMBED_TABLES && n->params[a.tables].rows; a.tables++) {
        struct param table = n->params[a.tables];
        int64_t first = n->first_entries[a.tables];
        table.offset += first * table.cols;
        a.table[a.tables] = (struct embed_table){runner_working_weight(r, table), table.rows - first,
                                                 r->feed->indices[n->indices[a.tables]]};
    }
    if (n->inputs[0].id)
        a.table[0].ids = runner_value(r, n->inputs[0]);
    RUN_KERNEL(r, embed, direction, &a);
}

struct value op_embed(struct graph *g, int row_set, const struct embedding *tables, int count)
{
    static const struct op op = {"embed", .run = run_embed, .keeps_input = {true}, .working_params = MAX_EMBED_TABLES};
    require(count <= MAX_EMBED_TABLES);
    struct node n = {.op = &op, .row_set = row_set, .inputs = {tables[0].ids}};
    for (int t = 0; t < count; t++) {
        require(tables[t].table.cols == tables[0].table.cols);
        n.params[t] = tables[t].table;
        n.indices[t] = tables[t].indices;
        n.first_entries[t] = tables[t].first;
        g->embed_entries = max64(g->embed_entries, tables[t].table.rows);
        g->embed_cols = max64(g->embed_cols, tables[t].table.cols);
    }
    return add(g, n, tables[0].table.cols);
}

/* Linear */

enum { LINEAR_GELU_BIAS = 2 };  /* in `params` */
enum { LINEAR_GELU_INPUT = 1 }; /* in the `outputs` of the op before a GELU, and in the `inputs` of the op after it */

static void run_linear(const struct runner *r, const struct node *n, enum direction direction)
{
    struct linear_args a = {
        .rows = r->feed->rows[n->row_set],
        .inputs = n->params[0].cols,
        .outputs = n->params[0].rows,
        .weight = runner_working_weight(r, n->params[0]),
        .bias = runner_weight(r, n->params[1]),
        .x = runner_value(r, n->inputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dx = runner_input_gradient(r, n, 0),
    };
    if (n->leaves_bias_gradient)
        a.bias.grad = NULL;
    if (n->op->gelu != GELU_ABSENT) {
        struct value input = (n->op->gelu == GELU_AFTER ? n->outputs : n->inputs)[LINEAR_GELU_INPUT];
        a.gelu =
            (struct linear_gelu){n->op->gelu, runner_weight(r, n->params[LINEAR_GELU_BIAS]), runner_value(r, input)};
    }
    RUN_KERNEL(r, linear, direction, &a);
}

static const struct op linear_ops[] = {
    [GELU_ABSENT] = {"linear", WORK_GEMM, .run = run_linear, .keeps_input = {true}, .working_params = 1},
    [GELU_AFTER] = {"linear", WORK_GEMM, .run = run_linear, .keeps_input = {true}, .working_params = 1,
                    .gelu = GELU_AFTER},
    [GELU_BEFORE] = {"linear", WORK_GEMM, .run = run_linear, .keeps_input = {true, [LINEAR_GELU_INPUT] = true},
                     .working_params = 1, .gelu = GELU_BEFORE},
};

static struct node linear_node(const struct graph *g, struct value x, struct param weight, enum gelu_place gelu)
{
    require(graph_value(g, x).cols == weight.cols);
    struct node n = node_on(g, &linear_ops[gelu], x);
    n.params[0] = weight;
    return n;
}

struct value op_linear(struct graph *g, struct value x, struct param weight, struct param bias)
{
    require(!bias.rows || bias.rows == weight.rows);
    struct node n = linear_node(g, x, weight, GELU_ABSENT);
    n.params[1] = bias;
    return add(g, n, weight.rows);
}

struct value op_tanh_gelu_feed_forward(struct graph *g, struct value x, struct feed_forward weights)
{
    require(weights.bias.rows == weights.up.rows);
    struct node up = linear_node(g, x, weights.up, GELU_AFTER);
    struct value gelu_input = graph_add_value(g, up.row_set, weights.up.rows, false);
    g->values[gelu_input.id].saved = true;
    up.params[LINEAR_GELU_BIAS] = weights.bias;
    up.outputs[LINEAR_GELU_INPUT] = gelu_input;

    struct node down = linear_node(g, add(g, up, weights.up.rows), weights.down, GELU_BEFORE);
    down.params[LINEAR_GELU_BIAS] = weights.bias;
    down.inputs[LINEAR_GELU_INPUT] = gelu_input;
    return add(g, down, weights.down.rows);
}

/* Activation */

static void run_activation(const struct runner *r, const struct node *n, enum direction direction)
{
    struct activation_args a = {
        .rows = r->feed->rows[n->row_set],
        .cols = cols_of(r, n->outputs[0]),
        .function = n->function,
        .gated = n->gated,
        .bias = runner_weight(r, n->params[0]),
        .x = runner_value(r, n->inputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dx = runner_input_gradient(r, n, 0),
    };
    RUN_KERNEL(r, activation, direction, &a);
}

static const struct op activation_op = {"activation", .run = run_activation, .keeps_input = {true}};

struct value op_activation(struct graph *g, struct value x, struct param bias, enum activation function)
{
    require(!bias.rows || bias.rows == graph_value(g, x).cols);
    struct node n = node_on(g, &activation_op, x);
    n.params[0] = bias;
    n.function = function;
    return add(g, n, graph_value(g, x).cols);
}

struct value op_gated_activation(struct graph *g, struct value x, enum activation function)
{
    struct node n = node_on(g, &activation_op, x);
    n.function = function;
    n.gated = true;
    return add(g, n, graph_value(g, x).cols / 2);
}

/* Dropout */

struct dropout dropout_site(const char *name, double rate)
{
    return dropout_make(random_named(0, name), rate);
}

static void run_dropout(const struct runner *r, const struct node *n, enum direction direction)
{
    struct dropout_args a = {
        .rows = r->feed->rows[n->row_set],
        .cols = cols_of(r, n->inputs[0]),
        .dropout = dropout_of(r, n),
        .x = runner_value(r, n->inputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dx = runner_input_gradient(r, n, 0),
    };
    RUN_KERNEL(r, dropout, direction, &a);
}

struct value op_dropout(struct graph *g, struct value x, struct dropout dropout)
{
    static const struct op op = {"dropout", .run = run_dropout};
    if (!dropout.threshold)
        return x;
    struct node n = node_on(g, &op, x);
    n.dropout = dropout;
    return add(g, n, graph_value(g, x).cols);
}

/* Norm, with or without a residual */

enum { NORM_Y, NORM_STATISTICS, NORM_SUM };

static void run_norm(const struct runner *r, const struct node *n, enum direction direction)
{
    struct norm_args a = {
        .rows = r->feed->rows[n->row_set],
        .cols = cols_of(r, n->inputs[0]),
        .epsilon = n->epsilon,
        .dropout = dropout_of(r, n),
        .weight = runner_weight(r, n->params[0]),
        .bias = runner_weight(r, n->params[1]),
        .input_bias = runner_weight(r, n->params[2]),
        .x = runner_value(r, n->inputs[0]),
        .residual = runner_value(r, n->inputs[1]),
        .sum = runner_value(r, n->outputs[NORM_SUM]),
        .y = runner_value(r, n->outputs[NORM_Y]),
        .statistics = runner_value(r, n->outputs[NORM_STATISTICS]),
        .dy = runner_gradient(r, n->outputs[NORM_Y]),
        .dsum = runner_gradient(r, n->outputs[NORM_SUM]),
        .dx = runner_input_gradient(r, n, 0),
        .dresidual = runner_input_gradient(r, n, 1),
    };
    RUN_KERNEL(r, norm, direction, &a);
}

static struct node norm_node(struct graph *g, const struct op *op, struct value x, struct norm norm)
{
    require(norm.weight.rows == graph_value(g, x).cols);
    struct node n = node_on(g, op, x);
    n.params[0] = norm.weight;
    n.params[1] = norm.bias;
    n.epsilon = norm.epsilon;
    n.outputs[NORM_STATISTICS] = graph_add_value(g, n.row_set, 2, true);
    return n;
}

struct value op_norm(struct graph *g, struct value x, struct norm norm)
{
    static const struct op op = {"norm", .run = run_norm, .keeps_input = {true},
                                 .keeps_output = {[NORM_STATISTICS] = true}};
    return add(g, norm_node(g, &op, x, norm), norm.weight.rows);
}

struct joined op_add_norm(struct graph *g, struct branch branch, struct value residual, struct norm norm)
{
    static const struct op op = {"norm", .run = run_norm,
                                 .keeps_output = {[NORM_STATISTICS] = true, [NORM_SUM] = true}};
    struct node n = norm_node(g, &op, branch.x, norm);
    require(graph_value(g, residual).row_set == n.row_set && graph_value(g, residual).cols == norm.weight.rows);
    n.inputs[1] = residual;
    n.params[2] = branch.bias;
    n.dropout = branch.dropout;
    n.outputs[NORM_SUM] = graph_add_value(g, n.row_set, norm.weight.rows, false);
    return (struct joined){.sum = n.outputs[NORM_SUM], .normed = add(g, n, norm.weight.rows)};
}

/* Rotary positions */

static void run_rotary(const struct runner *r, const struct node *n, enum direction direction)
{
    struct rotary_args a = {
        .rows = r->feed->rows[n->row_set],
        .heads = n->heads,
        .head_size = (int)(cols_of(r, n->inputs[0]) / 3 / n->heads),
        .base = n->rotary_base,
        .qkv = runner_value(r, n->inputs[0]),
        .dqkv = runner_gradient(r, n->inputs[0]),
    };
    RUN_KERNEL(r, rotary, direction, &a);
}

void op_rotary(struct graph *g, struct value qkv, int heads, double base)
{
    static const struct op op = {"rotary", .run = run_rotary, .in_place = true};
    require(graph_value(g, qkv).cols % (6L * heads) == 0);
    struct node n = node_on(g, &op, qkv);
    n.heads = heads;
    n.rotary_base = base;
    graph_add_node(g, n);
}

/* Attention */

static void run_attention(const struct runner *r, const struct node *n, enum direction direction)
{
    struct value q = n->inputs[1], kv = n->inputs[2];
    struct attention_args a = {
        .rows = r->feed->rows[n->row_set],
        .heads = n->heads,
        .head_size = (int)(cols_of(r, n->outputs[0]) / n->heads),
        .window = n->window,
        .global = {rows_of(r, q), runner_value(r, q), runner_value(r, kv), runner_gradient(r, q),
                   runner_gradient(r, kv)},
        .dropout = dropout_of(r, n),
        .qkv = runner_value(r, n->inputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .log_sum_exp = runner_value(r, n->outputs[1]),
        .dropout_mask = runner_value(r, n->outputs[2]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dqkv = runner_gradient(r, n->inputs[0]),
        .qkv_bias_grad = runner_weight(r, n->params[0]).grad,
    };
    RUN_KERNEL(r, attention, direction, &a);
}

/*
 * If a linear op made `qkv` for attention alone, attention takes over the gradient of that op's bias, which it can sum
 * without another pass over memory. Returns that bias, or none.
 */
static struct param take_bias_gradient(struct graph *g, struct value qkv)
{
    struct node *maker = g->nodes + g->node_count - 1;
    if (maker->op != &linear_ops[GELU_ABSENT] || maker->outputs[0].id != qkv.id)
        return (struct param){0};
    maker->leaves_bias_gradient = true;
    return maker->params[1];
}

struct value op_attention(struct graph *g, struct value qkv, struct attention a)
{
    static const struct op op = {"attention",
                                 WORK_ATTENTION,
                                 .run = run_attention,
                                 .keeps_input = {true, true, true},
                                 .keeps_output = {true, true, true},
                                 .cannot_add = true};
    int64_t width = graph_value(g, qkv).cols / 3;
    require(3 * width == graph_value(g, qkv).cols && width % a.heads == 0 && a.window % 2 == 0);
    require(graph_value(g, a.global_kv).cols == 2 * graph_value(g, a.global_q).cols);
    g->heads = (int)max64(g->heads, a.heads);
    g->head_size = (int)max64(g->head_size, width / a.heads);

    struct node n = node_on(g, &op, qkv);
    n.inputs[1] = a.global_q;
    n.inputs[2] = a.global_kv;
    n.heads = a.heads;
    n.window = a.window;
    n.dropout = a.dropout;
    n.params[0] = take_bias_gradient(g, qkv);
    n.outputs[1] = graph_add_value(g, n.row_set, a.heads, true);
    if (a.dropout.threshold && !a.window && !a.global_q.id && attention_stores_mask(width / a.heads)) {
        n.outputs[2] = graph_add_value(g, n.row_set, 0, true);
        g->values[n.outputs[2].id].mask_heads = a.heads;
    }
    return add(g, n, width);
}

/* Relative attention */

enum { RELATIVE_KERNEL, RELATIVE_SEGMENTS, RELATIVE_BIASES }; /* in a node's `params` */
enum { RELATIVE_TOKENS, RELATIVE_TYPES };                     /* in a node's `indices` */

static void run_relative_attention(const struct runner *r, const struct node *n, enum direction direction)
{
    struct value q = n->inputs[0], kv = n->inputs[1];
    struct relative_attention_args a = {
        .rows = r->feed->rows[n->row_set],
        .key_rows = rows_of(r, kv),
        .heads = n->heads,
        .head_size = (int)(cols_of(r, q) / n->heads),
        .stride = n->stride,
        .pools = n->pools,
        .token_offsets = r->feed->rows[n->indices[RELATIVE_TOKENS]].offsets,
        .types = r->feed->indices[n->indices[RELATIVE_TYPES]],
        .dropout = dropout_of(r, n),
        .kernel = runner_working_weight(r, n->params[RELATIVE_KERNEL]),
        .segments = runner_weight(r, n->params[RELATIVE_SEGMENTS]),
        .q = runner_value(r, q),
        .kv = runner_value(r, kv),
        .y = runner_value(r, n->outputs[0]),
        .log_sum_exp = runner_value(r, n->outputs[1]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dq = runner_gradient(r, q),
        .dkv = runner_gradient(r, kv),
    };
    for (enum term term = 0; term < TERM_COUNT; term++)
        a.biases[term] = runner_weight(r, n->params[RELATIVE_BIASES + term]);
    require(a.rows.sequences == r->feed->rows[n->indices[RELATIVE_TOKENS]].sequences);
    RUN_KERNEL(r, relative_attention, direction, &a);
}

struct value op_relative_attention(struct graph *g, struct value q, struct value kv, struct relative_attention a)
{
    static const struct op op = {"attention",
                                 WORK_RELATIVE_ATTENTION,
                                 .run = run_relative_attention,
                                 .keeps_input = {true, true},
                                 .keeps_output = {true, true},
                                 .cannot_add = true,
                                 .working_params = 1};
    int64_t width = graph_value(g, q).cols;
    require(graph_value(g, kv).cols == 2 * width && width % a.heads == 0);
    g->relative =
        (struct relative_limits){(int)max64(g->relative.heads, a.heads),
                                 (int)max64(g->relative.head_size, width / a.heads), max64(g->relative.cols, width)};

    struct node n = node_on(g, &op, q);
    n.inputs[1] = kv;
    for (enum term term = 0; term < TERM_COUNT; term++)
        n.params[RELATIVE_BIASES + term] = a.biases[term];
    n.params[RELATIVE_KERNEL] = a.kernel;
    n.params[RELATIVE_SEGMENTS] = a.segments;
    n.indices[RELATIVE_TOKENS] = a.tokens;
    n.indices[RELATIVE_TYPES] = a.types;
    n.heads = a.heads;
    n.stride = a.stride;
    n.pools = graph_value(g, kv).row_set != n.row_set;
    n.dropout = a.dropout;
    n.outputs[1] = graph_add_value(g, n.row_set, a.heads, true);
    return add(g, n, width);
}

/* Resample */

static void run_resample(const struct runner *r, const struct node *n, enum direction direction)
{
    struct resample_args a = {
        .fine = rows_of(r, n->pools ? n->inputs[0] : n->outputs[0]),
        .coarse = rows_of(r, n->pools ? n->outputs[0] : n->inputs[0]),
        .cols = cols_of(r, n->inputs[0]),
        .stride = n->stride,
        .pools = n->pools,
        .x = runner_value(r, n->inputs[0]),
        .residual = runner_value(r, n->inputs[1]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dx = runner_input_gradient(r, n, 0),
        .dresidual = runner_input_gradient(r, n, 1),
    };
    RUN_KERNEL(r, resample, direction, &a);
}

static const struct op resample_op = {"resample", .run = run_resample};

struct value op_pool(struct graph *g, struct value x, int row_set)
{
    struct node n = {.op = &resample_op, .row_set = row_set, .inputs = {x}, .stride = 2, .pools = true};
    return add(g, n, graph_value(g, x).cols);
}

struct value op_upsample(struct graph *g, struct value x, int row_set, int stride, struct value residual)
{
    struct node n = {.op = &resample_op, .row_set = row_set, .inputs = {x, residual}, .stride = stride};
    return add(g, n, graph_value(g, x).cols);
}

/* Mean */

static void run_mean(const struct runner *r, const struct node *n, enum direction direction)
{
    struct mean_args a = {
        .rows = rows_of(r, n->inputs[0]),
        .cols = cols_of(r, n->inputs[0]),
        .x = runner_value(r, n->inputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dx = runner_input_gradient(r, n, 0),
    };
    RUN_KERNEL(r, mean, direction, &a);
}

struct value op_mean(struct graph *g, struct value x, int row_set)
{
    static const struct op op = {"mean", .run = run_mean};
    return add(g, (struct node){.op = &op, .row_set = row_set, .inputs = {x}}, graph_value(g, x).cols);
}

/* Gather */

static void run_gather(const struct runner *r, const struct node *n, enum direction direction)
{
    struct gather_args a = {
        .rows = r->feed->rows[n->row_set],
        .source_rows = rows_of(r, n->inputs[0]).count,
        .cols = cols_of(r, n->inputs[0]),
        .sources = r->feed->indices[n->indices[0]],
        .x = runner_value(r, n->inputs[0]),
        .y = runner_value(r, n->outputs[0]),
        .dy = runner_gradient(r, n->outputs[0]),
        .dx = runner_input_gradient(r, n, 0),
    };
    RUN_KERNEL(r, gather, direction, &a);
}

struct value op_gather(struct graph *g, struct value x, struct selection selection)
{
    static const struct op op = {"gather", .run = run_gather};
    struct node n = {.op = &op, .row_set = selection.row_set, .inputs = {x}, .indices = {selection.indices}};
    return add(g, n, graph_value(g, x).cols);
}
