#include "task/tag/tag_labels.h"

#include "task/tag/tag_scheme.h"

#include <stdlib.h>

struct vocab tag_labels_load(const json_t *settings)
{
    const json_t *names = json_object_get(settings, "labels");
    struct vocab labels = {0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        vocab_append(&labels, text_of(name ? name : ""));
    }
    vocab_index(&labels, labels.size);
    return labels;
}

static bool has_all(const json_t *settings, const struct vocab *tags)
{
    struct vocab labels = tag_labels_load(settings);
    bool found = true;
    for (int32_t i = 0; found && i < tags->size; i++)
        found = vocab_find(&labels, vocab_token(tags, i)) != VOCAB_ABSENT;
    vocab_free(&labels);
    return found;
}

struct sorted_tag {
    const char *type, *name;
};

static int by_type_and_name(const void *first, const void *second)
{
    const struct sorted_tag *a = first, *b = second;
    return strcmp(a->type, b->type) != 0 ? strcmp(a->type, b->type) : strcmp(a->name, b->name);
}

/* The order is the usual one, such as O, B-LOC, I-LOC, B-PER, I-PER. It does not depend on that of the sentences. */
static json_t *sorted_names(const struct vocab *names)
{
    struct vocab types = {0};
    struct tag *meanings = tags_interpret(names, tag_scheme_of(names), &types);
    struct sorted_tag *tags = memory_alloc(names->size, sizeof *tags);
    for (int32_t i = 0; i < names->size; i++)
        tags[i] = (struct sorted_tag){meanings[i].role == TAG_OUTSIDE ? "" : vocab_token(&types, meanings[i].type).data,
                                      vocab_token(names, i).data};
    qsort(tags, (size_t)names->size, sizeof *tags, by_type_and_name);
    json_t *sorted = json_array();
    for (int32_t i = 0; i < names->size; i++)
        json_array_append_new(sorted, json_string(tags[i].name));
    free(tags);
    free(meanings);
    vocab_free(&types);
    return sorted;
}

bool tag_labels_choose(const struct sentences *train, const struct task_request *r, bool *fit_pretrained,
                       struct error *err)
{
    /* Real tag sets, such as those of morphology, have up to a few thousand tags. */
    enum { MAX_TAGS = 10000 };
    const struct vocab *tags = &train->tag_names;
    if (tags->size == 1)
        return error_set(err,
                         "%s has the tag \"%.40s\" on every word, so there is nothing to learn: check --label-field",
                         request_name(r), vocab_token(tags, 0).data);
    if (tags->size > MAX_TAGS)
        return error_set(err, "%s has over %d different tags, which are probably words: check --label-field",
                         request_name(r), MAX_TAGS);
    *fit_pretrained = has_all(r->pretrained_settings, tags);
    json_object_set_new(r->settings, "labels",
                        *fit_pretrained      ? json_deep_copy(json_object_get(r->pretrained_settings, "labels"))
                        : train->class_names ? json_deep_copy(train->class_names)
                                             : sorted_names(tags));
    return true;
}
