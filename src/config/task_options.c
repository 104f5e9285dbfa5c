#include "config/task_options.h"

#include "base/file.h"
#include "base/log.h"
#include "dist/watchdog.h"

static const char *default_of(const struct task *task, enum option_id id)
{
    const struct task_option *listed = task_find_option(task, option_table[id].name);
    return listed && option_table[id].traits & FINETUNE ? listed->fallback : NULL;
}

void task_apply_defaults(const struct task *task, struct options *o)
{
    struct error err;
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (default_of(task, id) && !option_given(o, id) && !(id == OPT_EPOCHS && option_given(o, OPT_TASK_STEPS)))
            require(options_set(o, id, default_of(task, id), ".", &err));
}

char *task_describe_defaults(enum option_id id)
{
    struct buffer text = {0};
    for (const struct task *const *task = tasks; *task; task++)
        if (default_of(*task, id))
            buffer_printf(&text, "%s%s %s", text.length ? ", " : "", (*task)->name, default_of(*task, id));
    return text.data;
}

char *task_list_names(bool only_scorable, const char *conjunction)
{
    int left = 0;
    for (const struct task *const *task = tasks; *task; task++)
        left += !only_scorable || (*task)->score_file;
    struct buffer text = {0};
    for (const struct task *const *task = tasks; *task; task++) {
        if (only_scorable && !(*task)->score_file)
            continue;
        left--;
        buffer_printf(&text, "%s%s", (*task)->name, left > 1 ? ", " : left == 1 ? conjunction : "");
    }
    return text.data;
}

bool task_check_options(const struct task *task, const struct options *o, struct error *err)
{
    for (enum option_id id = 0; id < OPTION_COUNT; id++) {
        const struct option *entry = &option_table[id];
        if (entry->traits & TASK_ONLY && option_given(o, id) && !(task && task_find_option(task, entry->name)))
            return error_set(err, "--%s does not apply to %s: leave it out", entry->name,
                             task ? task->name : "a corpus");
    }
    return true;
}

bool task_request_without_model(struct task_request *r, const struct task *task, const struct options *o,
                                struct error *err)
{
    static const enum head_kind poolings[] = {HEAD_MEAN_VECTOR, HEAD_FIRST_VECTOR}; /* --pooling mean|cls */
    *r = (struct task_request){
        .encoding = option(o, OPT_ENCODING)->text,
        .table = {(enum separator)option(o, OPT_SEPARATOR)->count, (enum choice)option(o, OPT_HEADER)->count,
                  option_given(o, OPT_TEXT_FIELDS), option_given(o, OPT_LABEL_FIELDS), option_given(o, OPT_ID_FIELD),
                  option_given(o, OPT_LABEL_SEPARATOR), option_given(o, OPT_MISSING_LABELS),
                  option_given(o, OPT_MERGE_LABELS) ? (enum choice)option(o, OPT_MERGE_LABELS)->count : CHOICE_AUTO},
        .prediction_field = option_given(o, OPT_PREDICTION_FIELD),
        .tag_names = option_given(o, OPT_TAG_NAMES),
        .embedding = {option_given(o, OPT_POOLING) ? poolings[option(o, OPT_POOLING)->count] : HEAD_NONE,
                      option_given(o, OPT_NORMALIZE) ? (enum choice)option(o, OPT_NORMALIZE)->count : CHOICE_AUTO,
                      option(o, OPT_TEMPERATURE)->real,
                      option_given(o, OPT_MATRYOSHKA),
                      {option_given(o, OPT_QUERY_PREFIX), option_given(o, OPT_DOCUMENT_PREFIX)}},
        .stride = option(o, OPT_STRIDE)->count,
        .max_answer_length = option(o, OPT_MAX_ANSWER_LENGTH)->count,
        .has_threshold = option_given(o, OPT_THRESHOLD),
    };
    if (r->has_threshold)
        r->threshold = option(o, OPT_THRESHOLD)->real;
    return task_check_options(task, o, err) && input_check_encoding(r->encoding, err);
}

bool task_request_from(struct task_request *r, const struct task *task, const struct options *o,
                       const struct model_info *model, const struct tokenizer *tokenizer, struct error *err)
{
    if (!task_request_without_model(r, task, o, err))
        return false;
    r->tokenizer = tokenizer;
    r->vocabulary = model->config.vocabulary;
    r->token_types = model_input_types(&model->config);
    r->head = model->config.head;
    r->settings = model->task;
    if (r->head.kind == HEAD_NONE && option_given(o, OPT_PROBLEM))
        r->head.kind = (enum head_kind)(HEAD_SINGLE_LABEL + option(o, OPT_PROBLEM)->count);
    return true;
}

bool task_read_on_all(struct task_set *s, const struct task *task, const struct task_request *r,
                      const struct world *world, struct error *err)
{
    watchdog_enter("reading examples", 0);
    bool is_stream = r->path && (strcmp(r->path, "-") == 0 ||
                                 (path_exists(r->path) && !path_is_file(r->path) && !path_is_folder(r->path)));
    bool can_share = world->size == 1 || !is_stream ||
                     error_set(err, "%s can be read by one rank only: give a file", request_name(r));
    struct task_request shared = *r;
    shared.world = world;
    return world_agree(world, can_share, err) && task_read(s, task, &shared, err);
}

void task_warn_of(const json_t *scores, const struct options *o)
{
    if (!json_is_true(json_object_get(scores, "is_constant")))
        return;
    const char *threshold = option_given(o, OPT_THRESHOLD);
    if (threshold)
        log_warning("with --threshold %s, the model predicts the same labels for every example: try another "
                    "threshold, or leave the option out to use the model's own",
                    threshold);
    else
        log_warning("the model predicts the same for every example, and has learned nothing: try another --lr or more "
                    "--epochs");
}
