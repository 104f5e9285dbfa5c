#include "checkpoint/record.h"

#include "data/sampler.h"
#include "io/json.h"
#include "model/config_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* For json_pack and json_unpack alike. */
#define RECORD_FORMAT "{sI sI sI sI si sb sb ss so s{sf sI} s{si sI sI} s{si ss} so sO sO}"
#define BEST_FORMAT "{sI sf ss}"
#define STAGE_FORMAT "{ss sI sI}"

struct fingerprint_text fingerprint_text(uint64_t fingerprint)
{
    struct fingerprint_text t;
    snprintf(t.text, sizeof t.text, "%016" PRIx64, fingerprint);
    return t;
}

static json_t *stages_json(const struct record *r)
{
    json_t *stages = json_array();
    for (const struct stage_record *s = r->stages; s < r->stages + r->stage_count; s++) {
        json_t *stage = json_pack(STAGE_FORMAT, "data_fingerprint", fingerprint_text(s->data_fingerprint).text,
                                  "position", (json_int_t)s->position, "micro_batch", (json_int_t)s->pass.micro_batch);
        json_object_set_new(stage, "recompute", json_boolean(s->pass.recomputes));
        json_array_append_new(stages, stage);
    }
    return stages;
}

char *record_text(const struct record *r)
{
    /* clang-format off */
    json_t *json = json_pack(RECORD_FORMAT,
        "step", (json_int_t)r->step,
        "updates", (json_int_t)r->updates,
        "skipped_in_a_row", (json_int_t)r->skipped_in_a_row,
        "tokens", (json_int_t)r->tokens,
        "stage", r->stage + 1,
        "evaluation_due", r->evaluation_due,
        "finished", r->finished,
        "parent", r->parent ? fingerprint_text(r->parent).text : "",
        "stages", stages_json(r),
        "loss_scale", "factor", r->loss_scale.factor, "good_steps", (json_int_t)r->loss_scale.good_steps,
        "sampler", "version", SAMPLER_VERSION,
                   "block_tokens", (json_int_t)r->shuffle.block_tokens,
                   "window_blocks", (json_int_t)r->shuffle.window_blocks,
        "layout", "ranks", r->layout.ranks, "device", r->layout.device,
        "model", model_config_json(&r->model),
        "kept_steps", r->kept_steps,
        "recipe", r->recipe);
    /* clang-format on */
    require(json);
    if (r->stage > 0)
        json_object_set_new(json, "earlier_updates", json_integer(r->earlier_updates));
    if (r->first_model.layers && !model_config_equal(&r->first_model, &r->model))
        json_object_set_new(json, "first_model", model_config_json(&r->first_model));
    if (r->globals_are_random)
        json_object_set_new(json, "globals_are_random", json_true());
    if (r->absent_parts)
        json_object_set_new(json, "absent_parts", json_integer(r->absent_parts));
    if (r->inherited)
        json_object_set(json, "inherited", r->inherited);
    if (r->task) {
        json_object_set(json, "task", r->task);
        json_object_set_new(json, "best",
                            json_pack(BEST_FORMAT, "step", (json_int_t)r->best.step, "score", r->best.score,
                                      "dev_fingerprint", fingerprint_text(r->best.dev_fingerprint).text));
    }
    char *text = json_text(json);
    json_decref(json);
    return text;
}

static bool parse_stages(struct record *r, json_t *stages)
{
    size_t count = json_array_size(stages);
    for (; r->stage_count < (int)count && r->stage_count < MAX_STAGES; r->stage_count++) {
        const char *fingerprint = NULL;
        json_int_t position = 0, micro_batch = 0;
        json_t *stage = json_array_get(stages, (size_t)r->stage_count);
        bool recomputes = json_is_true(json_object_get(stage, "recompute"));
        if (json_unpack(stage, STAGE_FORMAT, "data_fingerprint", &fingerprint, "position", &position, "micro_batch",
                        &micro_batch) != 0 ||
            position < 0 || micro_batch < 0)
            return false;
        r->stages[r->stage_count] =
            (struct stage_record){strtoull(fingerprint, NULL, 16), position, {micro_batch, recomputes}};
    }
    return count >= 1 && count <= MAX_STAGES;
}

static bool parse_fields(struct record *r, json_t *json, struct error *err)
{
    json_int_t step = 0, updates = 0, skipped = 0, tokens = 0, good_steps = 0, block_tokens = 0, window_blocks = 0;
    int stage = 0, evaluation_due = 0, finished = 0, sampler = 0;
    json_t *stages = NULL, *model = NULL;
    const char *parent = NULL, *device = NULL;
    /* clang-format off */
    bool complete = json_unpack(json, RECORD_FORMAT,
        "step", &step,
        "updates", &updates,
        "skipped_in_a_row", &skipped,
        "tokens", &tokens,
        "stage", &stage,
        "evaluation_due", &evaluation_due,
        "finished", &finished,
        "parent", &parent,
        "stages", &stages,
        "loss_scale", "factor", &r->loss_scale.factor, "good_steps", &good_steps,
        "sampler", "version", &sampler, "block_tokens", &block_tokens, "window_blocks", &window_blocks,
        "layout", "ranks", &r->layout.ranks, "device", &device,
        "model", &model,
        "kept_steps", &r->kept_steps,
        "recipe", &r->recipe) == 0;
    /* clang-format on */
    if (!complete || step < 0 || updates < 0 || block_tokens < 1 || window_blocks < 1 || !parse_stages(r, stages) ||
        stage < 1 || stage > r->stage_count)
        return error_set(err, "its metadata is not that of a run");
    if (sampler > SAMPLER_VERSION)
        return error_unusable(err, "its samples are of version %d, and this bertmill draws up to %d: upgrade bertmill",
                              sampler, SAMPLER_VERSION);
    r->step = step;
    r->updates = updates;
    const json_t *earlier = json_object_get(json, "earlier_updates");
    r->earlier_updates = earlier || stage == 1 ? json_integer_value(earlier) : UNKNOWN_UPDATES;
    r->skipped_in_a_row = skipped;
    r->tokens = tokens;
    r->loss_scale.good_steps = good_steps;
    r->stage = stage - 1;
    r->evaluation_due = evaluation_due;
    r->finished = finished;
    r->absent_parts = (unsigned)json_integer_value(json_object_get(json, "absent_parts"));
    r->parent = strtoull(parent, NULL, 16);
    r->shuffle = (struct shuffle_sizes){block_tokens, window_blocks};
    snprintf(r->layout.device, sizeof r->layout.device, "%s", device);
    r->globals_are_random = json_is_true(json_object_get(json, "globals_are_random"));
    r->inherited = json_incref(json_object_get(json, "inherited"));
    const json_t *first_model = json_object_get(json, "first_model");
    return model_config_parse(&r->model, model, err) &&
           model_config_parse(&r->first_model, first_model ? first_model : model, err);
}

static bool parse_task(struct record *r, json_t *json, struct error *err)
{
    if (r->model.head.kind == HEAD_NONE)
        return true;
    json_int_t step = 0;
    const char *fingerprint = "";
    r->task = json_incref(json_object_get(json, "task"));
    bool complete = json_unpack(json_object_get(json, "best"), BEST_FORMAT, "step", &step, "score", &r->best.score,
                                "dev_fingerprint", &fingerprint) == 0;
    r->best.step = step;
    r->best.dev_fingerprint = strtoull(fingerprint, NULL, 16);
    size_t labels = r->model.head.kind == HEAD_SPANS ? 0 : (size_t)r->model.head.outputs;
    return (complete && json_is_string(json_object_get(r->task, "name")) &&
            json_array_size(json_object_get(r->task, "labels")) == labels) ||
           error_set(err, "its metadata is not that of a task's run");
}

bool record_parse(struct record *r, const char *text, struct error *err)
{
    *r = (struct record){0};
    json_t *json = json_parse(text, (int64_t)strlen(text), err);
    bool ok = json && parse_fields(r, json, err) && parse_task(r, json, err);
    json_decref(json);
    return ok;
}

json_t *record_sampling_options(const struct record *r)
{
    static const char *const names[] = {"objective", "mask-rate", "whole-word", "pack", "seq-len"};
    json_t *options = json_object();
    for (int i = 0; i < COUNT_OF(names); i++) {
        const json_t *values = json_object_get(r->recipe, names[i]);
        json_t *value = json_array_get(values, json_array_size(values) > 1 ? (size_t)r->stage : 0);
        if (value)
            json_object_set_new(options, names[i], json_pack("[O]", value));
    }
    return options;
}

void record_free(struct record *r)
{
    json_decref(r->task);
    json_decref(r->kept_steps);
    json_decref(r->recipe);
    json_decref(r->inherited);
    free(r->tokenizer_json);
    *r = (struct record){0};
}
