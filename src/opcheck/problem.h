/* An op case with its numbers, on the host. */
#pragma once

#include "opcheck/case.h"
#include "opcheck/numbers.h"

enum { MAX_OPERANDS = 9, MAX_SUBSETS = 2 };

enum role {
    ABSENT,
    INPUT,
    WEIGHT,
    OUTPUT,
    STATISTIC, /* an output in fp32 */
    IDS,       /* an output of 32-bit integers */
    TOTALS,    /* a struct loss_totals, which starts at EARLIER_TOTAL */
};

enum { EARLIER_TOTAL = 3 };

struct operand {
    const char *name;
    enum role role;
    int64_t rows, cols;
    double mean, deviation; /* of an input or a weight */
    bool kept;              /* the backward kernel may read it */
    bool unused;            /* an output that has no gradient */
    bool constant;          /* an input or a weight that has none */
    bool cannot_add;        /* an input whose gradient is always overwritten */
    bool exact;             /* its result never passes through 16 bits */
    struct numbers value;
    struct numbers gradient; /* of an output: what comes back. Otherwise: what an earlier writer may have left. */
};

struct problem {
    const struct op_case *c;
    enum precision precision; /* holds every input exactly, so that all errors are the kernel's */
    struct rows rows;
    struct rows subsets[MAX_SUBSETS]; /* other rows of the same sequences; their keys are the first of those above */
    struct dropout dropout;
    int32_t *indices[MAX_EMBED_TABLES]; /* [rows.count] each */
    float *targets;                     /* [rows.count, classes], or NULL */
    struct operand operands[MAX_OPERANDS];
};

/* The outputs' values are the reference's once the kind's reference() has run, which is slow for a large case. */
struct problem problem_make(const struct op_case *c, enum precision precision);
void problem_free(struct problem *p);

/* The reference's derivative along `direction` in one operand, of the outputs weighted by their gradients. */
double problem_slope(const struct problem *p, int operand, struct numbers direction);

/* For the kinds. */

/* Draws the operand's numbers. */
void problem_declare(struct problem *p, int operand, struct operand o);

/* With so many rows of each sequence. */
struct rows problem_subset(struct problem *p, int subset, const int32_t *lengths);

/* With a row for each `stride` of them, rounded up. */
struct rows problem_pooled(struct problem *p, int subset, int stride);

/* The case's input, with its mean and deviation. */
struct operand problem_input(const struct problem *p, int64_t cols, bool kept);
struct operand problem_output(const struct problem *p, int64_t cols);
struct operand problem_vector(const char *name, int64_t cols);

/* 0 if dropout drops that element, else its scale. */
double problem_dropout(const struct problem *p, int64_t row, int head, int64_t column);

static inline double *row_of(const struct problem *p, int operand, int64_t row)
{
    return p->operands[operand].value.data + row * p->operands[operand].cols;
}

/* An element of an optional vector. */
static inline double element_or_zero(const struct problem *p, int operand, int64_t column)
{
    return p->operands[operand].role == ABSENT ? 0 : row_of(p, operand, 0)[column];
}

static inline bool has_gradient(const struct operand *o)
{
    return (o->role == INPUT || o->role == WEIGHT) && !o->constant;
}

static inline bool is_result(const struct operand *o)
{
    return o->role != ABSENT && o->role != INPUT && o->role != WEIGHT;
}
