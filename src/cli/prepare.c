#include "data/prepare.h"
#include "cli/command.h"

#include "base/random.h"
#include "config/text_options.h"

#include <limits.h>
#include <stdlib.h>

/* Collective. One path may lead to different files on different nodes. */
static bool check_same_tokenizer(const struct tokenizer *t, const struct world *world, struct error *err)
{
    if (world->size == 1)
        return true;
    char *json = tokenizer_json(t);
    int64_t own = (int64_t)random_named(0, json);
    free(json);
    return world_min(world, own) == world_max(world, own) ||
           error_set(err, "--tokenizer is not the same on every rank: copy it again");
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    struct options *o = &a->options;
    struct tokenizer *t = options_complete(o, err) ? tokenizer_from_options(o, err) : NULL;
    bool ok = world_agree(world, t, err) && check_same_tokenizer(t, world, err);
    if (ok) {
        const struct option_value *holdout = option(o, OPT_HOLDOUT);
        struct prepare_request request = {reading_from_arguments(a, world), t, option(o, OPT_CORPUS_OUT)->text,
                                          holdout->is_auto ? DEFAULT_HOLDOUT : holdout->real,
                                          option_is_on(o, OPT_OVERWRITE)};
        ok = corpus_prepare(&request, world, err);
    }
    tokenizer_free(t);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command prepare_command = {
    .name = "prepare",
    .id = PREPARE,
    .usage = "INPUT... --tokenizer PATH --out corpus.h5",
    .summary =
        "Build a tokenized corpus from plain text, WikiExtractor files, JSON Lines, Parquet or pre-masked shards",
    .example = "mpirun -n 16 bertmill prepare extracted/ --tokenizer vocab.txt --out wiki.h5",
    .operand = "files or folders of text or shards",
    .min_operands = 1,
    .max_operands = INT_MAX,
    .parallel = true,
    .needs_no_mpi = true,
    .run = run,
};
