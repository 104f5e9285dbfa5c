#include "config/task_options.h"

#include "base/file.h"
#include "base/log.h"
#include "dist/watchdog.h"

enum { USUAL_STRIDE = 128, USUAL_LONGEST_ANSWER = 30 };

/* NVIDIA's for SQuAD, jiant's for ReCoRD, and the BERT paper's for GLUE. */
static const struct {
    const struct task *task;
    const char *values[OPTION_COUNT];
} defaults[] = {
    {&squad_task, {[OPT_SEQ_LEN] = "384", [OPT_EPOCHS] = "2", [OPT_LR] = "3e-5", [OPT_BATCH] = "32"}},
    {&record_task, {[OPT_SEQ_LEN] = "256", [OPT_EPOCHS] = "3", [OPT_LR] = "1e-5", [OPT_BATCH] = "32"}},
    {&classify_task, {[OPT_SEQ_LEN] = "128", [OPT_EPOCHS] = "3", [OPT_LR] = "2e-5", [OPT_BATCH] = "32"}},
};

const char *task_default(const struct task *task, enum option_id id)
{
    for (int i = 0; i < COUNT_OF(defaults); i++)
        if (defaults[i].task == task)
            return defaults[i].values[id];
    return NULL;
}

char *task_describe_defaults(enum option_id id)
{
    struct buffer text = {0};
    for (int i = 0; i < COUNT_OF(defaults); i++)
        if (defaults[i].values[id])
            buffer_printf(&text, "%s%s %s", text.length ? ", " : "", defaults[i].task->name, defaults[i].values[id]);
    return text.data;
}

int64_t task_setting(const struct options *o, enum option_id id, const json_t *settings, const char *key,
                     int64_t otherwise)
{
    int64_t stored = json_integer_value(json_object_get(settings, key));
    bool is_sound = stored >= option_table[id].type.min && stored <= option_table[id].type.max;
    return option_given(o, id) ? option(o, id)->count : is_sound ? stored : otherwise;
}

bool task_check_options(const struct task *task, const struct options *o, struct error *err)
{
    static const struct {
        enum option_id id;
        const struct task *tasks[2];
    } owners[] = {
        {OPT_STRIDE, {&squad_task}},
        {OPT_LONGEST_ANSWER, {&squad_task}},
        {OPT_THRESHOLD, {&squad_task, &classify_task}},
        {OPT_PROBLEM, {&classify_task}},
        {OPT_LABEL_FIELDS, {&classify_task}},
        {OPT_LABEL_SEPARATOR, {&classify_task}},
        {OPT_MISSING_LABELS, {&classify_task}},
        {OPT_MERGE_LABELS, {&classify_task}},
        {OPT_TEXT_FIELDS, {&classify_task, &fill_mask_task}},
        {OPT_ID_FIELD, {&classify_task, &fill_mask_task}},
        {OPT_SEPARATOR, {&classify_task, &fill_mask_task}},
        {OPT_HEADER, {&classify_task, &fill_mask_task}},
    };
    for (int i = 0; i < COUNT_OF(owners); i++)
        if (option_given(o, owners[i].id) && !(task && (task == owners[i].tasks[0] || task == owners[i].tasks[1])))
            return error_set(err, "--%s does not apply to %s: leave it out", option_table[owners[i].id].name,
                             task ? task->name : "a corpus");
    return true;
}

bool task_request_from(struct task_request *r, const struct task *task, const struct options *o,
                       const struct record *record, const struct tokenizer *tokenizer, struct error *err)
{
    *r = (struct task_request){
        .encoding = option(o, OPT_ENCODING)->text,
        .table = {(enum separator)option(o, OPT_SEPARATOR)->count, (enum choice)option(o, OPT_HEADER)->count,
                  option_given(o, OPT_TEXT_FIELDS), option_given(o, OPT_LABEL_FIELDS), option_given(o, OPT_ID_FIELD),
                  option_given(o, OPT_LABEL_SEPARATOR), option_given(o, OPT_MISSING_LABELS),
                  (enum choice)option(o, OPT_MERGE_LABELS)->count},
        .tokenizer = tokenizer,
        .token_types = model_input_types(&record->model),
        .stride = task_setting(o, OPT_STRIDE, record->task, "stride", USUAL_STRIDE),
        .longest_answer = task_setting(o, OPT_LONGEST_ANSWER, record->task, "max_answer_length", USUAL_LONGEST_ANSWER),
        .head = record->model.head,
        .settings = record->task,
    };
    const char *mark = r->table.label_separator;
    if (mark && (strlen(mark) != 1 || *mark & 0x80))
        return error_set(err, "--label-separator must be one ASCII character");
    return task_check_options(task, o, err) && input_check_encoding(r->encoding, err);
}

bool task_read_on_all(struct task_set *s, const struct task *task, const struct task_request *r,
                      const struct world *world, struct error *err)
{
    watchdog_enter("reading examples", 0);
    bool is_stream = r->path && (strcmp(r->path, "-") == 0 ||
                                 (path_exists(r->path) && !path_is_file(r->path) && !path_is_folder(r->path)));
    bool ok = (world->size == 1 || !is_stream ||
               error_set(err, "%s can be read by one rank only: give a file", request_name(r))) &&
              task_read(s, task, r, err);
    return world_agree(world, ok, err) &&
           world_agree(world,
                       world_is_as_on_rank_0(world, s->fingerprint ^ (uint64_t)s->examples.tokens.count) ||
                           error_set(err, "%s is not the same as on rank 0: copy it again", request_name(r)),
                       err);
}

void task_warn_of(const json_t *scores)
{
    if (json_is_true(json_object_get(scores, "is_constant")))
        log_warning("the model predicts the same for every example, and has learned nothing: try another --lr or more "
                    "--epochs");
}
