/* Completes a tokenizer, and answers questions about its vocabulary. encode.c runs it. */
#include "tokenizer/pipeline.h"

#include "tokenizer/bert_words.h"
#include "tokenizer/bpe.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/wordpiece.h"

#include <stdatomic.h>
#include <stdlib.h>

void tokenizer_free(struct tokenizer *t)
{
    if (!t)
        return;
    added_tokens_free(&t->added);
    normalizers_free(&t->normalizers);
    pre_tokenizers_free(&t->pre_tokenizers);
    subword_free(&t->model);
    json_decref(t->decoder);
    for (int role = 0; role < ROLE_COUNT; role++)
        free(t->role_names[role]);
    json_decref(t->folder.settings);
    free(t->bert_words);
    free(t);
}

struct tokenizer *tokenizer_keep_if(bool ok, struct tokenizer *t)
{
    if (!ok)
        tokenizer_free(t);
    return ok ? t : NULL;
}

int32_t tokenizer_find(const struct tokenizer *t, const char *content)
{
    const struct added_token *added = added_tokens_find(&t->added, content);
    return added ? added->id : vocab_find(&t->model.vocab, text_of(content));
}

/* A tokenizer without a template gets RoBERTa's if it has RoBERTa's tokens, and otherwise BERT's. */
static void supply_template(struct tokenizer *t)
{
    struct post_processor *p = &t->post_processor;
    if (p->has_pair_template)
        return;
    bool is_robertas = strcmp(tokenizer_token(t, t->role_ids[ROLE_CLS]), "<s>") == 0;
    p->opener = is_robertas ? OPENER_SEP : OPENER_NONE;
    p->second_type = !is_robertas;
}

/* The fast path never holds a whole normalized text, so it cannot find the added tokens in one. */
static bool fits_fast_path(const struct tokenizer *t)
{
    return normalizers_are_berts(&t->normalizers) && t->normalizers.steps[0].bert_cleans &&
           tokenizer_splits_only_by(t, PRE_TOKENIZER_BERT) && trie_is_empty(&t->added.indexes[true].trie);
}

bool tokenizer_complete(struct tokenizer *t, struct error *err)
{
    static atomic_uint_fast64_t tokenizers_completed;
    t->serial = ++tokenizers_completed;
    const struct pre_tokenizers *p = &t->pre_tokenizers;
    t->model.is_byte_level = p->count > 0 && p->steps[p->count - 1].kind == PRE_TOKENIZER_BYTE_LEVEL;
    if (!tokenizer_find_special_tokens(t, err) || !subword_complete(&t->model, t->role_ids[ROLE_UNKNOWN], err))
        return false;
    supply_template(t);
    added_tokens_index(&t->added, &t->normalizers);
    if (fits_fast_path(t))
        t->bert_words = bert_words_create(t->normalizers.steps[0].bert);
    return true;
}

int32_t tokenizer_size(const struct tokenizer *t)
{
    return t->model.vocab.size;
}

struct special_ids tokenizer_special_ids(const struct tokenizer *t)
{
    const int32_t *ids = t->role_ids;
    return (struct special_ids){ids[ROLE_PAD], ids[ROLE_UNKNOWN], ids[ROLE_CLS], ids[ROLE_SEP], ids[ROLE_MASK]};
}

struct tokenizer_folder tokenizer_folder_of(const struct tokenizer *t)
{
    return t->folder;
}

/* Where a template has no opener and one type, it is the model that omits the types: see struct tokenizer_folder. */
struct pair_layout tokenizer_pair_layout(const struct tokenizer *t)
{
    const struct post_processor *p = &t->post_processor;
    if (p->opener == OPENER_NONE)
        return (struct pair_layout){.opener = -1, .second_type = 1};
    return (struct pair_layout){t->role_ids[p->opener == OPENER_SEP ? ROLE_SEP : ROLE_CLS], p->opener_type,
                                p->second_type};
}

const char *tokenizer_token(const struct tokenizer *t, int32_t id)
{
    return vocab_token(&t->model.vocab, id).data;
}

/* Returns how the pieces spell a space, or NULL if they hold none. */
static const char *space_sign(const struct tokenizer *t)
{
    bool has_lost_spaces = false;
    for (const struct pre_tokenizer *p = t->pre_tokenizers.steps; p < t->pre_tokenizers.steps + t->pre_tokenizers.count;
         p++) {
        if ((p->kind == PRE_TOKENIZER_METASPACE || p->kind == PRE_TOKENIZER_BYTE_LEVEL) &&
            (!has_lost_spaces || p->prefix == PREFIX_ALWAYS))
            return p->kind == PRE_TOKENIZER_METASPACE ? p->mark : BYTE_LEVEL_SPACE;
        has_lost_spaces |= pre_tokenizer_drops_spaces(p);
    }
    for (const struct normalizer *n = t->normalizers.steps; n && n < t->normalizers.steps + t->normalizers.count; n++)
        if (n->kind == NORMALIZER_REPLACE && pattern_is(n->pattern, false, " ") && *n->content)
            return n->content;
    return has_lost_spaces ? NULL : " ";
}

/* Returns what starts every piece but a word's first, or "". */
static const char *continuing_prefix(const struct tokenizer *t)
{
    return t->model.wordpiece ? t->model.wordpiece->prefix : t->model.bpe ? bpe_prefix(t->model.bpe) : "";
}

char *tokenizer_decode_token(const struct tokenizer *t, int32_t id)
{
    struct buffer decoded = {0};
    struct text entry = vocab_token(&t->model.vocab, id), text = {0};
    const char *space = space_sign(t);
    if (id < t->model.pieces && t->model.is_byte_level && byte_level_decode(entry, &decoded))
        text = text_trim((struct text){decoded.data, decoded.length});
    else if (id < t->model.pieces && space && text_starts_with(entry, space))
        text = text_after(entry, (int64_t)strlen(space));
    for (int byte = 0; byte < 128; byte++)
        if (t->model.byte_ids[byte] == id) {
            buffer_printf(&decoded, "%c", byte);
            text = text_trim((struct text){decoded.data, decoded.length});
        }
    if (text.bytes == 0 || utf8_valid_bytes(text) < text.bytes)
        text = entry;
    char *copy = string_format("%.*s", (int)text.bytes, text.data);
    buffer_free(&decoded);
    return copy;
}

bool tokenizer_marks_words(const struct tokenizer *t)
{
    return *continuing_prefix(t) || space_sign(t);
}

bool *tokenizer_continuations(const struct tokenizer *t)
{
    bool *continues = memory_alloc(tokenizer_size(t), sizeof *continues);
    const char *prefix = continuing_prefix(t), *space = space_sign(t);
    const char *line_feed = t->model.is_byte_level ? BYTE_LEVEL_LINE_FEED : "\n";
    for (int32_t id = 0; id < t->model.pieces; id++) {
        struct text piece = vocab_token(&t->model.vocab, id);
        continues[id] = *prefix ? piece.bytes > (int64_t)strlen(prefix) && text_starts_with(piece, prefix)
                                : space && !text_starts_with(piece, space) && !text_starts_with(piece, line_feed) &&
                                      !text_starts_with(piece, " ");
    }
    return continues;
}

bool tokenizer_needs_space_before_word(const struct tokenizer *t)
{
    struct ids apart = {0}, together = {0};
    tokenizer_encode(t, "a", 1, &apart);
    tokenizer_encode(t, "a", 1, &apart);
    tokenizer_encode(t, "a a", 3, &together);
    bool differ = apart.count != together.count;
    for (int64_t i = 0; !differ && i < apart.count; i++)
        differ = apart.items[i] != together.items[i];
    ids_free(&apart);
    ids_free(&together);
    return differ;
}

void tokenizer_add_prefix_space(struct tokenizer *t)
{
    if (tokenizer_splits_only_by(t, PRE_TOKENIZER_BYTE_LEVEL))
        t->pre_tokenizers.steps[0].prefix = PREFIX_ALWAYS;
}

/* BERT's pipeline ends a word at every such cut, so only an added token could reach across one, or look across it. */
bool tokenizer_splits_at_sentences(const struct tokenizer *t)
{
    for (int32_t i = 0; t->bert_words && i < t->added.contents.size; i++)
        for (const char *c = vocab_token(&t->added.contents, i).data; *c; c++)
            if ((uint8_t)*c <= ' ' || (uint8_t)*c >= 128 || t->added.items[i].single_word)
                return false;
    return t->bert_words;
}
