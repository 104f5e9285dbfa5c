/*
 * Recognizes the pipelines that transformers has a class for. Since version 5, such a class ignores most of a
 * tokenizer.json, and builds its own pipeline around the vocabulary.
 */
#include "tokenizer/files/files.h"

#include "tokenizer/bpe.h"
#include "tokenizer/wordpiece.h"

static bool splits_as_sentencepiece(const struct tokenizer *t)
{
    const struct pre_tokenizer *steps = t->pre_tokenizers.steps;
    return t->pre_tokenizers.count == 2 && steps[0].kind == PRE_TOKENIZER_WHITESPACE_SPLIT &&
           steps[1].kind == PRE_TOKENIZER_METASPACE && strcmp(steps[1].mark, METASPACE_MARK) == 0 &&
           steps[1].prefix == PREFIX_ALWAYS && steps[1].splits;
}

/* Moves past the normalizer at `*place` if it is of that kind. A Replace must turn `pattern` into `content`. */
static bool skip(const struct normalizers *n, int64_t *place, enum normalizer_kind kind, const char *pattern,
                 const char *content)
{
    const struct normalizer *step = *place < n->count ? &n->steps[*place] : NULL;
    bool is = step && step->kind == kind &&
              (!pattern || ((pattern_is(step->pattern, false, pattern) || pattern_is(step->pattern, true, pattern)) &&
                            strcmp(step->content, content) == 0));
    *place += is;
    return is;
}

static enum class_kind class_of_unigram(const struct tokenizer *t)
{
    const struct normalizers *n = &t->normalizers;
    int64_t place = 0;
    bool is_alberts = skip(n, &place, NORMALIZER_REPLACE, "``", "\"");
    if (is_alberts &&
        (!skip(n, &place, NORMALIZER_REPLACE, "''", "\"") ||
         skip(n, &place, NORMALIZER_NFKD, NULL, NULL) != skip(n, &place, NORMALIZER_STRIP_ACCENTS, NULL, NULL)))
        return CLASS_GENERIC;
    if (is_alberts)
        skip(n, &place, NORMALIZER_LOWERCASE, NULL, NULL);
    skip(n, &place, NORMALIZER_PRECOMPILED, NULL, NULL);
    skip(n, &place, NORMALIZER_REPLACE, " {2,}", " ");
    if (place < n->count || !splits_as_sentencepiece(t) || t->model.falls_back_to_bytes)
        return CLASS_GENERIC;
    return is_alberts ? CLASS_ALBERT : CLASS_XLM_ROBERTA;
}

enum class_kind class_of_pipeline(const struct tokenizer *t)
{
    if (t->model.unigram)
        return class_of_unigram(t);
    if (t->model.bpe)
        return t->normalizers.count == 0 && tokenizer_splits_only_by(t, PRE_TOKENIZER_BYTE_LEVEL) &&
                       t->pre_tokenizers.steps[0].splits && bpe_is_plain(&t->model)
                   ? CLASS_ROBERTA
                   : CLASS_GENERIC;
    return normalizers_are_berts(&t->normalizers) && t->normalizers.steps[0].bert_cleans &&
                   tokenizer_splits_only_by(t, PRE_TOKENIZER_BERT) &&
                   strcmp(t->model.wordpiece->prefix, WORDPIECE_PREFIX) == 0
               ? CLASS_BERT
               : CLASS_GENERIC;
}

static bool is_named(const struct tokenizer *t, enum token_role role, const char *name)
{
    return strcmp(tokenizer_token(t, t->role_ids[role]), name) == 0;
}

/* A class also fixes the template, and some fix the unknown token's id and the names of other special tokens. */
const char *class_name_for_export(const struct tokenizer *t)
{
    const struct post_processor *p = &t->post_processor;
    bool as_bert = p->opener == OPENER_NONE;
    bool as_roberta = p->opener == OPENER_SEP && p->second_type == 0 && is_named(t, ROLE_CLS, "<s>") &&
                      is_named(t, ROLE_SEP, "</s>") && t->model.unknown != VOCAB_ABSENT;
    enum class_kind kind = class_of_pipeline(t);
    if (kind == CLASS_BERT && as_bert && t->model.wordpiece->max_word_chars == WORDPIECE_DEFAULT_WORD_CHARS)
        return "BertTokenizer";
    if (kind == CLASS_ROBERTA && as_roberta && t->model.bpe && bpe_spells_any_text(t->model.bpe))
        return "RobertaTokenizer";
    if (kind == CLASS_ALBERT && as_bert && t->model.unknown == 1 && is_named(t, ROLE_CLS, "[CLS]") &&
        is_named(t, ROLE_SEP, "[SEP]"))
        return "AlbertTokenizer";
    return kind == CLASS_XLM_ROBERTA && as_roberta && t->model.unknown == 3 ? "XLMRobertaTokenizer" : GENERIC_CLASS;
}
