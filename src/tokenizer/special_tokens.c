/*
 * Finds the special tokens by their roles. A token that the files name for a role has it. For any other role, the
 * vocabulary is searched for the names that are in common use.
 */
#include "tokenizer/pipeline.h"

#include "base/integer.h"

#include <stdlib.h>

const char *const tokenizer_role_keys[ROLE_COUNT] = {"pad_token", "unk_token", "cls_token", "sep_token", "mask_token"};

enum naming { AS_BERT, AS_FUNNEL, AS_ROBERTA, AS_ALBERT };

/*
 * Each row is one convention. Corpora and checkpoints do not store a role that this table finds, so no entry may be
 * removed or moved. "[unused0]" is the padding token in vocabularies that have no other, such as SciBERT's.
 */
static const char *const namings[][ROLE_COUNT] = {
    [AS_BERT] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"},
    [AS_FUNNEL] = {"<pad>", "<unk>", "<cls>", "<sep>", "<mask>"},
    [AS_ROBERTA] = {"<pad>", "<unk>", "<s>", "</s>", "<mask>"},
    [AS_ALBERT] = {"<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"},
    {"<pad>", "<unk>", "<bos>", "<eos>", "<mask>"},
    {"<PAD>", "<UNK>", "<CLS>", "<SEP>", "<MASK>"},
    {"[PAD]", "[UNK]", "[BOS]", "[EOS]", "[MASK]"},
    {"<|pad|>", "<|unk|>", "<|begin_of_text|>", "<|end_of_text|>", "<|mask|>"},
    {"[unused0]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"},
};

static bool has(const struct tokenizer *t, const char *name)
{
    return tokenizer_find(t, name) != VOCAB_ABSENT;
}

/* Returns the convention of the published models that have this kind of tokenizer. It is searched first. */
static enum naming preferred_naming(const struct tokenizer *t)
{
    if (t->model.unigram)
        return AS_ALBERT;
    if (t->model.bpe)
        return t->normalizers.count > 0 ? AS_BERT : AS_ROBERTA;
    const char *unknown = t->role_names[ROLE_UNKNOWN];
    return (unknown ? *unknown == '<' : !has(t, "[CLS]") && has(t, "<cls>")) ? AS_FUNNEL : AS_BERT;
}

const char *tokenizer_usual_name(const struct tokenizer *t, enum token_role role)
{
    const char *preferred = namings[preferred_naming(t)][role];
    if (has(t, preferred))
        return preferred;
    for (int i = 0; i < COUNT_OF(namings); i++)
        if (has(t, namings[i][role]))
            return namings[i][role];
    return namings[t->model.wordpiece || has(t, "[UNK]") || has(t, "[CLS]") ? AS_BERT : AS_ROBERTA][role];
}

const char *tokenizer_role_name(const struct tokenizer *t, enum token_role role)
{
    return t->role_names[role] ? t->role_names[role] : tokenizer_usual_name(t, role);
}

void tokenizer_name_role(struct tokenizer *t, enum token_role role, const char *name)
{
    char *copy = string_copy(name);
    free(t->role_names[role]);
    t->role_names[role] = copy;
}

/*
 * Whether a missing unknown token can be appended. Unigram's must be a piece, which it can only be while no added token
 * follows those. BPE's is appended only if the folder's config names it, as transformers then does the same.
 */
static bool supplies_unknown(const struct tokenizer *t)
{
    const struct subword_model *m = &t->model;
    return m->unigram ? m->pieces == m->vocab.size : m->bpe && t->role_names[ROLE_UNKNOWN] && !m->unknown_name;
}

static int32_t supply(struct tokenizer *t, enum token_role role, const char *name)
{
    struct subword_model *m = &t->model;
    vocab_append(&m->vocab, text_of(name));
    if (role == ROLE_UNKNOWN && m->unigram)
        vocab_index(&m->vocab, ++m->pieces);
    t->supplied_tokens++;
    return m->vocab.size - 1;
}

static bool find_role(struct tokenizer *t, enum token_role role, struct error *err)
{
    const char *name = tokenizer_role_name(t, role);
    if (role == ROLE_PAD && !has(t, name) && has(t, tokenizer_usual_name(t, role)))
        name = tokenizer_usual_name(t, role);
    int32_t id = tokenizer_find(t, name);
    /* Any list of words would pass for a vocab.txt, so that must have its special tokens. */
    if (id == VOCAB_ABSENT && t->source == FROM_VOCAB_TXT && role != ROLE_PAD)
        return error_set(
            err,
            "the vocabulary has no %.40s. The file was read as a vocab.txt, since it does not start as a "
            "tokenizer.json does. If it is one, add a line with that token, or name another entry as the \"%s\" in "
            "a tokenizer_config.json beside it",
            name, tokenizer_role_keys[role]);
    if (!*name || strlen(name) > ADDED_TOKEN_MAX_BYTES)
        return error_set(err, "its \"%s\" must have 1 to %d bytes", tokenizer_role_keys[role], ADDED_TOKEN_MAX_BYTES);
    if (id == VOCAB_ABSENT && (role != ROLE_UNKNOWN || supplies_unknown(t)))
        id = supply(t, role, name);
    /* The mask stands for a word, so it absorbs the space before it wherever that space would become a token. */
    bool keeps_spaces = !t->model.wordpiece && !pre_tokenizers_find(&t->pre_tokenizers, PRE_TOKENIZER_WHITESPACE_SPLIT);
    if (id != VOCAB_ABSENT && !added_tokens_find(&t->added, name))
        added_tokens_put(&t->added, text_of(name),
                         (struct added_token){.id = id, .special = true, .lstrip = role == ROLE_MASK && keeps_spaces});
    t->role_ids[role] = id;
    return true;
}

static bool check_template_id(const struct tokenizer *t, enum token_role role, int64_t stated, struct error *err)
{
    int32_t id = t->role_ids[role];
    return !t->post_processor.has_template || stated == id ||
           error_set(err,
                     "its post_processor has id %lld in the place of %.40s, whose id is %d: correct the post_processor",
                     (long long)stated, tokenizer_token(t, id), id);
}

bool tokenizer_find_special_tokens(struct tokenizer *t, struct error *err)
{
    /* transformers appends missing tokens in this order. */
    static const enum token_role order[] = {ROLE_UNKNOWN, ROLE_SEP, ROLE_PAD, ROLE_CLS, ROLE_MASK};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (!find_role(t, order[i], err))
            return false;
    for (int role = 0; role < ROLE_MASK; role++)
        if (t->role_ids[role] == t->role_ids[ROLE_MASK])
            return error_set(err, "%.40s is both its \"%s\" and its \"mask_token\": give the mask a token of its own",
                             tokenizer_token(t, t->role_ids[role]), tokenizer_role_keys[role]);
    return check_template_id(t, ROLE_CLS, t->post_processor.cls, err) &&
           check_template_id(t, ROLE_SEP, t->post_processor.sep, err);
}
