#include "train/evaluate.h"

#include <math.h>

static bool check_result(const struct job *job, const struct step_result *result, struct error *err)
{
    if (result->requests & REQUEST_ABANDON)
        return error_fail(err, "the evaluation was stopped before its end: run the command again");
    return isfinite(result->scores.loss) ||
           error_fail(err, "the model's outputs are not finite%s",
                      job->device->precision == PRECISION_FP16 ? " in fp16: use another --precision" : "");
}

bool evaluate_model(const struct job *job, const struct model_config *model, struct scores *scores, struct error *err)
{
    struct record record = {.model = *model};
    struct trainer t;
    bool ok = trainer_open(&t, job, &record, err) && trainer_open_stage(&t, 0, err);
    struct step_result result = ok ? step_evaluate(&t) : (struct step_result){0};
    *scores = result.scores;
    ok = ok && step_check_corpus(&t, result.requests, err);
    trainer_close(&t);
    return ok && check_result(job, &result, err);
}
