#include "config/budgets.h"

#include "base/log.h"
#include "config/resume_rules.h"
#include "config/schedules.h"

#include <inttypes.h>
#include <math.h>

bool budgets_check_options(const struct options *o, struct error *err)
{
    if (!option_has_value(o, OPT_STEPS) && !option_has_value(o, OPT_TOKENS))
        return error_set(err, "--steps N is missing: give the number of optimizer steps, or a budget such as "
                              "--tokens 50B");
    for (int i = 0; i < max64(o->settings[OPT_STEPS].count, o->settings[OPT_TOKENS].count); i++) {
        const struct option_value *steps = option_in_stage(o, OPT_STEPS, i),
                                  *tokens = option_in_stage(o, OPT_TOKENS, i);
        if (steps->count && tokens->tokens)
            return error_set(err, "--steps %s and --tokens %s both give the length of stage %d: give only one",
                             steps->text, tokens->text, i + 1);
        if (!steps->count && !tokens->tokens)
            return error_set(err, "--steps and --tokens are both auto for stage %d: give it one of them", i + 1);
    }
    return true;
}

bool budget_counts_tokens(const struct options *o, int stage)
{
    static const enum option_id lengths[] = {OPT_TOKENS, OPT_WARMUP, OPT_BATCH_RAMP, OPT_DECAY};
    bool counts = false;
    for (int i = 0; i < COUNT_OF(lengths); i++)
        counts |= option_in_stage(o, lengths[i], stage)->tokens > 0;
    return counts;
}

/* Returns how many of the stage's steps the run has taken. */
static int64_t steps_taken(const struct job *job, const struct options *o, const struct train_state *state, int stage)
{
    if (stage < state->stage)
        return resume_stored_steps(o, state, stage);
    return stage > state->stage ? 0 : max64(0, state->step - (stage > 0 ? job->stages[stage - 1].last_step : 0));
}

/* The ramp does not depend on how far the run has come, so that every resume finds the same one. */
static struct batch_ramp ramp_of(const struct options *o, int stage, int64_t batch, double sample_tokens)
{
    const struct option_value *length = option_in_stage(o, OPT_BATCH_RAMP, stage),
                              *start = option_in_stage(o, OPT_START_BATCH, stage);
    int64_t first_batch = max64(1, start->count + llround(start->real * (double)batch));
    struct token_clock clock = {{.first_batch = min64(first_batch, batch)}, batch, .sample_tokens = sample_tokens};
    int64_t budget = option_in_stage(o, OPT_TOKENS, stage)->tokens;
    if (length->tokens)
        clock.ramp.steps = token_clock_ramp_steps(clock, (double)length->tokens, 1);
    else if (length->real > 0 && budget)
        clock.ramp.steps = token_clock_ramp_steps(clock, (double)budget, length->real);
    else
        clock.ramp.steps = min64(length->count, MAX_STAGE_STEPS + 1) +
                           llround(length->real * (double)option_in_stage(o, OPT_STEPS, stage)->count);
    return clock.ramp.steps > 1 ? clock.ramp : (struct batch_ramp){0};
}

/* The offset stays the same from step to step, unless a resume has changed the batch or the samples. */
static struct token_clock clock_of(const struct job *job, const struct options *o, const struct train_state *state,
                                   int stage, double sample_tokens)
{
    int64_t batch = job->stages[stage].batch;
    struct batch_ramp ramp = ramp_of(o, stage, batch, sample_tokens);
    const struct stage_state *s = &state->stages[stage];
    int64_t extra_samples = s->position - ramp_samples(ramp, batch, steps_taken(job, o, state, stage));
    return (struct token_clock){ramp, batch, sample_tokens,
                                (double)s->token_offset + sample_tokens * (double)extra_samples};
}

/* A stage that has reached the end of its budget stays there, even if a new batch would round the budget otherwise. */
static int64_t steps_of_budget(const struct options *o, const struct train_state *state, int stage, int64_t taken,
                               struct token_clock clock)
{
    int64_t tokens = option_in_stage(o, OPT_TOKENS, stage)->tokens;
    if (!tokens)
        return option_in_stage(o, OPT_STEPS, stage)->count;
    return taken > 0 && taken == state->stages[stage].steps ? taken
                                                            : max64(1, token_clock_steps(clock, (double)tokens));
}

void budget_note_change(const struct options *now, const struct options *stored, struct train_state *state)
{
    int stage = state->stage;
    if (option_in_stage(now, OPT_TOKENS, stage)->tokens != option_in_stage(stored, OPT_TOKENS, stage)->tokens)
        state->stages[stage].steps = 0;
}

static void set_length(struct job *job, const struct options *o, int stage, int64_t steps, struct token_clock clock)
{
    struct stage *s = &job->stages[stage];
    s->ramp = clock.ramp;
    s->budget_tokens = option_in_stage(o, OPT_TOKENS, stage)->tokens;
    schedule_stage(job, o, stage, steps, &clock);
}

void budget_estimate(struct job *job, const struct options *o, const struct train_state *state, int stage)
{
    int64_t taken = steps_taken(job, o, state, stage);
    double measured = taken > 0 ? mixture_sample_tokens(&state->stages[stage].mixture) : 0;
    struct token_clock clock =
        clock_of(job, o, state, stage, measured > 0 ? measured : (double)job->stages[stage].rules.seq_len);
    int64_t steps = steps_of_budget(o, state, stage, taken, clock), planned = state->stages[stage].steps;
    if (stage < state->stage)
        steps = taken;
    else if (measured == 0 && option_in_stage(o, OPT_TOKENS, stage)->tokens)
        steps = planned ? planned : taken + 1;
    set_length(job, o, stage, steps, clock);
}

/* Returns the tokens that the current stage has trained on, or 0 if its checkpoints have not counted all of them. */
static int64_t counted_tokens(const struct train_state *state)
{
    int64_t in_run = 0, in_stage = 0;
    for (int i = 0; i <= state->stage; i++) {
        const struct mixture *m = &state->stages[i].mixture;
        in_stage = 0;
        for (int source = 0; source < m->count + m->dropped; source++)
            in_stage += m->sources[source].trained_tokens;
        in_run += in_stage;
    }
    return in_run == state->tokens ? in_stage : 0;
}

/*
 * Keeps the tokens that the stage has drawn from changing with the mean length of its samples. A stage that has had
 * its length in steps may never have measured that mean.
 */
static void update_token_offset(struct train_state *state, int stage, double sample_tokens)
{
    struct stage_state *s = &state->stages[stage];
    double old = mixture_sample_tokens(&s->mixture);
    if (sample_tokens == 0 || s->position == 0)
        return;
    if (old > 0)
        s->token_offset += llround((double)s->position * (old - sample_tokens));
    else if (counted_tokens(state) > 0)
        s->token_offset = counted_tokens(state) - llround((double)s->position * sample_tokens);
}

bool budget_settle(struct job *job, const struct options *o, struct train_state *state, int stage, struct error *err)
{
    const struct stage *s = &job->stages[stage];
    double sample_tokens = mixture_sample_tokens(s->mixture);
    update_token_offset(state, stage, sample_tokens);

    struct token_clock clock = clock_of(job, o, state, stage, sample_tokens);
    const struct option_value *budget = option_in_stage(o, OPT_TOKENS, stage);
    int64_t taken = steps_taken(job, o, state, stage), steps = steps_of_budget(o, state, stage, taken, clock);
    if (steps > MAX_STAGE_STEPS)
        return error_set(err, "--tokens %s makes over %s steps: lower it, or raise --batch", budget->text,
                         format_count(MAX_STAGE_STEPS).text);
    if (budget->tokens && taken == 0 && token_clock_steps(clock, (double)budget->tokens) == 0)
        return error_set(err,
                         "--tokens %s is under half of stage %d's first step, which has about %s tokens: raise it, "
                         "or lower --batch",
                         budget->text, stage + 1, format_count(llround(token_clock_tokens(clock, 1))).text);
    if (steps < min64(s->schedule.steps, taken + 1))
        return error_set(err, "--tokens %s leaves no step in stage %d, which has had about %s tokens: raise it",
                         budget->text, stage + 1, format_count(llround(token_clock_tokens(clock, taken))).text);
    set_length(job, o, stage, steps, clock);
    state->stages[stage].steps = budget->tokens ? steps : 0;
    return true;
}
