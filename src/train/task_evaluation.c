#include "train/task_evaluation.h"

bool task_evaluation_run(struct trainer *t, struct evaluation_result *result, struct error *err)
{
    *result = (struct evaluation_result){0};
    for (int i = 0; i < t->job->evaluator_count && !(result->requests & REQUEST_ABANDON); i++) {
        struct evaluator *evaluator = &t->job->evaluators[i];
        if (!trainer_select_evaluator(t, evaluator, err))
            return false;
        struct evaluation_result own = trainer_evaluate(t);
        evaluator->loss = own.scores.loss;
        result->requests |= own.requests;
        if (i == 0)
            result->scores = own.scores;
    }
    return true;
}

void task_evaluation_keep_as_best(const struct job *job, int64_t step)
{
    for (int i = 0; i < job->evaluator_count; i++)
        evaluator_keep_as_best(&job->evaluators[i], step);
}

static json_t *assess(const struct evaluator *e, enum which_results which)
{
    json_t *scores = e->assess(e->context, which == BEST_RESULTS ? e->best_results : e->results);
    if (!json_object_get(scores, "loss"))
        json_object_set_new(scores, "loss", json_real(which == BEST_RESULTS ? e->best_loss : e->loss));
    return scores;
}

static json_t *overall_scores(json_t *scores)
{
    json_t *overall = json_object();
    for (void *at = json_object_iter(scores); at; at = json_object_iter_next(scores, at))
        if (json_is_real(json_object_iter_value(at)))
            json_object_set(overall, json_object_iter_key(at), json_object_iter_value(at));
    return overall;
}

/* The first file is assessed first, because that tunes the threshold that the others use. */
json_t *task_evaluation_scores(const struct job *job, enum which_results which)
{
    json_t *first = assess(job->evaluators, which);
    if (job->evaluator_count == 1)
        return first;
    json_t *files = json_object();
    for (int i = 0; i < job->evaluator_count; i++) {
        json_t *scores = i == 0 ? json_incref(first) : assess(&job->evaluators[i], which);
        json_object_set_new(files, job->evaluators[i].name, overall_scores(scores));
        json_decref(scores);
    }
    json_object_set_new(first, DEV_FILES_KEY, files);
    return first;
}

const char *task_evaluation_metric(const struct job *job, json_t *scores)
{
    return job->metric ? job->metric : json_object_iter_key(json_object_iter(scores));
}
