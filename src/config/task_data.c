#include "config/task_data.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/job_options.h"
#include "config/resume_rules.h"
#include "model/config_json.h"

#include <math.h>

/* A single value has no order to keep, so its name may differ. */
static bool has_same_head(const struct record *a, const struct record *b, bool labels_fit)
{
    struct head head = a->model.head;
    const json_t *labels =
        head.outputs == 1 && head.kind == HEAD_REGRESSION ? NULL : json_object_get(a->task, "labels");
    return a->model.family == b->model.family && head.kind == b->model.head.kind &&
           head.outputs == b->model.head.outputs &&
           json_equal(json_object_get(a->task, "name"), json_object_get(b->task, "name")) &&
           (!labels || labels_fit || json_equal(labels, json_object_get(b->task, "labels")));
}

/* A new run takes its window before it has a head. Under another, the best checkpoint would have another score. */
static bool fit_model(const struct options *o, int64_t pad_id, struct record *record, struct error *err)
{
    struct model_config model = record->model;
    bool ok = job_check_length(option(o, OPT_SEQ_LEN)->count, &model, option_given(o, OPT_FROM),
                               option(o, OPT_WINDOW)->count, err) &&
              job_extend_model(o, 0, pad_id, &model, err);
    if (record->step == 0)
        record->model = model;
    return ok && (model_config_equal(&model, &record->model) ||
                  error_set(err, "a window cannot change during fine-tuning: choose another --out"));
}

static bool read_sets(struct task_data *d, const struct task *task, const struct job *job, const struct options *o,
                      struct record *record, struct error *err)
{
    struct task_request r;
    if (!task_request_from(&r, task, o, record, d->tokenizer, err))
        return false;
    r.seq_len = option(o, OPT_SEQ_LEN)->count;
    json_object_set_new(record->task, "seq_len", json_integer(r.seq_len));
    if (task == &squad_task)
        json_object_update_new(record->task, json_pack("{sI sI}", "stride", (json_int_t)r.stride, "max_answer_length",
                                                       (json_int_t)r.longest_answer));
    if (record->step == 0 && option_given(o, OPT_PROBLEM))
        r.head.kind = (enum head_kind)(HEAD_SINGLE_LABEL + option(o, OPT_PROBLEM)->count);
    const struct record *source = &job->resume_point.source.record;
    if (record->step == 0 && json_equal(json_object_get(source->task, "name"), json_object_get(record->task, "name"))) {
        r.source_head = source->model.head;
        r.source_settings = source->task;
    }
    /* A run that began without this setting left no rows out, and must go on with the same examples. */
    if (record->step > 0 && !r.table.missing_labels && !json_object_get(record->task, "missing_labels"))
        r.table.missing_labels = "none";

    r.purpose = FOR_TRAINING;
    r.path = option(o, OPT_TRAIN)->text;
    if (!fit_model(o, tokenizer_special_ids(d->tokenizer).pad, record, err) ||
        !task_read_on_all(&d->train, task, &r, job->world, err))
        return false;
    r.head = record->model.head = d->train.examples.head;
    r.purpose = FOR_SCORING;
    r.path = option(o, OPT_DEV)->text;
    return task_read_on_all(&d->dev, task, &r, job->world, err);
}

static bool check_unchanged(uint64_t old, uint64_t now, const struct options *o, enum option_id id, struct error *err)
{
    if (!old || old == now)
        return true;
    if (!change_is_allowed(o, id))
        return error_set(err,
                         "%s does not give the examples that this run has: its fingerprint is %s, not %s. Give the old "
                         "file and columns, or add --allow-change %s",
                         option(o, id)->text, fingerprint_text(now).text, fingerprint_text(old).text,
                         option_table[id].name);
    log_info("--%s now has other examples", option_table[id].name);
    return true;
}

/* Scores on another dev set cannot be compared with the best so far. */
static bool match_record(const struct task_data *d, const struct options *o, struct record *record, struct error *err)
{
    if (!check_unchanged(record->stages[0].data_fingerprint, d->train.fingerprint, o, OPT_TRAIN, err) ||
        !check_unchanged(record->best.dev_fingerprint, d->dev.fingerprint, o, OPT_DEV, err))
        return false;
    record->stages[0].data_fingerprint = d->train.fingerprint;
    if (record->best.dev_fingerprint != d->dev.fingerprint)
        record->best = (struct best){.dev_fingerprint = d->dev.fingerprint};
    return true;
}

static bool make_stage(struct task_data *d, struct job *job, const struct options *o, struct record *record,
                       struct error *err)
{
    int64_t max_steps = option_table[OPT_TASK_STEPS].type.max;
    double epoch_steps = (double)d->train.examples.count / (double)option(o, OPT_BATCH)->count;
    double steps = option_given(o, OPT_TASK_STEPS) ? (double)option(o, OPT_TASK_STEPS)->count
                                                   : ceil(option(o, OPT_EPOCHS)->real * epoch_steps - 1e-9);
    if (!option_given(o, OPT_TASK_STEPS) && record->stages[0].position != record->step * option(o, OPT_BATCH)->count)
        return error_set(
            err,
            "with another --batch, --epochs no longer gives the run's length: add --steps, and allow that change too");
    if (steps > (double)max_steps)
        return error_set(err, "--epochs %s makes over %s steps", option(o, OPT_EPOCHS)->text,
                         format_count(max_steps).text);
    /* Both sets pass through memory that is planned for the first. */
    d->train.examples.longest_first = (int32_t)max64(d->train.examples.longest_first, d->dev.examples.longest_first);
    job->stage_count = 1;
    job_describe_stage(job, o, 0, max64((int64_t)steps, 1),
                       (struct sample_rules){option(o, OPT_SEQ_LEN)->count, .examples = &d->train.examples,
                                             .levels = model_levels(&record->model)});
    job->eval_every = option_given(o, OPT_TASK_EVAL_EVERY) ? job_cadence(o, OPT_TASK_EVAL_EVERY)
                                                           : (struct cadence){.steps = (int64_t)ceil(epoch_steps)};
    job->eval_samples = d->dev.examples.count;
    d->evaluator = task_evaluator(&d->dev);
    job->evaluator = &d->evaluator;
    return job_check_stage(&job->stages[0], err) && job_place_record(job, o, record, err);
}

bool task_data_make(struct task_data *d, const struct task *task, struct job *job, const struct options *o,
                    struct record *record, struct error *err)
{
    double start_s = clock_now_s();
    job_take_options(job, o);
    if (record->step == 0)
        record->task = json_pack("{ss}", "name", task->name);
    json_t *settings = json_deep_copy(record->task);
    uint64_t fingerprints = record->stages[0].data_fingerprint ^ random_mix(record->best.dev_fingerprint);
    d->tokenizer = tokenizer_parse(record->tokenizer_json, (struct casing){0}, err);
    bool ok = world_agree(job->world, d->tokenizer, err) && read_sets(d, task, job, o, record, err) &&
              match_record(d, o, record, err) && make_stage(d, job, o, record, err);
    if (ok && record->finished &&
        (fingerprints != (d->train.fingerprint ^ random_mix(d->dev.fingerprint)) ||
         !json_equal(settings, record->task)))
        ok = error_set(
            err, "the run has finished, so that change would do nothing: raise --epochs too, or use bertmill evaluate");
    json_decref(settings);
    job->resume_point.source.drops_task_head =
        !has_same_head(record, &job->resume_point.source.record, d->train.labels_fit_source);
    d->reading_s = clock_now_s() - start_s;
    return ok;
}

void task_data_close(struct task_data *d)
{
    evaluator_close(&d->evaluator);
    task_close(&d->dev);
    task_close(&d->train);
    tokenizer_free(d->tokenizer);
}
