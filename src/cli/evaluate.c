#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/output/result.h"
#include "config/inference_options.h"
#include "config/job_options.h"
#include "config/models.h"
#include "config/sample_options.h"
#include "data/checksums.h"

#include <stdlib.h>
#include <string.h>

/* Pairs each sampling option of evaluate with the corresponding option of pretrain. */
static const enum option_id sampling_options[][2] = {
    {OPT_INPUT_OBJECTIVE, OPT_OBJECTIVE},           {OPT_INPUT_MASK_RATE, OPT_MASK_RATE},
    {OPT_INPUT_WHOLE_WORD, OPT_WHOLE_WORD},         {OPT_INPUT_PACK, OPT_PACK},
    {OPT_INPUT_PACK_ATTENTION, OPT_PACK_ATTENTION},
};

/* Returns the name of the first given option that applies only to a corpus, or NULL. */
static const char *corpus_option_given(const struct options *o)
{
    for (int i = 0; i < COUNT_OF(sampling_options); i++)
        if (option_given(o, sampling_options[i][0]))
            return option_table[sampling_options[i][0]].name;
    return option_is_set(o, OPT_EVAL_SAMPLES) ? option_table[OPT_EVAL_SAMPLES].name : NULL;
}

/*
 * Resolves the sampling options. The command line has priority, then the options that the model was trained with, which
 * an export keeps, and then the defaults. The default objective is the family's if the model has the head for it, and
 * otherwise MLM.
 */
static bool settle_sampling(struct options *sampling, const struct inference *in, const struct corpus *corpus,
                            struct error *err)
{
    const struct pretrained_model *s = &in->model;
    if (!options_from_json(sampling, s->run.options, err))
        return error_context(err, "the options that %s has stored", s->path);
    for (int i = 0; i < COUNT_OF(sampling_options); i++) {
        const char *given = option_given(in->options, sampling_options[i][0]);
        if (given && corpus->masked.length > 0 && sampling_options[i][1] != OPT_OBJECTIVE)
            return error_set(err, "%s holds samples that are masked already, so --%s would be ignored: leave it out",
                             corpus->path, option_table[sampling_options[i][0]].name);
        require(!given || options_set(sampling, sampling_options[i][1], given, ".", err));
    }
    /* The model's document attention applies only to text that is packed. */
    if (!option_given(in->options, OPT_INPUT_PACK_ATTENTION) &&
        (!option_is_on(sampling, OPT_PACK) || corpus->masked.length > 0))
        option_unset(sampling, OPT_PACK_ATTENTION);
    bool has_usual_heads = s->contents.has[PART_NSP_HEAD] || s->contents.has[PART_GENERATOR];
    if (!option_is_set(sampling, OPT_OBJECTIVE))
        objective_set_default(sampling, has_usual_heads ? model_default_objective(&s->info.config) : OBJECTIVE_MLM);
    double mask_rate = family_of(&s->info.config)->mask_rate;
    if (mask_rate > 0 && !option_is_set(sampling, OPT_MASK_RATE))
        option_set_real(sampling, OPT_MASK_RATE, mask_rate);
    return options_complete(sampling, err);
}

static bool make_rules(struct sample_rules *rules, const struct inference *in, const struct options *sampling,
                       const struct mixture *mixture, struct error *err)
{
    const struct corpus *corpus = mixture->sources->corpus;
    const struct options *o = in->options;
    const struct model_info *info = &in->model.info;
    *rules = rules_from_options(sampling, in->model.state.stage,
                                in->model.is_folder ? DEFAULT_SHUFFLE_SIZES : in->model.run.shuffle);
    rules->eval_mask_rate = 0; /* the run's --eval-mask-rate would override --mask-rate */
    rules->seq_len = option_given(o, OPT_INPUT_LEN) ? option(o, OPT_INPUT_LEN)->count
                                                    : max64(MIN_SEQ_LEN, min64(rules->seq_len, info->config.positions));
    if (strcmp(corpus->tokenizer_json, info->tokenizer_json) != 0)
        return error_set(err, "%s has a different tokenizer from the model: prepare it with --tokenizer %s",
                         corpus->path, in->model.path);
    if (rules->pairs && !in->model.contents.has[PART_NSP_HEAD] && !model_has_generator(&info->config))
        return error_set(err, "%s has no %s: use --objective mlm", in->model.path, part_name(PART_NSP_HEAD));
    if (option(o, OPT_EVAL_SAMPLES)->count == 0)
        return error_set(err, "--eval-samples 0 leaves nothing to evaluate");
    return job_check_length(rules->seq_len, &info->config, in->model.path, 0, err) &&
           rules_fit_model(rules, mixture, &info->config, err);
}

static json_t *losses_json(const struct scores *s)
{
    json_t *json = json_pack("{sf sf}", "mlm_loss", s->losses[LOSS_MLM], "mlm_accuracy", s->accuracies[LOSS_MLM]);
    if (s->counts.targets[LOSS_NSP])
        json_object_update_new(
            json, json_pack("{sf sf}", "nsp_loss", s->losses[LOSS_NSP], "nsp_accuracy", s->accuracies[LOSS_NSP]));
    if (s->counts.targets[LOSS_DISCRIMINATOR])
        json_object_update_new(json, json_pack("{sf sf sf sf}", "discriminator_loss", s->losses[LOSS_DISCRIMINATOR],
                                               "discriminator_accuracy", s->accuracies[LOSS_DISCRIMINATOR], "replaced",
                                               100 * s->replaced, "base_rate_loss", scores_base_rate_loss(s)));
    json_object_update_new(
        json, json_pack("{sI sI}", "samples", (json_int_t)s->counts.samples, "tokens", (json_int_t)s->counts.tokens));
    return json;
}

/* Adds the settings that must match for two losses to be comparable. Pre-masked shards have no masking settings. */
static void add_settings(json_t *json, const struct options *sampling, const struct sample_rules *rules,
                         const struct corpus *corpus)
{
    json_object_update_new(
        json, json_pack("{ss ss sI}", "corpus_fingerprint", fingerprint_text(corpus->fingerprint).text, "objective",
                        option(sampling, OPT_OBJECTIVE)->text, "seq_len", (json_int_t)rules->seq_len));
    if (corpus->masked.length == 0)
        json_object_update_new(json, json_pack("{sf sb sb}", "mask_rate", rules->mask_rate, "whole_word",
                                               option_is_on(sampling, OPT_WHOLE_WORD), "pack", rules->packs));
    if (corpus->masked.length == 0 && rules->packs)
        json_object_set_new(json, "pack_attention", json_string(option(sampling, OPT_PACK_ATTENTION)->text));
}

static json_t *evaluate_corpus(struct inference *in, struct corpus corpus, struct error *err)
{
    /* With the BENCH flag, this set accepts all of pretrain's options and requires none. */
    struct options sampling = {.command = PRETRAIN | BENCH};
    struct sample_rules rules = {0};
    if (corpus.holdout.documents == 0) {
        log_info("%s has no held-out part, so the samples are from its training text", corpus.path);
        corpus.holdout = corpus.train;
    }
    struct mixture mixture = mixture_of_corpus(&corpus, DEFAULT_SHUFFLE_SIZES);
    bool ok = settle_sampling(&sampling, in, &corpus, err) && make_rules(&rules, in, &sampling, &mixture, err);
    bool *continuations = NULL;
    ok = world_agree(in->world, ok && rules_continuations(&sampling, in->tokenizer, &continuations, err), err);
    if (ok)
        sample_rules_set_tokenizer(&rules, in->tokenizer, continuations);
    json_t *json = ok && inference_run_corpus(in, &mixture, rules, err) ? losses_json(&in->scores) : NULL;
    if (json)
        add_settings(json, &sampling, &rules, &corpus);
    mixture_free(&mixture);
    free(continuations);
    options_free(&sampling);
    return json;
}

static json_t *evaluate_pretrained(struct inference *in, const char *path, struct error *err)
{
    struct corpus corpus;
    bool is_open =
        (in->model.contents.has[PART_GENERATOR] || inference_check_mlm_head(in, err)) &&
        task_check_options(NULL, in->options, err) &&
        ((!path_is_folder(path) && (path_exists(path) || !strchr(path, '+'))) ||
         error_set(err, "evaluate takes one corpus, and not a mixture or a folder: run it once for each corpus")) &&
        (corpus_open(&corpus, path, err) ||
         error_context(err, "the model is not fine-tuned, so --data must be a corpus from bertmill prepare"));
    json_t *scores = world_agree(in->world, is_open, err) && corpus_enable_checksums(&corpus, NULL, in->world, err)
                         ? evaluate_corpus(in, corpus, err)
                         : NULL;
    if (is_open)
        corpus_close(&corpus);
    return scores;
}

static json_t *evaluate_task(struct inference *in, const char *path, struct error *err)
{
    if (!inference_run_file(in, FOR_SCORING, path, err))
        return NULL;
    json_t *scores = in->set.task->score(&in->set, in->evaluator.results);
    if (!json_object_get(scores, "loss"))
        json_object_set_new(scores, "loss", json_real(in->scores.loss));
    task_warn_of(scores, in->options);
    return scores;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    struct inference in = {.options = &a->options, .world = world};
    json_t *scores = NULL;
    const char *for_corpus = corpus_option_given(in.options);
    if (options_complete(&a->options, err) && inference_open(&in, a->operands[0], err) &&
        (!for_corpus || !inference_has_task(&in) ||
         error_set(err, "--%s is for a corpus, and does not apply to a fine-tuned model: leave it out", for_corpus)))
        scores = (inference_has_task(&in) ? evaluate_task
                                          : evaluate_pretrained)(&in, option(in.options, OPT_ANSWERS)->text, err);
    inference_close(&in);
    if (!scores)
        return err->status;
    if (world->rank == 0)
        result_print(json_incref(scores), in.options);
    json_decref(scores);
    return STATUS_FINISHED;
}

const struct command evaluate_command = {
    .name = "evaluate",
    .id = EVALUATE,
    .usage = "MODEL --data FILE [--json]",
    .summary = "Evaluate a fine-tuned model on labelled examples, or a pretrained model on a corpus",
    .example = "bertmill evaluate runs/squad --data dev-v1.1.json",
    .operand = "a model",
    .min_operands = 1,
    .max_operands = 1,
    .parallel = true,
    .needs_no_mpi = true,
    .run = run,
};
