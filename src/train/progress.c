#include "train/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/terminal.h"
#include "data/corpus_stats.h"
#include "dist/resources.h"
#include "optim/muon.h"
#include "train/mfu.h"
#include "train/mixture_table.h"
#include "train/task_evaluation.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Training warns if the held-out loss stays above this share of the unigram baseline. */
#define BASELINE_SHARE 0.98

static void print_stage(const struct trainer *t, int index)
{
    const struct stage *s = &t->job->stages[index];
    struct batch_layout layout = trainer_stage_layout(t, index);
    char micro_batches[48] = "         done";
    if (!stage_is_done(s, t->state))
        snprintf(micro_batches, sizeof micro_batches, "%13" PRId64 "%14" PRId64, layout.micro_batch,
                 batch_max_micro_batches(&layout));
    log_info("%5d%9" PRId64 "%11s%9s%10.3g%9.0f%s", index + 1, s->rules.seq_len, format_count(s->schedule.steps).text,
             format_count(s->batch).text, s->schedule.peak, s->schedule.warmup_steps, micro_batches);
}

static void note_stage(const struct trainer *t, int index)
{
    const struct stage *s = &t->job->stages[index];
    if (s->budget_tokens)
        log_info("stage %d: the budget of %s tokens makes %s step%s, at %.1f tokens a sequence", index + 1,
                 format_count(s->budget_tokens).text, format_count(s->schedule.steps).text,
                 s->schedule.steps == 1 ? "" : "s", mixture_sample_tokens(s->mixture));
    if (s->ramp.steps)
        log_info("stage %d: the batch grows from %s to %s over the first %s steps", index + 1,
                 format_count(s->ramp.first_batch).text, format_count(s->batch).text, format_count(s->ramp.steps).text);
    if (s->schedule.decay_steps > 0)
        log_info("stage %d: the learning rate decays to %.3g over the last %s step%s", index + 1, s->schedule.min_rate,
                 format_count(llround(s->schedule.decay_steps)).text, llround(s->schedule.decay_steps) == 1 ? "" : "s");
    struct model_config model = trainer_stage_model(t, index);
    if (model.layers < t->model->first_config.layers)
        log_info("stage %d trains %" PRId64 " of the model's %" PRId64 " layers", index + 1, model.layers,
                 t->model->first_config.layers);
    if (model_widest_window(&model))
        log_info("stage %d has an attention window of %d", index + 1, model_widest_window(&model));
    if (t->state->stages[index].micro_batch.recomputes)
        log_info("stage %d recomputes its activations (activation checkpointing)%s", index + 1,
                 t->job->recompute == CHOICE_YES ? "" : ", as they would not fit otherwise: that takes a third longer");
}

static void print_ranks(const struct trainer *t)
{
    const struct world *world = t->job->world;
    int64_t own = (int64_t)(100 * resources_cores(world).share);
    double min = (double)world_min(world, own) / 100, max = (double)world_max(world, own) / 100;
    char range[32] = "";
    if (max > min)
        snprintf(range, sizeof range, " to %g", max);
    log_info("ranks: %d x %s", t->state->layout.ranks, t->state->layout.device);
    log_info("usable cores of the ranks: %g%s each", min, range);
}

static void print_optimizer(enum optimizer_kind kind, const struct params *params)
{
    if (kind != OPTIMIZER_MUON) {
        log_info("optimizer: %s", optimizer_name(kind));
        return;
    }
    int64_t count = 0, parameters = 0;
    struct owned_matrix *all = muon_assign(params, 1, &count);
    for (int64_t i = 0; i < count; i++)
        parameters += all[i].matrix.rows * all[i].matrix.cols;
    free(all);
    log_info("optimizer: Muon for %s matrices with %s parameters, and AdamW for the rest", format_count(count).text,
             format_count(parameters).text);
}

static void print_model(const struct trainer *t)
{
    const struct model_config *c = &t->model->config;
    struct graph whole = trainer_whole_graph(t);
    int64_t layers = t->model->first_config.layers;
    log_info("model: %" PRId64 " layer%s x %" PRId64 ", %" PRId64 " head%s, vocabulary %s, %s parameters", layers,
             layers == 1 ? "" : "s", c->hidden, c->heads, c->heads == 1 ? "" : "s", format_count(c->vocabulary).text,
             format_count(params_total(&whole.params)).text);
    if (model_has_generator(c))
        log_info("that count includes the generator, which has a width of %" PRId64 " and %" PRId64 " head%s",
                 c->generator.hidden, c->generator.heads, c->generator.heads == 1 ? "" : "s");
    print_optimizer(t->job->optimizer.kind, &whole.params);
    graph_free(&whole);
}

void progress_print_plan(const struct trainer *t)
{
    print_model(t);
    print_ranks(t);
    if (t->allreduce_bytes_per_s > 0)
        log_info("the all-reduce moves %s/s through each rank; bertmill doctor says whether that is enough",
                 format_bytes((int64_t)t->allreduce_bytes_per_s).text);
    log_info("stage  seq-len      steps    batch        lr   warmup  micro-batch  accumulation");
    for (int i = 0; i < t->job->stage_count; i++)
        print_stage(t, i);
    for (int i = 0; i < t->job->stage_count; i++)
        if (!stage_is_done(&t->job->stages[i], t->state))
            note_stage(t, i);
    mixture_warn_of_repeats(t->job, t->state);
}

/* Logs each corpus's tokens in this stage and its epochs in the run, as they are or will be at the position `end`. */
static void print_mixture(const struct trainer *t, int64_t end, const struct scores *held_out)
{
    struct mixture_table table =
        mixture_table_make(t->mixer.mixture, t->state->stages[t->stage].position, end, held_out);
    char *text = mixture_table_text(&table);
    for (char *rest = text; *rest;)
        log_info("%s", strsep(&rest, "\n"));
    free(text);
}

static void describe_mixture(const struct trainer *t, const struct mixture *m)
{
    int masked = 0, without_holdout = m->count - evaluation_count_held_out(m);
    for (int i = 0; i < m->count; i++)
        masked += m->sources[i].corpus->masked.length > 0;
    log_info("stage %d: a mixture of %s %s, with these tokens and epochs by its end", t->stage + 1,
             format_count(m->count).text, m->count == 1 ? "corpus" : "corpora");
    print_mixture(t, job_end_position(t->job, t->state, t->stage), NULL);
    if (masked)
        log_info(
            "stage %d: the samples of %d of the corpora come masked, so --mask-rate, --whole-word and --pack do not "
            "apply to them",
            t->stage + 1, masked);
    if (without_holdout)
        log_info("stage %d: %d of the corpora %s no held-out part, and will not be evaluated", t->stage + 1,
                 without_holdout, without_holdout == 1 ? "has" : "have");
}

static void describe_corpus(const struct trainer *t, const struct corpus *c, int64_t epoch, double epochs)
{
    log_info("stage %d: %s tokens to train on, %s samples an epoch, %.3g epochs", t->stage + 1,
             format_count(c->train.tokens).text, format_count(epoch).text, epochs);
    if (c->masked.length > 0)
        log_info("stage %d: its samples come masked, so --mask-rate, --whole-word and --pack do not apply",
                 t->stage + 1);
    if (c->holdout.documents == 0)
        log_info("stage %d: the corpus has no held-out part, so evaluation is skipped", t->stage + 1);
    if (evaluation_lacks_pairs(c, &t->mixer.rules))
        log_info("stage %d: one document is held out, so evaluation has no NSP figures", t->stage + 1);
}

static void describe_data(const struct trainer *t, const struct stage *s)
{
    if (mixture_has_several(s->mixture)) {
        describe_mixture(t, s->mixture);
        return;
    }
    int64_t epoch = sampler_epoch_samples(t->mixer.samplers);
    double epochs = (double)stage_samples_after(s, 0) / (double)epoch;
    if (s->mixture)
        describe_corpus(t, s->mixture->sources->corpus, epoch, epochs);
    else
        log_info("%s example%s an epoch, %.3g epochs", format_count(epoch).text, epoch == 1 ? "" : "s", epochs);
}

struct progress progress_begin(const struct trainer *t)
{
    const struct stage *s = &t->job->stages[t->stage];
    describe_data(t, s);
    if (s->schedule.steps == 1 && lr_schedule_rate(&s->schedule, 1) == 0)
        log_warning("stage %d has one step, and its learning rate decays to 0 at that step: use --schedule constant",
                    t->stage + 1);
    return (struct progress){
        .on_terminal = terminal_columns() > 0, .stage_start_s = clock_now_s(), .last_line_s = clock_now_s()};
}

/*
 * Returns a figure that is proportional to the time of one sample. Activation checkpointing adds a forward pass, which
 * is a third of a step.
 */
static double sample_cost(const struct trainer *t, const struct stage *s)
{
    int64_t index = s - t->job->stages;
    return t->sample_flops[index] * (t->state->stages[index].micro_batch.recomputes ? 4 : 3);
}

static double cost_after(const struct trainer *t, int64_t step)
{
    double cost = 0;
    for (const struct stage *s = t->job->stages; s < t->job->stages + t->job->stage_count; s++)
        cost += sample_cost(t, s) * (double)stage_samples_after(s, step);
    return cost;
}

/* Extrapolates from this stage's speed so far, including its evaluations and saves. */
static double seconds_left(const struct progress *p, const struct trainer *t)
{
    double left = cost_after(t, t->state->step), done = cost_after(t, t->state->step - p->stage_steps) - left;
    return left / done * (clock_now_s() - p->stage_start_s);
}

static void print_line(const struct progress *p, const struct trainer *t, double learning_rate)
{
    const struct job *job = t->job;
    const struct progress_totals *s = &p->totals;
    double fill = (double)s->tokens / (double)(s->samples * sample_max_length(&job->stages[t->stage].rules));
    char batch[48] = "", examples[48] = "", mfu[48] = "", parts[96] = "";
    double steps = s->finite_steps ? (double)s->finite_steps : NAN;
    if (job->stages[t->stage].rules.replaces)
        snprintf(parts, sizeof parts, " (generator %.4f, discriminator %.4f and %.1f%% right)",
                 s->generator_loss / steps, s->discriminator_loss / steps, s->discriminator_accuracy / steps);
    if (job->evaluators)
        snprintf(examples, sizeof examples, "%.1f examples/s  ", (double)s->computed_samples / s->step_s);
    const struct stage *stage = &job->stages[t->stage];
    int64_t stage_step = stage_steps_taken(stage, t->state->step);
    if (stage_step <= stage->ramp.steps)
        snprintf(batch, sizeof batch, "batch %s  ", format_count(stage_batch(stage, stage_step)).text);
    struct mfu_peak peak = mfu_peak(t);
    if (peak.flops_per_s > 0)
        snprintf(mfu, sizeof mfu, "  MFU %.0f%% of %s", 100 * s->flops / s->step_s / peak.flops_per_s,
                 peak.is_from_data_sheet ? "peak" : "measured GEMM");
    log_info("step %" PRId64 "/%" PRId64
             "  loss %.4f%s  lr %.2e  %s%s%s tokens/s%s  fill %.0f%%  data wait %.0f%%  exposed comm %.0f%%  %s left",
             t->state->step, job_last_step(job), s->loss / steps, parts, learning_rate, batch, examples,
             format_count(llround((double)s->computed_tokens / s->step_s)).text, mfu, 100 * fill,
             100 * s->data_wait_s / s->step_s, 100 * s->comm_wait_s / s->step_s,
             format_duration(seconds_left(p, t)).text);
}

static void print_bar(const struct progress *p, const struct trainer *t, const struct step_result *result)
{
    int64_t step = t->state->step;
    log_transient("%s  step %" PRId64 "/%" PRId64 "  loss %.4f  %s left",
                  format_bar(1 - cost_after(t, step) / cost_after(t, 0)).text, step, job_last_step(t->job),
                  result->scores.loss, format_duration(seconds_left(p, t)).text);
}

static void add_to_totals(struct progress_totals *s, const struct step_result *result)
{
    if (!result->skipped || result->overflowed) {
        s->finite_steps++;
        s->loss += result->scores.loss;
        s->generator_loss += result->scores.losses[LOSS_MLM];
        s->discriminator_loss += result->scores.losses[LOSS_DISCRIMINATOR];
        s->discriminator_accuracy += result->scores.accuracies[LOSS_DISCRIMINATOR];
    }
    if (!result->skipped_by_user) {
        s->computed_tokens += result->scores.counts.tokens;
        s->computed_samples += result->scores.counts.samples;
    }
    s->tokens += result->scores.counts.tokens;
    s->samples += result->scores.counts.samples;
    s->flops += result->flops;
    s->step_s += result->step_s;
    s->data_wait_s += result->data_wait_s;
    s->comm_wait_s += result->comm_wait_s;
}

void progress_add_step(struct progress *p, const struct trainer *t, const struct step_result *result, bool force)
{
    if (result->overflowed)
        log_info("step %" PRId64 " overflowed fp16 and was skipped: the loss scale is now %.0f", t->state->step,
                 t->state->loss_scale.factor);
    else if (result->skipped && !result->skipped_by_user)
        log_warning("step %" PRId64 " was skipped: its gradient is not finite", t->state->step);
    p->stage_steps++;
    add_to_totals(&p->totals, result);

    double now_s = clock_now_s();
    bool has_line =
        force || p->stage_steps == 1 || interval_is_due(t->job->log_every, t->state->step, now_s - p->last_line_s);
    if (has_line) {
        print_line(p, t, result->learning_rate);
        p->totals = (struct progress_totals){0};
        p->last_line_s = now_s;
    }
    if (force && !t->state->evaluation_due && mixture_has_several(t->mixer.mixture))
        print_mixture(t, t->state->stages[t->stage].position, NULL);
    if (p->on_terminal && (has_line || now_s - p->last_bar_s >= LOG_TRANSIENT_EVERY_S)) {
        print_bar(p, t, result);
        p->last_bar_s = now_s;
    }
}

/*
 * Returns the mean of the unigram baselines of the corpora that are evaluated, by their weights. Only the heaviest are
 * counted. A damaged corpus makes the result NaN here, and the loader reports it when it reaches those samples.
 */
static double unigram_baseline(const struct stage *s)
{
    enum { COUNTED_TOKENS = 1 << 22 };
    struct mixture_table table = mixture_table_make(s->mixture, 0, 0, NULL);
    double sum = 0, weight = 0;
    for (const struct mixture_row *r = table.rows; r < table.rows + table.count; r++) {
        if (!r->source || r->weight == 0 || r->source->corpus->holdout.documents == 0)
            continue;
        struct corpus_stats stats;
        struct error ignored;
        corpus_stats_gather(&stats, r->source->corpus, s->rules.vocabulary, s->rules.special.unknown, COUNTED_TOKENS,
                            &ignored);
        sum += r->weight * stats.frequency_loss;
        weight += r->weight;
    }
    /* The baseline of a few corpora says little about the loss of many others. */
    return weight >= 0.5 ? sum / weight : NAN;
}

/*
 * Warns if the model has learned no more than word frequencies. Such a run looks healthy, because its loss has fallen
 * by a third.
 */
static void warn_if_at_baseline(struct trainer *t, double loss)
{
    enum { MIN_STEPS_AFTER_WARMUP = 200 };
    double warmup = t->job->stages[0].schedule.warmup_steps;
    if (t->job->world->rank != 0 || (double)t->state->step < warmup + fmax(warmup, MIN_STEPS_AFTER_WARMUP))
        return;
    if (t->unigram_loss == 0)
        t->unigram_loss = unigram_baseline(&t->job->stages[t->stage]);
    if (loss > BASELINE_SHARE * t->unigram_loss)
        log_warning(
            "long after warm-up, the held-out loss is no better than the %.2f that word frequencies alone give: "
            "try another --lr or a longer --warmup, and look at bertmill inspect CORPUS --samples 3",
            t->unigram_loss);
}

static void print_file_scores(const struct trainer *t, const char *file, double loss, json_t *scores, bool is_best)
{
    struct buffer line = {0};
    buffer_printf(&line, "loss %.4f", loss);
    for (void *at = json_object_iter(scores); at; at = json_object_iter_next(scores, at))
        if (json_is_real(json_object_iter_value(at)) && strcmp(json_object_iter_key(at), "loss") != 0)
            buffer_printf(&line, ", %s %.4g", json_object_iter_key(at), json_real_value(json_object_iter_value(at)));
    log_info("step %" PRId64 " on %s: %s%s", t->state->step, file, line.data, is_best ? " (the best so far)" : "");
    buffer_free(&line);
}

static void print_task_scores(const struct trainer *t, double loss, json_t *scores)
{
    const struct evaluator *all = t->job->evaluators;
    json_t *files = json_object_get(scores, DEV_FILES_KEY);
    print_file_scores(t, files ? all->name : "--dev", loss, scores, t->state->best.step == t->state->step);
    for (const struct evaluator *e = all + 1; files && e < all + t->job->evaluator_count; e++) {
        json_t *own = json_object_get(files, e->name);
        print_file_scores(
            t, e->name, json_object_get(own, "loss") ? json_real_value(json_object_get(own, "loss")) : NAN, own, false);
    }
}

void progress_print_evaluation(struct trainer *t, const struct scores *s, json_t *task_scores)
{
    if (t->job->evaluators) {
        print_task_scores(t, s->loss, task_scores);
        return;
    }
    char more[160] = "";
    if (s->counts.targets[LOSS_DISCRIMINATOR])
        snprintf(more, sizeof more,
                 "; discriminator loss %.4f, accuracy %.1f%%, where the base rate gives %.4f and %.1f%%",
                 s->losses[LOSS_DISCRIMINATOR], s->accuracies[LOSS_DISCRIMINATOR], scores_base_rate_loss(s),
                 100 * fmax(s->replaced, 1 - s->replaced));
    if (s->counts.targets[LOSS_NSP])
        snprintf(more, sizeof more, "; %s loss %.4f, accuracy %.1f%%",
                 t->mixer.rules.pairs == PAIRS_ORDER ? "SOP" : "NSP", s->losses[LOSS_NSP], s->accuracies[LOSS_NSP]);
    log_info("step %" PRId64 " held out (%s sample%s): MLM loss %.4f, accuracy %.1f%%%s", t->state->step,
             format_count(s->counts.samples).text, s->counts.samples == 1 ? "" : "s", s->losses[LOSS_MLM],
             s->accuracies[LOSS_MLM], more);
    if (mixture_has_several(t->mixer.mixture))
        print_mixture(t, t->state->stages[t->stage].position, t->evaluation.corpus_scores);
    warn_if_at_baseline(t, s->losses[LOSS_MLM]);
}
