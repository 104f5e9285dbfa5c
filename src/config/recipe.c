#include "config/recipe.h"

#include "base/file.h"
#include "base/log.h"
#include "config/installed.h"
#include "config/schedules.h"
#include "io/text.h"
#include "optim/optimizer.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RECIPE_BYTES = 1000 * 1000 };

bool recipe_is_installed(const char *recipe)
{
    return !value_is_path(recipe) && (!path_exists(recipe) || path_is_folder(recipe));
}

/*
 * A # or ; starts a comment only at the line's start or after a space, and outside quotes, so paths may contain them.
 */
static void cut_comment(char *line)
{
    bool quoted = false;
    for (char *c = line; *c; c++) {
        quoted ^= *c == '"';
        if (!quoted && (*c == '#' || *c == ';') && (c == line || isspace((unsigned char)c[-1]))) {
            *c = '\0';
            return;
        }
    }
}

static char *unquote(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || (value[0] != '"' && value[0] != '\'') || value[length - 1] != value[0])
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

/* Plain quotes have no escapes, so a value with a line break, or with quotes of its own, is written as json"…". */
#define JSON_MARK "json"

static bool is_json(const char *value)
{
    return text_starts_with(text_trim(text_of(value)), JSON_MARK "\"");
}

static bool set_from_json(struct options *o, int id, const char *value, const char *folder, struct error *err)
{
    json_error_t cause;
    json_t *string = json_loads(value, JSON_DECODE_ANY, &cause);
    bool ok = string
                  ? options_set(o, id, json_string_value(string), folder, err)
                  : error_set(err, "the rest of the line after " JSON_MARK " must be one JSON string: %s", cause.text);
    json_decref(string);
    return ok;
}

static bool parse_line(struct options *o, char *line, const char *folder, struct error *err)
{
    const char *after_key = line + strcspn(line, "=#;");
    bool has_json = *after_key == '=' && is_json(after_key + 1);
    if (!has_json)
        cut_comment(line);
    char *value = line;
    const char *key = trim(strsep(&value, "="));
    if (!*key && !value)
        return true;
    if (!*key || !value)
        return error_set(err, "a recipe's lines are \"key = value\", such as \"steps = 1000\"");
    int id = option_find(o->command, key);
    if (id < 0)
        return option_unknown(o->command, "", key, err);
    if (option_is_set(o, id))
        return error_set(err, "%s is set twice: remove one", key);
    return has_json ? set_from_json(o, id, strchr(value, '"'), folder, err)
                    : options_set(o, id, unquote(trim(value)), folder, err);
}

static bool parse(struct options *o, const char *path, const struct buffer *text, struct error *err)
{
    if (memchr(text->data, '\0', (size_t)text->length))
        return error_set(err, "%s is not a recipe, which is UTF-8 text of \"key = value\" lines", path);
    char *folder = path_parent(path), *rest = text->data;
    if (strncmp(rest, "\xEF\xBB\xBF", 3) == 0)
        rest += 3;
    const char *line_end = strchr(rest, '\n') ? "\n" : "\r";
    bool ok = true;
    for (int line = 1; ok && rest; line++)
        ok = parse_line(o, strsep(&rest, line_end), folder, err) || error_context(err, "%s, line %d", path, line);
    free(folder);
    return ok;
}

/* Returns the path as a new string, or NULL on failure. A model's name is easily mistaken for a recipe's. */
static char *find_installed(const char *recipe, enum option_trait command, struct error *err)
{
    struct error ignored;
    char *path = installed_path(RECIPES, recipe, err);
    char *model = !path && option_find(command, "model") >= 0 ? installed_path(MODELS, recipe, &ignored) : NULL;
    if (model)
        error_format(err, STATUS_BAD_INPUT, "%s is a model, and not a recipe: give it as --model %s", recipe, recipe);
    free(model);
    return path;
}

static bool read_recipe(const char *recipe, enum option_trait command, struct buffer *path, struct buffer *text,
                        struct error *err)
{
    char *found = recipe_is_installed(recipe) ? find_installed(recipe, command, err) : string_copy(recipe);
    bool ok = found && file_read(found, MAX_RECIPE_BYTES, text, err);
    if (ok)
        buffer_printf(path, "%s", found);
    free(found);
    return ok;
}

/* A job script that names this recipe may have been written for the earlier one. */
static void announce_replaced(const char *recipe)
{
    if (strcmp(recipe, "modernbert-base") == 0 && recipe_is_installed(recipe))
        log_info("the recipe modernbert-base is the published run, with three stages and 2 trillion tokens. For the "
                 "two stages and 54 billion that it had in release 0.1.0, give modernbert-base-short");
}

/* If the command line chooses another optimizer, a recipe's options for Muon would be refused as ignored. */
static void drop_muon_options(struct options *recipe, const struct options *command_line)
{
    if (option_is_set(command_line, OPT_OPTIMIZER) && option(command_line, OPT_OPTIMIZER)->count != OPTIMIZER_MUON) {
        option_unset(recipe, OPT_MUON_MOMENTUM);
        option_unset(recipe, OPT_ADAM_LR_SCALE);
    }
}

bool recipe_apply(struct options *o, const char *recipe, const struct world *world, struct error *err)
{
    announce_replaced(recipe);
    struct buffer path = {0}, text = {0};
    struct options own = {.command = o->command};
    bool ok = world_agree(world, world->rank != 0 || read_recipe(recipe, o->command, &path, &text, err), err);
    if (ok) {
        world_broadcast_buffer(world, 0, &path);
        world_broadcast_buffer(world, 0, &text);
        ok = world_agree(world, parse(&own, path.data, &text, err), err);
    }
    if (ok) {
        schedules_drop_overridden(&own, o);
        drop_muon_options(&own, o);
        options_inherit(o, &own);
    }
    options_free(&own);
    buffer_free(&text);
    buffer_free(&path);
    return ok;
}

void recipe_append_option(struct buffer *text, const struct options *o, enum option_id id, int name_width)
{
    char *value = option_text(o, id);
    bool needs_quotes = strpbrk(value, "#;") || *value == '"' || *value == '\'' || is_json(value) ||
                        text_trim(text_of(value)).bytes < (int64_t)strlen(value);
    json_t *string = strpbrk(value, "\r\n") || (needs_quotes && strchr(value, '"')) ? json_string(value) : NULL;
    char *escaped = string ? json_dumps(string, JSON_ENCODE_ANY) : NULL;
    const char *quote = needs_quotes ? "\"" : "";
    buffer_printf(text, "%-*s = ", name_width, option_table[id].name);
    if (escaped)
        buffer_printf(text, JSON_MARK "%s\n", escaped);
    else
        buffer_printf(text, "%s%s%s\n", quote, value, quote);
    free(escaped);
    json_decref(string);
    free(value);
}

char *recipe_text(const struct options *o)
{
    struct buffer text = {0};
    buffer_printf(&text, "# Written by %s as a record. A run resumes with the options in its checkpoint.\n",
                  PACKAGE_STRING);
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (option_is_set(o, id) && !(option_table[id].traits & NOT_STORED))
            recipe_append_option(&text, o, id, 16);
    return text.data;
}
