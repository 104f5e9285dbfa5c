#include "rundir/status.h"

#include "cli/command.h"
#include "cli/output/result.h"
#include "rundir/lease.h"
#include "rundir/run.h"
#include "train/metrics.h"

#include <stdlib.h>

/* How long to watch the lease for a renewal. A live job renews it twice a second. */
#define LEASE_WAIT_S 3.0

static bool add_checkpoints(json_t *status, const char *folder, struct error *err)
{
    struct checkpoint_list list;
    bool ok = run_list_checkpoints(folder, &list, err);
    json_t *steps = json_array();
    for (int64_t i = 0; i < list.count; i++)
        json_array_append_new(steps, json_integer(list.steps[i]));
    json_object_set_new(status, "checkpoints", steps);
    free(list.steps);
    return ok;
}

/* status.json is written only occasionally, and not at all by a job that is killed, so it may be out of date. */
static void bring_up_to_date(json_t *status, const char *folder)
{
    json_t *train = metrics_read_last(folder, "train"), *eval = metrics_read_last(folder, "eval");
    bool alive = lease_is_held(folder, LEASE_WAIT_S);
    if (status_is(status, "running") && train)
        json_object_set(status, "step", json_object_get(train, "step"));
    if (status_is(status, "running") && !alive)
        json_object_set_new(status, "reason",
                            json_string("its job ended without writing a status: run the command again"));
    json_object_set_new(status, "alive", json_boolean(alive));
    json_object_del(train, "kind");
    json_object_del(eval, "kind");
    json_object_set_new(status, "last_train", train ? train : json_null());
    json_object_set_new(status, "last_eval", eval ? eval : json_null());
}

/* The figures of each corpus in a mixture would fill the screen, so only the JSON has them. */
static void drop_corpora(json_t *status)
{
    json_object_del(json_object_get(status, "last_train"), "corpus_tokens");
    json_object_del(json_object_get(status, "last_eval"), "corpora");
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    (void)world;
    const char *folder = a->operands[0];
    json_t *status = status_require(folder, err);
    if (!status || !add_checkpoints(status, folder, err)) {
        json_decref(status);
        return err->status;
    }
    bring_up_to_date(status, folder);
    if (!option_is_on(&a->options, OPT_JSON))
        drop_corpora(status);
    result_print(status, &a->options);
    return STATUS_FINISHED;
}

const struct command status_command = {
    .name = "status",
    .id = STATUS,
    .usage = "RUN [--json]",
    .summary = "Show a run's progress, and whether a job is currently running it",
    .example = "bertmill status runs/large",
    .operand = "a run folder",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
