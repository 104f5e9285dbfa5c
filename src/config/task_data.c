#include "config/task_data.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/job_options.h"
#include "config/resolve.h"
#include "config/resume_rules.h"
#include "config/schedules.h"
#include "model/config_json.h"

#include <math.h>

static bool has_same_task(const struct model_info *a, const struct model_info *b)
{
    return model_task_name(a) && model_task_name(b) && strcmp(model_task_name(a), model_task_name(b)) == 0;
}

/* Whether `a` can reuse the head of `b`. For a single regression output, the label's name does not matter. */
static bool has_same_head(const struct model_info *a, const struct model_info *b, bool labels_fit)
{
    struct head head = a->config.head;
    const json_t *labels =
        head.outputs == 1 && head.kind == HEAD_REGRESSION ? NULL : json_object_get(a->task, "labels");
    return a->config.family == b->config.family && head.kind == b->config.head.kind &&
           head.outputs == b->config.head.outputs && has_same_task(a, b) &&
           (!labels || labels_fit || json_equal(labels, json_object_get(b->task, "labels")));
}

/* The attention window is fixed once a run has begun, since changing it would change the best checkpoint's score. */
static bool fit_model(const struct options *o, int64_t pad_id, struct model_config *config, bool resumes,
                      struct error *err)
{
    struct model_config extended = *config;
    bool ok = job_check_length(option(o, OPT_SEQ_LEN)->count, config, option_given(o, OPT_FROM),
                               option(o, OPT_WINDOW)->count, err) &&
              job_extend_model(o, 0, pad_id, &extended, err);
    if (!resumes)
        *config = extended;
    return ok && (model_config_equal(&extended, config) ||
                  error_set(err, "a window cannot change during fine-tuning: choose another --out"));
}

static bool read_sets(struct task_data *d, const struct task *task, const struct job *job, const struct options *o,
                      struct model_info *model, bool resumes, struct error *err)
{
    struct task_request r;
    if (!task_request_from(&r, task, o, model, d->tokenizer, err) ||
        !world_agree(job->world, dev_files_list(&d->dev, o, err), err))
        return false;
    r.resumes_run = resumes;
    r.seq_len = option(o, OPT_SEQ_LEN)->count;
    model_set_task_seq_len(model, r.seq_len);
    const struct model_info *pretrained = &job->resume_point.pretrained.info;
    if (!resumes && task->adopt) {
        r.pretrained_head = d->adopted_head;
        r.pretrained_settings = d->adopted_settings;
    } else if (!resumes && has_same_task(model, pretrained)) {
        r.pretrained_head = pretrained->config.head;
        r.pretrained_settings = pretrained->task;
    }

    r.purpose = FOR_TRAINING;
    r.path = option(o, OPT_TRAIN)->text;
    if (!fit_model(o, tokenizer_special_ids(d->tokenizer).pad, &model->config, resumes, err) ||
        !task_read_on_all(&d->train, task, &r, job->world, err))
        return false;
    r.head = model->config.head = d->train.examples.head;
    return dev_files_read(&d->dev, task, r, job->world, err);
}

/* A default that depends on the dev file is stored as the option, so that the run keeps it. */
static bool choose_metric(const struct task_data *d, struct job *job, struct options *o, bool resumes,
                          struct error *err)
{
    if (!resumes && !option_given(o, OPT_METRIC) && d->dev.sets[0].metric) {
        require(options_set(o, OPT_METRIC, d->dev.sets[0].metric, ".", err));
        resolve_store(&job->config, o);
        log_info("the score %s picks the best checkpoint", d->dev.sets[0].metric);
    }
    job->metric = d->dev.sets[0].metric = option_given(o, OPT_METRIC);
    return !job->metric || dev_files_check_metric(&d->dev, job->metric, err);
}

static bool check_unchanged(uint64_t old, uint64_t now, const struct options *o, enum option_id id, struct error *err)
{
    if (!old || old == now)
        return true;
    if (!resume_allows_change(o, id))
        return error_set(err,
                         "%s does not give the examples that this run has: its fingerprint is %s, not %s. Give the old "
                         "file and columns, or add --allow-change %s",
                         option(o, id)->text, fingerprint_text(now).text, fingerprint_text(old).text,
                         option_table[id].name);
    log_info("--%s now has different examples", option_table[id].name);
    return true;
}

static bool adopt_examples(const struct task_data *d, const struct options *o, struct run_config *config,
                           struct train_state *state, struct error *err)
{
    uint64_t dev_fingerprint = dev_files_fingerprint(&d->dev);
    if (!check_unchanged(config->data_fingerprints[0], d->train.fingerprint, o, OPT_TRAIN, err) ||
        !check_unchanged(config->dev_fingerprint, dev_fingerprint, o, OPT_DEV, err))
        return false;
    /* Scores on another development set, or by another metric, cannot be compared with the best so far. */
    if (config->dev_fingerprint != dev_fingerprint || d->changes_metric)
        state->best = (struct best_evaluation){0};
    config->data_fingerprints[0] = d->train.fingerprint;
    config->dev_fingerprint = dev_fingerprint;
    return true;
}

static bool make_stage(struct task_data *d, struct job *job, const struct options *o, const struct model_info *model,
                       struct train_state *state, struct error *err)
{
    int64_t max_steps = option_table[OPT_TASK_STEPS].type.max;
    double epoch_steps = (double)examples_samples(&d->train.examples) / (double)option(o, OPT_BATCH)->count;
    double steps = option_given(o, OPT_TASK_STEPS) ? (double)option(o, OPT_TASK_STEPS)->count
                                                   : ceil(option(o, OPT_EPOCHS)->real * epoch_steps - 1e-9);
    if (!option_given(o, OPT_TASK_STEPS) && state->stages[0].position != state->step * option(o, OPT_BATCH)->count)
        return error_set(err, "--batch has changed, so --epochs no longer gives the run's length: add --steps, and "
                              "list steps in --allow-change");
    if (d->train.examples.largest_group == 2 && option(o, OPT_BATCH)->count == 1)
        return error_set(err, "--batch 1 leaves a pair nothing to be compared with: raise it");
    if (steps > (double)max_steps)
        return error_set(err, "--epochs %s makes over %s steps", option(o, OPT_EPOCHS)->text,
                         format_count(max_steps).text);
    /* Memory is planned from the training set, and must be enough for the development sets too. */
    for (const struct task_set *s = d->dev.sets; s < d->dev.sets + d->dev.count; s++)
        d->train.examples.longest_first = (int32_t)max64(d->train.examples.longest_first, s->examples.longest_first);
    job->stage_count = 1;
    job_describe_stage(job, o, 0,
                       (struct sample_rules){option(o, OPT_SEQ_LEN)->count, .examples = &d->train.examples,
                                             .levels = model_levels(&model->config)});
    schedule_stage(job, o, 0, max64((int64_t)steps, 1), NULL);
    job->eval_every = option_given(o, OPT_TASK_EVAL_EVERY) ? job_interval(o, OPT_TASK_EVAL_EVERY)
                                                           : (struct interval){.steps = (int64_t)ceil(epoch_steps)};
    job->evaluators = d->dev.evaluators;
    job->evaluator_count = d->dev.count;
    return job_check_stage(job, o, 0, err) && resume_fit_stages(job, o, state, err);
}

bool task_data_make(struct task_data *d, const struct task *task, struct job *job, struct options *o,
                    struct model_info *model, struct train_state *state, struct error *err)
{
    double start_s = clock_now_s();
    job_take_options(job, o);
    if (state->step == 0)
        model->task = json_pack("{ss}", "name", task->name);
    json_t *settings = json_deep_copy(model->task);
    uint64_t fingerprints = job->config.data_fingerprints[0] ^ random_mix(job->config.dev_fingerprint);
    d->tokenizer = tokenizer_parse(model->tokenizer_json, (struct casing){0}, err);
    bool ok = world_agree(job->world, d->tokenizer, err) && read_sets(d, task, job, o, model, state->step > 0, err) &&
              choose_metric(d, job, o, state->step > 0, err) && adopt_examples(d, o, &job->config, state, err) &&
              make_stage(d, job, o, model, state, err);
    if (ok && state->finished &&
        (fingerprints != (d->train.fingerprint ^ random_mix(job->config.dev_fingerprint)) || d->changes_metric ||
         !json_equal(settings, model->task)))
        ok = error_set(
            err, "the run has finished, so that change would do nothing: raise --epochs too, or use bertmill evaluate");
    json_decref(settings);
    job->resume_point.pretrained.drops_task_head =
        !has_same_head(model, &job->resume_point.pretrained.info, d->train.labels_fit_pretrained);
    d->reading_s = clock_now_s() - start_s;
    return ok;
}

void task_data_close(struct task_data *d)
{
    dev_files_close(&d->dev);
    task_close(&d->train);
    tokenizer_free(d->tokenizer);
    json_decref(d->adopted_settings);
}
