#include "config/resolve.h"

#include "config/models.h"
#include "config/recipe.h"
#include "config/resume_rules.h"
#include "optim/lr_schedule.h"
#include "optim/optimizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Beside the options in a record: the installed recipe that the run began with. */
#define INSTALLED_RECIPE_KEY "installed recipe"

/* With --from, the default of --model does not apply. */
static bool complete(struct options *o, struct error *err)
{
    bool has_no_model = option_is_set(o, OPT_FROM) && !option_is_set(o, OPT_MODEL), ok = options_complete(o, err);
    if (has_no_model)
        option_unset(o, OPT_MODEL);
    return ok;
}

/* The stage that the run is in starts where they end, so a change would shift its schedule. */
static bool check_past_stages(const struct options *now, const struct options *stored, const struct record *record,
                              struct error *err)
{
    for (int i = 0; i < record->stage; i++) {
        int64_t steps = option_in_stage(stored, OPT_STEPS, i)->count;
        if (option_in_stage(now, OPT_STEPS, i)->count != steps)
            return error_set(err, "stage %d is over, so its --steps must stay %" PRId64, i + 1, steps);
    }
    return true;
}

/* Collective. */
static bool resume(struct options *o, struct record *record, const struct world *world, struct error *err)
{
    struct options stored = {.command = o->command};
    bool ok = world_agree(world, options_from_json(&stored, record->recipe, err), err) &&
              model_check_unchanged(o, &stored, record, world, err) &&
              world_agree(world,
                          changes_apply(o, &stored, record->stage_count, err) && complete(o, err) &&
                              check_past_stages(o, &stored, record, err),
                          err);
    options_free(&stored);
    if (ok)
        model_apply_dropout(o, &record->model);
    return ok;
}

/* So that a later release with other defaults still continues this run. */
static void settle_real(struct options *o, enum option_id id, double value)
{
    if (!option(o, id)->is_auto)
        return;
    char *text = string_format("%.15g", value);
    struct error err;
    require(options_set(o, id, text, ".", &err));
    free(text);
}

/* A recipe may name the default power beside poly, and a command line then choose another schedule. */
static bool check_power(const struct options *o, struct error *err)
{
    return option(o, OPT_SCHEDULE)->count == DECAY_POLY ||
           option(o, OPT_POWER)->real == strtod(option_table[OPT_POWER].fallback, NULL) ||
           error_set(err, "--power %s would be ignored under --schedule %s: add --schedule poly, or leave it out",
                     option(o, OPT_POWER)->text, option(o, OPT_SCHEDULE)->text);
}

/* Collective. */
static bool begin(struct options *o, struct record *record, struct pretrained_model *source, const struct world *world,
                  struct error *err)
{
    bool has_objective = option_is_set(o, OPT_OBJECTIVE), has_rate = option_is_set(o, OPT_MASK_RATE);
    if (!world_agree(world, complete(o, err) && check_power(o, err), err) ||
        !model_choose(o, record, source, world, err))
        return false;
    if (!has_objective && o->command != FINETUNE)
        require(options_set(o, OPT_OBJECTIVE, model_default_objective(&record->model), ".", err));
    if (!model_settle_generator(o, &record->model, err))
        return false;
    model_settle_types(o, &record->model);
    const struct model_config *c = &record->model;
    if (!has_rate && o->command != FINETUNE && family_of(c)->mask_rate)
        require(options_set(o, OPT_MASK_RATE, family_of(c)->mask_rate, ".", err));
    record->shuffle = DEFAULT_SHUFFLE_SIZES;
    record->kept_steps = json_array();
    settle_real(o, OPT_EPS, option(o, OPT_OPTIMIZER)->count == OPTIMIZER_LAMB ? 1e-6 : 1e-8);
    /* A task's head may have a rate of its own. */
    if (o->command != FINETUNE && c->hidden_dropout == c->attention_dropout &&
        (!family_of(c)->drops_in_ffn || c->ffn_dropout == c->hidden_dropout))
        settle_real(o, OPT_DROPOUT, record->model.hidden_dropout);
    model_apply_dropout(o, &record->model);
    return true;
}

static void store_options(struct record *record, const struct options *o, const char *installed)
{
    json_t *recipe = options_json(o);
    if (record->recipe)
        installed = json_string_value(json_object_get(record->recipe, INSTALLED_RECIPE_KEY));
    json_object_set_new(recipe, INSTALLED_RECIPE_KEY, installed ? json_string(installed) : json_null());
    json_decref(record->recipe);
    record->recipe = recipe;
}

void resolve_store(struct record *record, const struct options *o)
{
    store_options(record, o, NULL);
}

/* The run's own installed recipe may have changed with an upgrade. What it said then is in the record. */
static bool began_with(const struct record *record, const char *installed)
{
    const char *own = json_string_value(json_object_get(record->recipe, INSTALLED_RECIPE_KEY));
    return own && strcmp(own, installed) == 0;
}

/* RECIPE, if it names an installed one. Collective. */
static const char *installed_recipe(const struct arguments *a, const struct world *world)
{
    return a->operand_count && world_min(world, recipe_is_installed(a->operands[0])) ? a->operands[0] : NULL;
}

bool resolve_folder(struct arguments *a, const struct world *world, struct error *err)
{
    struct options *o = &a->options;
    if (a->operand_count && !installed_recipe(a, world) && !recipe_apply(o, a->operands[0], world, err))
        return false;
    /* Without --out, completing the options is what reports that. */
    bool ok = changes_check_allowed(o, err) && (option_is_set(o, OPT_RUN_OUT) || options_complete(o, err));
    return world_agree(world, ok, err);
}

bool resolve_run(struct arguments *a, struct record *record, struct pretrained_model *source, const struct world *world,
                 struct error *err)
{
    struct options *o = &a->options;
    const char *installed = installed_recipe(a, world);
    if (installed && !began_with(record, installed) && !recipe_apply(o, installed, world, err))
        return false;
    if (!(record->step > 0 ? resume(o, record, world, err) : begin(o, record, source, world, err)))
        return false;
    store_options(record, o, installed);
    return true;
}

bool resolve_dry_run(struct arguments *a, const char *steps, struct record *record, const struct world *world,
                     struct error *err)
{
    struct options *o = &a->options;
    *record = (struct record){0};
    if (a->operand_count && !recipe_apply(o, a->operands[0], world, err))
        return false;
    if (option_is_set(o, OPT_FORK))
        return error_set(err, "--fork is for pretrain only: give that run's recipe.ini as the recipe");
    bool ok = option_is_set(o, OPT_STEPS) || options_set(o, OPT_STEPS, steps, ".", err);
    struct pretrained_model source = {0};
    ok = world_agree(world, ok, err) && begin(o, record, &source, world, err);
    pretrained_close(&source);
    return ok;
}
