#include "task/sets.h"

#include <stdlib.h>

struct task_request request_for(const char *path, const char *tokenizer)
{
    static struct tokenizer *t;
    static json_t *settings;
    struct error err;
    tokenizer_free(t);
    json_decref(settings);
    t = tokenizer_load(tokenizer ? tokenizer : source_path("data/sample/vocab.txt"), (struct casing){0}, &err);
    assert_ok(t, &err);
    settings = json_object();
    return (struct task_request){FOR_TRAINING,   path,          .tokenizer = t,           .token_types = 2,
                                 .seq_len = 384, .stride = 128, .max_answer_length = 384, .settings = settings};
}

float *oracle_results(const struct task_set *s)
{
    const struct examples *e = &s->examples;
    struct evaluator evaluator = {e, .result_floats = s->result_floats};
    evaluator_open(&evaluator);
    for (int64_t i = 0; i < e->count; i++) {
        float *scores = memory_alloc(example_length(e, &e->items[i]) * e->head.outputs, sizeof *scores);
        example_write_targets(e, i, scores);
        s->task->postprocess(s, i, scores, evaluator_result(&evaluator, i));
        free(scores);
    }
    free(evaluator.best_results);
    return evaluator.results;
}

double score_in(const json_t *scores, const char *name)
{
    ck_assert_msg(json_is_number(json_object_get(scores, name)), "there is no score %s", name);
    return json_number_value(json_object_get(scores, name));
}
