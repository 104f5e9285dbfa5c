/* What a task's model is fed for each example of a file, and the scores that it gives. */
#include "cpu/cpu.h"
#include "parity/probe.h"
#include "task/tasks.h"
#include "train/inference.h"

#include <stdlib.h>

static void print_example(const void *examples, int64_t index, const float *scores, float *result)
{
    const struct examples *e = examples;
    int32_t length = example_length(e, &e->items[index]), *ids = memory_alloc(3 * (int64_t)length, sizeof *ids);
    example_write(e, index, ids, ids + length, ids + 2 * (int64_t)length);
    json_t *list = json_array();
    for (int64_t i = 0; i < example_head_rows(e, &e->items[index]) * e->head.outputs; i++)
        json_array_append_new(list, json_real(scores[i]));
    print_line(json_pack("{sI so so so so}", "example", (json_int_t)index, "ids", json_list(ids, length), "types",
                         json_list(ids + length, length), "positions",
                         json_list(ids + 2 * (int64_t)length, e->items[index].targets), "scores", list));
    *result = 0;
    free(ids);
}

static bool run_set(const struct pretrained_model *source, struct examples *e, int64_t seq_len,
                    const struct world *world, struct error *err)
{
    struct evaluator evaluator = {e, 1, e, .postprocess = print_example};
    struct inference_request request = {
        .world = world,
        .device = cpu_backend()->open(&(struct device_request){world, PRECISION_FP32, 1}, err),
        .model = source,
        .data = {.evaluator = &evaluator, .rules.seq_len = seq_len, .max_samples = e->count},
        .batch = 7,
        .micro_batch = 2,
    };
    evaluator_open(&evaluator);
    struct scores scores;
    bool ok = inference_run(&request, &scores, err);
    evaluator_close(&evaluator);
    request.device->backend->close(request.device);
    return ok;
}

bool print_scores(const char *model, const char *path, int64_t seq_len, struct error *err)
{
    struct world world = world_alone();
    struct pretrained_model source;
    const struct model_info *info = &source.info;
    struct tokenizer *t = pretrained_open(&source, model, &world, err)
                              ? tokenizer_parse(info->tokenizer_json, (struct casing){0}, err)
                              : NULL;
    struct task_request request = {FOR_PREDICTING,         path,
                                   .tokenizer = t,         .token_types = model_input_types(&info->config),
                                   .seq_len = seq_len,     .stride = seq_len,
                                   .max_answer_length = 1, .head = info->config.head,
                                   .settings = info->task};
    struct task_set set = {0};
    bool ok = t && task_read(&set, task_find(model_task_name(info)), &request, err) &&
              run_set(&source, &set.examples, seq_len, &world, err);
    task_close(&set);
    tokenizer_free(t);
    pretrained_close(&source);
    return ok;
}
