#include "checkpoint/metadata.h"

#include "checkpoint/stored_mixture.h"
#include "data/sampler.h"
#include "io/json.h"
#include "model/config_json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These formats serve both json_pack and json_unpack. */
#define METADATA_FORMAT "{sI sI sI sI si sb sb ss so s{sf sI} s{si sI sI} s{si ss} so sO sO}"
#define BEST_FORMAT "{sI sf ss}"
#define STAGE_FORMAT "{ss sI sI}"

static json_t *stages_json(const struct checkpoint_metadata *m)
{
    json_t *stages = json_array();
    for (int i = 0; i < m->config.stage_count; i++) {
        const struct stage_state *s = &m->state.stages[i];
        json_t *stage =
            json_pack(STAGE_FORMAT, "data_fingerprint", fingerprint_text(m->config.data_fingerprints[i]).text,
                      "position", (json_int_t)s->position, "micro_batch", (json_int_t)s->micro_batch.sequences);
        json_object_set_new(stage, "recompute", json_boolean(s->micro_batch.recomputes));
        if (m->config.sampler_version > 1)
            json_object_set_new(stage, "mixture", stored_mixture_json(&s->mixture));
        if (s->steps)
            json_object_set_new(stage, "steps", json_integer(s->steps));
        if (s->token_offset)
            json_object_set_new(stage, "token_offset", json_integer(s->token_offset));
        json_array_append_new(stages, stage);
    }
    return stages;
}

char *metadata_text(const struct checkpoint_metadata *m)
{
    /* clang-format off */
    json_t *json = json_pack(METADATA_FORMAT,
        "step", (json_int_t)m->state.step,
        "updates", (json_int_t)m->state.updates,
        "skipped_in_a_row", (json_int_t)m->state.skipped_in_a_row,
        "tokens", (json_int_t)m->state.tokens,
        "stage", m->state.stage + 1,
        "evaluation_due", m->state.evaluation_due,
        "finished", m->state.finished,
        "parent", m->model.parent ? fingerprint_text(m->model.parent).text : "",
        "stages", stages_json(m),
        "loss_scale", "factor", m->state.loss_scale.factor, "good_steps", (json_int_t)m->state.loss_scale.good_steps,
        "sampler", "version", (int)max64(1, m->config.sampler_version),
                   "block_tokens", (json_int_t)m->config.shuffle.block_tokens,
                   "window_blocks", (json_int_t)m->config.shuffle.window_blocks,
        "layout", "ranks", m->state.layout.ranks, "device", m->state.layout.device,
        "model", model_config_json(&m->model.config),
        "kept_steps", m->state.kept_steps,
        "recipe", m->config.options);
    /* clang-format on */
    require(json);
    if (m->state.stage > 0)
        json_object_set_new(json, "earlier_updates", json_integer(m->state.earlier_updates));
    if (m->state.tuning.device)
        json_object_set_new(json, "autotune", tuning_json(&m->state.tuning));
    if (m->model.first_config.layers && !model_config_equal(&m->model.first_config, &m->model.config))
        json_object_set_new(json, "first_model", model_config_json(&m->model.first_config));
    if (m->model.globals_are_random)
        json_object_set_new(json, "globals_are_random", json_true());
    if (m->model.absent_parts)
        json_object_set_new(json, "absent_parts", json_integer(m->model.absent_parts));
    if (m->model.mean_of)
        json_object_set(json, "mean_of", m->model.mean_of);
    if (m->model.inherited)
        json_object_set(json, "inherited", m->model.inherited);
    if (m->model.task) {
        json_object_set(json, "task", m->model.task);
        json_object_set_new(json, "best",
                            json_pack(BEST_FORMAT, "step", (json_int_t)m->state.best.step, "score", m->state.best.score,
                                      "dev_fingerprint", fingerprint_text(m->config.dev_fingerprint).text));
    }
    char *text = json_text(json);
    json_decref(json);
    return text;
}

static bool parse_stages(struct checkpoint_metadata *m, json_t *stages)
{
    size_t count = json_array_size(stages);
    if (count < 1 || count > MAX_STAGES)
        return false;
    m->config.stage_count = (int)count;
    for (size_t i = 0; i < count; i++) {
        const char *fingerprint = NULL;
        json_int_t position = 0, micro_batch = 0;
        json_t *stage = json_array_get(stages, i);
        bool recomputes = json_is_true(json_object_get(stage, "recompute"));
        if (json_unpack(stage, STAGE_FORMAT, "data_fingerprint", &fingerprint, "position", &position, "micro_batch",
                        &micro_batch) != 0 ||
            position < 0 || micro_batch < 0)
            return false;
        m->config.data_fingerprints[i] = strtoull(fingerprint, NULL, 16);
        m->state.stages[i] =
            (struct stage_state){position, .micro_batch = {micro_batch, recomputes},
                                 .steps = json_integer_value(json_object_get(stage, "steps")),
                                 .token_offset = json_integer_value(json_object_get(stage, "token_offset"))};
        struct mixture *mixture = &m->state.stages[i].mixture;
        if (m->config.sampler_version <= 1)
            *mixture = stored_mixture_of_version_1((int)i, m->config.data_fingerprints[i], m->config.shuffle);
        else if (!stored_mixture_parse(mixture, json_object_get(stage, "mixture"), position))
            return false;
    }
    return true;
}

static bool parse_fields(struct checkpoint_metadata *m, json_t *json, struct error *err)
{
    json_int_t step = 0, updates = 0, skipped = 0, tokens = 0, good_steps = 0, block_tokens = 0, window_blocks = 0;
    int stage = 0, evaluation_due = 0, finished = 0, sampler = 0;
    json_t *stages = NULL, *model = NULL, *tuning = json_object_get(json, "autotune");
    const char *parent = NULL, *device = NULL;
    /* clang-format off */
    bool complete = json_unpack(json, METADATA_FORMAT,
        "step", &step,
        "updates", &updates,
        "skipped_in_a_row", &skipped,
        "tokens", &tokens,
        "stage", &stage,
        "evaluation_due", &evaluation_due,
        "finished", &finished,
        "parent", &parent,
        "stages", &stages,
        "loss_scale", "factor", &m->state.loss_scale.factor, "good_steps", &good_steps,
        "sampler", "version", &sampler, "block_tokens", &block_tokens, "window_blocks", &window_blocks,
        "layout", "ranks", &m->state.layout.ranks, "device", &device,
        "model", &model,
        "kept_steps", &m->state.kept_steps,
        "recipe", &m->config.options) == 0;
    /* clang-format on */
    if (sampler > SAMPLER_VERSION)
        return error_unusable(err, "it uses sampler version %d, and this bertmill supports up to %d: upgrade bertmill",
                              sampler, SAMPLER_VERSION);
    m->config.sampler_version = sampler;
    m->config.shuffle = (struct shuffle_sizes){block_tokens, window_blocks, .is_stratified = false};
    if (!complete || step < 0 || updates < 0 || block_tokens < 1 || window_blocks < 1 || !parse_stages(m, stages) ||
        stage < 1 || stage > m->config.stage_count || (tuning && !tuning_parse(&m->state.tuning, tuning)))
        return error_set(err, "its metadata is incomplete or invalid");
    m->state.step = step;
    m->state.updates = updates;
    const json_t *earlier = json_object_get(json, "earlier_updates");
    m->state.earlier_updates = earlier || stage == 1 ? json_integer_value(earlier) : UNKNOWN_UPDATES;
    m->state.skipped_in_a_row = skipped;
    m->state.tokens = tokens;
    m->state.loss_scale.good_steps = good_steps;
    m->state.stage = stage - 1;
    m->state.evaluation_due = evaluation_due;
    m->state.finished = finished;
    m->model.absent_parts = (unsigned)json_integer_value(json_object_get(json, "absent_parts"));
    m->model.parent = strtoull(parent, NULL, 16);
    snprintf(m->state.layout.device, sizeof m->state.layout.device, "%s", device);
    m->model.globals_are_random = json_is_true(json_object_get(json, "globals_are_random"));
    m->model.inherited = json_incref(json_object_get(json, "inherited"));
    m->model.mean_of = json_incref(json_object_get(json, "mean_of"));
    const json_t *first_model = json_object_get(json, "first_model");
    return model_config_parse(&m->model.config, model, err) &&
           model_config_parse(&m->model.first_config, first_model ? first_model : model, err);
}

static bool parse_task(struct checkpoint_metadata *m, json_t *json, struct error *err)
{
    if (m->model.config.head.kind == HEAD_NONE)
        return true;
    json_int_t step = 0;
    const char *fingerprint = "";
    m->model.task = json_incref(json_object_get(json, "task"));
    bool complete = json_unpack(json_object_get(json, "best"), BEST_FORMAT, "step", &step, "score",
                                &m->state.best.score, "dev_fingerprint", &fingerprint) == 0;
    m->state.best.step = step;
    m->config.dev_fingerprint = strtoull(fingerprint, NULL, 16);
    struct head head = m->model.config.head;
    size_t labels = head.kind == HEAD_SPANS || head_gives_vectors(head) ? 0 : (size_t)head.outputs;
    return (complete && model_task_name(&m->model) &&
            json_array_size(json_object_get(m->model.task, "labels")) == labels) ||
           error_set(err, "its metadata about the task is incomplete or invalid");
}

bool metadata_parse(struct checkpoint_metadata *m, const char *text, struct error *err)
{
    *m = (struct checkpoint_metadata){0};
    json_t *json = json_parse(text, (int64_t)strlen(text), err);
    bool ok = json && parse_fields(m, json, err) && parse_task(m, json, err);
    json_decref(json);
    return ok;
}

void metadata_free(struct checkpoint_metadata *m)
{
    model_info_free(&m->model);
    run_config_free(&m->config);
    train_state_free(&m->state);
    m->fingerprint = 0;
}
