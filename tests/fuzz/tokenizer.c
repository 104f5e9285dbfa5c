/* Fuzzes tokenizer files. One that loads must give the same ids after it is written and read again, all in range. */
#include "tokenizer/tokenizer.h"
#include "base/integer.h"
#include "fuzz/target.h"

void fuzz_one(uint8_t mode, struct text data)
{
    struct error err;
    struct tokenizer *t = tokenizer_load(fuzz_file(data), (struct casing){mode % 3, mode / 3 % 3}, &err);
    fuzz_check(t || err.status == STATUS_BAD_INPUT);
    if (!t)
        return;
    char *json = tokenizer_json(t);
    struct tokenizer *again = tokenizer_parse(json, (struct casing){0}, &err);
    fuzz_check(again && tokenizer_size(again) == tokenizer_size(t));
    struct special_ids special[] = {tokenizer_special_ids(t), tokenizer_special_ids(again)};
    fuzz_check(memcmp(&special[0], &special[1], sizeof *special) == 0);

    struct ids ids[2] = {{.wants_spans = true, .as_tokenizers = mode / 9 % 2}};
    tokenizer_encode(t, data.data, data.bytes, &ids[0]);
    tokenizer_encode(again, data.data, data.bytes, &ids[1]);
    fuzz_check(ids[0].count == ids[1].count);
    for (int64_t i = 0; i < ids[0].count; i++)
        fuzz_check(ids[0].items[i] == ids[1].items[i] && ids[0].items[i] >= 0 && ids[0].items[i] < tokenizer_size(t));
    for (int64_t i = 0; i < ids[0].count; i++)
        fuzz_check(ids[0].spans[i].start <= ids[0].spans[i].end && ids[0].spans[i].end <= data.bytes);
    ids_free(&ids[0]);
    ids_free(&ids[1]);
    free(json);
    tokenizer_free(again);
    tokenizer_free(t);
}

/* A trie of three units, which maps "a" to "b". */
#define CHARSMAP \
    "\x0c\0\0\0" \
    "\0\x80\x01\0" \
    "\x61\x0d\0\0" \
    "\0\0\0\x80" \
    "b\0"

static void append_sentencepiece(struct buffer *seed)
{
    static const char *const pieces[] = {"<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]", "▁", "▁b", "S", "SK"};
    buffer_append(seed, "\x09", 1);
    for (int i = 0; i < COUNT_OF(pieces); i++) {
        int bytes = (int)strlen(pieces[i]);
        buffer_printf(seed, "\n%c\n%c%s\x15\x01\x01%c\xc0", bytes + 7, bytes, pieces[i], i + 1);
    }
    buffer_printf(seed, "\x1a%c\x12%c", (int)sizeof CHARSMAP + 1, (int)sizeof CHARSMAP - 1);
    buffer_append(seed, CHARSMAP, sizeof CHARSMAP - 1);
}

static void finish_with_bytes(struct buffer *seed)
{
    for (int letter = '!', id = 7; letter < 0x144; letter++)
        if (letter < 0x7f || (letter > 0xa0 && letter != 0xad))
            buffer_printf(seed, ",\"\\u%04x\":%d", letter, id++);
    buffer_printf(seed, "}}}");
}

#define BPE \
    "\"pre_tokenizer\":{\"type\":\"ByteLevel\"},\"model\":{\"merges\":[\"e " \
    "r\",[\"m\",\"er\"]],\"vocab\":{\"er\":5,\"mer\":6,"

static void append_bpe(struct buffer *seed)
{
    buffer_printf(seed, "\x09{" BPE "\"<s>\":0,\"<pad>\":1,\"</s>\":2,\"<unk>\":3,\"<mask>\":4");
    finish_with_bytes(seed);
}

static void append_nfc_bpe(struct buffer *seed)
{
    buffer_printf(seed, "\x09{\"normalizer\":{\"type\":\"NFC\",  \"e\xcc\x81\":0},"
                        "\"added_tokens\":[{\"id\":263,\"content\":\"  \",\"normalized\":true}]," BPE
                        "\"[CLS]\":0,\"[PAD]\":1,\"[SEP]\":2,\"[UNK]\":3,\"[MASK]\":4");
    finish_with_bytes(seed);
}

bool fuzz_seed(int number, struct buffer *seed)
{
    static const char *const seeds[] = {
        "\x09[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nThe\nsea\n##s\nCafé\n中\nsea\n\n.\n",
        "\x09[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\rb\n",
        "\x09{\"added_tokens\": [{\"id\": 8, \"content\": \"<x>\", \"normalized\": false, \"special\": true}],\n"
        "\"normalizer\": {\"type\": \"BertNormalizer\", \"clean_text\": true, \"handle_chinese_chars\": true,\n"
        "\"strip_accents\": null, \"lowercase\": true}, \"pre_tokenizer\": {\"type\": \"BertPreTokenizer\"},\n"
        "\"post_processor\": {\"type\": \"BertProcessing\", \"sep\": [\"[SEP]\", 3], \"cls\": [\"[CLS]\", 2]},\n"
        "\"model\": {\"type\": \"WordPiece\", \"unk_token\": \"[UNK]\", \"continuing_subword_prefix\": \"##\",\n"
        "\"max_input_chars_per_word\": 100, \"vocab\": {\"[PAD]\": 0, \"[UNK]\": 1, \"[CLS]\": 2, \"[SEP]\": 3,\n"
        "\"[MASK]\": 4, \"type\": 5, \"##s\": 7}}}",
        "\x09{\"added_tokens\": [{\"id\": 4, \"content\": \"Pre\", \"normalized\": true, \"lstrip\": true, "
        "\"single_word\": true}],\n"
        "\"normalizer\": {\"normalizers\": [{\"type\": \"NFKC\"}, {\"type\": \"Lowercase\"}, {\"type\": \"Strip\"}, "
        "{\"type\": \"Nmt\"},\n"
        "{\"type\": \"Replace\", \"pattern\": {\"Regex\": \"\\\\b[e[é]]{,2}|\\\\p{Han}\"}, \"content\": \"ﬁ\"}, "
        "{\"type\": \"Prepend\", \"prepend\": \"中\"}]},\n"
        "\"pre_tokenizer\": {\"pretokenizers\": [{\"type\": \"Digits\"}, {\"type\": \"Split\", \"pattern\": "
        "{\"Regex\": \"(?i:e)\\\\w+\"},\n"
        "\"behavior\": \"MergedWithNext\", \"invert\": true}, {\"type\": \"Metaspace\", \"replacement\": \"▁\", "
        "\"prepend_scheme\": \"first\"}]},\n"
        "\"post_processor\": {\"type\": \"ByteLevel\"}, \"model\": {\"unk_token\": \"?\", \"fuse_unk\": true, "
        "\"byte_fallback\": true,\n"
        "\"merges\": [\"▁ e\"], \"vocab\": {\"?\": 0, \"▁\": 1, \"e\": 2, \"▁e\": 3, \"Pre\": 4, \"<0x22>\": 5}}}",
        "\x12{\"pre_tokenizer\": {\"type\": \"Whitespace\"}, \"normalizer\": {\"type\": \"NFD\", \"한\": \"é\u0323\"}, "
        "\"post_processor\":\n"
        "{\"type\": \"TemplateProcessing\", \"single\": [{\"SpecialToken\": {\"id\": \"a\"}}, {\"Sequence\": {\"id\": "
        "\"A\"}}, {\"SpecialToken\": {\"id\": \"a\"}}],\n"
        "\"pair\": [{\"Sequence\": {\"id\": \"A\"}}, {\"Sequence\": {\"id\": \"B\", \"type_id\": 1}}], "
        "\"special_tokens\": {\"a\": {\"ids\": [0]}}},\n"
        "\"model\": {\"vocab\": [[\"a\", -1], [\"ty\", -2], [\"type\", -2.5]]}}",
    };
    static void (*const makers[])(struct buffer *) = {append_sentencepiece, append_bpe, append_nfc_bpe};
    if (number < COUNT_OF(makers))
        makers[number](seed);
    return number < COUNT_OF(makers) || fuzz_seed_from(seeds, COUNT_OF(seeds), number - COUNT_OF(makers), seed);
}
