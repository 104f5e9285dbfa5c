/* The ops that end in a loss. */
#include "graph/chunks.h"
#include "graph/op_support.h"
#include "graph/ops.h"

/* Cross-entropy, together with the GEMM that makes its logits */

enum { CLASSIFIER_WEIGHT, CLASSIFIER_BIAS = 2 };             /* in `params`; the loss adds the bias, and not the GEMM */
enum { LABELS, SAMPLE_PLACES, SAMPLE_MASKED_IDS };           /* in `indices` */
enum { LOGITS, LOG_SUM_EXP, SAMPLED_IDS, SAMPLED_REPLACED }; /* in `outputs` */

/* Returns the address of a row of a matrix in the device's precision, or NULL if there is no matrix. */
static void *row_at(const struct runner *r, void *matrix, int64_t row, int64_t cols)
{
    return matrix ? (char *)matrix + row * cols * precision_bytes(r->device->precision) : NULL;
}

static void sample_chunk(const struct runner *r, const struct node *n, const struct cross_entropy_args *loss,
                         int64_t first_row)
{
    struct sample_args a = {
        .rows = {.count = loss->rows.count, .keys = r->feed->rows[n->row_set].keys + first_row},
        .tokens = first_row == 0 ? rows_of(r, n->outputs[SAMPLED_IDS]).count : 0,
        .cols = loss->cols,
        .classes = loss->classes,
        .site = n->dropout.site,
        .bias = loss->bias,
        .logits = loss->logits,
        .places = r->feed->indices[n->indices[SAMPLE_PLACES]] + first_row,
        .originals = loss->labels,
        .masked_ids = r->feed->indices[n->indices[SAMPLE_MASKED_IDS]],
        .ids = runner_value(r, n->outputs[SAMPLED_IDS]),
        .replaced = runner_value(r, n->outputs[SAMPLED_REPLACED]),
        .totals = r->totals + n->tally,
    };
    r->device->backend->sample(r->device, &a);
}

static void run_chunk(const struct runner *r, const struct node *n, int64_t first_row, int64_t rows)
{
    struct param weight = n->params[CLASSIFIER_WEIGHT];
    void *logits = runner_value(r, n->outputs[LOGITS]);
    struct linear_args gemm = {
        .rows.count = rows,
        .inputs = weight.cols,
        .outputs = weight.rows,
        .weight = runner_working_weight(r, weight),
        .x = row_at(r, runner_value(r, n->inputs[0]), first_row, weight.cols),
        .y = logits,
        .dy = logits,
        .dx.data = row_at(r, runner_gradient(r, n->inputs[0]), first_row, weight.cols),
    };
    struct cross_entropy_args loss = {
        .rows.count = rows,
        .cols = weight.rows,
        .classes = n->classes,
        .bias = runner_weight(r, n->params[CLASSIFIER_BIAS]),
        .logits = logits,
        .labels = r->feed->indices[n->indices[LABELS]] + first_row,
        .log_sum_exp = runner_value(r, n->outputs[LOG_SUM_EXP]),
        .totals = r->totals + n->loss,
        .scale = r->feed->loss_scales[n->loss] * r->gradient_scale,
    };
    RUN_KERNEL(r, linear, FORWARD, &gemm);
    if (n->outputs[SAMPLED_IDS].id)
        sample_chunk(r, n, &loss, first_row);
    RUN_KERNEL(r, cross_entropy, FORWARD, &loss);
    if (r->is_training) {
        RUN_KERNEL(r, cross_entropy, BACKWARD, &loss);
        RUN_KERNEL(r, linear, BACKWARD, &gemm);
    }
}

/* A loss's gradient depends on no later op, so each chunk's is computed at once, and no logit is kept or recomputed. */
static void run_cross_entropy(const struct runner *r, const struct node *n, enum direction direction)
{
    if (direction == BACKWARD)
        return;
    require(CHUNK_ROW_MULTIPLE % r->device->row_multiple == 0);
    int64_t rows = r->feed->rows[n->row_set].count;
    struct chunks chunks = chunks_of(r->graph, n->outputs[LOGITS], rows, r->device->precision);
    for (int64_t i = 0; i < chunks.count; i++)
        run_chunk(r, n, i * chunks.rows, min64(chunks.rows, rows - i * chunks.rows));
}

static void add_sampling(struct graph *g, struct node *n, const struct sampling *s)
{
    n->indices[SAMPLE_PLACES] = s->places;
    n->indices[SAMPLE_MASKED_IDS] = s->masked_ids;
    n->dropout = dropout_site(s->site, 0);
    n->tally = s->tally;
    n->outputs[SAMPLED_IDS] = graph_add_value(g, s->tokens, 1, true);
    n->outputs[SAMPLED_REPLACED] = graph_add_value(g, s->tokens, 1, true);
}

struct classified op_cross_entropy(struct graph *g, struct value x, struct classifier c)
{
    static const struct op op = {"cross_entropy",    WORK_GEMM,       .run = run_cross_entropy,
                                 .cannot_add = true, .is_loss = true, .fuses_backward = true,
                                 .working_params = 1};
    require(graph_value(g, x).cols == c.weight.cols && c.bias.rows == c.weight.rows && c.classes <= c.bias.rows);
    struct node n = node_on(g, &op, x);
    n.params[CLASSIFIER_WEIGHT] = c.weight;
    n.params[CLASSIFIER_BIAS] = c.bias;
    n.indices[LABELS] = c.indices;
    n.classes = c.classes;
    n.loss = c.loss;
    n.outputs[LOGITS] = graph_add_value(g, n.row_set, c.weight.rows, false);
    g->values[n.outputs[LOGITS].id].chunked = true;
    n.outputs[LOG_SUM_EXP] = graph_add_value(g, n.row_set, 1, true);
    if (c.sampling)
        add_sampling(g, &n, c.sampling);
    graph_add_node(g, n);
    return (struct classified){n.outputs[LOGITS], n.outputs[SAMPLED_IDS], n.outputs[SAMPLED_REPLACED]};
}

/* A task's loss */

static void run_task_loss(const struct runner *r, const struct node *n, enum direction direction)
{
    struct task_loss_args a = {
        .rows = r->feed->rows[n->row_set],
        .cols = cols_of(r, n->inputs[0]),
        .outputs = n->classes,
        .loss_kind = n->loss_kind,
        .bias = runner_weight(r, n->params[0]),
        .logits = runner_value(r, n->inputs[0]),
        .targets = n->inputs[1].id ? runner_value(r, n->inputs[1]) : r->feed->targets,
        .scores = runner_value(r, n->outputs[0]),
        .dscores = runner_value(r, n->outputs[1]),
        .totals = r->totals + n->loss,
        .scale = r->feed->loss_scales[n->loss] * r->gradient_scale,
        .dlogits = runner_gradient(r, n->inputs[0]),
    };
    RUN_KERNEL(r, task_loss, direction, &a);
}

struct value op_task_loss(struct graph *g, struct value logits, struct predictor predictor)
{
    static const struct op op = {"task_loss", .run = run_task_loss, .keeps_output = {true, true}, .cannot_add = true,
                                 .is_loss = true};
    require(predictor.bias.rows == graph_value(g, logits).cols && predictor.outputs <= predictor.bias.rows);
    struct node n = node_on(g, &op, logits);
    n.inputs[1] = predictor.targets;
    n.params[0] = predictor.bias;
    n.classes = predictor.outputs;
    n.loss = predictor.loss;
    n.loss_kind = predictor.loss_kind;
    for (int i = 0; i < 2; i++)
        n.outputs[i] = graph_add_value(g, n.row_set, predictor.outputs, true);
    graph_add_node(g, n);
    return n.outputs[0];
}

/* A loss that is computed outside the graph */

static void run_outside_loss(const struct runner *r, const struct node *n, enum direction direction)
{
    if (direction == BACKWARD)
        r->device->backend->convert(r->device, runner_gradient(r, n->inputs[0]), r->feed->targets,
                                    r->feed->rows[n->row_set].count * cols_of(r, n->inputs[0]));
}

struct value op_outside_loss(struct graph *g, struct value x)
{
    static const struct op op = {"outside_loss", .run = run_outside_loss, .cannot_add = true, .is_loss = true};
    graph_add_node(g, node_on(g, &op, x));
    return x;
}
