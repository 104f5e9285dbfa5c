#include "base/file.h"
#include "cli/command.h"
#include "cli/output/out_file.h"
#include "config/inference_options.h"

#include <errno.h>
#include <stdlib.h>

static bool print_all(FILE *file, const void *context)
{
    const struct inference *in = context;
    for (int64_t i = 0; i < in->set.count && !ferror(file); i++) {
        json_t *line = in->set.task->predict(&in->set, in->evaluator.results, i);
        json_dumpf(line, file, JSON_REAL_PRECISION(9));
        fputc('\n', file);
        json_decref(line);
    }
    return fflush(file) == 0 && !ferror(file);
}

static bool check_out(const struct arguments *a, struct error *err)
{
    const char *path = option_given(&a->options, OPT_PREDICT_OUT);
    return !path ||
           out_file_check(path, a->operands[a->operand_count - 1], option_is_on(&a->options, OPT_OVERWRITE), err);
}

/* --out is checked again, since another process may have created it during the predictions. */
static bool write_predictions(const struct arguments *a, const struct inference *in, struct error *err)
{
    const char *path = option_given(in->options, OPT_PREDICT_OUT);
    if (path)
        return check_out(a, err) && file_replace_with(path, print_all, in, err);
    return print_all(stdout, in) || error_fail(err, "cannot write the predictions: %s", strerror(errno));
}

static bool check_input(const struct arguments *a, struct error *err)
{
    const struct options *o = &a->options;
    bool has_file = a->operand_count == 2;
    if (option_is_set(o, OPT_TEXT) == has_file)
        return error_set(err, "%s: bertmill predict %s",
                         has_file ? "give a file or --text, and not both"
                                  : "the input is missing, so give a file or --text",
                         predict_command.usage);
    return option_is_set(o, OPT_TEXT) || !option_is_set(o, OPT_SECOND_TEXT) ||
           error_set(err, "--second-text goes with --text");
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    struct inference in = {.options = &a->options, .world = world};
    bool ok = options_complete(&a->options, err) && check_input(a, err) &&
              world_agree(world, world->rank != 0 || check_out(a, err), err) &&
              inference_open(&in, a->operands[0], err) &&
              inference_run_file(&in, FOR_PREDICTING, a->operand_count == 2 ? a->operands[1] : NULL, err) &&
              world_agree(world, world->rank != 0 || write_predictions(a, &in, err), err);
    inference_close(&in);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command predict_command = {
    .name = "predict",
    .id = PREDICT,
    .usage = "MODEL FILE|--text TEXT",
    .summary = "Print a model's answers, labels, tags or top tokens for each [MASK], as JSON Lines in input order",
    .example = "bertmill predict runs/large --text 'Paris is the [MASK] of France.'",
    .operand = "a model",
    .min_operands = 1,
    .max_operands = 2,
    .parallel = true,
    .needs_no_mpi = true,
    .run = run,
};
