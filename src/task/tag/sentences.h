/* Sentences that are split into words, each of which may have a tag. */
#pragma once

#include "tokenizer/vocab.h"

#include <jansson.h>

/* What a file must hold. */
enum sentence_content {
    CONTENT_WORDS_AND_TAGS,
    CONTENT_WORDS, /* any tags are ignored, and raw text is split into words */
    CONTENT_TAGS,  /* predictions, which may leave the words out */
};

struct sentence {
    int64_t first_word, words;
    int64_t start; /* of its text in sentences.text. That is the raw text, or the words joined by single spaces */
    json_t *id;    /* owned; NULL if the file gives none */
};

/* Starts as {.content = ...}. */
struct sentences {
    enum sentence_content content;
    struct buffer text;
    struct sentence *items;
    int64_t count, capacity;

    struct byte_span *words; /* in `text` */
    int32_t *tags;           /* for each word, an index into `tag_names`; unused with CONTENT_WORDS */
    int64_t word_count, word_capacity, tag_capacity;

    struct vocab tag_names;
    struct tag_place {
        int64_t line, sentence; /* the line is 0 in a file that has none */
    } * tag_places;             /* where each of the names first occurs */
    int64_t place_capacity;
    json_t *class_names; /* owned: the names that the file gives to the tags 0, 1 and so on, or NULL */

    /* What the reader found. */
    struct buffer layout; /* the format and the columns, for the log */
    int64_t columns;      /* of a CoNLL file, and otherwise 0 */
    int64_t tag_column;   /* of a CoNLL file */
    bool lacks_words;
};

void sentences_free(struct sentences *s);

/* Begins a sentence, and takes over `id`, which may be NULL. */
void sentences_begin(struct sentences *s, json_t *id);

/* Adds a word to the last sentence. `line` is for messages. */
void sentences_add_word(struct sentences *s, struct text word, struct text tag, int64_t line);

/*
 * Adds raw text as a sentence, and takes over `id`. As in BERT, white space separates the words, and each punctuation
 * mark and each Han character is a word of its own.
 */
void sentences_add_text(struct sentences *s, struct text text, json_t *id);

static inline struct text sentences_word(const struct sentences *s, int64_t word)
{
    return (struct text){s->text.data + s->words[word].start, s->words[word].end - s->words[word].start};
}

/* Prefixes the error with the file's name and the place where a tag first occurs. Returns false. */
bool sentences_error_at_tag(const struct sentences *s, const char *file, int32_t tag, struct error *err);

/* Returns a hash of the words and the tags. */
uint64_t sentences_fingerprint(const struct sentences *s);
