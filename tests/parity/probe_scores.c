/* What a task's model is fed for each example of a file, and the scores that it gives. */
#include "cpu/cpu.h"
#include "parity/probe.h"
#include "task/task.h"
#include "train/evaluate.h"

#include <stdlib.h>

static void print_example(const void *examples, int64_t index, const float *scores, float *result)
{
    const struct examples *e = examples;
    int32_t length = example_length(e, &e->items[index]), *ids = memory_alloc(2 * (int64_t)length, sizeof *ids);
    example_write(e, index, ids, ids + length, NULL);
    json_t *list = json_array();
    for (int64_t i = 0; i < rows_in_set(head_rows(e->head), (struct sizes){1, .tokens = length}) * e->head.outputs; i++)
        json_array_append_new(list, json_real(scores[i]));
    print_line(json_pack("{sI so so so}", "example", (json_int_t)index, "ids", json_list(ids, length), "types",
                         json_list(ids + length, length), "scores", list));
    *result = 0;
    free(ids);
}

static bool run_set(const struct pretrained_model *source, struct examples *e, int64_t seq_len,
                    const struct world *world, struct error *err)
{
    struct evaluator evaluator = {e, 1, e, .postprocess = print_example};
    struct job job = {world,
                      cpu_backend()->open(&(struct device_request){world, PRECISION_FP32, 1}, err),
                      .resume_point.source = *source,
                      .evaluator = &evaluator,
                      .only_evaluates = true,
                      .stage_count = 1,
                      .eval_samples = e->count};
    job.stages[0] = (struct stage){.rules = {seq_len, .examples = e, .levels = model_levels(&source->record.model)},
                                   .batch = 7,
                                   .micro_batch = 2,
                                   .last_step = 1};
    evaluator_open(&evaluator);
    struct scores scores;
    bool ok = evaluate_model(&job, &source->record.model, &scores, err);
    evaluator_close(&evaluator);
    job.device->backend->close(job.device);
    return ok;
}

bool print_scores(const char *model, const char *path, int64_t seq_len, struct error *err)
{
    struct world world = world_alone();
    struct pretrained_model source;
    const struct record *r = &source.record;
    struct tokenizer *t = pretrained_open(&source, model, &world, err)
                              ? tokenizer_parse(r->tokenizer_json, (struct casing){0}, err)
                              : NULL;
    struct task_request request = {FOR_PREDICTING,      path,
                                   .tokenizer = t,      .token_types = model_input_types(&r->model),
                                   .seq_len = seq_len,  .stride = seq_len,
                                   .longest_answer = 1, .head = r->model.head,
                                   .settings = r->task};
    struct task_set set = {0};
    bool ok = t && task_read(&set, r->model.head.kind == HEAD_SPANS ? &squad_task : &classify_task, &request, err) &&
              run_set(&source, &set.examples, seq_len, &world, err);
    task_close(&set);
    tokenizer_free(t);
    pretrained_close(&source);
    return ok;
}
