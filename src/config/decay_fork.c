#include "config/decay_fork.h"

#include "base/log.h"
#include "config/budgets.h"
#include "config/job_options.h"
#include "config/resume_rules.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With a budget or with --allow-change decay, the command describes the whole run, and --decay has its usual sense. */
static bool asks_for_decay(const struct options *given)
{
    return given->settings[OPT_DECAY].count == 1 && !option_is_set(given, OPT_STEPS) &&
           !option_is_set(given, OPT_TOKENS) && !resume_allows_change(given, OPT_DECAY);
}

/* The other per-stage options describe the parallel layout. */
static bool describes_a_stage(enum option_id id)
{
    unsigned traits = option_table[id].traits;
    return traits & PRETRAIN && traits & PER_STAGE && (traits & FIXED || id == OPT_DATA);
}

static void set_text(struct options *o, enum option_id id, const char *text)
{
    struct error err;
    require(options_set(o, id, text, ".", &err));
}

static void set_default(struct options *o, enum option_id id, const char *text)
{
    if (!option_is_set(o, id))
        set_text(o, id, text);
}

/* Gives option `id` the values that `earlier` has for the stages before `stage`, and then `last`. */
static void set_list(struct options *o, enum option_id id, const struct options *earlier, int stage,
                     struct option_value last)
{
    struct setting list = {.count = stage + 1};
    bool are_alike = id != OPT_STEPS;
    for (int i = 0; i <= stage; i++) {
        list.values[i] = i < stage ? *option_in_stage(earlier, id, i) : last;
        are_alike &= strcmp(list.values[i].text, last.text) == 0;
    }
    list.count = are_alike ? 1 : list.count;
    for (int i = 0; i < list.count; i++)
        list.values[i].text = string_copy(list.values[i].text);
    option_unset(o, id);
    o->settings[id] = list;
}

/* Turns --decay into the budget of a stage that decays throughout. A share is of the steps before the fork. */
static bool make_budget(struct options *given, int64_t fork_step, struct error *err)
{
    const struct option_value *decay = option(given, OPT_DECAY);
    int64_t steps = decay->count + (int64_t)ceil(decay->real * (double)fork_step - 1e-9);
    if (!decay->tokens && (steps == 0 || steps > option_table[OPT_STEPS].type.max))
        return error_set(err,
                         "--decay %s is no length for the fork: give steps, tokens such as 5B, or a share of the steps "
                         "so far, such as 10%%",
                         decay->text);
    if (decay->tokens)
        set_text(given, OPT_TOKENS, decay->text);
    else
        option_set_count(given, OPT_STEPS, steps);
    set_text(given, OPT_DECAY, "100%");
    return true;
}

/* Each option of these pairs overrides the other. */
static void complete_pairs(struct options *given)
{
    static const enum option_id pairs[][2] = {{OPT_STEPS, OPT_TOKENS}, {OPT_MIX, OPT_MIX_EXPONENT}};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        for (int side = 0; side < 2; side++)
            if (given->settings[pairs[i][side]].count == 1 && option_has_value(given, pairs[i][side]))
                set_default(given, pairs[i][!side], "auto");
}

/* Resuming */

static bool resume_decay(struct options *given, const struct options *stored, const struct run_config *config,
                         struct error *err)
{
    int64_t fork_step = json_integer_value(json_object_get(config->options, DECAY_FORK_KEY));
    if (asks_for_decay(given) && !make_budget(given, fork_step, err))
        return false;
    complete_pairs(given);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (describes_a_stage(id) && given->settings[id].count == 1 && option_is_set(stored, id))
            set_list(given, id, stored, config->stage_count - 1, *option(given, id));
    return true;
}

/* Beginning */

static bool check_request(const struct options *given, const struct train_state *state, struct error *err)
{
    if (state->stage + 1 == MAX_STAGES)
        return error_set(err, "the decay would be a further stage, and a run has at most %d: fork an earlier step",
                         MAX_STAGES);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (describes_a_stage(id) && given->settings[id].count > 1)
            return error_set(err, "--fork with --decay adds one stage, and --%s has %d values: give the decay's alone",
                             option_table[id].name, given->settings[id].count);
    if (option_is_set(given, OPT_START_BATCH) && !option_is_set(given, OPT_BATCH_RAMP))
        return error_set(err,
                         "the decay has no ramp, so --start-batch would be ignored: add --batch-ramp, or leave it out");
    return !option_is_set(given, OPT_SCHEDULE) || option(given, OPT_SCHEDULE)->count == DECAY_WSD ||
           error_set(err,
                     "--fork with --decay follows --schedule wsd, and not %s: leave --schedule out, and give "
                     "--decay-shape to choose the shape",
                     option(given, OPT_SCHEDULE)->text);
}

/* Returns the stage that the checkpoint is in, as its own run planned it. */
static struct stage parent_stage(const struct options *stored, const struct train_state *state)
{
    struct job parent = {0};
    for (int i = 0; i <= state->stage; i++) {
        job_describe_stage(&parent, stored, i,
                           (struct sample_rules){.seq_len = option_in_stage(stored, OPT_SEQ_LEN, i)->count});
        budget_estimate(&parent, stored, state, i);
    }
    return parent.stages[state->stage];
}

/*
 * Fills in what lets the decay go on smoothly from the parent's step number `step` in its stage. `final_rate` is the
 * --min-lr of the parent's last stage. That of an earlier stage is only where the next one takes over.
 */
static bool continue_from(struct options *given, const struct stage *parent, int64_t step, double final_rate,
                          struct error *err)
{
    double rate = lr_schedule_rate(&parent->schedule, step);
    if (!option_is_set(given, OPT_MIN_LR))
        option_set_real(given, OPT_MIN_LR, final_rate < rate ? final_rate : 0);
    if (!option_is_set(given, OPT_LR)) {
        if (rate <= option(given, OPT_MIN_LR)->real)
            return error_set(err,
                             "the learning rate at that step is %g, which leaves nothing to decay to --min-lr %s: fork "
                             "an earlier step, or give --lr",
                             rate, option(given, OPT_MIN_LR)->text);
        option_set_real(given, OPT_LR, rate);
    }
    if (!option_is_set(given, OPT_BATCH))
        option_set_count(given, OPT_BATCH, stage_batch(parent, step));
    set_default(given, OPT_SCHEDULE, "wsd");
    set_default(given, OPT_WARMUP, "0");
    set_default(given, OPT_BATCH_RAMP, "0");
    set_default(given, OPT_START_BATCH, option_table[OPT_START_BATCH].fallback);
    return true;
}

/* The weights of --mix belong to the parent's corpora, so other corpora do not inherit them. */
static void choose_data(struct options *given, const struct options *stored, struct run_config *config,
                        struct train_state *state)
{
    int stage = state->stage;
    for (int i = stage + 1; i < MAX_STAGES; i++) {
        mixture_free(&state->stages[i].mixture);
        state->stages[i] = (struct stage_state){0};
        config->data_fingerprints[i] = 0;
    }
    const char *data = option_in_stage(stored, OPT_DATA, stage)->text;
    if (!option_is_set(given, OPT_DATA) || (data && strcmp(option(given, OPT_DATA)->text, data) == 0)) {
        config->data_fingerprints[stage + 1] = config->data_fingerprints[stage];
        state->stages[stage + 1].mixture = mixture_copy(&state->stages[stage].mixture);
    } else if (!option_is_set(given, OPT_MIX) && !option_in_stage(stored, OPT_MIX, stage)->is_auto) {
        log_info("the decay has its own --data and no --mix, so it weighs its corpora by their sizes");
        set_text(given, OPT_MIX, "auto");
    }
}

/* Makes the checkpoint's step the last of its stage, which is then done. */
static void end_stage(struct options *stored, struct train_state *state, int64_t steps)
{
    struct options *end = memory_alloc(1, sizeof *end);
    option_set_count(end, OPT_STEPS, steps);
    set_text(end, OPT_TOKENS, "auto");
    set_list(stored, OPT_STEPS, stored, state->stage, *option(end, OPT_STEPS));
    set_list(stored, OPT_TOKENS, stored, state->stage, *option(end, OPT_TOKENS));
    options_free(end);
    free(end);
    state->stages[state->stage].steps = 0;
    state->evaluation_due = state->finished = false;
}

/* Moves the decay's options from `given` into the lists of `stored`. The others go on as in the stage before. */
static void add_stage(struct options *stored, struct options *given, int stage)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (!(option_table[id].traits & PER_STAGE) || !option_is_set(stored, id))
            continue;
        bool is_given = describes_a_stage(id) && option_is_set(given, id);
        set_list(stored, id, stored, stage, is_given ? *option(given, id) : *option_in_stage(stored, id, stage - 1));
        if (is_given)
            option_unset(given, id);
    }
    if (option_is_set(given, OPT_DECAY_SHAPE))
        set_text(stored, OPT_DECAY_SHAPE, option(given, OPT_DECAY_SHAPE)->text);
}

static bool begin_decay(struct options *given, struct options *stored, struct run_config *config,
                        struct train_state *state, struct error *err)
{
    struct stage parent = parent_stage(stored, state);
    int64_t step = state->step - stage_steps_before(&parent);
    double final_rate = option_in_stage(stored, OPT_MIN_LR, config->stage_count - 1)->real;
    if (!check_request(given, state, err) || !make_budget(given, state->step, err) ||
        !continue_from(given, &parent, step, final_rate, err))
        return false;
    log_info("the fork ends stage %d at step %" PRId64 ", and adds a stage that decays the learning rate from %g to %g",
             state->stage + 1, state->step, option(given, OPT_LR)->real, option(given, OPT_MIN_LR)->real);
    complete_pairs(given);
    choose_data(given, stored, config, state);
    end_stage(stored, state, step);
    add_stage(stored, given, state->stage + 1);
    config->stage_count = state->stage + 2;
    /* Under version 1, the new stage would start a new shuffle. */
    config->sampler_version = (int)max64(config->sampler_version, 2);
    json_object_set_new(config->options, DECAY_FORK_KEY, json_integer(state->step));
    return true;
}

bool decay_fork_apply(struct options *given, struct options *stored, struct job *job, struct train_state *state,
                      struct error *err)
{
    if (given->command != PRETRAIN)
        return true;
    if (job->resume_point.is_fork && asks_for_decay(given))
        return begin_decay(given, stored, &job->config, state, err);
    return !json_object_get(job->config.options, DECAY_FORK_KEY) || resume_decay(given, stored, &job->config, err);
}
