/* Trains byte-level BPE, with ModernBERT's pipeline: an alphabet of all 256 bytes, and then merges. */
#include "text/vocab/merges.h"
#include "text/vocab/trainer.h"

static json_t *byte_level_json(void)
{
    return json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets", true, "use_regex",
                     true);
}

static json_t *describe(const struct trained_vocab *v, struct vocab_casing casing)
{
    json_t *merges = json_array();
    for (int64_t i = 0; i < v->merges.count; i += 2)
        json_array_append_new(merges, json_pack("[s s]", vocab_token(&v->entries, v->merges.items[i]).data,
                                                vocab_token(&v->entries, v->merges.items[i + 1]).data));
    return json_pack("{so so so so so s{ss so so}}", "added_tokens", trained_added_tokens_json(v, true), "normalizer",
                     trained_normalizer_json(casing), "pre_tokenizer", byte_level_json(), "post_processor",
                     trained_template_json(v), "decoder", byte_level_json(), "model", "type", "BPE", "vocab",
                     trained_ids_json(v), "merges", merges);
}

/*
 * GPT-2's alphabet spells each byte as a visible character. The visible characters of Latin-1 stand for themselves, and
 * the other bytes take the characters from U+0100 on. The entries are in the order of those characters, as in GPT-2.
 */
static void add_bytes(struct trained_vocab *v)
{
    for (int code = '!'; v->letters < BYTE_VALUES; code++) {
        if ((code > '~' && code <= 0xA0) || code == 0xAD)
            continue;
        const char one[] = {(char)code, 0}, two[] = {(char)(0xC0 | code >> 6), (char)(0x80 | (code & 0x3F)), 0};
        vocab_intern(&v->entries, text_of(code <= '~' ? one : two));
        v->letters++;
    }
    v->coverage = 1;
}

static bool learn(struct trained_vocab *v, const struct vocab_task *task, struct error *err)
{
    (void)err;
    merges_learn(task->words, "", task->size, &v->entries, &v->merges);
    return true;
}

const struct vocab_trainer bpe_trainer = {
    .min_size = TRAINED_SPECIALS + BYTE_VALUES,
    .letters_name = "bytes",
    .why_small = "every word is already one entry",
    .add_bytes = add_bytes,
    .describe = describe,
    .learn = learn,
};
