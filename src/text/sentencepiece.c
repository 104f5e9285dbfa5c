/* Reads SentencePiece's own file, which is a protocol buffer. */
#include "text/unigram.h"

#include "base/file.h"
#include "io/protobuf.h"
#include "text/charsmap.h"

#include <stdio.h>

enum { MODEL_PIECE = 1, MODEL_TRAINING = 2, MODEL_NORMALIZATION = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, TRAINING_KIND = 3, NORMALIZATION_CHARSMAP = 2 };

/* ALBERT's vocabulary has pieces such as "2010,", but the model was trained with the comma parted from the number. */
static double albert_score(struct text piece, float score)
{
    enum { PENALTY = 100 };
    const char *end = piece.data + piece.bytes;
    bool joins_number_and_comma = piece.bytes > 1 && end[-1] == ',' && end[-2] >= '0' && end[-2] <= '9';
    return (double)score - (joins_number_and_comma ? PENALTY : 0);
}

static bool add_piece(json_t *entries, struct text message)
{
    struct text piece = text_of(""), score = {0};
    float value = 0;
    if (!protobuf_find(message, PIECE_TEXT, &piece) || !protobuf_find(message, PIECE_SCORE, &score))
        return false;
    if (score.bytes == sizeof value)
        memcpy(&value, score.data, sizeof value);
    json_t *entry = json_pack("[s%f]", piece.data, (size_t)piece.bytes, albert_score(piece, value));
    return json_array_append_new(entries, entry) == 0;
}

static bool parse_model(struct tokenizer *t, struct text model, struct error *err)
{
    struct text training = {0}, normalization = {0}, kind = text_of("\1"), map = text_of("");
    json_t *entries = json_array();
    bool ok = protobuf_find(model, MODEL_TRAINING, &training) && protobuf_find(training, TRAINING_KIND, &kind) &&
              protobuf_find(model, MODEL_NORMALIZATION, &normalization) && normalization.data &&
              protobuf_find(normalization, NORMALIZATION_CHARSMAP, &map) && (map.bytes == 0 || charsmap_is_sound(map));
    for (struct protobuf_field f; ok && model.bytes > 0;)
        ok = protobuf_take(&model, &f) && (f.number != MODEL_PIECE || add_piece(entries, f.value));
    buffer_append(&t->unigram->charsmap, map.data, map.bytes);
    ok = (ok || error_set(err, "it is a damaged SentencePiece model: copy it again")) &&
         tokenizer_expect("kind of SentencePiece model", text_equals(kind, text_of("\1")) ? "unigram" : "another",
                          "unigram", err) &&
         unigram_read_pieces(t, entries, err);
    json_decref(entries);
    return ok;
}

/* It starts with a piece, that piece's text, and its score. */
bool sentencepiece_is_model(const char *path)
{
    uint8_t head[UNIGRAM_MOST_PIECE_BYTES + 8] = {0};
    FILE *file = path_is_file(path) ? fopen(path, "rb") : NULL;
    bool is_long_enough = file && fread(head, 1, sizeof head, file) > 8;
    if (file)
        fclose(file);
    return is_long_enough && head[0] == 0x0a && head[2] == 0x0a && head[4 + head[3]] == 0x15;
}

struct tokenizer *sentencepiece_read(const char *path, struct error *err)
{
    struct buffer bytes = {0};
    struct tokenizer *t = tokenizer_create(&unigram_scheme);
    bool ok = file_read(path, JSON_MOST_FILE_BYTES, &bytes, err) &&
              (parse_model(t, (struct text){bytes.data, bytes.length}, err) || error_context(err, "%s", path));
    buffer_free(&bytes);
    return tokenizer_keep_if(ok, t);
}
