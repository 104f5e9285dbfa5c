#include "config/resolve.h"

#include "base/log.h"
#include "config/budgets.h"
#include "config/decay_fork.h"
#include "config/models.h"
#include "config/recipe.h"
#include "config/resume_rules.h"
#include "config/sample_options.h"
#include "config/schedules.h"
#include "optim/optimizer.h"

#include <string.h>

/* This key is stored among the options, and names the installed recipe that the run began with. */
#define INSTALLED_RECIPE_KEY "installed recipe"

/* With --from, the default of --model does not apply. */
static bool complete(struct options *o, struct error *err)
{
    bool has_no_model = option_is_set(o, OPT_FROM) && !option_is_set(o, OPT_MODEL), ok = options_complete(o, err);
    if (has_no_model)
        option_unset(o, OPT_MODEL);
    return ok && (o->command == FINETUNE || budgets_check_options(o, err));
}

static bool check_muon_option(const struct options *o, enum option_id id, struct error *err)
{
    return option(o, OPT_OPTIMIZER)->count == OPTIMIZER_MUON || option_is_default(o, id) ||
           error_set(err, "--%s %s would be ignored under --optimizer %s: add --optimizer muon, or leave it out",
                     option_table[id].name, option(o, id)->text, option(o, OPT_OPTIMIZER)->text);
}

static bool check_optimizer(const struct options *o, struct error *err)
{
    return check_muon_option(o, OPT_MUON_MOMENTUM, err) && check_muon_option(o, OPT_ADAM_LR_SCALE, err);
}

/* An Adam whose second moments were 0, long after its bias correction has faded, would take huge steps. */
static bool check_optimizer_change(const struct options *o, const struct options *stored, struct error *err)
{
    return option(stored, OPT_OPTIMIZER)->count != OPTIMIZER_MUON ||
           option(o, OPT_OPTIMIZER)->count == OPTIMIZER_MUON ||
           error_set(err,
                     "--optimizer %s cannot continue from Muon, which keeps no second moments for its matrices: "
                     "start a new run with --from",
                     option(o, OPT_OPTIMIZER)->text);
}

/* Collective. */
static bool resume(struct options *o, struct job *job, struct model_info *model, struct train_state *state,
                   struct error *err)
{
    const struct world *world = job->world;
    struct options stored = {.command = o->command};
    bool ok =
        world_agree(world,
                    resume_read_stored_options(&stored, &job->config, err) &&
                        decay_fork_apply(o, &stored, job, state, err),
                    err) &&
        model_check_unchanged(o, &stored, model, world, err) &&
        world_agree(world,
                    resume_apply_stored_options(o, &stored, job->config.stage_count, err) && complete(o, err) &&
                        resume_check_past_stages(o, &stored, state, err) && schedules_check_options(o, state, err) &&
                        check_optimizer_change(o, &stored, err) && check_optimizer(o, err),
                    err);
    if (ok) {
        budget_note_change(o, &stored, state);
        model_apply_dropout(o, &model->config);
    }
    options_free(&stored);
    return ok;
}

/* Replaces "auto" by its value, so that a later release with other defaults still continues this run. */
static void settle_real(struct options *o, enum option_id id, double value)
{
    if (option(o, id)->is_auto)
        option_set_real(o, id, value);
}

/* Collective. */
static bool begin(struct options *o, struct job *job, struct model_info *model, struct train_state *state,
                  struct error *err)
{
    bool has_objective = option_is_set(o, OPT_OBJECTIVE), has_mask_rate = option_is_set(o, OPT_MASK_RATE);
    schedules_default_warmup(o);
    if (!world_agree(job->world, complete(o, err) && schedules_check_options(o, state, err) && check_optimizer(o, err),
                     err) ||
        !model_choose(o, model, &job->resume_point.pretrained, job->world, err))
        return false;
    if (!has_objective && o->command != FINETUNE)
        objective_set_default(o, model_default_objective(&model->config));
    if (!model_settle_generator(o, &model->config, err))
        return false;
    model_settle_types(o, &model->config);
    const struct model_config *c = &model->config;
    if (!has_mask_rate && o->command != FINETUNE && family_of(c)->mask_rate > 0)
        option_set_real(o, OPT_MASK_RATE, family_of(c)->mask_rate);
    job->config.shuffle = DEFAULT_SHUFFLE_SIZES;
    state->kept_steps = json_array();
    settle_real(o, OPT_EPS, option(o, OPT_OPTIMIZER)->count == OPTIMIZER_LAMB ? 1e-6 : 1e-8);
    settle_real(o, OPT_CLIP, option(o, OPT_OPTIMIZER)->count == OPTIMIZER_STABLE_ADAMW ? 0 : 1);
    /*
     * --dropout stays "auto" unless all the probabilities are equal. In fine-tuning, the task's head may have its own.
     */
    if (o->command != FINETUNE && c->hidden_dropout == c->attention_dropout &&
        (!family_of(c)->drops_in_ffn || c->ffn_dropout == c->hidden_dropout))
        settle_real(o, OPT_DROPOUT, model->config.hidden_dropout);
    model_apply_dropout(o, &model->config);
    return true;
}

/* A reader of checkpoint format 1 skips the options that it does not know, and takes the first value of these lists. */
static bool has_later_options(const struct options *o)
{
    bool found = o->settings[OPT_SCHEDULE].count > 1 || o->settings[OPT_MASK_RATE].count > 1;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        found |= option_table[id].traits & ADDED_LATER && option_departs_from_default(o, id);
    return found;
}

static void store_options(struct run_config *config, const struct options *o, const char *installed)
{
    json_t *options = options_json(o);
    if (config->options)
        installed = json_string_value(json_object_get(config->options, INSTALLED_RECIPE_KEY));
    json_object_set_new(options, INSTALLED_RECIPE_KEY, installed ? json_string(installed) : json_null());
    static const char *const kept_keys[] = {DECAY_FORK_KEY, FORKED_FROM_KEY};
    for (int i = 0; i < COUNT_OF(kept_keys); i++)
        if (json_object_get(config->options, kept_keys[i]))
            json_object_set(options, kept_keys[i], json_object_get(config->options, kept_keys[i]));
    json_decref(config->options);
    config->options = options;
    config->has_later_options = has_later_options(o);
}

void resolve_store(struct run_config *config, const struct options *o)
{
    store_options(config, o, NULL);
}

/*
 * An upgrade may have changed the installed recipe that the run began with, so on resume the stored options are used.
 */
static bool began_with(const struct run_config *config, const char *installed)
{
    const char *own = json_string_value(json_object_get(config->options, INSTALLED_RECIPE_KEY));
    return own && strcmp(own, installed) == 0;
}

/* Collective. Returns the RECIPE operand if it names an installed recipe, and otherwise NULL. */
static const char *installed_recipe(const struct arguments *a, const struct world *world)
{
    return a->operand_count && world_min(world, recipe_is_installed(a->operands[0])) ? a->operands[0] : NULL;
}

bool resolve_folder(struct arguments *a, const struct world *world, struct error *err)
{
    struct options *o = &a->options;
    if (a->operand_count && !installed_recipe(a, world) && !recipe_apply(o, a->operands[0], world, err))
        return false;
    /* If --out is missing, options_complete reports it. */
    bool ok = resume_check_allow_change(o, err) && (option_is_set(o, OPT_RUN_OUT) || options_complete(o, err));
    return world_agree(world, ok, err);
}

bool resolve_run(struct arguments *a, struct job *job, struct model_info *model, struct train_state *state,
                 struct error *err)
{
    struct options *o = &a->options;
    const char *installed = installed_recipe(a, job->world);
    if (installed && began_with(&job->config, installed))
        log_info("the run keeps the options that the recipe %s had when it began", installed);
    else if (installed && !recipe_apply(o, installed, job->world, err))
        return false;
    if (!(state->step > 0 ? resume(o, job, model, state, err) : begin(o, job, model, state, err)))
        return false;
    store_options(&job->config, o, installed);
    return true;
}

bool resolve_dry_run(struct arguments *a, int64_t steps, struct job *job, struct model_info *model,
                     struct train_state *state, struct error *err)
{
    struct options *o = &a->options;
    if (a->operand_count && !recipe_apply(o, a->operands[0], job->world, err))
        return false;
    if (option_is_set(o, OPT_FORK))
        return error_set(err, "--fork is for pretrain only: give that run's recipe.ini as the recipe");
    if (!option_has_value(o, OPT_STEPS) && !option_has_value(o, OPT_TOKENS))
        option_set_count(o, OPT_STEPS, steps);
    bool ok = begin(o, job, model, state, err);
    /* A dry run takes only the shape and the tokenizer of --from. */
    pretrained_close(&job->resume_point.pretrained);
    return ok;
}
