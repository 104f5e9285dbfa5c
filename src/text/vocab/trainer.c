#include "text/vocab/trainer.h"

#include <stdlib.h>

struct trained_vocab trained_vocab_begin(void)
{
    static const char *const specials[TRAINED_SPECIALS] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    struct trained_vocab v = {0};
    for (int i = 0; i < TRAINED_SPECIALS; i++)
        vocab_intern(&v.entries, text_of(specials[i]));
    return v;
}

void trained_vocab_free(struct trained_vocab *v)
{
    vocab_free(&v->entries);
    ids_free(&v->merges);
    free(v->scores);
    *v = (struct trained_vocab){0};
}

json_t *trained_added_tokens_json(const struct trained_vocab *v, bool mask_takes_space)
{
    json_t *list = json_array();
    for (int id = 0; id < TRAINED_SPECIALS; id++)
        json_array_append_new(list, json_pack("{si ss sb sb sb sb sb}", "id", id, "content",
                                              vocab_token(&v->entries, id).data, "single_word", false, "lstrip",
                                              mask_takes_space && id == TRAINED_MASK, "rstrip", false, "normalized",
                                              false, "special", true));
    return list;
}

json_t *trained_normalizer_json(struct vocab_casing casing)
{
    json_t *nfc = json_pack("{ss}", "type", "NFC");
    if (!casing.lowercase && !casing.strip_accents)
        return nfc;
    json_t *steps = json_array();
    if (casing.lowercase)
        json_array_append_new(steps, json_pack("{ss}", "type", "Lowercase"));
    /* StripAccents removes only accents that are characters of their own, so NFD must split them off first. */
    if (casing.strip_accents) {
        json_array_append_new(steps, json_pack("{ss}", "type", "NFD"));
        json_array_append_new(steps, json_pack("{ss}", "type", "StripAccents"));
    }
    json_array_append_new(steps, nfc);
    return json_pack("{ss so}", "type", "Sequence", "normalizers", steps);
}

static json_t *template_part(const char *kind, const char *id, int type)
{
    return json_pack("{s{ss si}}", kind, "id", id, "type_id", type);
}

json_t *trained_template_json(const struct trained_vocab *v)
{
    const char *cls = vocab_token(&v->entries, TRAINED_CLS).data, *sep = vocab_token(&v->entries, TRAINED_SEP).data;
    json_t *single = json_pack("[o o o]", template_part("SpecialToken", cls, 0), template_part("Sequence", "A", 0),
                               template_part("SpecialToken", sep, 0));
    json_t *pair = json_deep_copy(single);
    json_array_append_new(pair, template_part("Sequence", "B", 1));
    json_array_append_new(pair, template_part("SpecialToken", sep, 1));
    json_t *specials = json_object();
    for (int id = TRAINED_CLS; id <= TRAINED_SEP; id++) {
        const char *name = vocab_token(&v->entries, id).data;
        json_object_set_new(specials, name, json_pack("{ss s[i] s[s]}", "id", name, "ids", id, "tokens", name));
    }
    return json_pack("{ss so so so}", "type", "TemplateProcessing", "single", single, "pair", pair, "special_tokens",
                     specials);
}

json_t *trained_ids_json(const struct trained_vocab *v)
{
    json_t *ids = json_object();
    for (int32_t id = 0; id < v->entries.size; id++)
        json_object_set_new(ids, vocab_token(&v->entries, id).data, json_integer(id));
    return ids;
}
