#include "config/stages.h"

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "config/budgets.h"
#include "config/decay_fork.h"
#include "config/job_options.h"
#include "config/mixtures.h"
#include "config/resume_rules.h"
#include "config/sample_options.h"
#include "data/synthetic.h"
#include "dist/watchdog.h"
#include "io/json.h"
#include "model/config_json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In a new run, the first corpus has the run's tokenizer, which is the model's or has further entries. */
static bool refuse_tokenizer(const struct corpus *corpus, const struct corpora *corpora, bool resumes,
                             struct error *err)
{
    return error_set(err, "%s has a different tokenizer from the rest of this run: prepare it with %s%s", corpus->path,
                     resumes ? "the same one" : "--tokenizer ", resumes ? "" : corpora->items->path);
}

/* A stage with one corpus has that corpus's fingerprint. */
static uint64_t fingerprint_of_list(const struct corpora *corpora, const struct corpus_list *list)
{
    uint64_t fingerprint = corpora->items[list->indices[0]].fingerprint;
    for (int i = 1; i < list->paths.count; i++)
        fingerprint = random_at(fingerprint, corpora->items[list->indices[i]].fingerprint);
    return fingerprint;
}

static bool refuse_corpora(const struct corpora *corpora, int stage, const struct mixture *stored, struct error *err)
{
    const struct corpus_list *list = &corpora->lists[stage];
    if (list->paths.count != stored->count)
        return error_set(err,
                         "stage %d of this run has %d %s, and --data now gives it %d, counting the files in any "
                         "folder. Give the old %s, or add "
                         "--allow-change data",
                         stage + 1, stored->count, stored->count == 1 ? "corpus" : "corpora", (int)list->paths.count,
                         stored->count == 1 ? "one" : "ones");
    int i = 0;
    while (i < stored->count - 1 && corpora->items[list->indices[i]].fingerprint == stored->sources[i].fingerprint)
        i++;
    const struct corpus *corpus = &corpora->items[list->indices[i]];
    return error_set(err,
                     "%s is not the corpus that stage %d of this run has%s%s: its fingerprint is %s, not %s. "
                     "Give the old one, or add --allow-change data",
                     corpus->path, stage + 1, stored->count > 1 ? " in that place, " : "",
                     stored->count > 1 ? stored->sources[i].name : "", fingerprint_text(corpus->fingerprint).text,
                     fingerprint_text(stored->sources[i].fingerprint).text);
}

/* The weights of --mix belong to places in the list, so a corpus that changes its place would get another's weight. */
static bool check_places(const struct corpora *corpora, int stage, const struct mixture *stored,
                         const struct options *o, struct error *err)
{
    const struct corpus_list *list = &corpora->lists[stage];
    if (option_in_stage(o, OPT_MIX, stage)->is_auto || resume_allows_change(o, OPT_MIX) ||
        list->paths.count != stored->count)
        return true;
    for (int i = 0; i < stored->count; i++) {
        const struct corpus *corpus = &corpora->items[list->indices[i]];
        for (int j = 0; corpus->fingerprint != stored->sources[i].fingerprint && j < stored->count; j++)
            if (corpus->fingerprint == stored->sources[j].fingerprint)
                return error_set(err,
                                 "%s has another place in --data than before, so --mix would give it another corpus's "
                                 "weight: keep the old order, or add --allow-change data,mix",
                                 corpus->path);
    }
    return true;
}

static bool adopt_corpora(struct job *job, int stage, const struct corpora *corpora, const struct options *o,
                          struct model_info *model, const struct train_state *state, struct error *err)
{
    const struct corpus_list *list = &corpora->lists[stage];
    uint64_t old = job->config.data_fingerprints[stage], fingerprint = fingerprint_of_list(corpora, list);
    if (old == fingerprint)
        return true;
    if (old && !check_places(corpora, stage, &state->stages[stage].mixture, o, err))
        return false;
    if (old && !resume_allows_change(o, OPT_DATA))
        return refuse_corpora(corpora, stage, &state->stages[stage].mixture, err);
    if (!model->tokenizer_json)
        model->tokenizer_json = string_copy(corpora->items->tokenizer_json);
    uint64_t tokenizer_hash =
        corpus_hash(CORPUS_TOKENIZER, 0, model->tokenizer_json, (int64_t)strlen(model->tokenizer_json));
    for (int i = 0; i < list->paths.count; i++)
        if (corpora->items[list->indices[i]].tokenizer_hash != tokenizer_hash)
            return refuse_tokenizer(&corpora->items[list->indices[i]], corpora, state->step > 0, err);
    if (old && list->paths.count == 1)
        log_info("stage %d now uses a different corpus, %s", stage + 1, list->paths.items[0]);
    else if (old)
        log_info("stage %d now uses a different list of corpora", stage + 1);
    job->config.data_fingerprints[stage] = fingerprint;
    return true;
}

static bool read_vocabulary(struct job *job, struct corpora *corpora, const struct options *o, struct model_info *model,
                            const struct train_state *state, struct error *err)
{
    struct tokenizer *t = tokenizer_parse(model->tokenizer_json, (struct casing){0}, err);
    if (!t)
        return false;
    /* A pretrained model keeps its vocabulary size, since it may have more embeddings than tokens. */
    if (state->step == 0 && !option_is_set(o, OPT_FROM))
        model_config_fit_tokens(&model->config, tokenizer_size(t), tokenizer_special_ids(t).pad);
    bool ok = rules_continuations(o, t, &corpora->continuations, err);
    for (int i = 0; i < job->stage_count; i++)
        sample_rules_set_tokenizer(&job->stages[i].rules, t, corpora->continuations);
    tokenizer_free(t);
    return ok;
}

/*
 * The corpora of a finished stage may have been deleted. If it had a single one, and that still exists, it must be
 * unchanged.
 */
static bool needs_corpora(const struct job *job, int stage, const char *data, const struct train_state *state)
{
    return !stage_is_done(&job->stages[stage], state) ||
           (state->stages[stage].mixture.count == 1 && path_is_file(data));
}

static bool open_corpora(struct job *job, struct corpora *corpora, const struct options *o, struct model_info *model,
                         const struct train_state *state, struct error *err)
{
    for (int i = 0; i < job->stage_count; i++) {
        const char *data = option_in_stage(o, OPT_DATA, i)->text;
        if (needs_corpora(job, i, data, state) && !corpora_list(corpora, i, data, err))
            return false;
    }
    bool ok = corpora_open(corpora, job->world->rank == 0 && job->folder && !state->finished, err);
    for (int i = 0; ok && i < job->stage_count; i++)
        ok =
            (corpora->lists[i].paths.count == 0 || adopt_corpora(job, i, corpora, o, model, state, err)) &&
            (stage_is_done(&job->stages[i], state) || mixture_from_options(job->stages[i].mixture, corpora, o, i, err));
    return ok;
}

static bool open_synthetic_corpora(struct job *job, struct corpora *corpora, const struct model_info *model,
                                   struct error *err)
{
    enum { MIN_VOCABULARY = 8 };
    if (model->config.vocabulary < MIN_VOCABULARY)
        return error_set(err, "the model's \"vocab_size\" must be %d or more", MIN_VOCABULARY);
    corpora->items = memory_alloc(job->stage_count, sizeof *corpora->items);
    for (struct stage *s = job->stages; s < job->stages + job->stage_count; s++) {
        s->rules.vocabulary = (int32_t)model->config.vocabulary;
        synthetic_open(&corpora->items[corpora->count], &s->rules);
        *s->mixture = mixture_of_corpus(&corpora->items[corpora->count++], s->rules.shuffle);
        s->mixture->sources->sample_tokens = (double)s->rules.seq_len;
    }
    return true;
}

/* Pre-masked shards are used as they are, so a new run that has only such corpora would ignore the masking options. */
static bool check_masking(const struct job *job, const struct options *o, const struct model_info *model,
                          const struct train_state *state, struct error *err)
{
    if (state->step > 0)
        return true;
    for (const struct stage *s = job->stages; s < job->stages + job->stage_count; s++)
        for (int i = 0; i < s->mixture->count; i++)
            if (s->mixture->sources[i].corpus->masked.length == 0)
                return true;
    double family_mask_rate = family_of(&model->config)->mask_rate;
    bool has_own_mask_rate = false;
    for (int i = 0; i < job->stage_count; i++)
        has_own_mask_rate |= family_mask_rate > 0 ? job->stages[i].rules.mask_rate != family_mask_rate
                                                  : !option_is_default_in_stage(o, OPT_MASK_RATE, i);
    const char *ignored = option_is_on(o, OPT_PACK)             ? "pack"
                          : option_is_on(o, OPT_WHOLE_WORD)     ? "whole-word"
                          : has_own_mask_rate                   ? "mask-rate"
                          : option_given(o, OPT_EVAL_MASK_RATE) ? "eval-mask-rate"
                                                                : NULL;
    return !ignored || error_set(err,
                                 "%s holds samples that are masked already, so --%s would be ignored: leave it out of "
                                 "the command and its recipe, or prepare the text itself",
                                 job->stages->mixture->sources->corpus->path, ignored);
}

static bool check_padding(const struct model_config *c, struct special_ids ids, struct error *err)
{
    return (c->first_position - 1 != ids.cls && c->first_position - 1 != ids.sep) ||
           error_set(
               err,
               "the tokenizer pads with a token that also starts or ends a text, and in transformers a %s gives "
               "that token no position: give the tokenizer a \"pad_token\" of its own, and prepare the corpus again",
               family_of(c)->model_type);
}

/* `trained` is the number of layers that have been trained by the start of the stage. */
static bool check_layers(const struct job *job, const struct options *o, int stage, const struct model_config *whole,
                         int64_t trained, struct error *err)
{
    int64_t layers = stage_layers(&job->stages[stage], whole);
    if (layers == whole->layers)
        return true;
    if (option_is_set(o, OPT_FROM))
        return error_set(err,
                         "--layers can neither add to nor drop the %" PRId64 " layers of --from %s: give --layers "
                         "auto. To go on from an early stage of a run that adds layers, use --fork",
                         whole->layers, option(o, OPT_FROM)->text);
    if (layers > whole->layers)
        return error_set(err, "--layers %" PRId64 " is more than the model's %" PRId64 ": give auto for all of them",
                         layers, whole->layers);
    if (whole->blocks.count)
        return error_set(err, "a Funnel's layers are in blocks, and cannot be stacked: give --layers auto");
    if (layers < trained)
        return error_set(err,
                         "--layers gives stage %d only %" PRId64 " of the %" PRId64
                         " layers that have been trained by then: a model can only grow",
                         stage + 1, layers, trained);
    if (stage == job->stage_count - 1)
        return error_set(err, "--layers ends the run with %" PRId64 " of the model's %" PRId64 " layers: %s", layers,
                         whole->layers,
                         json_object_get(job->config.options, DECAY_FORK_KEY)
                             ? "add --layers auto, so that the decay trains all of them"
                             : "give auto for the last stage, or take a --model with fewer layers");
    return job->stages[stage].window == 0 ||
           error_set(err,
                     "--window would not reach the layers that are added after stage %d: give auto for the stages "
                     "with fewer layers, or set the window in the model's config.json",
                     stage + 1);
}

/*
 * A later stage may extend the model. If the first is too long for --from, that is probably a mistake, and is refused.
 */
static bool check_stages(struct job *job, const struct options *o, const struct model_info *model,
                         const struct train_state *state, struct error *err)
{
    struct model_config config = model->config;
    const char *from = state->step == 0 ? option_given(o, OPT_FROM) : NULL;
    bool ok = !from || job_check_length(job->stages[0].rules.seq_len, &config, from, job->stages[0].window, err);
    const struct model_config *whole = model_first_config(model);
    int64_t trained_layers = model->first_config.layers ? config.layers : 0;
    for (int i = 0; ok && i < job->stage_count; i++) {
        struct stage *s = &job->stages[i];
        if (stage_is_done(s, state))
            continue;
        if (!check_layers(job, o, i, whole, trained_layers, err))
            return false;
        trained_layers = stage_layers(s, whole);
        config = stacking_set_layers(config, whole, trained_layers);
        ok = job_extend_model(o, i, s->rules.special.pad, &config, err) &&
             check_padding(&config, s->rules.special, err) &&
             (budget_counts_tokens(o, i) || job_check_stage(job, o, i, err)) &&
             rules_fit_model(&s->rules, s->mixture, &config, err);
    }
    return ok;
}

static bool make_on_this_rank(struct job *job, struct corpora *corpora, struct mixture mixtures[],
                              const struct options *o, struct model_info *model, struct train_state *state,
                              struct error *err)
{
    if (!job_count_stages(o, &job->stage_count, err))
        return false;
    for (int i = 0; i < job->stage_count; i++) {
        job_describe_stage(job, o, i, rules_from_options(o, i, job->config.shuffle));
        job->stages[i].mixture = &mixtures[i];
        budget_estimate(job, o, state, i);
    }
    if (!resume_fit_stages(job, o, state, err))
        return false;

    watchdog_enter("opening the corpus", 0);
    bool ok = option_is_set(o, OPT_DATA) ? open_corpora(job, corpora, o, model, state, err) &&
                                               read_vocabulary(job, corpora, o, model, state, err)
                                         : open_synthetic_corpora(job, corpora, model, err);
    return ok && check_masking(job, o, model, state, err) && check_stages(job, o, model, state, err);
}

/* One path may lead to different files on different nodes, as with a stale copy on a local disk. */
static bool check_same_files(const struct job *job, const struct options *o, const struct model_config *config,
                             struct error *err)
{
    json_t *model = model_config_json(config);
    char *text = json_text(model);
    bool ok = world_matches_rank_0(job->world, random_named(0, text)) ||
              error_set(err, "--model %s is not the same as on rank 0: copy it again", option(o, OPT_MODEL)->text);
    free(text);
    json_decref(model);
    for (int i = 0; i < MAX_STAGES; i++)
        if (!world_matches_rank_0(job->world, job->config.data_fingerprints[i]))
            ok = error_set(err, "%.1000s is not the same corpus as on rank 0: copy it again",
                           option_in_stage(o, OPT_DATA, i)->text);
    return ok;
}

/* Collective. Ranks on different hosts must not differ in any weight, even by rounding. */
static void share_weights(const struct job *job)
{
    for (const struct stage *s = job->stages; s < job->stages + job->stage_count; s++) {
        struct mixture *m = s->mixture;
        double *weights = memory_alloc(m->count, sizeof *weights);
        for (int i = 0; i < m->count; i++)
            weights[i] = m->sources[i].weight;
        world_broadcast(job->world, 0, weights, m->count * (int64_t)sizeof *weights);
        for (int i = 0; i < m->count; i++)
            m->sources[i].weight = weights[i];
        free(weights);
    }
}

bool stages_make(struct job *job, struct corpora *corpora, const struct options *o, struct model_info *model,
                 struct train_state *state, struct error *err)
{
    job_take_options(job, o);
    job->eval_every = job_interval(o, OPT_EVAL_EVERY);
    job->eval_samples = option(o, OPT_EVAL_SAMPLES)->count;
    struct mixture mixtures[MAX_STAGES] = {0};
    bool ok = world_agree(job->world, make_on_this_rank(job, corpora, mixtures, o, model, state, err), err) &&
              world_agree(job->world, check_same_files(job, o, &model->config, err), err);
    if (ok)
        share_weights(job);
    ok = ok && mixtures_settle(job, corpora, o, state, err);
    /* The lengths that are given in tokens are known only now. */
    for (int i = 0; ok && i < job->stage_count; i++)
        ok = stage_is_done(&job->stages[i], state) || job_check_stage(job, o, i, err);
    for (int i = 0; i < job->stage_count; i++) {
        mixture_free(&mixtures[i]);
        job->stages[i].mixture = &state->stages[i].mixture;
    }
    return ok;
}
