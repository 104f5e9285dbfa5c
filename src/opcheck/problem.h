/* An op case together with its random operands, on the host. */
#pragma once

#include "opcheck/case.h"
#include "opcheck/numbers.h"

enum { MAX_OPERANDS = 9, MAX_SUBSETS = 2 };

enum role {
    ABSENT,
    INPUT,
    WEIGHT,
    OUTPUT,
    INTERMEDIATE, /* a matrix between two ops, which is not compared */
    WORKSPACE,    /* the same in fp32 */
    STATISTIC,    /* an output in fp32 */
    IDS,          /* an output of 32-bit integers */
    TOTALS,       /* a struct loss_totals, which starts at EARLIER_TOTAL */
};

enum { EARLIER_TOTAL = 3 };

struct operand {
    const char *name;
    enum role role;
    int64_t rows, cols;
    double mean, deviation; /* of an input or a weight */
    bool kept;              /* the backward kernel may read it */
    bool unused;            /* an output that has no gradient */
    bool constant;          /* an input or a weight that has no gradient */
    bool cannot_add;        /* an input whose gradient is always overwritten */
    bool exact;             /* its result never passes through 16 bits */
    struct numbers value;
    struct numbers gradient; /* for an output, the incoming gradient; otherwise what an earlier op may have left */
};

struct problem {
    const struct op_case *c;
    enum precision precision; /* the inputs are rounded to this, so that every error is the kernel's */
    struct rows rows;
    struct rows subsets[MAX_SUBSETS]; /* other row sets of the same sequences; they share the start of `rows.keys` */
    struct dropout dropout;
    int32_t *indices[MAX_EMBED_TABLES]; /* [rows.count] each */
    float *targets;                     /* [rows.count, classes], or NULL */
    struct operand operands[MAX_OPERANDS];
};

/* Makes the case's inputs. Its outputs are valid only after the kind's reference(), which is slow for a large case. */
struct problem problem_make(const struct op_case *c, enum precision precision);
void problem_free(struct problem *p);

/*
 * Returns the reference's directional derivative in one operand, by central differences. The function differentiated is
 * the dot product of the outputs and their incoming gradients.
 */
double problem_derivative(const struct problem *p, int operand, struct numbers direction);

/* The rest is for the files in kinds/. */

/* Adds an operand, and fills it with random numbers. */
void problem_declare(struct problem *p, int operand, struct operand o);

/* Makes a subset that has lengths[s] rows of sequence s. */
struct rows problem_subset(struct problem *p, int subset, const int32_t *lengths);

/* Makes a subset that has one row for every `stride` rows of each sequence, rounded up. */
struct rows problem_pooled(struct problem *p, int subset, int stride);

/* Describes an input with the case's mean and deviation. */
struct operand problem_input(const struct problem *p, int64_t cols, bool kept);
struct operand problem_output(const struct problem *p, int64_t cols);
struct operand problem_vector(const char *name, int64_t cols);

/* Returns dropout's factor for an element: 0 if it is dropped, and otherwise the scale. */
double problem_dropout(const struct problem *p, int64_t row, int head, int64_t column);

double activation_reference(enum activation function, double x);

static inline bool is_in_device_precision(const struct operand *o)
{
    return o->role == INPUT || o->role == OUTPUT || o->role == INTERMEDIATE;
}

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
    return o->role != ABSENT && o->role != INPUT && o->role != WEIGHT && o->role != INTERMEDIATE &&
           o->role != WORKSPACE;
}
