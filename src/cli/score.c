#include "cli/command.h"
#include "cli/output/facts.h"
#include "task/answers.h"

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    (void)world;
    const struct options *o = &a->options;
    const struct task *task = task_find(a->operands[0]);
    if (task != &squad_task && task != &record_task) {
        error_format(err, STATUS_BAD_INPUT,
                     "score takes squad or record, not \"%.40s\": for labels, use bertmill evaluate", a->operands[0]);
        return err->status;
    }
    struct questions questions;
    bool ok = questions_read(&questions, task == &squad_task ? squad_take : record_take, option(o, OPT_ANSWERS)->text,
                             option(o, OPT_ENCODING)->text, FOR_SCORING, err);
    json_t *scores = ok ? answers_score_file(&questions, option(o, OPT_PREDICTIONS)->text, err) : NULL;
    questions_free(&questions);
    if (!scores)
        return err->status;
    facts_print(scores, o);
    return STATUS_FINISHED;
}

const struct command score_command = {
    .name = "score",
    .id = SCORE,
    .usage = "squad|record --data FILE --predictions FILE [--json]",
    .summary = "Give the exact match and F1 of a file of answers",
    .example = "bertmill score squad --data dev-v1.1.json --predictions runs/squad/predictions.json",
    .operand = "a task",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
