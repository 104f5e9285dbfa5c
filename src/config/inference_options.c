#include "config/inference_options.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/devices.h"
#include "config/job_options.h"
#include "dist/watchdog.h"
#include "hub/sentence_transformers.h"
#include "io/utf8.h"

#include <math.h>
#include <stdlib.h>

/*
 * RANK_EXAMPLES is each rank's share of a batch. DEFAULT_MAX_TOKENS limits the sequence length of a model that has no
 * attention window and does not say at which length it was fine-tuned.
 */
enum { RANK_EXAMPLES = 256, DEFAULT_MAX_TOKENS = 512 };

bool inference_open(struct inference *in, const char *model, struct error *err)
{
    if (!pretrained_open(&in->model, model, in->world, err))
        return false;
    in->tokenizer = tokenizer_parse(in->model.info.tokenizer_json, (struct casing){0}, err);
    return world_agree(in->world, in->tokenizer, err);
}

void inference_close(struct inference *in)
{
    evaluator_close(&in->evaluator);
    task_close(&in->set);
    tokenizer_free(in->tokenizer);
    json_decref(in->adopted_settings);
    pretrained_close(&in->model);
}

bool inference_check_mlm_head(const struct inference *in, struct error *err)
{
    if (in->model.contents.has[PART_MLM_HEAD] && !in->model.contents.has_other_head)
        return true;
    char *names = task_list_names(false, " or ");
    error_format(err, STATUS_BAD_INPUT, "%s has no MLM head, and no head for %s: fine-tune it first", in->model.path,
                 names);
    free(names);
    return false;
}

static bool take_texts(struct task_request *request, const struct options *o, struct error *err)
{
    const enum option_id ids[] = {OPT_TEXT, OPT_SECOND_TEXT};
    for (int i = 0; i < COUNT_OF(ids); i++) {
        const char *text = request->texts[i] = option_given(o, ids[i]);
        if (text && utf8_valid_bytes(text_of(text)) < (int64_t)strlen(text))
            return error_set(err, "--%s is not UTF-8", option_table[ids[i]].name);
    }
    return true;
}

bool inference_has_task(const struct inference *in)
{
    const struct pretrained_model *m = &in->model;
    return m->info.task || option_given(in->options, OPT_POOLING) ||
           (sentence_transformers_describes(&m->info) && !m->contents.has[PART_MLM_HEAD]);
}

/* Returns NULL on failure. */
static const struct task *find_task(const struct inference *in, struct error *err)
{
    const char *name = model_task_name(&in->model.info);
    if (option_given(in->options, OPT_POOLING) || (!name && inference_has_task(in)))
        return &embed_task;
    if (!name)
        return inference_check_mlm_head(in, err) ? &fill_mask_task : NULL;
    if (!task_find(name))
        error_format(err, STATUS_BAD_INPUT, "%s is for a task that this bertmill lacks: upgrade it", in->model.path);
    return task_find(name);
}

static int64_t choose_seq_len(const struct options *o, const struct model_info *model, const struct task *task)
{
    if (option_given(o, OPT_INPUT_LEN))
        return option(o, OPT_INPUT_LEN)->count;
    int64_t trained = model_task_seq_len(model), positions = model->config.positions;
    if (trained >= MIN_SEQ_LEN && trained <= option_table[OPT_INPUT_LEN].type.max)
        return trained;
    int64_t usual = model_widest_window(&model->config) ? positions
                    : task->inference_seq_len           ? task->inference_seq_len
                                                        : DEFAULT_MAX_TOKENS;
    return max64(MIN_SEQ_LEN, min64(usual, positions));
}

static bool run(struct inference *in, struct evaluation_data data, struct error *err)
{
    watchdog_enter("opening the device", 0);
    struct inference_request request = {
        .world = in->world,
        .device = devices_open(in->options, in->world, err),
        .model = &in->model,
        .data = data,
        .batch = min64(data.max_samples, (int64_t)RANK_EXAMPLES * in->world->size),
        .micro_batch = option(in->options, OPT_MICRO_BATCH)->count,
    };
    if (!request.device)
        return false;
    double start_s = clock_now_s();
    bool ok = inference_run(&request, &in->scores, err);
    double running_s = clock_now_s() - start_s;
    request.device->backend->close(request.device);
    watchdog_start(0);
    if (ok && in->scores.counts.samples > 1)
        log_info("%s examples in %.1fs: %.1f examples/s, %s tokens/s", format_count(in->scores.counts.samples).text,
                 running_s, (double)in->scores.counts.samples / running_s,
                 format_count(llround((double)in->scores.counts.tokens / running_s)).text);
    return ok;
}

bool inference_make_request(struct inference *in, const struct task *task, struct task_request *r, struct error *err)
{
    struct model_info model = in->model.info;
    if (task->adopt && !task->adopt(&in->model.info, &model.config.head, &in->adopted_settings, err))
        return error_context(err, "%s", in->model.path);
    model.task = task->adopt ? in->adopted_settings : model.task;
    if (!task_request_from(r, task, in->options, &model, in->tokenizer, err))
        return false;
    r->seq_len = choose_seq_len(in->options, &model, task);
    return job_check_length(r->seq_len, &model.config, in->model.path, 0, err);
}

bool inference_run_file(struct inference *in, enum purpose purpose, const char *path, struct error *err)
{
    const struct task *task = find_task(in, err);
    struct task_request request;
    if (!task || !inference_make_request(in, task, &request, err) || !take_texts(&request, in->options, err))
        return false;
    request.purpose = purpose;
    request.path = path;
    if (!task_read_on_all(&in->set, task, &request, in->world, err))
        return false;
    in->evaluator = task_evaluator(&in->set);
    struct evaluation_data data = {
        .evaluator = &in->evaluator, .rules.seq_len = request.seq_len, .max_samples = in->set.examples.count};
    return run(in, data, err);
}

bool inference_run_corpus(struct inference *in, const struct mixture *mixture, struct sample_rules rules,
                          struct error *err)
{
    return run(in, (struct evaluation_data){mixture, NULL, rules, option(in->options, OPT_EVAL_SAMPLES)->count}, err);
}
