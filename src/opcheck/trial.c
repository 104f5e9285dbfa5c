#include "opcheck/trial.h"

#include <stdlib.h>

static enum precision value_type(const struct trial *t, const struct operand *o)
{
    return is_in_device_precision(o) ? t->device->precision : PRECISION_FP32;
}

static int64_t matrix_bytes(const struct trial *t, const struct operand *o)
{
    return round_up(max64(o->rows, 1), t->device->row_multiple) * o->cols * precision_bytes(value_type(t, o));
}

/* A matrix's padding rows belong to the backend, so the matrix is copied by one of the backend's own ops. */
static void copy_matrix(struct device *d, const struct operand *o, void *to, const void *from)
{
    struct pool pool = {.device = d};
    int32_t *all = memory_alloc(o->rows, sizeof *all);
    for (int32_t r = 0; r < o->rows; r++)
        all[r] = r;
    struct gather_args copy = {.rows.count = o->rows, .source_rows = o->rows, .cols = o->cols, .x = from, .y = to};
    copy.sources = pool_upload(&pool, all, o->rows * (int64_t)sizeof *all);
    d->backend->gather_forward(d, &copy);
    free(all);
    pool_free(&pool);
}

void trial_copy(const struct trial *t, int operand, void *to, const void *from)
{
    copy_matrix(t->device, &t->problem->operands[operand], to, from);
}

static void write_matrix(struct trial *t, const struct operand *o, void *to, struct numbers from)
{
    struct device *d = t->device;
    struct pool pool = {.device = d};
    void *staged = d->row_multiple == 1 ? to : pool_alloc(&pool, matrix_bytes(t, o));
    device_write(d, staged, from, d->precision);
    if (staged != to)
        copy_matrix(d, o, to, staged);
    t->overran |= !pool_free(&pool);
}

static void place_matrix(struct trial *t, int i)
{
    const struct operand *o = &t->problem->operands[i];
    t->values[i] = pool_alloc(&t->pool, matrix_bytes(t, o));
    if (o->role == INPUT)
        write_matrix(t, o, t->values[i], o->value);
    if (o->gradient.data)
        t->gradients[i] = pool_alloc(&t->pool, matrix_bytes(t, o));
}

static void place_weight(struct trial *t, int i)
{
    struct device *d = t->device;
    const struct operand *o = &t->problem->operands[i];
    int64_t count = o->value.count, bytes = count * (int64_t)sizeof(float);
    float *value = pool_alloc(&t->pool, bytes), *grad = t->gradients[i] = pool_alloc(&t->pool, bytes);
    void *working =
        d->precision == PRECISION_FP32 ? value : pool_alloc(&t->pool, count * precision_bytes(d->precision));
    device_write(d, value, o->value, PRECISION_FP32);
    if (working != value)
        device_write(d, working, o->value, d->precision);
    if (trial_gradient(t, i).add)
        device_write(d, grad, o->gradient, PRECISION_FP32);
    else
        d->backend->zero(d, grad, bytes);
    t->weights[i] = (struct weight){value, working, grad};
}

static void place_operand(struct trial *t, int i)
{
    static const struct loss_totals earlier = {EARLIER_TOTAL, EARLIER_TOTAL};
    enum role role = t->problem->operands[i].role;
    if (role == WEIGHT)
        place_weight(t, i);
    else if (role == TOTALS)
        t->values[i] = pool_upload(&t->pool, &earlier, sizeof earlier);
    else if (role != ABSENT)
        place_matrix(t, i);
}

static void place_rows(struct trial *t)
{
    const struct problem *p = t->problem;
    int64_t index_bytes = p->rows.count * (int64_t)sizeof(int32_t);
    t->rows = p->rows;
    int64_t offset_bytes = (p->rows.sequences + 1) * (int64_t)sizeof(int32_t);
    t->rows.offsets = pool_upload(&t->pool, p->rows.offsets, offset_bytes);
    t->rows.positions = pool_upload(&t->pool, p->rows.positions, index_bytes);
    t->rows.keys = pool_upload(&t->pool, p->rows.keys, p->rows.count * (int64_t)sizeof(uint64_t));
    for (int i = 0; i < MAX_SUBSETS && p->subsets[i].offsets; i++) {
        t->subsets[i] = p->subsets[i];
        t->subsets[i].offsets = pool_upload(&t->pool, p->subsets[i].offsets, offset_bytes);
        t->subsets[i].keys = t->rows.keys;
    }
    for (int i = 0; i < COUNT_OF(t->indices); i++)
        t->indices[i] = pool_upload(&t->pool, p->indices[i], index_bytes);
    if (p->targets)
        t->targets = pool_upload(&t->pool, p->targets, p->rows.count * p->c->classes * (int64_t)sizeof(float));
}

/* The limits are as tight as possible, so that a kernel which asks for too little scratch overruns it. */
static struct op_limits find_limits(const struct problem *p)
{
    struct op_limits limits = {
        .rows = 1,
        .sequences = max64(p->rows.sequences, 1),
        .longest = max64(p->rows.longest, 1),
    };
    if (p->c->kind == &relative_attention_kind) {
        limits.relative =
            (struct relative_limits){p->c->heads, p->c->head_size, (int64_t)p->c->heads * p->c->head_size};
        limits.longest = max64(ceil_div(p->rows.longest, p->c->stride), 1);
    } else {
        limits.heads = p->c->heads;
        limits.head_size = p->c->head_size;
    }
    for (const struct operand *o = p->operands; o < p->operands + MAX_OPERANDS; o++) {
        if (is_in_device_precision(o)) {
            limits.rows = max64(limits.rows, o->rows);
            limits.cols = max64(limits.cols, o->cols);
        }
    }
    if (p->c->entries[0])
        limits.embed_cols = p->c->cols;
    return limits;
}

static struct numbers read_ids(struct device *d, const void *from, int64_t count)
{
    int32_t *ids = memory_alloc(count, sizeof *ids);
    d->backend->download(d, ids, from, count * (int64_t)sizeof *ids);
    d->backend->wait(d);
    struct numbers numbers = numbers_zeros(count);
    for (int64_t i = 0; i < count; i++)
        numbers.data[i] = ids[i];
    free(ids);
    return numbers;
}

static struct numbers read_value(const struct trial *t, int i)
{
    const struct operand *o = &t->problem->operands[i];
    if (o->role == IDS)
        return read_ids(t->device, t->values[i], o->value.count);
    if (o->role != TOTALS)
        return device_read(t->device, t->values[i], o->value.count, value_type(t, o));
    struct numbers totals = numbers_zeros(o->value.count);
    t->device->backend->download(t->device, totals.data, t->values[i], sizeof(struct loss_totals));
    t->device->backend->wait(t->device);
    return totals;
}

static void prepare_backward(struct trial *t, int i)
{
    const struct operand *o = &t->problem->operands[i];
    if (t->values[i] && o->role != TOTALS && !o->kept)
        device_poison(t->device, t->values[i], matrix_bytes(t, o));
    if (o->role == OUTPUT ? !o->unused : o->role == INPUT && trial_gradient(t, i).add)
        write_matrix(t, o, t->gradients[i], o->gradient);
}

bool trial_run(const struct problem *p, struct device *d, unsigned adding, struct results *results, struct error *err)
{
    *results = (struct results){0};
    struct op_limits limits = find_limits(p);
    struct pool_block scratch;
    if (!d->backend->scratch_bytes(d, &limits, &scratch.bytes, err))
        return false;
    struct trial t = {.problem = p, .device = d, .pool.device = d, .adding = adding};
    scratch.memory = pool_alloc(&t.pool, scratch.bytes);
    d->backend->use_scratch(d, scratch.memory, scratch.bytes);
    place_rows(&t);
    for (int i = 0; i < MAX_OPERANDS; i++)
        place_operand(&t, i);
    if (p->c->kind == &attention_kind)
        t.dropout_mask = pool_alloc(
            &t.pool, attention_mask_bytes(d, p->rows.count, p->rows.sequences, p->rows.longest, p->c->heads));

    p->c->kind->call(&t, FORWARD);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        if (is_result(&p->operands[i]))
            results->of[i] = read_value(&t, i);
        prepare_backward(&t, i);
    }
    device_poison(d, scratch.memory, scratch.bytes);

    p->c->kind->call(&t, BACKWARD);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        const struct operand *o = &p->operands[i];
        if (has_gradient(o))
            results->of[i] = device_read(d, t.gradients[i], o->value.count, value_type(&t, o));
    }
    return (pool_free(&t.pool) && !t.overran) ||
           error_fail(err, "%s (%s) wrote past the end of a buffer", p->c->kind->name, p->c->name);
}

void results_free(struct results *r)
{
    for (int i = 0; i < MAX_OPERANDS; i++)
        numbers_free(&r->of[i]);
}
