#include "config/resume_rules.h"

#include "base/log.h"

#include <stdlib.h>
#include <string.h>

static bool is_of_the_model(int id)
{
    return id == OPT_MODEL || id == OPT_NORM || id == OPT_FROM || id == OPT_PROBLEM || id == OPT_GENERATOR_SIZE;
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

bool changes_check_allowed(const struct options *o, struct error *err)
{
    bool allowed[OPTION_COUNT] = {0};
    return read_allowed(o, allowed, err);
}

bool change_is_allowed(const struct options *o, enum option_id id)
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

bool change_refuse(const struct options *given, const struct options *stored, enum option_id id, struct error *err)
{
    char *change = describe(given, stored, id);
    if (is_of_the_model(id))
        error_format(err, STATUS_BAD_INPUT, "%s: leave it as it was, or choose another --out", change);
    else
        error_format(err, STATUS_BAD_INPUT, "%s: leave it as it was, or add --allow-change %s", change,
                     option_table[id].name);
    free(change);
    return false;
}

static bool differs(const struct options *given, const struct options *stored, enum option_id id, int stages)
{
    if (!option_is_set(given, id) || (option(given, id)->is_auto && given->settings[id].count == 1))
        return false;
    bool same = given->settings[id].count == 1 || given->settings[id].count == stages;
    for (int stage = 0; same && stage < stages; stage++)
        same =
            value_equal(&option_table[id].type, option_in_stage(given, id, stage), option_in_stage(stored, id, stage));
    return !same;
}

static bool apply_one(struct options *given, const struct options *stored, enum option_id id, int stages,
                      struct error *err)
{
    if (!option_is_set(stored, id))
        return error_set(err, "the checkpoint does not say what --%s was", option_table[id].name);
    if (!differs(given, stored, id, stages)) {
        option_unset(given, id); /* so that the stored spelling stays */
        return true;
    }
    if (!change_is_allowed(given, id))
        return change_refuse(given, stored, id, err);
    char *change = describe(given, stored, id);
    log_info("%s", change);
    free(change);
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

bool changes_apply(struct options *given, const struct options *stored, int stages, struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_table[id].traits & FIXED && option_table[id].traits & given->command &&
            !apply_one(given, stored, id, stages, err))
            return false;
    announce_skips(given, stored);
    options_inherit(given, stored);
    return true;
}
