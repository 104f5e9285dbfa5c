/*
 * Training makes a tokenizer that has learned nothing yet, counts the words into which that splits the text, and
 * lets the trainer of the requested type learn the other entries from those counts.
 */
#include "text/vocab/training.h"

#include "base/file.h"
#include "base/log.h"
#include "io/json.h"

#include <stdlib.h>

static const struct vocab_trainer *const trainers[] = {
    [VOCAB_WORDPIECE] = &wordpiece_trainer,
    [VOCAB_BPE] = &bpe_trainer,
    [VOCAB_UNIGRAM] = &unigram_trainer,
};

/* Returns the tokenizer that has the entries learned so far, or NULL on failure. */
static struct tokenizer *make_tokenizer(const struct vocab_request *r, const struct trained_vocab *v, struct error *err)
{
    json_t *root = trainers[r->type]->describe(v, r->casing);
    char *text = json_text(root);
    struct tokenizer *t = tokenizer_parse(text, (struct casing){0}, err);
    free(text);
    json_decref(root);
    return t;
}

static bool is_tokenizer_json(const char *path)
{
    struct error ignored;
    json_t *json = json_read_file(path, &ignored);
    bool is = json_object_get(json_object_get(json, "model"), "vocab");
    json_decref(json);
    return is;
}

static bool check_out(struct sources *s, const char *out, struct error *err)
{
    if (!*out || path_is_folder(out) || text_ends_with(text_of(out), "/") || text_ends_with(text_of(out), ".txt"))
        return error_set(err, "--out %s must name a JSON file, such as tokenizer.json", out);
    return sources_prepare_output(s, out, (struct output_kind){"tokenizer", .is_whole = is_tokenizer_json}, err);
}

/*
 * A different tokenizer is not replaced without --overwrite, because a model may have been trained with it, or somebody
 * may have published or edited it.
 */
static bool check_replaceable(const struct vocab_request *r, const char *json, struct error *err)
{
    struct buffer old = {0};
    bool ok = r->overwrite || !path_exists(r->out) ||
              (file_read(r->out, JSON_MAX_FILE_BYTES, &old, err) && strcmp(old.data, json) == 0);
    buffer_free(&old);
    return ok ||
           error_set(err, "%s is another tokenizer, so it was kept: choose another --out, or add --overwrite", r->out);
}

static bool write_tokenizer(const struct vocab_request *r, const struct trained_vocab *v, struct error *err)
{
    struct tokenizer *t = make_tokenizer(r, v, err);
    if (!t)
        return false;
    char *json = tokenizer_json(t);
    bool ok = check_replaceable(r, json, err) && file_replace(r->out, json, (int64_t)strlen(json), err);
    free(json);
    tokenizer_free(t);
    return ok;
}

static void log_summary(const struct vocab_request *r, const struct trained_vocab *v, const struct word_counts *words,
                        const struct reading_totals *totals)
{
    log_info("wrote %s from %s of text with %s different words", r->out, format_bytes(totals->bytes).text,
             format_count(words->words.size).text);
    log_info("  %-9s %s, of which %s are single %s, covering %.3f%% of the text", "entries",
             format_count(v->entries.size).text, format_count(v->letters).text, trainers[r->type]->letters_name,
             100 * v->coverage);
    texts_log_omissions(totals);
    if (v->entries.size < r->size)
        log_warning("the vocabulary is smaller than --size %d, because %s: give more text", r->size,
                    trainers[r->type]->why_small);
}

bool vocab_train(const struct vocab_request *r, struct error *err)
{
    const struct vocab_trainer *trainer = trainers[r->type];
    if (r->size < trainer->min_size)
        return error_set(
            err, "--size %d has no room for the %d entries that a vocabulary of this --type always has: raise it",
            r->size, trainer->min_size);
    struct trained_vocab v = trained_vocab_begin();
    if (trainer->add_bytes)
        trainer->add_bytes(&v);
    struct tokenizer *untrained = make_tokenizer(r, &v, err);
    struct sources sources = {0};
    struct reading_totals totals;
    struct word_counts words = {0};
    bool ok = untrained && texts_list(&r->reading, &sources, err) && check_out(&sources, r->out, err) &&
              word_counts_read(&words, untrained, &r->reading, &sources, &totals, err) &&
              trainer->learn(&v, &(struct vocab_task){&words, untrained, r->size, r->reading.threads}, err) &&
              write_tokenizer(r, &v, err);
    if (ok)
        log_summary(r, &v, &words, &totals);
    word_counts_free(&words);
    sources_free(&sources);
    tokenizer_free(untrained);
    trained_vocab_free(&v);
    return ok;
}
