#include "cli/output/model_card.h"

#include "base/checksum_line.h"
#include "base/file.h"
#include "base/log.h"
#include "config/recipe.h"
#include "config/resume_rules.h"
#include "data/corpus.h"
#include "hub/export_folder.h"
#include "io/json.h"
#include "rundir/run.h"
#include "train/metrics.h"
#include "train/mixture_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void describe_model(struct buffer *card, const struct pretrained_model *s, const json_t *config)
{
    const struct model_config *m = &s->info.config;
    const char *architecture = json_string_value(json_array_get(json_object_get(config, "architectures"), 0));
    buffer_printf(card, "---\nlibrary_name: transformers\ntags:\n- %s\n- bertmill\n---\n\n# %s\n\n",
                  json_string_value(json_object_get(config, "model_type")), architecture);
    buffer_printf(card, "%" PRId64 " layer%s of width %" PRId64 ", with %" PRId64 " head%s and a vocabulary of %s. ",
                  m->layers, m->layers == 1 ? "" : "s", m->hidden, m->heads, m->heads == 1 ? "" : "s",
                  format_count(m->vocabulary).text);
    buffer_printf(card, "Exported by " PACKAGE_STRING ".\n");
}

static void describe_training(struct buffer *card, const struct pretrained_model *s)
{
    const char *task = model_task_name(&s->info);
    buffer_printf(card, "\n## Training\n\n| | |\n|---|---|\n| Task | %s |\n", task ? task : "pretraining");
    if (s->info.parent)
        buffer_printf(card, "| Began from | the model whose fingerprint is `%s` |\n",
                      fingerprint_text(s->info.parent).text);
    buffer_printf(card, "| Steps | %s%s |\n", format_count(s->state.step).text,
                  s->state.finished                                          ? ""
                  : s->state.best.step == s->state.step && !s->is_unfinished ? ", where the run scored best"
                                                                             : ", short of the run's end");
    buffer_printf(card, "| Tokens seen | %s |\n", format_count(s->state.tokens).text);
    buffer_printf(card, "| Checkpoint's fingerprint | `%s` |\n", fingerprint_text(s->fingerprint).text);
}

/* A checkpoint does not store the corpus's size, so it is reported only if the same corpus is still at its path. */
static void describe_corpus(struct buffer *card, const char *path, uint64_t fingerprint)
{
    struct corpus corpus = {0};
    struct error ignored;
    if (corpus_open(&corpus, path, &ignored) && corpus.fingerprint == fingerprint)
        buffer_printf(card, ", of %s tokens in %s %s%s", format_count(corpus.train.tokens).text,
                      format_count(corpus.train.documents).text, corpus.masked.length ? "masked sample" : "document",
                      corpus.train.documents == 1 ? "" : "s");
    corpus_close(&corpus);
}

static void describe_data(struct buffer *card, const struct pretrained_model *s, const struct options *o)
{
    buffer_printf(card, "\n## Data\n\n| Stage | Samples drawn | From |\n|---|---|---|\n");
    for (int i = 0; i <= s->state.stage; i++) {
        const struct mixture *m = &s->state.stages[i].mixture;
        buffer_printf(card, "| %d | %s | ", i + 1, format_count(s->state.stages[i].position).text);
        if (m->count > 1)
            buffer_printf(card, "a mixture of %s corpora", format_count(m->count).text);
        else
            buffer_printf(card, "%s `%s`", s->info.task ? "the examples" : "the corpus",
                          fingerprint_text(s->run.data_fingerprints[i]).text);
        if (m->count <= 1 && option_is_set(o, OPT_DATA))
            describe_corpus(card, option_in_stage(o, OPT_DATA, i)->text, s->run.data_fingerprints[i]);
        buffer_printf(card, " |\n");
    }
    buffer_printf(card,
                  "\n\"Samples drawn\" includes the samples of any skipped steps, whereas \"Tokens seen\" leaves them "
                  "out. For a run that was forked from another, both include the steps before the fork. If the data "
                  "or the options were changed during the run, this card shows the latest ones.\n");
}

/* If `path` is a run's checkpoint for `step`, returns that run's last evaluation up to `until`. Otherwise NULL. */
static json_t *evaluation_beside(const char *path, int64_t step, int64_t until)
{
    char *checkpoints = path_parent(path), *folder = path_parent(checkpoints), *own = run_checkpoint_path(folder, step);
    json_t *line = strcmp(path, own) == 0 ? metrics_read_until(folder, "eval", until) : NULL;
    free(own);
    free(folder);
    free(checkpoints);
    return line;
}

/* Tries both paths, since a symbolic link may point into a run, or a run's checkpoints may be linked from elsewhere. */
static json_t *find_evaluation(const struct pretrained_model *s, int64_t until)
{
    char *real = realpath(s->path, NULL);
    json_t *line = real ? evaluation_beside(real, s->state.step, until) : NULL;
    free(real);
    return line ? line : evaluation_beside(s->path, s->state.step, until);
}

/* A file's name may hold characters that would end its cell or its code span. */
static void put_name(struct buffer *card, const char *name)
{
    buffer_printf(card, "| `");
    for (const char *c = name; *c; c++)
        buffer_printf(card, "%s%c", *c == '|' ? "\\" : "", *c == '`' || *c == '\n' || *c == '\r' ? '?' : *c);
    buffer_printf(card, "` ");
}

/* Returns a new array with each corpus's held-out MLM loss in the last evaluation of the stage, where it has one. */
static struct scores *read_held_out(const struct pretrained_model *s, int stage, int64_t last_step)
{
    const struct mixture *m = &s->state.stages[stage].mixture;
    struct scores *scores = memory_alloc(m->count, sizeof *scores);
    json_t *line = find_evaluation(s, min64(last_step, s->state.step));
    for (int i = 0; json_integer_value(json_object_get(line, "stage")) == stage + 1 && i < m->count; i++) {
        json_t *loss =
            json_object_get(json_object_get(json_object_get(line, "corpora"), m->sources[i].name), "mlm_loss");
        scores[i].losses[LOSS_MLM] = json_number_value(loss);
        scores[i].counts.targets[LOSS_MLM] = json_is_number(loss);
    }
    json_decref(line);
    return scores;
}

static void describe_mixture(struct buffer *card, const struct pretrained_model *s, int stage, int64_t last_step)
{
    const struct stage_state *state = &s->state.stages[stage];
    struct scores *held_out = read_held_out(s, stage, last_step);
    struct mixture_table table = mixture_table_make(&state->mixture, state->position, state->position, held_out);
    free(held_out);
    buffer_printf(card,
                  "\n### The mixture of stage %d\n\n| Corpus | Fingerprint | Size in tokens | Weight | Tokens seen in "
                  "the stage | "
                  "Epochs so far | Held-out MLM loss |\n|---|---|---|---|---|---|---|\n",
                  stage + 1);
    for (const struct mixture_row *r = table.rows; r < table.rows + table.count; r++) {
        if (r->source) {
            put_name(card, r->source->name);
            buffer_printf(card, "| `%s` ", fingerprint_text(r->source->fingerprint).text);
        } else {
            buffer_printf(card, "| %s others | ", format_count(r->corpora).text);
        }
        buffer_printf(card, "| %s | %.2f%% | %s | %s%.2f | ", format_count(r->size).text, 100 * r->weight,
                      format_count(r->trained_tokens).text, r->source ? "" : "up to ", r->epochs);
        if (!isnan(r->mlm_loss))
            buffer_printf(card, "%.4f ", r->mlm_loss);
        buffer_printf(card, "|\n");
    }
}

static void describe_mixtures(struct buffer *card, const struct pretrained_model *s, const struct options *o)
{
    int64_t last_step = 0;
    for (int i = 0; i <= s->state.stage; i++) {
        last_step += resume_stored_steps(o, &s->state, i);
        if (mixture_has_several(&s->state.stages[i].mixture))
            describe_mixture(card, s, i, last_step);
    }
}

static void describe_scores(struct buffer *card, const struct pretrained_model *s)
{
    json_t *line = find_evaluation(s, s->state.step);
    buffer_printf(card, "\n## Scores\n\n");
    if (!line) {
        buffer_printf(card, "No evaluation of this checkpoint was found.\n");
        return;
    }
    int64_t samples = json_integer_value(json_object_get(line, "samples"));
    buffer_printf(card, "On %s sequence%s of the %s data, after step %s.\n\n| | |\n|---|---|\n",
                  format_count(samples).text, samples == 1 ? "" : "s", s->info.task ? "development" : "held-out",
                  format_count(json_integer_value(json_object_get(line, "step"))).text);
    json_object_del(line, "time");
    for (void *at = json_object_iter(line); at; at = json_object_iter_next(line, at))
        if (json_is_real(json_object_iter_value(at)))
            buffer_printf(card, "| `%s` | %.4f |\n", json_object_iter_key(at),
                          json_real_value(json_object_iter_value(at)));
    json_decref(line);
}

/* The card lists the options that affect what the model learns, except for paths. */
static bool belongs_in_card(const struct options *o, enum option_id id)
{
    if (!option_is_set(o, id))
        return false;
    /* These options are left out at their defaults, at which most of them do nothing. */
    if (option_table[id].traits & ADDED_LATER || id == OPT_STEPS || id == OPT_EVAL_MASK_RATE)
        return option_departs_from_default(o, id);
    if (id == OPT_MODEL)
        return !value_is_path(option(o, id)->text);
    return option_table[id].traits & FIXED || id == OPT_NORM || id == OPT_GENERATOR_SIZE || id == OPT_PRECISION ||
           id == OPT_SKIP_STEPS;
}

static void describe_recipe(struct buffer *card, const struct options *o)
{
    buffer_printf(card, "\n## Recipe\n\n```ini\n");
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (belongs_in_card(o, id))
            recipe_append_option(card, o, id, 17);
    buffer_printf(card, "```\n");
}

/* Returns the last part of a path, with any slashes that follow it, since a card shows no paths. */
static const char *last_name(const char *path)
{
    const char *name = path;
    for (const char *c = path; *c; c++)
        name = c[0] == '/' && c[1] && c[1] != '/' ? c + 1 : name;
    return name;
}

static void describe_merge(struct buffer *card, const json_t *models)
{
    buffer_printf(card,
                  "\nIts weights are the mean of those of the following models, and it has not been trained since. "
                  "Their own cards say how they were trained.\n\n"
                  "| Model | Fingerprint | Steps | Tokens seen |\n|---|---|---|---|\n");
    for (size_t i = 0; i < json_array_size(models); i++) {
        const json_t *model = json_array_get(models, i), *step = json_object_get(model, "step");
        put_name(card, last_name(json_string_at(model, "name", "?")));
        put_name(card, json_string_at(model, "fingerprint", "?"));
        buffer_printf(card, "| %s | %s |\n", step ? format_count(json_integer_value(step)).text : "",
                      step ? format_count(json_integer_value(json_object_get(model, "tokens"))).text : "");
    }
}

static bool describe_history(struct buffer *card, const struct pretrained_model *s, struct error *err)
{
    if (s->info.mean_of) {
        describe_merge(card, s->info.mean_of);
        return true;
    }
    if (s->is_folder || s->state.step == 0) {
        buffer_printf(
            card, "\nIt was %s, and has not been trained since. The card of that model says how it was trained.\n",
            s->is_folder ? "read from a Hugging Face folder" : "made by extending another model to longer sequences");
        return true;
    }
    struct options o = {.command = s->info.task ? FINETUNE : PRETRAIN};
    bool ok = options_from_json(&o, s->run.options, err);
    if (ok) {
        describe_training(card, s);
        describe_data(card, s, &o);
        describe_mixtures(card, s, &o);
        describe_scores(card, s);
        describe_recipe(card, &o);
    }
    options_free(&o);
    return ok;
}

static bool write_card(const struct pretrained_model *pretrained, const json_t *config, const char *folder,
                       struct error *err)
{
    struct buffer card = {0};
    describe_model(&card, pretrained, config);
    bool ok = describe_history(&card, pretrained, err);
    buffer_printf(&card, "\n");
    checksum_line_append(&card);
    char *path = path_join(folder, MODEL_CARD_FILE);
    ok = ok && file_replace(path, card.data, card.length, err);
    free(path);
    buffer_free(&card);
    return ok;
}

bool model_card_stage(const struct pretrained_model *pretrained, const json_t *config, const struct staged_folder *s,
                      struct error *err)
{
    char *path = path_join(s->folder, MODEL_CARD_FILE);
    bool is_users = path_exists(path) && !checksum_line_matches(path);
    if (is_users)
        log_warning("%s has your own words, and is kept: remove it to get this model's card", path);
    bool is_in_place = pretrained->is_folder && path_exists(path) && path_same(pretrained->path, s->folder);
    free(path);
    return is_users || is_in_place || write_card(pretrained, config, s->staging, err);
}
