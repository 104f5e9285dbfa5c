#include "config/resume_rules.h"

#include "base/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_of_the_model(int id)
{
    return id == OPT_MODEL || id == OPT_NORM || id == OPT_INIT || id == OPT_FROM || id == OPT_PROBLEM ||
           id == OPT_GENERATOR_SIZE || id == OPT_POOLING || id == OPT_NORMALIZE || id == OPT_TEMPERATURE ||
           id == OPT_MATRYOSHKA || id == OPT_QUERY_PREFIX || id == OPT_DOCUMENT_PREFIX;
}

static bool read_allowed(const struct options *o, bool allowed[OPTION_COUNT], struct error *err)
{
    if (!option_is_set(o, OPT_ALLOW_CHANGE))
        return true;
    char *names = string_copy(option(o, OPT_ALLOW_CHANGE)->text);
    bool ok = true;
    for (char *rest = names; ok && rest;) {
        const char *name = trim(strsep(&rest, ","));
        int id = option_find(o->command, name + strspn(name, "-"));
        if (is_of_the_model(id))
            ok = error_set(err, "a run's model cannot change: choose another --out");
        else if (id < 0)
            ok = option_unknown(o->command, "", name, err);
        else
            allowed[id] = true;
    }
    free(names);
    return ok || error_context(err, "--allow-change");
}

bool resume_check_allow_change(const struct options *o, struct error *err)
{
    bool allowed[OPTION_COUNT] = {0};
    return read_allowed(o, allowed, err);
}

bool resume_allows_change(const struct options *o, enum option_id id)
{
    bool allowed[OPTION_COUNT] = {0};
    struct error ignored;
    return read_allowed(o, allowed, &ignored) && allowed[id];
}

/* A new string. */
static char *describe(const struct options *given, const struct options *stored, enum option_id id)
{
    char *old = option_text(stored, id), *new = option_text(given, id);
    char *text = string_format("--%s was %s, and is now %s", option_table[id].name, old, new);
    free(new);
    free(old);
    return text;
}

bool resume_refuse_change(const struct options *given, const struct options *stored, enum option_id id,
                          struct error *err)
{
    char *change = describe(given, stored, id);
    if (is_of_the_model(id))
        error_format(err, STATUS_BAD_INPUT, "%s: leave it as it was, or choose another --out", change);
    else
        error_format(
            err, STATUS_BAD_INPUT, "%s: leave it as it was, or add --allow-change %s%s", change, option_table[id].name,
            id == OPT_DECAY && given->command == PRETRAIN
                ? ". To decay from a checkpoint, give --fork and --decay without --steps, --tokens or a recipe "
                  "that has them"
                : "");
    free(change);
    return false;
}

/* For these, "auto" is a value of its own. For other options it leaves the stored value alone. */
static bool auto_is_a_value(int id)
{
    return id == OPT_MIX || id == OPT_MIX_EXPONENT || id == OPT_LAYERS;
}

static bool differs(const struct options *given, const struct options *stored, enum option_id id, int stages)
{
    if (!option_is_set(given, id) ||
        (option(given, id)->is_auto && given->settings[id].count == 1 && !auto_is_a_value(id)))
        return false;
    bool same = given->settings[id].count == 1 || given->settings[id].count == stages;
    for (int stage = 0; same && stage < stages; stage++)
        same =
            value_equal(&option_table[id].type, option_in_stage(given, id, stage), option_in_stage(stored, id, stage));
    return !same;
}

/* Logs the change if --allow-change names the option, and otherwise refuses it. */
static bool accept_change(const struct options *given, const struct options *stored, enum option_id id,
                          struct error *err)
{
    if (!resume_allows_change(given, id))
        return resume_refuse_change(given, stored, id, err);
    char *change = describe(given, stored, id);
    log_info("%s", change);
    free(change);
    return true;
}

static bool apply_one(struct options *given, const struct options *stored, enum option_id id, int stages,
                      struct error *err)
{
    if (!option_is_set(stored, id))
        return error_set(err, "the checkpoint does not say what --%s was", option_table[id].name);
    if (differs(given, stored, id, stages))
        return accept_change(given, stored, id, err);
    option_unset(given, id); /* so that the stored spelling stays */
    return true;
}

static void announce_skips(const struct options *given, const struct options *stored)
{
    if (!option_is_set(stored, OPT_SKIP_STEPS) || !differs(given, stored, OPT_SKIP_STEPS, 1))
        return;
    char *change = describe(given, stored, OPT_SKIP_STEPS);
    log_info("%s", change);
    free(change);
}

bool resume_read_stored_options(struct options *stored, const struct run_config *config, struct error *err)
{
    if (!options_from_json(stored, config->options, err))
        return false;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_table[id].traits & ADDED_LATER && option_table[id].traits & stored->command &&
            !option_is_set(stored, id))
            require(options_set(stored, id, option_table[id].fallback, ".", err));
    return true;
}

/* --steps and --tokens override each other, so the stored pair is either kept whole or replaced whole. */
static bool apply_budget(struct options *given, const struct options *stored, int stages, struct error *err)
{
    static const enum option_id ids[] = {OPT_STEPS, OPT_TOKENS};
    bool is_changed = false;
    for (int i = 0; i < COUNT_OF(ids); i++) {
        if (!differs(given, stored, ids[i], stages))
            continue;
        if (!accept_change(given, stored, ids[i], err))
            return false;
        is_changed = true;
    }
    for (int i = 0; !is_changed && i < COUNT_OF(ids); i++)
        option_unset(given, ids[i]);
    return true;
}

bool resume_apply_stored_options(struct options *given, const struct options *stored, int stages, struct error *err)
{
    if (given->command == PRETRAIN && !apply_budget(given, stored, stages, err))
        return false;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_table[id].traits & FIXED && option_table[id].traits & given->command && id != OPT_STEPS &&
            id != OPT_TOKENS && !apply_one(given, stored, id, stages, err))
            return false;
    announce_skips(given, stored);
    options_inherit(given, stored);
    return true;
}

int64_t resume_stored_steps(const struct options *stored, const struct train_state *state, int stage)
{
    int64_t steps = option_in_stage(stored, OPT_STEPS, stage)->count;
    return steps ? steps : state->stages[stage].steps;
}

static bool keeps_budget(const struct options *now, const struct options *stored, const struct train_state *state,
                         int stage)
{
    int64_t tokens = option_in_stage(now, OPT_TOKENS, stage)->tokens;
    return tokens ? tokens == option_in_stage(stored, OPT_TOKENS, stage)->tokens
                  : option_in_stage(now, OPT_STEPS, stage)->count == resume_stored_steps(stored, state, stage);
}

/* The run's own stage is over too if it has taken its last step, unless the options lengthen it. */
static bool check_past_layers(const struct options *now, const struct options *stored, const struct train_state *state,
                              struct error *err)
{
    int64_t last_step = 0;
    for (int i = 0; i <= state->stage; i++) {
        last_step += resume_stored_steps(stored, state, i);
        const struct option_value *trained = option_in_stage(stored, OPT_LAYERS, i);
        if (last_step <= state->step && keeps_budget(now, stored, state, i) &&
            option_in_stage(now, OPT_LAYERS, i)->count != trained->count)
            return error_set(err, "stage %d is over, so its --layers must stay %s: give one value for each stage",
                             i + 1, trained->text);
    }
    return true;
}

bool resume_check_past_stages(const struct options *now, const struct options *stored, const struct train_state *state,
                              struct error *err)
{
    for (int i = 0; i < state->stage; i++) {
        if (keeps_budget(now, stored, state, i))
            continue;
        int64_t steps = resume_stored_steps(stored, state, i), tokens = option_in_stage(now, OPT_TOKENS, i)->tokens;
        const struct option_value *budget = option_in_stage(stored, OPT_TOKENS, i);
        if (budget->tokens)
            return error_set(err,
                             "stage %d is over, so it must keep --tokens %s, or the --steps %" PRId64 " that it took",
                             i + 1, budget->text, steps);
        return error_set(err, "stage %d is over, so its --steps must stay %" PRId64 "%s", i + 1, steps,
                         tokens ? ". Each of --steps and --tokens can be auto for the stages that the other gives"
                                : "");
    }
    return now->command != PRETRAIN || check_past_layers(now, stored, state, err);
}

/* --steps or --tokens may have changed, but not so as to move a step that has been taken. */
static bool check_place(const struct job *job, const struct options *o, const struct train_state *state,
                        struct error *err)
{
    if (job->stage_count != job->config.stage_count && !resume_allows_change(o, OPT_STEPS) &&
        !resume_allows_change(o, OPT_TOKENS))
        return error_set(err,
                         "this run has %d stage%s, and the options give %d: give one value for each, or one for all",
                         job->config.stage_count, job->config.stage_count == 1 ? "" : "s", job->stage_count);
    const struct stage *s = &job->stages[state->stage];
    const char *budget = option_in_stage(o, OPT_TOKENS, state->stage)->tokens ? "--tokens" : "--steps";
    if (state->stage >= job->stage_count || state->step <= stage_steps_before(s) || state->step > s->last_step)
        return error_set(err, "%s must leave step %" PRId64 " in stage %d, where the run is", budget, state->step,
                         state->stage + 1);
    if (!state->finished && stage_is_done(&job->stages[job->stage_count - 1], state))
        return error_set(err, "%s must leave at least one more step after step %" PRId64 ", where the run is", budget,
                         state->step);
    return true;
}

bool resume_fit_stages(struct job *job, const struct options *o, struct train_state *state, struct error *err)
{
    if (state->step > 0 && !check_place(job, o, state, err))
        return false;
    job->config.stage_count = job->stage_count;
    /* A new budget may end the stage at this very step, and budget_settle does not see a stage that is done. */
    const struct stage *current = &job->stages[state->stage];
    if (current->budget_tokens && stage_is_done(current, state))
        state->stages[state->stage].steps = current->schedule.steps;
    if (state->earlier_updates < 0)
        state->earlier_updates = stage_steps_before(&job->stages[state->stage]);
    state->finished = stage_is_done(&job->stages[job->stage_count - 1], state);
    return true;
}
