/* Reads Hugging Face's tokenizer.json. Its truncation, padding and decoder do not affect the ids of a text. */
#include "tokenizer/files/files.h"

#include "base/integer.h"
#include "tokenizer/bpe.h"
#include "tokenizer/steps.h"
#include "tokenizer/unigram.h"
#include "tokenizer/wordpiece.h"

/* Early files do not name their model's type. */
static const char *model_type(const json_t *model)
{
    if (json_object_get(model, "merges"))
        return "BPE";
    return json_string_at(model, "type", json_is_array(json_object_get(model, "vocab")) ? "Unigram" : "WordPiece");
}

static bool read_model(struct tokenizer *t, const json_t *json, struct error *err)
{
    static const struct subword_algorithm *const algorithms[] = {&wordpiece_algorithm, &bpe_algorithm,
                                                                 &unigram_algorithm};
    if (!json_object_get(json, "vocab"))
        return error_set(
            err,
            "it has no \"model\" with a \"vocab\": give a tokenizer.json, a vocab.txt, or the folder of a vocab.json");
    const char *types[COUNT_OF(algorithms)];
    for (int i = 0; i < COUNT_OF(algorithms); i++)
        types[i] = algorithms[i]->type;
    int chosen = steps_choose("model", model_type(json), types, COUNT_OF(types), err);
    if (chosen < 0)
        return false;
    struct subword_model *m = &t->model;
    m->algorithm = algorithms[chosen];
    if (json_string_at(json, "unk_token", NULL))
        m->unknown_name = string_copy(json_string_at(json, "unk_token", NULL));
    if (!m->algorithm->read(m, json, err))
        return false;
    if (m->unknown_name)
        tokenizer_name_role(t, ROLE_UNKNOWN, m->unknown_name);
    return true;
}

bool tokenizer_read_added_token(struct tokenizer *t, const json_t *added, struct error *err)
{
    struct vocab *vocab = &t->model.vocab;
    const char *content = json_string_at(added, "content", "");
    int64_t id = json_integer_value(json_object_get(added, "id"));
    if (!*content || strlen(content) > ADDED_TOKEN_MAX_BYTES)
        return error_set(err, "added token %lld must have 1 to %d bytes", (long long)id, ADDED_TOKEN_MAX_BYTES);
    if (id == vocab->size && id < VOCAB_MAX_ENTRIES && !added_tokens_find(&t->added, content))
        vocab_append(vocab, text_of(content));
    if (id < 0 || id >= vocab->size || !text_equals(vocab_token(vocab, (int32_t)id), text_of(content)))
        return error_set(err,
                         "added token %lld neither matches the vocabulary nor follows its end: load the tokenizer in "
                         "transformers, and write it again with save_pretrained()",
                         (long long)id);
    added_tokens_put(&t->added, text_of(content),
                     (struct added_token){.id = (int32_t)id,
                                          .special = json_flag_at(added, "special", false),
                                          .lstrip = json_flag_at(added, "lstrip", false),
                                          .rstrip = json_flag_at(added, "rstrip", false),
                                          .single_word = json_flag_at(added, "single_word", false),
                                          .normalized = json_flag_at(added, "normalized", false)});
    /* Only the form that corpora and checkpoints store has "role". */
    for (int role = 0; role < ROLE_COUNT; role++)
        if (strcmp(json_string_at(added, "role", ""), tokenizer_role_keys[role]) == 0)
            tokenizer_name_role(t, (enum token_role)role, content);
    return true;
}

struct tokenizer *tokenizer_from_json(const json_t *root, struct error *err)
{
    struct tokenizer *t = memory_alloc(1, sizeof *t);
    bool ok = read_model(t, json_object_get(root, "model"), err) &&
              normalizers_read(&t->normalizers, json_object_get(root, "normalizer"), err) &&
              pre_tokenizers_read(&t->pre_tokenizers, json_object_get(root, "pre_tokenizer"), err) &&
              post_processor_read(t, json_object_get(root, "post_processor"), err);
    const json_t *added = json_object_get(root, "added_tokens");
    for (size_t i = 0; ok && i < json_array_size(added); i++)
        ok = tokenizer_read_added_token(t, json_array_get(added, i), err);
    if (json_is_object(json_object_get(root, "decoder")))
        t->decoder = json_incref(json_object_get(root, "decoder"));
    t->truncates_left = strcmp(json_string_at(json_object_get(root, "truncation"), "direction", ""), "Left") == 0;
    return tokenizer_keep_if(ok, t);
}
