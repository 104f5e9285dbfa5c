#include "task/tag/tag_scores.h"

#include "base/log.h"
#include "task/confusion.h"
#include "task/tag/tag_file.h"
#include "task/tag/tag_scheme.h"

#include <inttypes.h>
#include <stdlib.h>

/* The meanings of the gold tags and of the predicted ones, over one list of types. */
struct meanings {
    struct vocab types;
    struct tag *gold, *predicted;
    int32_t predicted_types; /* the types that can be predicted come first */
    bool are_of_words;       /* there are no entities: each word is scored by itself */
};

/* A few sentences of plain entity tags may happen to have no O, so one side's O counts for both. */
static struct meanings meanings_of(const struct vocab *gold, const struct vocab *predicted)
{
    enum tag_scheme schemes[] = {tag_scheme_of(gold), tag_scheme_of(predicted)};
    struct meanings m = {.are_of_words = schemes[0] == SCHEME_WORDS && schemes[1] == SCHEME_WORDS};
    for (int i = 0; i < COUNT_OF(schemes); i++)
        schemes[i] = schemes[i] == SCHEME_WORDS && !m.are_of_words ? SCHEME_RUNS : schemes[i];
    m.predicted = tags_interpret(predicted, schemes[1], &m.types);
    m.predicted_types = m.types.size;
    m.gold = tags_interpret(gold, schemes[0], &m.types);
    return m;
}

static void meanings_free(struct meanings *m)
{
    vocab_free(&m->types);
    free(m->gold);
    free(m->predicted);
}

/* Adds one sentence's entities to counts[type]. An entity is a hit only if its type and both its ends are right. */
static void count_entities(const struct meanings *m, const int32_t *gold, const int32_t *predicted, int64_t words,
                           struct confusion *counts)
{
    struct entity actual = {0};
    for (struct entity e = {0}; entity_find_next(&e, gold, words, m->gold);)
        counts[e.type].actual++;
    bool has_actual = entity_find_next(&actual, gold, words, m->gold);
    for (struct entity e = {0}; entity_find_next(&e, predicted, words, m->predicted);) {
        while (has_actual && actual.first < e.first)
            has_actual = entity_find_next(&actual, gold, words, m->gold);
        counts[e.type].predicted++;
        counts[e.type].hits += has_actual && actual.first == e.first && actual.end == e.end && actual.type == e.type;
    }
}

static void add_entity_scores(json_t *scores, const struct meanings *m, const struct confusion *counts)
{
    json_t *per_label = json_object();
    struct confusion all = {0};
    double f1_sum = 0;
    for (int32_t type = 0; type < m->types.size; type++) {
        struct confusion c = counts[type];
        if (c.predicted + c.actual == 0)
            continue;
        all = confusion_sum(all, c);
        f1_sum += confusion_f1(c);
        json_object_set_new(per_label, vocab_token(&m->types, type).data,
                            json_pack("{sf sf sf sI}", "f1", confusion_f1(c), "precision", percent(c.hits, c.predicted),
                                      "recall", percent(c.hits, c.actual), "entities", (json_int_t)c.actual));
    }
    double f1_macro = f1_sum / (double)max64(1, (int64_t)json_object_size(per_label));
    json_object_update_new(scores, json_pack("{sf sf sf sf}", "f1", confusion_f1(all), "precision",
                                             percent(all.hits, all.predicted), "recall", percent(all.hits, all.actual),
                                             "f1_macro", f1_macro));
    json_object_update_new(
        scores, json_pack("{sf so sI}", "accuracy", 0.0, "per_label", per_label, "entities", (json_int_t)all.actual));
}

json_t *tags_score(const struct sentences *gold, const struct vocab *names, const int32_t *predicted)
{
    struct meanings m = meanings_of(&gold->tag_names, names);
    struct confusion *counts = memory_alloc(m.types.size, sizeof *counts);
    for (const struct sentence *x = gold->items; x < gold->items + gold->count; x++)
        count_entities(&m, gold->tags + x->first_word, predicted + x->first_word, x->words, counts);
    json_t *scores = json_pack("{sf}", m.are_of_words ? "accuracy" : "f1", 0.0);
    add_entity_scores(scores, &m, counts);

    double right = 0;
    bool is_constant = gold->tag_names.size > 1;
    for (int64_t i = 0; i < gold->word_count; i++) {
        right += text_equals(vocab_token(&gold->tag_names, gold->tags[i]), vocab_token(names, predicted[i]));
        is_constant &= predicted[i] == predicted[0];
    }
    json_object_update_new(scores, json_pack("{sf sI sI sb}", "accuracy", percent(right, (double)gold->word_count),
                                             "sentences", (json_int_t)gold->count, "words",
                                             (json_int_t)gold->word_count, "is_constant", is_constant));
    free(counts);
    meanings_free(&m);
    return scores;
}

static char *list_types(const struct vocab *types, int32_t first, int32_t end)
{
    enum { MAX_LISTED = 10 };
    struct buffer list = {0};
    for (int32_t i = first; i < min64(end, first + MAX_LISTED); i++)
        buffer_printf(&list, "%s%.40s", i > first ? ", " : "", vocab_token(types, i).data);
    buffer_printf(&list, "%s", end > first + MAX_LISTED ? " and more" : "");
    return list.data;
}

bool tags_check_gold(const struct sentences *gold, const char *file, const struct vocab *names, struct error *err)
{
    struct meanings m = meanings_of(&gold->tag_names, names);
    int32_t known_tags = 0, entity_tags = 0;
    for (int32_t i = 0; i < gold->tag_names.size; i++) {
        known_tags += vocab_find(names, vocab_token(&gold->tag_names, i)) != VOCAB_ABSENT;
        entity_tags += m.gold[i].role != TAG_OUTSIDE;
    }
    char *unknown = list_types(&m.types, m.predicted_types, m.types.size),
         *known = list_types(&m.types, 0, m.predicted_types);
    if (known_tags == 0)
        error_format(err, STATUS_BAD_INPUT, "%s has none of the model's tags, which are for %s: check --label-field",
                     file, known);
    else if (m.types.size > m.predicted_types)
        log_warning("%s has labels that the model lacks, and so always gets wrong: %s. The model has %s", file, unknown,
                    known);
    else if (entity_tags == 0)
        log_warning("%s has no entities, so its F1 is 0 whatever the model predicts", file);
    else if (known_tags < gold->tag_names.size)
        log_warning(
            "%s has tags that the model lacks. Its entities are still scored rightly, but accuracy counts those "
            "words as wrong, and the loss leaves them out",
            file);
    free(unknown);
    free(known);
    meanings_free(&m);
    return known_tags > 0;
}

/* Files of predictions */

static bool check_alignment(const struct sentences *gold, const struct sentences *predicted, struct error *err)
{
    for (int64_t i = 0; i < min64(gold->count, predicted->count); i++)
        if (gold->items[i].words != predicted->items[i].words)
            return error_set(err, "sentence %" PRId64 " has %" PRId64 " tags for %" PRId64 " words", i + 1,
                             predicted->items[i].words, gold->items[i].words);
    return gold->count == predicted->count ||
           error_set(err, "it has %" PRId64 " sentences, and not %" PRId64, predicted->count, gold->count);
}

/* Another system may have changed some words, such as by lower-casing them or by writing a placeholder for numbers. */
static bool check_words(const struct sentences *gold, const struct sentences *predicted, const char *path,
                        struct error *err)
{
    int64_t changed = 0;
    for (int64_t i = 0; !predicted->lacks_words && i < gold->word_count; i++)
        changed += !text_equals(sentences_word(gold, i), sentences_word(predicted, i));
    if (2 * changed > gold->word_count)
        return error_set(err, "most of its words are different");
    if (changed > 0)
        log_warning("%s has other words than --data in %s places, and is scored by position", path,
                    format_count(changed).text);
    return true;
}

/* The predictions may stand in the place of the gold tags, or beside them. */
static bool check_column(const struct sentences *gold, const struct sentences *predicted, const struct task_request *r,
                         const char *path, struct error *err)
{
    return r->prediction_field || !r->table.label_fields || gold->columns == 0 || gold->columns != predicted->columns ||
           gold->tag_column == predicted->tag_column ||
           error_set(err,
                     "%s may have the predicted tags in column %" PRId64 " or %" PRId64 ": give --prediction-field",
                     path, gold->tag_column + 1, predicted->tag_column + 1);
}

static void warn_unless_types_meet(const struct sentences *gold, const struct sentences *predicted, const char *path)
{
    struct meanings m = meanings_of(&gold->tag_names, &predicted->tag_names);
    bool meet = m.predicted_types == 0;
    for (int32_t i = 0; i < gold->tag_names.size; i++)
        meet |= m.gold[i].role != TAG_OUTSIDE && m.gold[i].type < m.predicted_types;
    char *types = meet ? NULL : list_types(&m.types, 0, m.predicted_types);
    if (types)
        log_warning("%s has none of the labels of --data, but only %s", path, types);
    free(types);
    meanings_free(&m);
}

json_t *tags_score_file(const struct task_request *r, const char *predictions, struct error *err)
{
    struct sentences gold = {.content = CONTENT_WORDS_AND_TAGS}, predicted = {.content = CONTENT_TAGS};
    bool ok = tag_file_read(&gold, r, err);
    json_t *settings = json_pack("{sO*}", "tag_names", gold.class_names);
    struct task_request other = {FOR_SCORING, predictions, .table.label_fields = r->prediction_field,
                                 .tag_names = r->tag_names, .settings = settings};
    ok = ok && tag_file_read(&predicted, &other, err) && check_column(&gold, &predicted, r, predictions, err) &&
         ((check_alignment(&gold, &predicted, err) && check_words(&gold, &predicted, predictions, err)) ||
          error_context(err, "%s does not match %s", predictions, request_name(r)));
    if (ok)
        warn_unless_types_meet(&gold, &predicted, predictions);
    json_t *scores = ok ? tags_score(&gold, &predicted.tag_names, predicted.tags) : NULL;
    json_decref(settings);
    sentences_free(&predicted);
    sentences_free(&gold);
    return scores;
}
