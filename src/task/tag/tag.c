/* Token classification, such as named entity recognition (NER): the model tags each word at its first token. */
#include "base/log.h"
#include "io/utf8.h"
#include "task/tag/tag_file.h"
#include "task/tag/tag_labels.h"
#include "task/tag/tag_scheme.h"
#include "task/tag/tag_scores.h"
#include "task/tag/tag_windows.h"

#include <math.h>
#include <stdlib.h>

/* Each word that has tokens has one result. */
enum { BEST_LABEL, BEST_PROBABILITY, RESULT_FLOATS };

/* The tokenizer removes some words whole, such as a zero-width space. Those have no result. */
enum { NO_RESULT = -1 };

struct tagger {
    struct sentences sentences;
    struct vocab labels, types; /* the model's tags, and their types of entity */
    struct tag *meanings;       /* of the labels */
    int64_t *results;           /* for each word, the index of its result, or NO_RESULT */
};

/* Examples */

static void add_texts(struct task_set *s, const struct task_request *r)
{
    const struct sentences *all = &((const struct tagger *)s->own)->sentences;
    bool needs_space = tokenizer_needs_space_before_word(r->tokenizer);
    struct buffer spaced = {0};
    for (int64_t i = 0; i < all->word_count; i++) {
        struct text word = text_trim(sentences_word(all, i));
        spaced.length = 0;
        buffer_append(&spaced, " ", needs_space && word.bytes > 0);
        buffer_append(&spaced, word.data, word.bytes);
        text_queue_add(s->texts, (struct text){spaced.data, spaced.length}, NULL);
    }
    buffer_free(&spaced);
}

/* A resumed run may have been given another training file, but its head stays as it is. */
static bool check_known_tags(const struct tagger *own, const struct task_request *r, struct error *err)
{
    const struct vocab *tags = &own->sentences.tag_names;
    for (int32_t i = 0; i < tags->size; i++)
        if (vocab_find(&own->labels, vocab_token(tags, i)) == VOCAB_ABSENT)
            return error_set(err, "the run's model lacks the tag \"%.40s\": choose another --out",
                             vocab_token(tags, i).data) ||
                   sentences_error_at_tag(&own->sentences, request_name(r), i, err);
    return true;
}

static bool read_set(struct task_set *s, const struct task_request *r, struct error *err)
{
    struct tagger *own = s->own = memory_alloc(1, sizeof *own);
    own->sentences.content = r->purpose == FOR_PREDICTING ? CONTENT_WORDS : CONTENT_WORDS_AND_TAGS;
    if (r->purpose != FOR_PREDICTING && (r->table.separator != SEPARATOR_AUTO || r->table.header != CHOICE_AUTO))
        return error_set(
            err, "with the task tag, --separator and --header are only for raw text in predict: leave them out");
    bool is_new = r->head.outputs == 0;
    if (!tag_file_read(&own->sentences, r, err) ||
        (is_new && !tag_labels_choose(&own->sentences, r, &s->labels_fit_pretrained, err)))
        return false;
    if (is_new)
        tag_file_store_settings(&own->sentences, r);
    own->labels = tag_labels_load(s->settings);
    enum tag_scheme scheme = tag_scheme_of(&own->labels);
    own->meanings = tags_interpret(&own->labels, scheme, &own->types);
    if (r->purpose == FOR_TRAINING && !check_known_tags(own, r, err))
        return false;
    if (r->purpose == FOR_TRAINING)
        log_info("the model has %s tags: %s", format_count(own->labels.size).text, tag_scheme_describe(scheme));
    if (r->purpose == FOR_SCORING && !tags_check_gold(&own->sentences, request_name(r), &own->labels, err))
        return false;

    s->examples = examples_begin(r->tokenizer, r->token_types, false);
    s->examples.head = (struct head){HEAD_TAGS, own->labels.size};
    s->count = own->sentences.count;
    s->result_floats = RESULT_FLOATS;
    s->fingerprint = sentences_fingerprint(&own->sentences);
    add_texts(s, r);
    return true;
}

static int32_t gold_label(const struct tagger *own, int64_t word)
{
    const struct sentences *all = &own->sentences;
    int32_t label = all->tags ? vocab_find(&own->labels, vocab_token(&all->tag_names, all->tags[word])) : VOCAB_ABSENT;
    return label == VOCAB_ABSENT ? NO_LABEL : label;
}

/* The words were tokenized by different ranks, so their tokens are copied to `in_order`, where they are consecutive. */
static void add_sentence(struct task_set *s, const struct task_request *r, const struct sentence *x,
                         struct ids *in_order)
{
    struct tagger *own = s->own;
    struct tokenized_word *words = memory_alloc(x->words, sizeof *words);
    int64_t count = 0;
    for (int64_t i = x->first_word; i < x->first_word + x->words; i++) {
        struct token_range tokens = text_queue_take(s->texts, NULL);
        own->results[i] = tokens.length > 0 ? s->examples.tag_count + count : NO_RESULT;
        if (tokens.length > 0)
            words[count++] = (struct tokenized_word){in_order->count, gold_label(own, i)};
        for (int32_t k = 0; k < tokens.length; k++)
            ids_append(in_order, s->examples.tokens.items[tokens.start + k]);
    }
    tag_windows_add(&s->examples, words, count, in_order->count, r->seq_len);
    free(words);
}

static bool add_examples(struct task_set *s, const struct task_request *r, struct error *err)
{
    (void)err;
    struct tagger *own = s->own;
    own->results = memory_alloc(own->sentences.word_count, sizeof *own->results);
    struct ids in_order = {0};
    int64_t long_sentences = 0;
    for (int64_t i = 0; i < s->count; i++) {
        int64_t before = s->examples.count;
        add_sentence(s, r, &own->sentences.items[i], &in_order);
        long_sentences += s->examples.count - before > 1;
    }
    ids_free(&s->examples.tokens);
    s->examples.tokens = in_order;
    if (long_sentences > 0)
        log_info("%s: sentences that exceed --seq-len %s, and are read in overlapping windows: %s", request_name(r),
                 format_count(r->seq_len).text, format_count(long_sentences).text);
    if (s->examples.tag_count < own->sentences.word_count)
        log_info("%s: words that the tokenizer removes whole, so that the model does not see them: %s", request_name(r),
                 format_count(own->sentences.word_count - s->examples.tag_count).text);
    return true;
}

static void close_set(struct task_set *s)
{
    struct tagger *own = s->own;
    sentences_free(&own->sentences);
    vocab_free(&own->labels);
    vocab_free(&own->types);
    free(own->meanings);
    free(own->results);
    free(own);
}

/* Predictions */

static void postprocess(const void *set, int64_t example, const float *scores, float *result)
{
    const struct examples *e = &((const struct task_set *)set)->examples;
    for (int32_t word = 0; word < e->items[example].targets; word++) {
        int64_t best = 0;
        for (int64_t label = 1; label < e->head.outputs; label++)
            best = scores[label] > scores[best] ? label : best;
        result[BEST_LABEL] = (float)best;
        result[BEST_PROBABILITY] = (float)exp(scores[best] - task_log_sum_exp(scores, e->head.outputs));
        scores += e->head.outputs;
        result += RESULT_FLOATS;
    }
}

static int32_t find_label(const struct tagger *own, struct tag meaning)
{
    for (int32_t label = 0; label < own->labels.size; label++)
        if (own->meanings[label].role == meaning.role && own->meanings[label].type == meaning.type)
            return label;
    return NO_LABEL;
}

/*
 * Returns the label of a word that the model did not see, from those of the words on either side, which may be
 * NO_LABEL. The word neither breaks an entity nor makes one. Without an O, it has a neighbour's label.
 */
static int32_t label_between(const struct tagger *own, int32_t before, int32_t after)
{
    bool is_within =
        before != NO_LABEL && after != NO_LABEL && tag_continues(own->meanings[before], own->meanings[after]);
    int32_t label = is_within ? find_label(own, (struct tag){TAG_INSIDE, own->meanings[after].type}) : NO_LABEL;
    int32_t outside = vocab_find(&own->labels, text_of("O"));
    if (label == NO_LABEL)
        label = outside != VOCAB_ABSENT ? outside : find_label(own, (struct tag){TAG_OUTSIDE, VOCAB_ABSENT});
    return label != NO_LABEL ? label : before != NO_LABEL ? before : after != NO_LABEL ? after : 0;
}

/* Writes the label of each of the sentence's words. */
static void label_words(const struct tagger *own, const float *results, const struct sentence *x, int32_t *labels)
{
    const int64_t *indices = own->results + x->first_word;
    int32_t before = NO_LABEL;
    for (int64_t i = 0, unseen = 0; i <= x->words; i++) {
        if (i < x->words && indices[i] == NO_RESULT)
            continue;
        int32_t label = i < x->words ? (int32_t)results[indices[i] * RESULT_FLOATS + BEST_LABEL] : NO_LABEL;
        for (; unseen < i; unseen++)
            labels[unseen] = label_between(own, before, label);
        if (i < x->words)
            labels[unseen++] = before = label;
    }
}

static json_t *score(const struct task_set *s, const float *results)
{
    const struct tagger *own = s->own;
    const struct sentences *all = &own->sentences;
    int32_t *labels = memory_alloc(all->word_count, sizeof *labels);
    for (const struct sentence *x = all->items; x < all->items + all->count; x++)
        label_words(own, results, x, labels + x->first_word);
    json_t *scores = tags_score(all, &own->labels, labels);
    free(labels);
    return scores;
}

/* Returns the mean probability of the tags of the words [first, end) that the model saw. */
static float mean_probability(const struct tagger *own, const float *results, int64_t first, int64_t end)
{
    double sum = 0, seen = 0;
    for (int64_t word = first; word < end; word++) {
        sum += own->results[word] == NO_RESULT ? 0 : results[own->results[word] * RESULT_FLOATS + BEST_PROBABILITY];
        seen += own->results[word] != NO_RESULT;
    }
    return (float)(sum / fmax(seen, 1));
}

static json_t *list_entities(const struct tagger *own, const float *results, const struct sentence *x,
                             const int32_t *labels)
{
    const struct sentences *all = &own->sentences;
    json_t *entities = json_array();
    int64_t counted_bytes = x->start, characters = 0;
    for (struct entity e = {0}; entity_find_next(&e, labels, x->words, own->meanings);) {
        int64_t first = x->first_word + e.first, end = x->first_word + e.end, start = all->words[first].start;
        struct text text = {all->text.data + start, all->words[end - 1].end - start};
        characters += utf8_count((struct text){all->text.data + counted_bytes, start - counted_bytes});
        counted_bytes = start;
        json_array_append_new(entities,
                              json_pack("{ss sI sI ss% so}", "label", vocab_token(&own->types, e.type).data, "start",
                                        (json_int_t)characters, "end", (json_int_t)characters + utf8_count(text),
                                        "text", text.data, (size_t)text.bytes, "probability",
                                        task_real(mean_probability(own, results, first, end))));
    }
    return entities;
}

static json_t *predict(const struct task_set *s, const float *results, int64_t item)
{
    const struct tagger *own = s->own;
    const struct sentence *x = &own->sentences.items[item];
    int32_t *labels = memory_alloc(x->words, sizeof *labels);
    label_words(own, results, x, labels);
    json_t *words = json_array(), *tags = json_array();
    for (int64_t i = 0; i < x->words; i++) {
        struct text word = sentences_word(&own->sentences, x->first_word + i);
        json_array_append_new(words, json_stringn(word.data, (size_t)word.bytes));
        json_array_append_new(tags, json_string(vocab_token(&own->labels, labels[i]).data));
    }
    json_t *line = json_pack("{so so so so}", "id", x->id ? json_incref(x->id) : json_integer(item), "words", words,
                             "tags", tags, "entities", list_entities(own, results, x, labels));
    free(labels);
    return line;
}

/* The rate and the epochs are those of transformers' example for NER. No work goes to padding, so length is cheap. */
static const struct task_option options[] = {
    {"seq-len", "512"},         {"epochs", "3"},       {"lr", "5e-5"},     {"batch", "32"},
    {"text-field", NULL},       {"label-field", NULL}, {"id-field", NULL}, {"tag-names", NULL},
    {"prediction-field", NULL}, {"separator", NULL},   {"header", NULL},   {0},
};

const struct task tag_task = {
    .name = "tag",
    .options = options,
    .read = read_set,
    .add_examples = add_examples,
    .close = close_set,
    .postprocess = postprocess,
    .score = score,
    .predict = predict,
    .score_file = tags_score_file,
};
