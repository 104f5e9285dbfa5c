#include "base/log.h"
#include "cli/command.h"
#include "cli/output/out_file.h"
#include "config/devices.h"
#include "config/inference_options.h"
#include "dist/watchdog.h"
#include "io/json.h"
#include "task/embed/embedder.h"
#include "task/embed/vector_file.h"

#include <inttypes.h>

static bool choose_prefix(struct vector_file_request *r, const struct options *o, struct error *err)
{
    const struct task_request *input = r->input;
    const char *name = option_given(o, OPT_PROMPT);
    r->prefix = option_given(o, OPT_PREFIX);
    if (r->prefix && name)
        return error_set(err, "--prompt and --prefix set the same thing: give only one");
    if (r->prefix && strcmp(r->prefix, "none") == 0)
        r->prefix = "";
    bool is_chosen = r->prefix || name;
    if (!r->prefix && !embedder_find_prompt(input->settings, name, &r->prefix, err))
        return false;
    if (!is_chosen && !*r->prefix && (*embedder_prefix(input, TEXT_QUERY) || *embedder_prefix(input, TEXT_DOCUMENT)))
        log_warning(
            "the model has prompts, and none is used: give --prompt query or --prompt document, or --prefix none");
    return embedder_check(input, r->prefix, err);
}

/* sentence-transformers cuts a vector to a model's "truncate_dim" after normalizing it. --dimensions cuts it first. */
static bool choose_sizes(struct vector_file_request *r, const struct options *o, struct error *err)
{
    const struct task_request *input = r->input;
    int64_t width = input->head.outputs, given = option(o, OPT_DIMENSIONS)->count;
    bool normalizes = option_given(o, OPT_NORMALIZE) ? option_is_on(o, OPT_NORMALIZE)
                                                     : json_flag_at(input->settings, "normalize", false);
    r->size = given ? given : embedder_size(input->settings, width);
    r->normalized_size = !normalizes ? 0 : given ? given : width;
    return given <= width ||
           error_set(err, "--dimensions cannot be %" PRId64 ", since the model's vectors have %" PRId64, given, width);
}

static bool embed_file(struct inference *in, const char *path, struct error *err)
{
    const struct options *o = in->options;
    struct task_request input;
    if (!inference_make_request(in, &embed_task, &input, err))
        return false;
    input.purpose = FOR_PREDICTING;
    input.path = path;
    input.head = embedder_head(&input, input.head);
    struct vector_file_request r = {&input, .out = option(o, OPT_VECTORS_OUT)->text,
                                    .may_replace = option_is_on(o, OPT_OVERWRITE)};
    if (!choose_prefix(&r, o, err) || !choose_sizes(&r, o, err))
        return false;
    log_info("%s pooling, %snormalized, up to %s tokens, with the prefix \"%s\"",
             input.head.kind == HEAD_MEAN_VECTOR ? "mean" : "first-token", r.normalized_size ? "" : "not ",
             format_count(input.seq_len).text, r.prefix);
    watchdog_enter("opening the device", 0);
    struct inference_request model = {in->world, devices_open(o, in->world, err), &in->model,
                                      .micro_batch = option(o, OPT_MICRO_BATCH)->count};
    bool ok = model.device && vector_file_write(&r, model, err);
    if (model.device)
        model.device->backend->close(model.device);
    return ok;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    struct inference in = {.options = &a->options, .world = world};
    const struct options *o = in.options;
    bool ok = options_complete(&a->options, err) &&
              world_agree(world,
                          world->rank != 0 || out_file_check(option(o, OPT_VECTORS_OUT)->text, a->operands[1],
                                                             option_is_on(o, OPT_OVERWRITE), err),
                          err) &&
              inference_open(&in, a->operands[0], err) && embed_file(&in, a->operands[1], err);
    inference_close(&in);
    return ok ? STATUS_FINISHED : err->status;
}

const struct command embed_command = {
    .name = "embed",
    .id = EMBED,
    .usage = "MODEL FILE --out vectors.npy",
    .summary = "Write a vector for each text of a file, in order, as a NumPy array of float32",
    .example = "bertmill embed runs/embedder passages.txt --out vectors.npy",
    .operand = "a model and a file of texts",
    .min_operands = 2,
    .max_operands = 2,
    .parallel = true,
    .needs_no_mpi = true,
    .run = run,
};
