#include "rundir/status.h"

#include "cli/command.h"
#include "cli/output/facts.h"
#include "rundir/lease.h"
#include "rundir/run.h"
#include "train/metrics.h"

#include <stdlib.h>

/* A live job renews its lease twice a second. */
#define PATIENCE_S 3.0

static bool add_checkpoints(json_t *facts, const char *folder, struct error *err)
{
    struct checkpoint_list list;
    bool ok = run_list_checkpoints(folder, &list, err);
    json_t *steps = json_array();
    for (int64_t i = 0; i < list.count; i++)
        json_array_append_new(steps, json_integer(list.steps[i]));
    json_object_set_new(facts, "checkpoints", steps);
    free(list.steps);
    return ok;
}

/* status.json is written only now and then, and a job that is killed leaves it as it was. */
static void bring_up_to_date(json_t *facts, const char *folder)
{
    json_t *train = metrics_read_last(folder, "train"), *eval = metrics_read_last(folder, "eval");
    bool alive = lease_is_held(folder, PATIENCE_S);
    if (status_is(facts, "running") && train)
        json_object_set(facts, "step", json_object_get(train, "step"));
    if (status_is(facts, "running") && !alive)
        json_object_set_new(facts, "reason", json_string("its job has gone without a word: run the command again"));
    json_object_set_new(facts, "alive", json_boolean(alive));
    json_object_del(train, "kind");
    json_object_del(eval, "kind");
    json_object_set_new(facts, "last_train", train ? train : json_null());
    json_object_set_new(facts, "last_eval", eval ? eval : json_null());
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    (void)world;
    const char *folder = a->operands[0];
    json_t *facts = status_require(folder, err);
    if (!facts || !add_checkpoints(facts, folder, err)) {
        json_decref(facts);
        return err->status;
    }
    bring_up_to_date(facts, folder);
    facts_print(facts, &a->options);
    return STATUS_FINISHED;
}

const struct command status_command = {
    .name = "status",
    .id = STATUS,
    .usage = "RUN [--json]",
    .summary = "Say how far a run is, and whether a job is at work on it",
    .example = "bertmill status runs/large",
    .operand = "a run folder",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
