#include "checkpoint/tuning.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* These formats serve both json_pack and json_unpack. */
#define TUNING_FORMAT "{ss so}"
#define CHOICE_FORMAT "{ss sI sI sI ss ss si sI}"

static const char *const role_names[GEMM_ROLE_COUNT] = {"output", "weight_gradient", "input_gradient"};
static const char *const epilogue_names[EPILOGUE_COUNT] = {"none", "bias", "gelu", "gelu_gradient"};

const struct gemm_choice *tuning_find(const struct tuning *t, struct gemm_shape shape)
{
    for (int64_t i = 0; i < t->count; i++)
        if (gemm_shape_equal(t->choices[i].shape, shape))
            return &t->choices[i];
    return NULL;
}

void tuning_add(struct tuning *t, struct gemm_choice choice)
{
    t->choices = memory_reserve(t->choices, &t->capacity, t->count + 1, sizeof *t->choices);
    t->choices[t->count++] = choice;
}

void tuning_free(struct tuning *t)
{
    free(t->device);
    free(t->choices);
    *t = (struct tuning){0};
}

static json_t *choice_json(const struct gemm_choice *c)
{
    /* clang-format off */
    return json_pack(CHOICE_FORMAT,
        "computes", role_names[c->shape.role],
        "rows", (json_int_t)c->shape.rows,
        "inputs", (json_int_t)c->shape.inputs,
        "outputs", (json_int_t)c->shape.outputs,
        "epilogue", epilogue_names[c->shape.epilogue],
        "fused", epilogue_names[c->kernel.fused],
        "algorithm", c->kernel.algorithm,
        "fingerprint", (json_int_t)c->fingerprint);
    /* clang-format on */
}

json_t *tuning_json(const struct tuning *t)
{
    json_t *gemms = json_array();
    for (int64_t i = 0; i < t->count; i++)
        json_array_append_new(gemms, choice_json(&t->choices[i]));
    return json_pack(TUNING_FORMAT, "device", t->device, "gemms", gemms);
}

/* Returns `count` if the name is not among them. */
static int index_of(const char *name, const char *const *names, int count)
{
    int i = 0;
    while (i < count && strcmp(names[i], name) != 0)
        i++;
    return i;
}

static bool is_size(json_int_t n)
{
    return n > 0 && n <= INT32_MAX;
}

static bool parse_choice(struct gemm_choice *c, json_t *json)
{
    const char *role = NULL, *epilogue = NULL, *fused = NULL;
    json_int_t rows = 0, inputs = 0, outputs = 0, fingerprint = 0;
    int algorithm = 0;
    if (json_unpack(json, CHOICE_FORMAT, "computes", &role, "rows", &rows, "inputs", &inputs, "outputs", &outputs,
                    "epilogue", &epilogue, "fused", &fused, "algorithm", &algorithm, "fingerprint", &fingerprint) != 0)
        return false;
    c->shape = (struct gemm_shape){index_of(role, role_names, GEMM_ROLE_COUNT),
                                   index_of(epilogue, epilogue_names, EPILOGUE_COUNT), rows, inputs, outputs};
    c->kernel = (struct gemm_kernel){index_of(fused, epilogue_names, EPILOGUE_COUNT), algorithm};
    c->fingerprint = (uint32_t)fingerprint;
    return c->shape.role < GEMM_ROLE_COUNT && c->shape.epilogue < EPILOGUE_COUNT && c->kernel.fused < EPILOGUE_COUNT &&
           is_size(rows) && is_size(inputs) && is_size(outputs) && algorithm >= 0 && c->fingerprint == fingerprint;
}

bool tuning_parse(struct tuning *t, json_t *json)
{
    const char *device = NULL;
    json_t *gemms = NULL;
    *t = (struct tuning){0};
    if (json_unpack(json, TUNING_FORMAT, "device", &device, "gemms", &gemms) != 0 || !json_is_array(gemms))
        return false;
    t->device = string_copy(device);
    for (size_t i = 0; i < json_array_size(gemms); i++) {
        struct gemm_choice choice;
        if (!parse_choice(&choice, json_array_get(gemms, i)))
            return false;
        tuning_add(t, choice);
    }
    return true;
}
