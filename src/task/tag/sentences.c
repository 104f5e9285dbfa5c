#include "task/tag/sentences.h"

#include "tokenizer/unicode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

void sentences_free(struct sentences *s)
{
    for (int64_t i = 0; i < s->count; i++)
        json_decref(s->items[i].id);
    buffer_free(&s->text);
    buffer_free(&s->layout);
    free(s->items);
    free(s->words);
    free(s->tags);
    free(s->tag_places);
    vocab_free(&s->tag_names);
    json_decref(s->class_names);
    *s = (struct sentences){0};
}

void sentences_begin(struct sentences *s, json_t *id)
{
    buffer_append(&s->text, "", 0);
    s->items = memory_reserve(s->items, &s->capacity, s->count + 1, sizeof *s->items);
    s->items[s->count++] = (struct sentence){s->word_count, 0, s->text.length, id};
}

static void add_span(struct sentences *s, int64_t start, int64_t end)
{
    s->words = memory_reserve(s->words, &s->word_capacity, s->word_count + 1, sizeof *s->words);
    s->words[s->word_count++] = (struct byte_span){start, end};
    s->items[s->count - 1].words++;
}

void sentences_add_word(struct sentences *s, struct text word, struct text tag, int64_t line)
{
    buffer_append(&s->text, " ", s->items[s->count - 1].words > 0);
    buffer_append(&s->text, word.data, word.bytes);
    add_span(s, s->text.length - word.bytes, s->text.length);
    if (s->content == CONTENT_WORDS)
        return;
    int32_t known = s->tag_names.size, index = vocab_intern(&s->tag_names, tag);
    s->tags = memory_reserve(s->tags, &s->tag_capacity, s->word_count, sizeof index);
    s->tags[s->word_count - 1] = index;
    if (index < known)
        return;
    s->tag_places = memory_reserve(s->tag_places, &s->place_capacity, index + 1, sizeof *s->tag_places);
    s->tag_places[index] = (struct tag_place){line, s->count - 1};
}

void sentences_add_text(struct sentences *s, struct text text, json_t *id)
{
    sentences_begin(s, id);
    buffer_append(&s->text, text.data, text.bytes);
    bool is_in_word = false;
    for (const char *end = s->text.data + s->text.length, *at = end - text.bytes; at < end;) {
        int64_t start = at - s->text.data;
        int32_t code = unicode_next(&at, end);
        bool is_space = unicode_is_space(code), is_alone = unicode_is_punctuation(code) || unicode_is_ideograph(code);
        if (is_in_word && !is_space && !is_alone)
            s->words[s->word_count - 1].end = at - s->text.data;
        else if (!is_space)
            add_span(s, start, at - s->text.data);
        is_in_word = !is_space && !is_alone;
    }
}

bool sentences_error_at_tag(const struct sentences *s, const char *file, int32_t tag, struct error *err)
{
    struct tag_place place = s->tag_places[tag];
    return error_context(err, "%s, %s %" PRId64, file, place.line ? "line" : "sentence",
                         place.line ? place.line : place.sentence + 1);
}

uint64_t sentences_fingerprint(const struct sentences *s)
{
    uint64_t hash = 0;
    for (const struct sentence *x = s->items; x < s->items + s->count; x++) {
        hash = XXH3_64bits_withSeed(&x->words, sizeof x->words, hash);
        for (int64_t i = x->first_word; i < x->first_word + x->words; i++) {
            struct text word = sentences_word(s, i),
                        tag = s->tags ? vocab_token(&s->tag_names, s->tags[i]) : text_of("");
            hash = XXH3_64bits_withSeed(word.data, (size_t)word.bytes, hash);
            hash = XXH3_64bits_withSeed(tag.data, (size_t)tag.bytes, hash);
        }
    }
    return hash;
}
