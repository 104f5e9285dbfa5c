#include "config/options.h"

#include "base/file.h"
#include "config/suggest.h"
#include "config/token_clock.h"
#include "data/prepare.h"
#include "data/sampler.h"
#include "io/delimited.h"
#include "planner/machine.h"
#include "text/vocab/training.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define OBJECTIVES "mlm|mlm+nsp|mlm+sop|electra"

#define TEXT(what) .kind = VALUE_TEXT, .placeholder = (what)
#define PATH(what) .kind = VALUE_PATH, .placeholder = (what)
#define NAME_OR_PATH(what) .kind = VALUE_NAME_OR_PATH, .placeholder = (what)
#define PATHS(what) .kind = VALUE_PATHS, .placeholder = (what)
#define WEIGHTS .kind = VALUE_WEIGHTS, .placeholder = "X+..."
#define SWITCH .kind = VALUE_SWITCH, .placeholder = ""
#define CHOICE(words) .kind = VALUE_CHOICE, .placeholder = (words)
#define COUNT(low, high) .kind = VALUE_COUNT, .placeholder = "N", .min = (low), .max = (high)
#define ABOVE_ZERO_BELOW(limit) .kind = VALUE_REAL, .placeholder = "X", .below = (limit)
#define FROM_ZERO_BELOW(limit) ABOVE_ZERO_BELOW(limit), .may_be_zero = true
#define ANY_NUMBER .kind = VALUE_SIGNED_REAL, .placeholder = "X"
#define TOKENS .kind = VALUE_TOKENS, .placeholder = "N"
#define LENGTH .kind = VALUE_LENGTH, .placeholder = "N|P%|TOKENS"
#define COUNT_OR_SHARE .kind = VALUE_COUNT_OR_SHARE, .placeholder = "N|P%"
#define DURATION .kind = VALUE_DURATION, .placeholder = "TIME"
#define RANGES .kind = VALUE_RANGES, .placeholder = "A-B,..."
#define INTERVAL .kind = VALUE_INTERVAL, .placeholder = "N|TIME"

const struct option option_table[OPTION_COUNT] = {
#define OPTION(id, name, traits, type, fallback, help) {name, traits, {type}, fallback, help},
#include "config/options.def"
#undef OPTION
};

static bool is_taken(const struct option *entry, enum option_trait command)
{
    return entry->traits & (command & DRY_RUNS ? command | PRETRAIN : command);
}

int option_find(enum option_trait command, const char *name)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if (is_taken(&option_table[id], command) && strcmp(option_table[id].name, name) == 0)
            return id;
    return -1;
}

/* Returns the name of the command's option that was most likely meant by `name`, or NULL if none is near. */
static const char *nearest_option(enum option_trait command, const char *name)
{
    /* The names that other trainers use, where the spelling alone would not lead to the option. */
    static const struct {
        const char *synonym, *name;
    } synonyms[] = {{"learning-rate", "lr"}, {"max-length", "seq-len"}, {"gradient-checkpointing", "recompute"}};

    struct suggestion s = {.word = name};
    for (int id = 0; id < OPTION_COUNT; id++)
        if (is_taken(&option_table[id], command))
            suggest_offer(&s, option_table[id].name);
    const char *nearest = s.nearest;
    for (int i = 0; i < COUNT_OF(synonyms); i++) {
        if (option_find(command, synonyms[i].name) >= 0)
            suggest_offer(&s, synonyms[i].synonym);
        if (s.nearest == synonyms[i].synonym)
            nearest = synonyms[i].name;
    }
    return nearest;
}

bool option_unknown(enum option_trait command, const char *dashes, const char *name, struct error *err)
{
    const char *nearest = nearest_option(command, name);
    if (nearest)
        return error_set(err, "unknown option %s%.60s: did you mean %s%s?", dashes, name, dashes, nearest);
    return error_set(err, "unknown option %s%.60s: --help lists them", dashes, name);
}

bool option_departs_from_default(const struct options *o, enum option_id id)
{
    return option_is_set(o, id) &&
           (o->settings[id].count > 1 || strcmp(option(o, id)->text, option_table[id].fallback) != 0);
}

bool option_has_value(const struct options *o, enum option_id id)
{
    bool has_value = false;
    for (int i = 0; i < o->settings[id].count; i++)
        has_value |= !o->settings[id].values[i].is_auto;
    return has_value;
}

void option_unset(struct options *o, enum option_id id)
{
    struct setting *s = &o->settings[id];
    for (int i = 0; i < s->count; i++)
        free(s->values[i].text);
    s->count = 0;
}

static bool takes_auto(const struct option *entry)
{
    return entry->fallback && strcmp(entry->fallback, "auto") == 0;
}

static bool parse(struct option_value *v, const struct option *entry, const char *text, const char *folder,
                  struct error *err)
{
    if (value_parse(v, &entry->type, text, folder, err))
        return true;
    if (takes_auto(entry) && (entry->type.kind == VALUE_COUNT || entry->type.kind == VALUE_REAL)) {
        struct error advice = *err;
        return error_set(err, "%s, or auto", advice.message);
    }
    return false;
}

static bool append(struct options *o, enum option_id id, const char *text, const char *folder, struct error *err)
{
    const struct option *entry = &option_table[id];
    struct setting *s = &o->settings[id];
    if (s->count == MAX_STAGES)
        return error_set(err, "--%s has too many values: a run has at most %d stages", entry->name, MAX_STAGES);

    /* Only a choice is case-insensitive. In other options, AUTO could be the name of a column. */
    bool says_auto = (entry->type.kind == VALUE_CHOICE ? strcasecmp : strcmp)(text, "auto") == 0;
    if (says_auto && takes_auto(entry))
        s->values[s->count] = (struct option_value){.text = string_copy("auto"), .is_auto = true};
    else if (!parse(&s->values[s->count], entry, text, folder, err))
        return error_context(err, "--%s %scannot be \"%.100s\"", entry->name,
                             o->command == PRETRAIN && !(entry->traits & PER_STAGE) && entry->traits & FIXED &&
                                     strchr(text, ',')
                                 ? "has one value for all stages, and "
                                 : "",
                             text);
    s->count++;
    return true;
}

/* Whether to split the text at commas. The path of an existing file is never split, as its name may contain a comma. */
static bool is_list(const struct option *entry, const char *text, const char *folder)
{
    if (!(entry->traits & PER_STAGE) || entry->type.kind != VALUE_PATHS)
        return entry->traits & PER_STAGE;
    char *path = path_join(folder, text);
    bool exists = path_exists(path);
    free(path);
    return !exists;
}

bool options_set(struct options *o, enum option_id id, const char *text, const char *folder, struct error *err)
{
    option_unset(o, id);
    if (!is_list(&option_table[id], text, folder))
        return append(o, id, text, folder, err);
    char *list = string_copy(text);
    bool ok = true;
    for (char *rest = list; ok && rest;)
        ok = append(o, id, trim(strsep(&rest, ",")), folder, err);
    free(list);
    return ok;
}

static void set_value(struct options *o, enum option_id id, struct option_value value)
{
    option_unset(o, id);
    o->settings[id].values[o->settings[id].count++] = value;
}

void option_set_count(struct options *o, enum option_id id, int64_t count)
{
    set_value(o, id, (struct option_value){.text = string_format("%" PRId64, count), .count = count});
}

/* A resumed run parses the text, so it must round-trip. 17 digits always do, but 15 are usually enough. */
void option_set_real(struct options *o, enum option_id id, double real)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", real);
    if (strtod(text, NULL) != real)
        snprintf(text, sizeof text, "%.17g", real);
    set_value(o, id, (struct option_value){.text = string_copy(text), .real = real});
}

void option_set_choice(struct options *o, enum option_id id, int choice)
{
    const char *word = option_table[id].type.placeholder;
    for (int i = 0; i < choice; i++)
        word += strcspn(word, "|") + 1;
    set_value(o, id,
              (struct option_value){.text = string_format("%.*s", (int)strcspn(word, "|"), word), .count = choice});
}

bool option_is_default_in_stage(const struct options *o, enum option_id id, int stage)
{
    struct option_value other;
    struct error err;
    require(value_parse(&other, &option_table[id].type, option_table[id].fallback, ".", &err));
    bool is_equal = value_equal(&option_table[id].type, option_in_stage(o, id, stage), &other);
    free(other.text);
    return is_equal;
}

void options_inherit(struct options *o, const struct options *from)
{
    /* The options of each pair set the same thing, so setting either one overrides both. */
    static const enum option_id pairs[][2] = {
        {OPT_MICRO_BATCH, OPT_ACCUMULATE}, {OPT_EPOCHS, OPT_TASK_STEPS}, {OPT_STEPS, OPT_TOKENS}};
    bool is_overridden[OPTION_COUNT] = {0};
    for (int i = 0; i < COUNT_OF(pairs); i++)
        is_overridden[pairs[i][0]] = is_overridden[pairs[i][1]] =
            option_is_set(o, pairs[i][0]) || option_is_set(o, pairs[i][1]);
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (option_is_set(o, id) || is_overridden[id])
            continue;
        struct setting *s = &o->settings[id];
        *s = from->settings[id];
        for (int i = 0; i < s->count; i++)
            s->values[i].text = string_copy(s->values[i].text);
    }
}

bool options_complete(struct options *o, struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option *entry = &option_table[id];
        if (!is_taken(entry, o->command) || option_is_set(o, id))
            continue;
        if (entry->traits & REQUIRED && !(o->command & DRY_RUNS))
            return error_set(err, "--%s %s is missing (%s)", entry->name, entry->type.placeholder, entry->help);
        require(!entry->fallback || options_set(o, id, entry->fallback, ".", err));
    }
    return true;
}

void options_free(struct options *o)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        option_unset(o, id);
}

char *option_text(const struct options *o, enum option_id id)
{
    struct buffer text = {0};
    buffer_printf(&text, "%s", option(o, id)->text);
    for (int i = 1; i < o->settings[id].count; i++)
        buffer_printf(&text, ", %s", o->settings[id].values[i].text);
    return text.data;
}

json_t *options_json(const struct options *o)
{
    json_t *json = json_object();
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        if (!option_is_set(o, id) || option_table[id].traits & NOT_STORED)
            continue;
        /* A path that is not UTF-8 is left out, and must be given again on resume. */
        json_t *values = json_array();
        for (int i = 0; i < o->settings[id].count; i++)
            json_array_append_new(values, json_string(o->settings[id].values[i].text));
        if ((int)json_array_size(values) == o->settings[id].count)
            json_object_set(json, option_table[id].name, values);
        json_decref(values);
    }
    return json;
}

/* A stored list of paths has been split already. Splitting it again would depend on which files exist by now. */
static bool append_stored(struct options *o, enum option_id id, const char *text, struct error *err)
{
    struct setting *s = &o->settings[id];
    if (option_table[id].type.kind != VALUE_PATHS || *text != '/' || s->count == MAX_STAGES)
        return append(o, id, text, ".", err);
    s->values[s->count++] = (struct option_value){.text = string_copy(text)};
    return true;
}

bool options_from_json(struct options *o, const json_t *json, struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const json_t *values =
            option_table[id].traits & o->command ? json_object_get(json, option_table[id].name) : NULL;
        for (size_t i = 0; i < json_array_size(values); i++) {
            const char *text = json_string_value(json_array_get(values, i));
            if (!append_stored(o, id, text ? text : "", err))
                return false;
        }
    }
    return true;
}
