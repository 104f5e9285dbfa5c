#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "cli/arguments.h"
#include "cli/output/task_results.h"
#include "cli/training.h"
#include "config/resolve.h"
#include "rundir/run.h"

#include <inttypes.h>
#include <stdlib.h>

/* The default sequence length is an adopted model's own, or else the task's. It is capped at the model's positions. */
static void fit_length(struct options *o, struct run_config *config, const json_t *adopted, int64_t positions)
{
    int64_t length = adopted ? json_integer_value(json_object_get(adopted, "seq_len")) : option(o, OPT_SEQ_LEN)->count;
    option_set_count(o, OPT_SEQ_LEN, max64(MIN_SEQ_LEN, min64(length, positions)));
    resolve_store(config, o);
}

static bool check_options(const struct options *o, struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (o->settings[id].count > 1)
            return error_set(err, "--%s has %d values, and fine-tuning has one stage", option_table[id].name,
                             o->settings[id].count);
    return !option_given(o, OPT_EPOCHS) || !option_given(o, OPT_TASK_STEPS) ||
           error_set(err, "--epochs and --steps set the same thing: give only one");
}

static bool resolve(const struct task *task, struct task_data *data, struct job *job, struct model_info *model,
                    struct train_state *state, struct arguments *a, struct error *err)
{
    struct options *o = &a->options;
    if (state->step == 0 && !option_is_set(o, OPT_FROM))
        return error_set(err, "--from MODEL is missing (the pretrained model to fine-tune)");
    bool has_default_length = state->step == 0 && !option_is_set(o, OPT_SEQ_LEN);
    if (state->step == 0)
        task_apply_defaults(task, o);
    if (!resolve_run(a, job, model, state, err) || !check_options(o, err))
        return false;
    const struct pretrained_model *from = &job->resume_point.pretrained;
    if (state->step == 0 && task->adopt && !task->adopt(&from->info, &data->adopted_head, &data->adopted_settings, err))
        return error_context(err, "%s", from->path);
    if (has_default_length)
        fit_length(o, &job->config, data->adopted_settings, model->config.positions);
    return true;
}

/* Each checkpoint names the best one so far. If that is missing or damaged, the run forgets it and picks a new best. */
static bool check_best(const struct job *job, const struct model_info *model, struct train_state *state,
                       struct error *err)
{
    if (state->best.step == 0 || state->best.step == state->step)
        return true;
    char *path = run_checkpoint_path(job->folder, state->best.step);
    bool is_there = world_min(job->world, path_exists(path)),
         is_whole = is_there && checkpoint_verify(path, &model->config, true, job->world, err);
    bool is_lost = !is_there || (!is_whole && err->status == STATUS_BAD_INPUT && !err->may_be_intact);
    if (is_lost) {
        log_warning("%s had the best score, and is %s: the best checkpoint will be chosen again from step %" PRId64
                    " on",
                    path, is_there ? "damaged" : "gone", state->step);
        state->best.step = state->finished ? state->step : 0;
    }
    free(path);
    return is_whole || is_lost;
}

static const char *stored_metric(const struct job *job)
{
    const json_t *value = json_array_get(json_object_get(job->config.options, option_table[OPT_METRIC].name), 0);
    return json_is_string(value) ? json_string_value(value) : option_table[OPT_METRIC].fallback;
}

static enum status finetune(struct job *job, struct model_info *model, struct train_state *state, struct arguments *a,
                            const char *name, struct error *err)
{
    struct options *o = &a->options;
    const struct task *task = task_find(name);
    struct task_data data = {0};
    struct task_results results = {&data, job, o, state, clock_now_s()};
    char *old_metric = string_copy(stored_metric(job));
    bool is_resolved = resolve(task, &data, job, model, state, a, err);
    data.changes_metric = state->step > 0 && strcmp(old_metric, stored_metric(job)) != 0;
    free(old_metric);
    if (!is_resolved)
        return err->status;
    bool has_results = state->finished && (job->resume_point.is_fork || task_results_exist(job, state));
    /* The data files of a finished run may have been deleted. If they still exist, they must be unchanged. */
    if (has_results && !world_min(job->world, path_exists(option(o, OPT_TRAIN)->text) && dev_files_exist(o)) &&
        !option_is_set(o, OPT_ALLOW_CHANGE)) {
        job->stages[job->stage_count++].last_step = state->step;
        return training_continue(job, o, model, state, err);
    }
    bool ok = task_data_make(&data, task, job, o, model, state, err);
    if (ok && !(has_results && state->finished)) {
        job->output_writer = (struct output_writer){task_results_write, &results};
        ok = check_best(job, model, state, err);
    }
    enum status status = ok ? training_continue(job, o, model, state, err) : err->status;
    task_data_close(&data);
    return status;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    const char *name = a->operands[0];
    if (!task_find(name)) {
        char *names = task_list_names(false, " and ");
        error_format(err, STATUS_BAD_INPUT, "there is no task \"%.40s\": choose from %s", name, names);
        free(names);
        return err->status;
    }
    /* The only operand that can remain is the recipe, as for pretrain. */
    arguments_drop_first_operand(a);
    return training_run(&(struct training){name, finetune}, a, world, err);
}

const struct command finetune_command = {
    .name = "finetune",
    .id = FINETUNE,
    .usage = "squad|record|classify|tag|embed [RECIPE] [options] --from MODEL --train FILE --dev FILE --out RUN",
    .summary = "Fine-tune a model on a task, or resume such a run, and keep the checkpoint that scores best on --dev",
    .example = "bertmill finetune squad --from runs/large --train train-v1.1.json --dev dev-v1.1.json --out runs/squad",
    .operand = "a task",
    .min_operands = 1,
    .max_operands = 2,
    .describe_default = task_describe_defaults,
    .parallel = true,
    .pauses = true,
    .run = run,
};
