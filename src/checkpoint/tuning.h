/* The kernels that autotuning has chosen for a run. Rounding depends on them, so each checkpoint stores them. */
#pragma once

#include "backend/gemm_tuning.h"

#include <jansson.h>

/* Starts as {0}, which is a run that has not been tuned. */
struct tuning {
    char *device; /* what the choices were made on, and are valid for */
    struct gemm_choice *choices;
    int64_t count, capacity;
};

/* Returns NULL if there is no choice for that shape. */
const struct gemm_choice *tuning_find(const struct tuning *t, struct gemm_shape shape);
void tuning_add(struct tuning *t, struct gemm_choice choice);
void tuning_free(struct tuning *t);

json_t *tuning_json(const struct tuning *t);

/* Returns false if the JSON is invalid. Call tuning_free either way. */
bool tuning_parse(struct tuning *t, json_t *json);
