/*
 * Runs a text through the pipeline. The added tokens that are not normalized are found first. The text between them is
 * normalized, and the other added tokens are found in the result. The rest is split into words, and those into pieces.
 */
#include "tokenizer/pipeline.h"

#include "base/integer.h"
#include "tokenizer/bert_words.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/word_cache.h"
#include "tokenizer/wordpiece.h"

#include <stdlib.h>

struct text_encoder {
    uint64_t serial; /* of the tokenizer that it serves */
    bool needs_alignment;
    struct aligned_text repaired;
    struct normalizing normalizing;
    struct splitting splitting;
    struct word_cache cache;

    /* These belong to the current call. `out` is NULL if only the words are wanted. */
    const struct tokenizer *tokenizer;
    struct text original;
    struct ids *out;
    int64_t first_id;
};

/* Spans */

static bool is_trimmed(int32_t code)
{
    return code == BYTE_LEVEL_SPACE_CODE || unicode_is_white(code);
}

/* The post-processors of byte-level BPE take one character off the span for each space at an end of the token. */
static struct byte_span trim_as_post_processor(const struct text_encoder *e, struct text token, struct byte_span span)
{
    const char *text = e->original.data, *start = text + span.start, *end = text + span.end;
    int64_t leading = 0, trailing = 0;
    for (const char *at = token.data, *last = at + token.bytes; at < last && is_trimmed(unicode_next(&at, last));)
        leading++;
    for (const char *at = token.data + token.bytes; at > token.data && is_trimmed(unicode_previous(&at, token.data));)
        trailing++;
    if (leading == 1 && e->tokenizer->post_processor.keeps_prefix_space &&
        (e->out->count == e->first_id + 1 || span.start == 0))
        leading = 0;
    for (; leading > 0 && start < end; leading--)
        unicode_next(&start, end);
    for (; trailing > 0 && end > text; trailing--)
        unicode_previous(&end, text);
    return (struct byte_span){start - text, trailing > 0 ? span.end : max64(start - text, end - text)};
}

static inline struct byte_span without_spaces(struct text text, struct byte_span span)
{
    while (span.start < span.end && text.data[span.start] == ' ')
        span.start++;
    while (span.start < span.end && text.data[span.end - 1] == ' ')
        span.end--;
    return span;
}

static inline void locate_last(struct ids *ids, struct byte_span span)
{
    if (ids->count > ids->span_capacity)
        ids->spans = memory_reserve(ids->spans, &ids->span_capacity, ids->count, sizeof span);
    ids->spans[ids->count - 1] = span;
}

static void locate_piece(const struct text_encoder *e, struct aligned_view word, const struct word_piece *p)
{
    struct byte_span span = aligned_source(word, p->start, p->end);
    const struct subword_model *m = &e->tokenizer->model;
    if (!e->out->as_tokenizers)
        span = without_spaces(e->original, span);
    else if (e->tokenizer->post_processor.trims_offsets)
        span = trim_as_post_processor(e,
                                      m->unigram && p->id == m->unknown ? aligned_part(word, p->start, p->end).text
                                                                        : vocab_token(&m->vocab, p->id),
                                      span);
    locate_last(e->out, span);
}

static void locate_added_token(const struct text_encoder *e, struct aligned_view token)
{
    struct byte_span span = aligned_source(token, 0, token.text.bytes);
    if (!e->out->as_tokenizers) {
        struct text visible =
            unicode_trim_end(unicode_trim_start((struct text){e->original.data + span.start, span.end - span.start}));
        span.start = visible.data - e->original.data;
        span.end = span.start + visible.bytes;
    } else if (e->tokenizer->post_processor.trims_offsets) {
        span = trim_as_post_processor(e, token.text, span);
    }
    locate_last(e->out, span);
}

/* The pipeline, from its end to its start */

static inline void append_piece(const struct text_encoder *e, struct aligned_view word, const struct word_piece *p)
{
    ids_append(e->out, p->id);
    if (e->out->wants_spans)
        locate_piece(e, word, p);
}

/* WordPiece never splits a word that is a piece, and finding that is quicker than asking the cache. */
static void encode_word(void *encoder, struct aligned_view word)
{
    struct text_encoder *e = encoder;
    const struct subword_model *m = &e->tokenizer->model;
    int32_t whole = m->wordpiece && word.text.bytes <= m->wordpiece->max_word_chars ? vocab_find(&m->vocab, word.text)
                                                                                    : VOCAB_ABSENT;
    if (whole != VOCAB_ABSENT) {
        append_piece(e, word, &(struct word_piece){whole, 0, (int32_t)word.text.bytes});
        return;
    }
    int64_t count = 0;
    const struct word_piece *pieces = word_cache_split(&e->cache, m, word.text, &count);
    for (int64_t i = 0; i < count; i++)
        append_piece(e, word, &pieces[i]);
}

typedef void text_stage(struct text_encoder *e, struct aligned_view text);

/* Encodes the added tokens whose flag equals `normalized`, and passes the text between them to `next`. */
static void find_added_tokens(struct text_encoder *e, struct aligned_view text, bool normalized, text_stage *next)
{
    struct added_token_search search = {.text = text.text, .normalized = normalized};
    int64_t done = 0;
    for (const struct added_token *token; (token = added_tokens_next(&e->tokenizer->added, &search));) {
        if (done < search.found.start)
            next(e, aligned_part(text, done, search.found.start));
        done = search.found.end;
        if (e->out)
            ids_append(e->out, token->id);
        if (e->out && e->out->wants_spans)
            locate_added_token(e, aligned_part(text, search.found.start, done));
    }
    if (done < text.text.bytes)
        next(e, aligned_part(text, done, text.text.bytes));
}

static void split_into_words(struct text_encoder *e, struct aligned_view text)
{
    pre_tokenizers_apply(&e->tokenizer->pre_tokenizers, text, &e->splitting);
}

static void normalize(struct text_encoder *e, struct aligned_view text)
{
    const struct tokenizer *t = e->tokenizer;
    if (t->bert_words)
        bert_words_split(t->bert_words, text, &e->splitting);
    else
        find_added_tokens(e, normalizers_apply(&t->normalizers, text, e->splitting.alignment, &e->normalizing), true,
                          split_into_words);
}

/* Every later stage needs valid UTF-8, so an invalid byte becomes the replacement character. */
static struct aligned_view repair(struct text_encoder *e, struct text text)
{
    struct rewriter r = {.in = {.text = text}, .out = &e->repaired};
    aligned_clear(r.out, e->splitting.alignment);
    for (int64_t at = utf8_valid_bytes(text); at < text.bytes; at += 1 + utf8_valid_bytes(text_after(text, at + 1))) {
        if (text.data[at] == '\0')
            continue;
        rewriter_drop(&r, at, at + 1);
        aligned_append(r.out, text_of("\ufffd"), (struct byte_span){at, at + 1});
    }
    return rewriter_finish(&r);
}

static void run(struct text_encoder *e, const struct tokenizer *t, struct text text)
{
    bool wants_spans = e->out && e->out->wants_spans;
    e->tokenizer = t;
    e->original = text;
    e->splitting.alignment = !wants_spans && !e->needs_alignment    ? ALIGN_NOTHING
                             : wants_spans && e->out->as_tokenizers ? ALIGN_TO_FIRST
                                                                    : ALIGN_TO_ALL;
    find_added_tokens(e, repair(e, text), false, normalize);
}

/* The encoder's life */

static struct text_encoder *encoder_create(const struct tokenizer *t)
{
    struct text_encoder *e = memory_alloc(1, sizeof *e);
    e->serial = t->serial;
    e->splitting.take = encode_word;
    e->splitting.context = e;
    for (int i = 0; i < t->pre_tokenizers.count; i++)
        e->needs_alignment |= t->pre_tokenizers.steps[i].prefix == PREFIX_AT_TEXT_START;
    return e;
}

static void encoder_free(struct text_encoder *e)
{
    if (!e)
        return;
    aligned_free(&e->repaired);
    normalizing_free(&e->normalizing);
    splitting_free(&e->splitting);
    word_cache_free(&e->cache);
    free(e);
}

void tokenizer_encode(const struct tokenizer *t, const char *text, int64_t bytes, struct ids *out)
{
    if (!out->encoder || out->encoder->serial != t->serial) {
        encoder_free(out->encoder);
        out->encoder = encoder_create(t);
    }
    out->encoder->out = out;
    out->encoder->first_id = out->count;
    run(out->encoder, t, (struct text){text, bytes});
}

struct word_taker {
    const struct wordpiece *wordpiece;
    void (*take)(void *context, struct text word);
    void *context;
};

static void pass_word(void *taker, struct aligned_view word)
{
    const struct word_taker *w = taker;
    if (!w->wordpiece || !wordpiece_is_too_long(w->wordpiece, word.text))
        w->take(w->context, word.text);
}

void tokenizer_split_words(const struct tokenizer *t, struct text text, void (*take)(void *context, struct text word),
                           void *context)
{
    struct word_taker taker = {t->model.wordpiece, take, context};
    struct text_encoder *e = encoder_create(t);
    e->splitting.take = pass_word;
    e->splitting.context = &taker;
    run(e, t, text);
    encoder_free(e);
}

/* Lists of ids */

struct token_range ids_covering(const struct ids *ids, struct token_range text, struct byte_span bytes)
{
    int64_t first = text.start, end = text.start + text.length;
    while (first < end && ids->spans[first].end <= bytes.start)
        first++;
    while (end > first && ids->spans[end - 1].start >= bytes.end)
        end--;
    return (struct token_range){first, (int32_t)(end - first)};
}

void ids_free(struct ids *ids)
{
    free(ids->items);
    free(ids->spans);
    encoder_free(ids->encoder);
    *ids = (struct ids){0};
}
