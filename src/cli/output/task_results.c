#include "cli/output/task_results.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/output/result.h"
#include "io/json.h"
#include "rundir/run.h"
#include "train/task_evaluation.h"

#include <stdio.h>
#include <stdlib.h>

bool task_results_exist(const struct job *job, const struct train_state *state)
{
    struct error ignored;
    char *path = path_join(job->folder, RUN_RESULTS);
    json_t *results = job->world->rank == 0 ? json_read_file(path, &ignored) : NULL;
    bool exist = json_integer_value(json_object_get(results, "last_step")) == state->step;
    json_decref(results);
    free(path);
    return world_max(job->world, exist);
}

static bool write_json(const char *folder, const char *name, const json_t *value, struct error *err)
{
    char *path = path_join(folder, name);
    bool ok = json_write_file(path, value, err);
    free(path);
    return ok;
}

static bool print_predictions(FILE *file, const void *context)
{
    const struct evaluator *e = context;
    return task_write_predictions(e->context, e->best_results, file);
}

static bool write_predictions(const struct job *job, struct error *err)
{
    bool ok = true;
    for (int i = 0; ok && i < job->evaluator_count; i++) {
        char *path = i == 0 ? path_join(job->folder, RUN_PREDICTIONS)
                            : string_format("%s/" RUN_FURTHER_PREDICTIONS, job->folder, i + 1);
        ok = file_replace_with(path, print_predictions, &job->evaluators[i], err);
        free(path);
    }
    /* The run may have had more dev files before it was resumed. */
    for (int number = job->evaluator_count + 1, status = 0; status == 0; number++) {
        char *path = string_format("%s/" RUN_FURTHER_PREDICTIONS, job->folder, number);
        status = remove(path);
        free(path);
    }
    return ok;
}

/* results.json is written last, so if it exists, the predictions are complete too. */
static bool write_on_rank_0(const struct task_results *r, struct error *err)
{
    struct task_data *d = r->data;
    const struct job *job = r->job;
    const struct train_state *state = r->state;
    const struct evaluator *evaluator = job->evaluators;
    json_t *results = task_evaluation_scores(job, BEST_RESULTS);
    task_warn_of(results, r->options);
    double total_s = clock_now_s() - r->start_s,
           other_s = total_s - d->reading_s - evaluator->autotuning_s - evaluator->training_s - evaluator->evaluation_s;
    json_object_update_new(results, json_pack("{ss ss sI sI}", "task", d->train.task->name, "metric",
                                              task_evaluation_metric(job, results), "best_step",
                                              (json_int_t)state->best.step, "last_step", (json_int_t)state->step));
    json_object_set_new(results, "seconds",
                        json_pack("{sf sf sf sf sf sf}", "total", total_s, "reading", d->reading_s, "autotuning",
                                  evaluator->autotuning_s, "training", evaluator->training_s, "evaluation",
                                  evaluator->evaluation_s, "other", other_s));
    char autotuning[48] = "";
    if (evaluator->autotuning_s > 0)
        snprintf(autotuning, sizeof autotuning, "autotuning %.1fs, ", evaluator->autotuning_s);
    log_info("this attempt took %.1fs: reading the data %.1fs, %straining %.1fs, evaluation %.1fs, and loading and "
             "saving the model %.1fs",
             total_s, d->reading_s, autotuning, evaluator->training_s, evaluator->evaluation_s, other_s);
    run_lock_confirm(job->run_lock);
    bool ok = write_predictions(job, err) && write_json(job->folder, RUN_RESULTS, results, err);
    json_object_del(results, "seconds");
    result_print(results, r->options);
    return ok;
}

bool task_results_write(void *results, struct error *err)
{
    const struct task_results *r = results;
    return world_agree(r->job->world, r->job->world->rank != 0 || write_on_rank_0(r, err), err);
}
