/* Reads the files that hold a vocabulary alone: BERT's vocab.txt, and RoBERTa's vocab.json with its merges.txt. */
#include "tokenizer/files/files.h"

#include "base/file.h"
#include "base/log.h"
#include "io/input.h"
#include "tokenizer/wordpiece.h"

#include <stdlib.h>

/* SentencePiece writes a list of its pieces beside its model. Each line has a piece, a tab and a score. */
static bool is_sentencepiece_list(struct text head)
{
    struct text first = text_trim(text_take_line(&head)), second = text_take_line(&head);
    return text_ends_with(first, "\t0") && second.bytes > 0 && memchr(second.data, '\t', (size_t)second.bytes);
}

static bool read_entries(struct input *in, struct vocab *lines, struct error *err)
{
    int32_t blanks = 0; /* blank lines at the end of the file are not entries */
    struct text line;
    while (input_line(in, &line, err)) {
        if (!line.data)
            return true;
        line = text_trim(line);
        if (lines->size + blanks >= VOCAB_MAX_ENTRIES)
            return error_set(err, "%s has over %s lines: is it a vocabulary?", input_name(in),
                             format_count(VOCAB_MAX_ENTRIES).text);
        if (memchr(line.data, '\r', (size_t)line.bytes)) {
            error_format(err, STATUS_BAD_INPUT, "the entry holds a carriage return: give all lines one kind of ending");
            return input_add_location(in, err);
        }
        for (; line.bytes > 0 && blanks > 0; blanks--)
            subword_append_unused(lines);
        if (line.bytes > 0)
            vocab_append(lines, line);
        else
            blanks++;
    }
    return false;
}

/*
 * A line's number is its id. If a token is repeated, its last line counts. The earlier ones are renamed, because a
 * tokenizer.json cannot hold a token twice.
 */
struct tokenizer *vocab_txt_read(struct input *in, struct error *err)
{
    if (is_sentencepiece_list(input_head(in))) {
        error_format(err, STATUS_BAD_INPUT,
                     "%s only lists the pieces of a SentencePiece model: give the .model file beside it",
                     input_name(in));
        return NULL;
    }
    json_t *root =
        json_pack("{s{ss} s{ss} s{si s{}}}", "normalizer", "type", "BertNormalizer", "pre_tokenizer", "type",
                  "BertPreTokenizer", "model", "max_input_chars_per_word", WORDPIECE_DEFAULT_WORD_CHARS, "vocab");
    struct tokenizer *t = tokenizer_from_json(root, err);
    json_decref(root);
    require(t);
    t->source = FROM_VOCAB_TXT;
    struct vocab lines = {0}, *vocab = &t->model.vocab;
    bool ok =
        read_entries(in, &lines, err) || error_context(err, "the tokenizer must be a vocab.txt or a tokenizer.json");
    vocab_index(&lines, lines.size);
    for (int32_t id = 0; id < lines.size; id++) {
        if (vocab_find(&lines, vocab_token(&lines, id)) == id)
            vocab_append(vocab, vocab_token(&lines, id));
        else
            subword_append_unused(vocab);
    }
    t->model.pieces = vocab->size;
    vocab_index(vocab, vocab->size);
    vocab_free(&lines);
    return tokenizer_keep_if(ok, t);
}

static json_t *merges_json(struct text lines)
{
    json_t *merges = json_array();
    while (lines.bytes > 0) {
        struct text line = text_trim(utf8_without_bom(text_take_line(&lines)));
        json_t *merge = json_stringn(line.data, (size_t)line.bytes);
        if (line.bytes > 0 && !text_starts_with(line, "#version"))
            json_array_append(merges, merge ? merge : json_null());
        json_decref(merge);
    }
    return merges;
}

struct tokenizer *merges_txt_read(const char *folder, struct error *err)
{
    char *vocab_path = path_join(folder, "vocab.json"), *merges_path = path_join(folder, "merges.txt");
    struct buffer lines = {0};
    json_t *vocab = file_read(merges_path, JSON_MAX_FILE_BYTES, &lines, err) ? json_read_file(vocab_path, err) : NULL;
    json_t *root = vocab ? json_pack("{s{ss} s{ss sb} s{so so}}", "pre_tokenizer", "type", "ByteLevel",
                                     "post_processor", "type", "ByteLevel", "add_prefix_space", false, "model", "vocab",
                                     vocab, "merges", merges_json((struct text){lines.data, lines.length}))
                         : NULL;
    struct tokenizer *t = root ? tokenizer_from_json(root, err) : NULL;
    if (t)
        t->source = FROM_MERGES_TXT;
    else if (root)
        error_prepend(err, "%s", folder);
    json_decref(root);
    buffer_free(&lines);
    free(merges_path);
    free(vocab_path);
    return t;
}
