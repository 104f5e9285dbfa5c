/* The option table, and a set of option values from a command line, a recipe, a checkpoint, or all of these merged. */
#pragma once

#include "checkpoint/metadata.h"
#include "config/values.h"

enum option_trait {
    /* The commands that take the option. */
    PREPARE = 1 << 0,
    TOKENIZE = 1 << 1,
    PRETRAIN = 1 << 2,
    EXPORT = 1 << 3,
    INSPECT = 1 << 4,
    STATUS = 1 << 5,
    STOP = 1 << 6,
    DOCTOR = 1 << 7,
    BENCH = 1 << 8,
    PLAN = 1 << 9,
    VOCAB = 1 << 10,
    FINETUNE = 1 << 11,
    EVALUATE = 1 << 12,
    PREDICT = 1 << 13,
    SCORE = 1 << 14,
    EXTEND = 1 << 15,
    REPORT = 1 << 16,
    MERGE = 1 << 17,
    EMBED = 1 << 18,

    TRAINING = PRETRAIN | FINETUNE,
    INFERENCE = EVALUATE | PREDICT,

    /* A dry run accepts every option of pretrain and requires none. Its --help lists only those that matter to it. */
    DRY_RUNS = BENCH | PLAN,

    REQUIRED = 1 << 24,
    PER_STAGE = 1 << 25,   /* one value for each stage, or one for all */
    FIXED = 1 << 26,       /* may not change on resume */
    NOT_STORED = 1 << 27,  /* is left out of recipe.ini and checkpoints */
    ONLY_ONCE = 1 << 28,   /* may not be repeated, since the user probably meant both values */
    TASK_ONLY = 1 << 29,   /* is accepted only by tasks that list it: see struct task */
    ADDED_LATER = 1 << 30, /* older checkpoints lack it, and their runs behaved as with its default */
};

enum option_id {
#define OPTION(id, ...) OPT_##id,
#include "config/options.def"
#undef OPTION
    OPTION_COUNT
};

struct option {
    const char *name;
    unsigned traits;
    struct value_type type;
    const char *fallback; /* the default, or NULL; if it is "auto", users may give "auto" too */
    const char *help;
};

extern const struct option option_table[OPTION_COUNT];

/* Starts as {.command = ...}. */
struct options {
    enum option_trait command;
    struct setting {
        int count; /* 0 if it is not set */
        struct option_value values[MAX_STAGES];
    } settings[OPTION_COUNT];
};

/* A parsed command line. */
struct arguments {
    struct options options;
    const char **operands;
    int operand_count;
};

/* Returns the option's id, or -1 if the command has no such option. */
int option_find(enum option_trait command, const char *name);

/* Sets the error for an unknown option, with a suggestion, and returns false. `dashes` is printed before each name. */
bool option_unknown(enum option_trait command, const char *dashes, const char *name, struct error *err);

/* Parses `text` and replaces the option's values. Relative paths are resolved against `folder`. */
bool options_set(struct options *o, enum option_id id, const char *text, const char *folder, struct error *err);

/* These replace a setting by a value that the program has chosen. */
void option_set_count(struct options *o, enum option_id id, int64_t count);
void option_set_real(struct options *o, enum option_id id, double real);
void option_set_choice(struct options *o, enum option_id id, int choice);

/* Whether the option's value for a stage equals the default in the table, which must not be "auto". */
bool option_is_default_in_stage(const struct options *o, enum option_id id, int stage);

static inline bool option_is_default(const struct options *o, enum option_id id)
{
    return option_is_default_in_stage(o, id, 0);
}

/* Whether the option is set, to anything but the single word that is its default. It must have a default. */
bool option_departs_from_default(const struct options *o, enum option_id id);

/* Whether the option has a value other than "auto" for any stage. */
bool option_has_value(const struct options *o, enum option_id id);

void option_unset(struct options *o, enum option_id id);

/* Copies the options that `o` leaves unset from `from`, which has lower priority. */
void options_inherit(struct options *o, const struct options *from);

/* Gives every unset option its default. Fails if a required option is missing. */
bool options_complete(struct options *o, struct error *err);

void options_free(struct options *o);

static inline bool option_is_set(const struct options *o, enum option_id id)
{
    return o->settings[id].count > 0;
}

/* Returns the option's value for a stage. An option that is not set has zeros, and no text. */
static inline const struct option_value *option_in_stage(const struct options *o, enum option_id id, int stage)
{
    static const struct option_value unset;
    return !option_is_set(o, id) ? &unset : &o->settings[id].values[min64(stage, o->settings[id].count - 1)];
}

static inline const struct option_value *option(const struct options *o, enum option_id id)
{
    return option_in_stage(o, id, 0);
}

/* Returns the option's text, or NULL if it is unset or "auto". */
static inline const char *option_given(const struct options *o, enum option_id id)
{
    return option_is_set(o, id) && !option(o, id)->is_auto ? option(o, id)->text : NULL;
}

/* Whether a switch is true. It is not if it is "auto". */
static inline bool option_is_on(const struct options *o, enum option_id id)
{
    return option(o, id)->count == CHOICE_YES;
}

/* Returns the option's values as a new comma-separated string. */
char *option_text(const struct options *o, enum option_id id);

/* These convert to and from the JSON that a checkpoint stores. Keys that are not options are ignored when reading. */
json_t *options_json(const struct options *o);
bool options_from_json(struct options *o, const json_t *json, struct error *err);
