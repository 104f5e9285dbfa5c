#include "model/head_config.h"

#include "io/text.h"

#include <stdio.h>

#define TASK_KEY "bertmill_task"
#define VECTORS_KEY "bertmill_vectors" /* only in a checkpoint. An export has the files of sentence-transformers */
#define POOLING_KEY "classifier_pooling"
#define FOR_SPANS "ForQuestionAnswering"
#define FOR_CLASSES "ForSequenceClassification"
#define FOR_TAGS "ForTokenClassification"

static const char *const problem_types[] = {
    [HEAD_SINGLE_LABEL] = "single_label_classification",
    [HEAD_MULTI_LABEL] = "multi_label_classification",
    [HEAD_REGRESSION] = "regression",
};

static bool parse_dropout_rate(const struct model_config *c, const json_t *json, struct dropout_key key, double *rate,
                               struct error *err)
{
    const json_t *value = key.name ? json_object_get(json, key.name) : NULL;
    *rate = json_is_number(value)                     ? json_number_value(value)
            : key.fallback < 0 || json_is_null(value) ? c->hidden_dropout
                                                      : key.fallback;
    return ((!value || json_is_null(value) || json_is_number(value)) && *rate >= 0 && *rate < 1) ||
           error_set(err, "\"%s\" must be a number from 0 and below 1", key.name);
}

static int64_t count_labels(const json_t *json)
{
    const json_t *names = json_object_get(json, "id2label"), *count = json_object_get(json, "num_labels");
    return names ? (int64_t)json_object_size(names) : count ? json_integer_value(count) : 2;
}

static bool parse_outputs(struct head *h, enum head_kind kind, const json_t *json, struct error *err)
{
    *h = (struct head){kind, count_labels(json)};
    return (h->outputs >= 1 && h->outputs <= MAX_HEAD_OUTPUTS) ||
           error_set(err, "\"id2label\" or \"num_labels\" must give from 1 to %d labels", MAX_HEAD_OUTPUTS);
}

static bool parse_classes(struct head *h, const json_t *json, struct error *err)
{
    const char *type = json_string_value(json_object_get(json, "problem_type"));
    if (!parse_outputs(h, HEAD_NONE, json, err))
        return false;
    if (!type)
        type = problem_types[h->outputs == 1 ? HEAD_REGRESSION : HEAD_SINGLE_LABEL];
    for (h->kind = HEAD_SINGLE_LABEL; h->kind <= HEAD_REGRESSION; h->kind++)
        if (strcmp(type, problem_types[h->kind]) == 0)
            return true;
    return error_set(err, "\"problem_type\" is \"%.40s\", which bertmill does not know", type);
}

static bool parse_pooling(struct model_config *c, const json_t *json, struct error *err)
{
    const json_t *value = family_of(c)->may_pool_mean ? json_object_get(json, POOLING_KEY) : NULL;
    const char *name = !value ? "cls" : json_is_string(value) ? json_string_value(value) : "";
    c->pools_mean = strcmp(name, "mean") == 0;
    return c->pools_mean || strcmp(name, "cls") == 0 ||
           error_set(err, "\"" POOLING_KEY "\" must be \"cls\" or \"mean\"");
}

bool head_config_parse(struct model_config *c, const json_t *json, struct error *err)
{
    const char *name = json_string_value(json_array_get(json_object_get(json, "architectures"), 0));
    struct text architecture = text_of(name ? name : "");
    if (text_ends_with(architecture, FOR_SPANS))
        c->head = (struct head){HEAD_SPANS, SPAN_OUTPUTS};
    const char *vectors = json_string_value(json_object_get(json, VECTORS_KEY));
    if (vectors)
        c->head = (struct head){strcmp(vectors, "mean") == 0 ? HEAD_MEAN_VECTOR : HEAD_FIRST_VECTOR, c->hidden};
    return (!text_ends_with(architecture, FOR_CLASSES) || parse_classes(&c->head, json, err)) &&
           (!text_ends_with(architecture, FOR_TAGS) || parse_outputs(&c->head, HEAD_TAGS, json, err)) &&
           parse_pooling(c, json, err) &&
           parse_dropout_rate(c, json, family_of(c)->class_head.dropout, &c->class_dropout, err) &&
           parse_dropout_rate(c, json, family_of(c)->span_dropout, &c->span_dropout, err);
}

void head_config_write(const struct model_config *c, json_t *json)
{
    const struct family *f = family_of(c);
    if (f->may_pool_mean)
        json_object_set_new(json, POOLING_KEY, json_string(c->pools_mean ? "mean" : "cls"));
    if (head_gives_vectors(c->head))
        json_object_set_new(json, VECTORS_KEY, json_string(c->head.kind == HEAD_MEAN_VECTOR ? "mean" : "cls"));
    if (!head_is_of_a_task(c->head) || head_gives_vectors(c->head))
        return;
    bool has_spans = c->head.kind == HEAD_SPANS, has_tags = c->head.kind == HEAD_TAGS;
    int stem = (int)(strlen(f->architectures.base) - strlen("Model"));
    json_object_set_new(json, "architectures",
                        json_pack("[s#+]", f->architectures.base, stem,
                                  has_spans  ? FOR_SPANS
                                  : has_tags ? FOR_TAGS
                                             : FOR_CLASSES));
    const char *dropout_key = has_spans ? f->span_dropout.name : f->class_head.dropout.name;
    if (dropout_key)
        json_object_set_new(json, dropout_key, json_real(has_spans ? c->span_dropout : c->class_dropout));
    if (has_spans)
        return;
    if (!has_tags)
        json_object_set_new(json, "problem_type", json_string(problem_types[c->head.kind]));
    json_object_set_new(json, "num_labels", json_integer(c->head.outputs));
}

struct label_key {
    char text[32];
};

static struct label_key label_key(const char *prefix, size_t label)
{
    struct label_key key;
    snprintf(key.text, sizeof key.text, "%s%zu", prefix, label);
    return key;
}

static bool parse_labels(json_t *task, struct head head, const json_t *names, struct error *err)
{
    json_t *labels = json_array(), *seen = json_object();
    json_object_set_new(task, "labels", labels);
    bool ok = true;
    for (size_t i = 0; ok && i < (size_t)head.outputs; i++) {
        struct label_key fallback = label_key("LABEL_", i);
        const char *name = names ? json_string_value(json_object_get(names, label_key("", i).text)) : fallback.text;
        ok = (name && !json_object_get(seen, name)) ||
             error_set(err, "\"id2label\" must give label %zu a name of its own", i);
        json_array_append_new(labels, json_string(name));
        json_object_set_new(seen, name, json_true());
    }
    json_decref(seen);
    return ok;
}

static const char *usual_task(struct head head)
{
    return head.kind == HEAD_SPANS ? "squad" : head.kind == HEAD_TAGS ? "tag" : "classify";
}

/* transformers keeps bertmill's key even after it has replaced the head, so the stored task may be stale. */
static bool fits_head(const json_t *task, struct head head)
{
    const char *name = json_string_value(json_object_get(task, "name"));
    if (name && strcmp(name, "record") == 0)
        return head.kind == HEAD_SINGLE_LABEL && head.outputs == 2;
    return name && strcmp(name, usual_task(head)) == 0;
}

json_t *head_config_parse_task(struct head head, const json_t *json, struct error *err)
{
    const json_t *ours = json_object_get(json, TASK_KEY);
    json_t *task = fits_head(ours, head) ? json_deep_copy(ours) : json_pack("{ss}", "name", usual_task(head));
    if (head.kind == HEAD_SPANS || parse_labels(task, head, json_object_get(json, "id2label"), err))
        return task;
    json_decref(task);
    return NULL;
}

void head_config_write_task(json_t *task, json_t *json)
{
    json_t *ours = json_copy(task), *labels = json_object_get(task, "labels");
    json_object_del(ours, "labels");
    json_object_set_new(json, TASK_KEY, ours);
    if (!labels)
        return;
    json_t *names = json_object(), *numbers = json_object();
    for (size_t i = 0; i < json_array_size(labels); i++) {
        json_object_set(names, label_key("", i).text, json_array_get(labels, i));
        json_object_set_new(numbers, json_string_value(json_array_get(labels, i)), json_integer((json_int_t)i));
    }
    json_object_set_new(json, "id2label", names);
    json_object_set_new(json, "label2id", numbers);
}
