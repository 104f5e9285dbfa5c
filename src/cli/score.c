#include "cli/command.h"
#include "cli/output/result.h"
#include "config/task_options.h"

#include <stdlib.h>

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    (void)world;
    const struct options *o = &a->options;
    const struct task *task = task_find(a->operands[0]);
    if (!task || !task->score_file) {
        char *names = task_list_names(true, " or ");
        error_format(err, STATUS_BAD_INPUT, "score takes %s, not \"%.40s\": for labels, use bertmill evaluate", names,
                     a->operands[0]);
        free(names);
        return err->status;
    }
    struct task_request data;
    if (!task_request_without_model(&data, task, o, err))
        return err->status;
    data.purpose = FOR_SCORING;
    data.path = option(o, OPT_SCORE_DATA)->text;
    json_t *scores = task->score_file(&data, option(o, OPT_PREDICTIONS)->text, err);
    if (!scores)
        return err->status;
    result_print(scores, o);
    return STATUS_FINISHED;
}

const struct command score_command = {
    .name = "score",
    .id = SCORE,
    .usage = "squad|record|tag --data FILE --predictions FILE [--json]",
    .summary = "Score a file of predicted answers or tags against the gold ones, without a model",
    .example = "bertmill score squad --data dev-v1.1.json --predictions runs/squad/predictions.json",
    .operand = "a task",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
