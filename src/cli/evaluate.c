#include "base/log.h"
#include "cli/command.h"
#include "cli/facts.h"
#include "cli/inference.h"
#include "cli/job_options.h"
#include "cli/models.h"
#include "cli/rules.h"

#include <stdlib.h>

/* Those that a run began with; for a folder the defaults, with its family's objective if it has the head for that. */
static bool recall_options(struct options *trained, const struct model_source *s, struct error *err)
{
    const char *objective = s->contents.has[PART_PAIR_HEAD] || s->contents.has[PART_GENERATOR]
                                ? model_default_objective(&s->record.model)
                                : "mlm";
    const char *rate = family_of(&s->record.model)->mask_rate;
    return options_from_json(trained, s->record.recipe, err) &&
           (option_is_set(trained, OPT_OBJECTIVE) || options_set(trained, OPT_OBJECTIVE, objective, ".", err)) &&
           (!rate || option_is_set(trained, OPT_MASK_RATE) || options_set(trained, OPT_MASK_RATE, rate, ".", err)) &&
           options_complete(trained, err);
}

static bool make_rules(struct sample_rules *rules, const struct inference *in, const struct options *trained,
                       const struct corpus *corpus, struct error *err)
{
    const struct options *o = in->options;
    const struct record *r = &in->source.record;
    *rules = rules_from_options(trained, r->stage, in->source.is_folder ? DEFAULT_SHUFFLE_SIZES : r->shuffle);
    rules->seq_len = option_given(o, OPT_INPUT_LEN)
                         ? option(o, OPT_INPUT_LEN)->count
                         : max64(SHORTEST_SEQ_LEN, min64(rules->seq_len, r->model.positions));
    if (option_given(o, OPT_INPUT_OBJECTIVE))
        rules_take_objective(rules, option(o, OPT_INPUT_OBJECTIVE));
    if (strcmp(corpus->tokenizer_json, r->tokenizer_json) != 0)
        return error_set(err, "%s has another tokenizer than the model: prepare it with --tokenizer %s", corpus->path,
                         in->source.path);
    if (rules->pairs && !in->source.contents.has[PART_PAIR_HEAD] && !model_has_generator(&r->model))
        return error_set(err, "%s has no %s: use --objective mlm", in->source.path, part_name(PART_PAIR_HEAD));
    if (option(o, OPT_EVAL_SAMPLES)->count == 0)
        return error_set(err, "--eval-samples 0 leaves nothing to evaluate");
    return job_check_length(rules->seq_len, &r->model, in->source.path, 0, err) &&
           rules_fit_model(rules, corpus, &r->model, err);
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

static json_t *evaluate_corpus(struct inference *in, struct corpus corpus, struct error *err)
{
    /* A dry run takes pretrain's options, and requires none of them. */
    struct options trained = {.command = PRETRAIN | BENCH};
    struct sample_rules rules = {0};
    if (corpus.holdout.documents == 0) {
        log_info("%s has no held-out part, so the samples are from all of it", corpus.path);
        corpus.holdout = corpus.train;
    }
    bool ok = world_agree(
        in->world, recall_options(&trained, &in->source, err) && make_rules(&rules, in, &trained, &corpus, err), err);
    bool *continuations = ok ? rules_continuations(&trained, in->tokenizer) : NULL;
    if (ok)
        sample_rules_adopt(&rules, in->tokenizer, continuations);
    ok = ok && inference_run(in, &corpus, rules, err);
    free(continuations);
    options_free(&trained);
    return ok ? losses_json(&in->scores) : NULL;
}

static json_t *evaluate_pretrained(struct inference *in, const char *path, struct error *err)
{
    struct corpus corpus;
    bool is_open =
        (in->source.contents.has[PART_GENERATOR] || inference_check_word_head(in, err)) &&
        task_check_options(NULL, in->options, err) &&
        (corpus_open(&corpus, path, err) || error_context(err, "the model has no task, so --data must be a corpus"));
    json_t *scores = world_agree(in->world, is_open, err) ? evaluate_corpus(in, corpus, err) : NULL;
    if (is_open)
        corpus_close(&corpus);
    return scores;
}

static json_t *evaluate_task(struct inference *in, const char *path, struct error *err)
{
    if (!inference_run_file(in, FOR_SCORING, path, err))
        return NULL;
    json_t *scores = in->set.task->score(&in->set, in->judge.results);
    json_object_set_new(scores, "loss", json_real(in->scores.loss));
    task_warn_of(scores);
    return scores;
}

static enum status run(struct arguments *a, const struct world *world, struct error *err)
{
    struct inference in = {.options = &a->options, .world = world};
    json_t *scores = NULL;
    bool expects_corpus = option_is_set(in.options, OPT_EVAL_SAMPLES) || option_given(in.options, OPT_INPUT_OBJECTIVE);
    if (options_complete(&a->options, err) && inference_open(&in, a->operands[0], err) &&
        (!expects_corpus || !in.source.record.task ||
         error_set(err, "--eval-samples and --objective are for a corpus, and the model has a task: leave them out")))
        scores = (in.source.record.task ? evaluate_task
                                        : evaluate_pretrained)(&in, option(in.options, OPT_ANSWERS)->text, err);
    inference_close(&in);
    if (!scores)
        return err->status;
    if (world->rank == 0)
        facts_print(json_incref(scores), in.options);
    json_decref(scores);
    return STATUS_FINISHED;
}

const struct command evaluate_command = {
    .name = "evaluate",
    .id = EVALUATE,
    .usage = "MODEL --data FILE [--json]",
    .summary = "Score a fine-tuned model on a file of its task, or a pretrained one on a corpus",
    .example = "bertmill evaluate runs/squad --data dev-v1.1.json",
    .operand = "a model",
    .least_operands = 1,
    .most_operands = 1,
    .parallel = true,
    .needs_no_mpi = true,
    .run = run,
};
