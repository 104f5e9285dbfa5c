/* Reads a SentencePiece model file, which is a protocol buffer, and describes it as a tokenizer.json. */
#include "tokenizer/files/files.h"

#include "base/file.h"
#include "base/integer.h"
#include "io/base64.h"
#include "io/protobuf.h"
#include "tokenizer/unigram.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* The numbers of the fields, and the values of the enumerations. */
enum { MODEL_PIECE = 1, MODEL_TRAINING = 2, MODEL_NORMALIZATION = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum {
    TRAINING_TYPE = 3,
    TRAINING_SPACE_AS_SUFFIX = 24,
    TRAINING_BYTE_FALLBACK = 35,
    TRAINING_BOS_ID = 41,
    TRAINING_EOS_ID = 42,
    TRAINING_PAD_ID = 43
};
enum {
    NORMALIZATION_CHARSMAP = 2,
    NORMALIZATION_ADDS_PREFIX = 3,
    NORMALIZATION_SQUEEZES = 4,
    NORMALIZATION_ESCAPES = 5
};
enum { TYPE_NORMAL = 1, TYPE_UNKNOWN = 2, TYPE_CONTROL = 3, TYPE_USER_DEFINED = 4, TYPE_UNUSED = 5 };
enum { MODEL_UNIGRAM = 1, MODEL_BPE = 2 };

struct spm_piece {
    float score;
    uint64_t type;
};

struct spm_model {
    struct text training, normalization; /* the encoded specs */
    struct charsmap charsmap;
    struct vocab texts;
    struct spm_piece *pieces;
    int64_t capacity;
    int32_t unknown;
    bool is_bpe, falls_back_to_bytes;
    bool is_alberts; /* ALBERT prepares its text before SentencePiece sees it */
};

/* Parsing */

static uint64_t number_in(struct text message, int field, uint64_t otherwise)
{
    struct text value = {0};
    uint64_t number = 0;
    return protobuf_find(message, (uint64_t)field, &value) && protobuf_take_varint(&value, &number) ? number
                                                                                                    : otherwise;
}

static void append_piece(struct spm_model *m, struct text text, struct spm_piece piece)
{
    m->pieces = memory_reserve(m->pieces, &m->capacity, m->texts.size + 1, sizeof piece);
    m->pieces[m->texts.size] = piece;
    m->unknown = piece.type == TYPE_UNKNOWN ? m->texts.size : m->unknown;
    vocab_append(&m->texts, text);
}

static bool parse_piece(struct spm_model *m, struct text message)
{
    struct text text = text_of(""), score = {0};
    struct spm_piece piece = {.type = number_in(message, PIECE_TYPE, TYPE_NORMAL)};
    if (!protobuf_find(message, PIECE_TEXT, &text) || !protobuf_find(message, PIECE_SCORE, &score))
        return false;
    if (score.bytes == sizeof piece.score)
        memcpy(&piece.score, score.data, sizeof piece.score);
    append_piece(m, text, piece);
    return isfinite(piece.score) && text.bytes <= UNIGRAM_MAX_PIECE_BYTES && utf8_valid_bytes(text) == text.bytes;
}

/* XLM-R puts <s>, <pad>, </s> and <unk> in place of SentencePiece's first three pieces, and <mask> after the last. */
static bool parse_pieces(struct spm_model *m, struct text model, bool as_xlm_roberta)
{
    static const char *const first_pieces[] = {"<s>", "<pad>", "</s>", "<unk>"};
    for (int i = 0; as_xlm_roberta && i < COUNT_OF(first_pieces); i++)
        append_piece(m, text_of(first_pieces[i]), (struct spm_piece){.type = i == 3 ? TYPE_UNKNOWN : TYPE_NORMAL});
    int skipped = as_xlm_roberta ? 3 : 0;
    for (struct protobuf_field f; model.bytes > 0;) {
        if (!protobuf_take(&model, &f))
            return false;
        if (f.number == MODEL_PIECE && skipped > 0)
            skipped--;
        else if (f.number == MODEL_PIECE && !parse_piece(m, f.value))
            return false;
    }
    if (as_xlm_roberta)
        append_piece(m, text_of("<mask>"), (struct spm_piece){.type = TYPE_NORMAL});
    vocab_index(&m->texts, m->texts.size);
    return true;
}

static bool has(const struct spm_model *m, const char *piece)
{
    return vocab_find(&m->texts, text_of(piece)) != VOCAB_ABSENT;
}

/* Whether the model finds the words that WhitespaceSplit and Metaspace do, apart from white space that it keeps. */
static bool has_plain_words(const struct spm_model *m)
{
    for (int32_t id = 0; id < m->texts.size; id++)
        if (vocab_token(&m->texts, id).bytes > 0 && strstr(vocab_token(&m->texts, id).data + 1, METASPACE_MARK))
            return false;
    return number_in(m->normalization, NORMALIZATION_ADDS_PREFIX, true) &&
           number_in(m->normalization, NORMALIZATION_SQUEEZES, true);
}

static bool check_settings(const struct spm_model *m, struct error *err)
{
    uint64_t type = number_in(m->training, TRAINING_TYPE, MODEL_UNIGRAM);
    const char *setting = type != MODEL_UNIGRAM && type != MODEL_BPE
                              ? "model_type is not supported: train it with unigram or bpe"
                          : number_in(m->training, TRAINING_SPACE_AS_SUFFIX, false)
                              ? "treat_whitespace_as_suffix is not supported: train it without"
                          : !number_in(m->normalization, NORMALIZATION_ESCAPES, true)
                              ? "escape_whitespaces is not supported when false: train it with true"
                              : NULL;
    return !setting || error_set(err, "the SentencePiece model's %s", setting);
}

static bool parse_model(struct spm_model *m, struct text model, bool as_xlm_roberta, struct error *err)
{
    struct text map = text_of("");
    bool ok = protobuf_find(model, MODEL_TRAINING, &m->training) &&
              protobuf_find(m->training, TRAINING_BYTE_FALLBACK, &(struct text){0}) &&
              protobuf_find(model, MODEL_NORMALIZATION, &m->normalization) && m->normalization.data &&
              protobuf_find(m->normalization, NORMALIZATION_CHARSMAP, &map) && parse_pieces(m, model, as_xlm_roberta);
    buffer_append(&m->charsmap.table, map.data, map.bytes);
    if (!ok || (map.bytes > 0 && !charsmap_complete(&m->charsmap)))
        return error_set(err, "it is a damaged SentencePiece model: copy it again");
    m->is_bpe = number_in(m->training, TRAINING_TYPE, MODEL_UNIGRAM) == MODEL_BPE;
    m->falls_back_to_bytes = number_in(m->training, TRAINING_BYTE_FALLBACK, false);
    m->is_alberts = !m->is_bpe && !m->falls_back_to_bytes && has(m, "<pad>") && has(m, "<unk>") && has(m, "[CLS]") &&
                    has(m, "[SEP]") && has(m, "[MASK]") && has_plain_words(m);
    return check_settings(m, err);
}

/* The model */

/*
 * SentencePiece never matches a byte piece, a control piece or an unused piece in text. ALBERT's vocabulary has pieces
 * such as "2010,", but that model was trained with the comma separated from the number.
 */
static double piece_score(const struct spm_model *m, int32_t id)
{
    enum { ALBERT_PENALTY = 100 };
    struct spm_piece piece = m->pieces[id];
    struct text text = vocab_token(&m->texts, id);
    const char *end = text.data + text.bytes;
    bool joins_number_and_comma = text.bytes > 1 && end[-1] == ',' && end[-2] >= '0' && end[-2] <= '9';
    if (m->is_alberts && piece.type != TYPE_UNUSED)
        return (double)piece.score - (joins_number_and_comma ? ALBERT_PENALTY : 0);
    bool keeps_score = piece.type == TYPE_UNKNOWN && !m->falls_back_to_bytes;
    return piece.type == TYPE_NORMAL || piece.type == TYPE_USER_DEFINED || keeps_score ? (double)piece.score
                                                                                       : UNIGRAM_NEVER;
}

static json_t *unigram_json(const struct spm_model *m)
{
    json_t *entries = json_array();
    for (int32_t id = 0; id < m->texts.size; id++)
        json_array_append_new(entries, json_pack("[sf]", vocab_token(&m->texts, id).data, piece_score(m, id)));
    return json_pack("{so* so sb}", "unk_id", m->unknown == VOCAB_ABSENT ? NULL : json_integer(m->unknown), "vocab",
                     entries, "byte_fallback", m->falls_back_to_bytes);
}

static bool is_normal(const struct spm_model *m, struct text text)
{
    int32_t id = vocab_find(&m->texts, text);
    return id != VOCAB_ABSENT && m->pieces[id].type == TYPE_NORMAL;
}

/*
 * SentencePiece joins the two neighbours that make the piece with the best score, and its pieces are sorted by score.
 * Every way to cut a piece into two others is therefore a merge.
 */
static json_t *bpe_json(const struct spm_model *m)
{
    json_t *entries = json_object(), *merges = json_array();
    for (int32_t id = 0; id < m->texts.size; id++) {
        struct text piece = vocab_token(&m->texts, id);
        json_object_set_new(entries, piece.data, json_integer(id));
        for (int64_t cut = 1; m->pieces[id].type == TYPE_NORMAL && cut < piece.bytes; cut++)
            if (is_normal(m, (struct text){piece.data, cut}) && is_normal(m, text_after(piece, cut)))
                json_array_append_new(merges, json_pack("[s%s]", piece.data, (size_t)cut, piece.data + cut));
    }
    return json_pack("{ss* sb sb so so}", "unk_token",
                     m->unknown == VOCAB_ABSENT ? NULL : vocab_token(&m->texts, m->unknown).data, "fuse_unk", true,
                     "byte_fallback", m->falls_back_to_bytes, "vocab", entries, "merges", merges);
}

static bool is_changed_by_charsmap(const struct spm_model *m, struct text text)
{
    struct aligned_text out = {0};
    struct rewriter r = {.in = {.text = text}, .out = &out};
    if (m->charsmap.table.length > 0)
        charsmap_apply(&m->charsmap, &r);
    aligned_free(&out);
    return r.has_changed;
}

/* A user's own symbol is an added token if it cannot be a piece: no merge leads to it, and it is never normalized. */
static json_t *user_symbols_json(const struct spm_model *m)
{
    json_t *added = json_array();
    for (int32_t id = 0; !m->is_alberts && id < m->texts.size; id++) {
        struct text text = vocab_token(&m->texts, id);
        if (m->pieces[id].type == TYPE_USER_DEFINED && (m->is_bpe || is_changed_by_charsmap(m, text)))
            json_array_append_new(added, json_pack("{si ss}", "id", id, "content", text.data));
    }
    return added;
}

/* The pipeline */

static void append_replace(json_t *steps, const char *kind, const char *pattern, const char *content)
{
    json_array_append_new(steps,
                          json_pack("{ss s{ss} ss}", "type", "Replace", "pattern", kind, pattern, "content", content));
}

/* SentencePiece only knows the space as white space. The rest is like any character, unless the charsmap replaces it.
 */
static bool splits_at_white_space(const struct spm_model *m)
{
    return m->is_alberts || (has_plain_words(m) && m->charsmap.table.length > 0 && charsmap_makes_spaces(&m->charsmap));
}

static json_t *normalizer_json(const struct spm_model *m)
{
    json_t *steps = json_array();
    if (m->is_alberts) {
        append_replace(steps, "String", "``", "\"");
        append_replace(steps, "String", "''", "\"");
    }
    char *table = base64_encode((struct text){m->charsmap.table.data, m->charsmap.table.length});
    if (*table)
        json_array_append_new(steps, json_pack("{ss ss}", "type", "Precompiled", "precompiled_charsmap", table));
    free(table);
    if (!splits_at_white_space(m) && number_in(m->normalization, NORMALIZATION_SQUEEZES, true)) {
        append_replace(steps, "Regex", " {2,}", " ");
        append_replace(steps, "Regex", "\\A | \\z", "");
    }
    if (!splits_at_white_space(m) && number_in(m->normalization, NORMALIZATION_ADDS_PREFIX, true))
        json_array_append_new(steps, json_pack("{ss ss}", "type", "Prepend", "prepend", METASPACE_MARK));
    return json_pack("{so}", "normalizers", steps);
}

static json_t *pre_tokenizer_of(const struct spm_model *m)
{
    if (splits_at_white_space(m))
        return json_pack("{s[{ss} {ss ss}]}", "pretokenizers", "type", "WhitespaceSplit", "type", "Metaspace",
                         "replacement", METASPACE_MARK);
    return json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", METASPACE_MARK, "prepend_scheme", "never",
                     "split", has_plain_words(m));
}

/* A model that has none of the usual names for a role may still say which piece has it. */
static void name_roles(const struct spm_model *m, struct tokenizer *t)
{
    static const struct {
        enum token_role role;
        int field;
        uint64_t default_id;
    } roles[] = {
        {ROLE_CLS, TRAINING_BOS_ID, 1}, {ROLE_SEP, TRAINING_EOS_ID, 2}, {ROLE_PAD, TRAINING_PAD_ID, UINT64_MAX}};
    for (int i = 0; i < COUNT_OF(roles); i++) {
        uint64_t id = number_in(m->training, roles[i].field, roles[i].default_id);
        if (id < (uint64_t)m->texts.size && m->pieces[id].type == TYPE_CONTROL &&
            !has(m, tokenizer_usual_name(t, roles[i].role)))
            tokenizer_name_role(t, roles[i].role, vocab_token(&m->texts, (int32_t)id).data);
    }
}

static struct tokenizer *describe(const struct spm_model *m, struct error *err)
{
    json_t *root = json_pack("{so so so so}", "added_tokens", user_symbols_json(m), "normalizer", normalizer_json(m),
                             "pre_tokenizer", pre_tokenizer_of(m), "model", m->is_bpe ? bpe_json(m) : unigram_json(m));
    struct tokenizer *t = tokenizer_from_json(root, err);
    json_decref(root);
    if (t) {
        t->source = FROM_SENTENCEPIECE;
        name_roles(m, t);
    }
    return t;
}

/* A model starts with the tags of a piece, of that piece's text, and of its score. */
bool sentencepiece_is_model(const char *path)
{
    uint8_t head[UNIGRAM_MAX_PIECE_BYTES + 8] = {0};
    FILE *file = path_is_file(path) ? fopen(path, "rb") : NULL;
    bool is_long_enough = file && fread(head, 1, sizeof head, file) > 8;
    if (file)
        fclose(file);
    return is_long_enough && head[0] == 0x0a && head[2] == 0x0a && head[4 + head[3]] == 0x15;
}

struct tokenizer *sentencepiece_read(const char *path, bool as_xlm_roberta, struct error *err)
{
    struct buffer bytes = {0};
    struct spm_model m = {.unknown = VOCAB_ABSENT};
    struct tokenizer *t = NULL;
    if (file_read(path, JSON_MAX_FILE_BYTES, &bytes, err)) {
        t = parse_model(&m, (struct text){bytes.data, bytes.length}, as_xlm_roberta, err) ? describe(&m, err) : NULL;
        if (!t)
            error_prepend(err, "%s", path);
    }
    buffer_free(&m.charsmap.table);
    vocab_free(&m.texts);
    free(m.pieces);
    buffer_free(&bytes);
    return t;
}
