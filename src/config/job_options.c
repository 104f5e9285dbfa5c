#include "config/job_options.h"

#include "config/schedules.h"
#include "dist/watchdog.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct interval job_interval(const struct options *o, enum option_id id)
{
    return (struct interval){option(o, id)->count, option(o, id)->real};
}

static struct optimizer_settings optimizer_of(const struct options *o)
{
    return (struct optimizer_settings){
        .kind = (enum optimizer_kind)option(o, OPT_OPTIMIZER)->count,
        .weight_decay = option(o, OPT_WEIGHT_DECAY)->real,
        .beta1 = option(o, OPT_BETA1)->real,
        .beta2 = option(o, OPT_BETA2)->real,
        .epsilon = option(o, OPT_EPS)->real,
        .clip = option(o, OPT_CLIP)->real,
        .muon_momentum = option(o, OPT_MUON_MOMENTUM)->real,
        .adam_lr_scale = option(o, OPT_ADAM_LR_SCALE)->real,
    };
}

void job_take_options(struct job *job, const struct options *o)
{
    job->optimizer = optimizer_of(o);
    job->seed = (uint64_t)option(o, OPT_SEED)->count;
    job->initialization = (enum initialization)option(o, OPT_INIT)->count;
    job->recompute = (enum choice)option(o, OPT_RECOMPUTE)->count;
    job->autotunes = option_is_on(o, OPT_AUTOTUNE);
    double bucket_length = option(o, OPT_BUCKET_MB)->real * (1 << 20) / sizeof(float);
    job->bucket_length = option_given(o, OPT_BUCKET_MB) ? (int64_t)ceil(bucket_length) : BUCKET_AUTO;
    job->gradient_precision = option(o, OPT_GRAD_COMM)->count ? PRECISION_BF16 : PRECISION_FP32;
    job->checkpoint_every = job_interval(o, OPT_CHECKPOINT_EVERY);
    job->log_every = job_interval(o, OPT_LOG_EVERY);
    job->keep = option(o, OPT_KEEP)->count;
    job->keep_every = option(o, OPT_KEEP_EVERY)->count;
    job->stop_at = option(o, OPT_STOP_AT)->count;
    job->time_limit_s = option(o, OPT_TIME_LIMIT)->real;
    job->skip_count = value_ranges(option(o, OPT_SKIP_STEPS)->text, job->skips);
    if (job->world->mpi)
        watchdog_start(option(o, OPT_HANG_TIMEOUT)->real);
}

bool job_count_stages(const struct options *o, int *count, struct error *err)
{
    int longest = option_is_set(o, OPT_STEPS) ? OPT_STEPS : OPT_BATCH;
    for (int id = 0; id < OPTION_COUNT; id++)
        if (o->settings[id].count > o->settings[longest].count)
            longest = id;
    *count = o->settings[longest].count;
    for (int id = 0; id < OPTION_COUNT; id++)
        if (o->settings[id].count > 1 && o->settings[id].count != *count)
            return error_set(err, "--%s has %d values and --%s has %d: give one for each stage, or one for all%s",
                             option_table[longest].name, *count, option_table[id].name, o->settings[id].count,
                             id == OPT_MIX || id == OPT_DATA || longest == OPT_MIX || longest == OPT_DATA
                                 ? ". Commas separate the stages, and + separates the corpora or weights of one stage"
                                 : "");
    return true;
}

void job_describe_stage(struct job *job, const struct options *o, int index, struct sample_rules rules)
{
    job->stages[index] = (struct stage){
        .rules = rules,
        .batch = option_in_stage(o, OPT_BATCH, index)->count,
        .micro_batch = option_in_stage(o, OPT_MICRO_BATCH, index)->count,
        .accumulate = option_in_stage(o, OPT_ACCUMULATE, index)->count,
        .layers = option_in_stage(o, OPT_LAYERS, index)->count,
        .window = option_in_stage(o, OPT_WINDOW, index)->count,
        .rope_theta = option_in_stage(o, OPT_ROPE_THETA, index)->real,
    };
}

bool job_check_length(int64_t seq_len, const struct model_config *model, const char *name, int64_t window,
                      struct error *err)
{
    char option[32] = "";
    if (window)
        snprintf(option, sizeof option, " --window %" PRId64, window);
    return seq_len <= model->positions ||
           error_set(err,
                     "--seq-len %" PRId64 " is more than the model's %" PRId64 " positions: lower it, or first run "
                     "bertmill extend %s --seq-len %" PRId64 "%s --out long.h5",
                     seq_len, model->positions, name ? name : "MODEL", seq_len, option);
}

bool job_extend_model(const struct options *o, int stage, int64_t pad_id, struct model_config *model, struct error *err)
{
    const struct option_value *window = option_in_stage(o, OPT_WINDOW, stage);
    int64_t seq_len = option_in_stage(o, OPT_SEQ_LEN, stage)->count;
    if (!window->is_auto && window->count == 0 && model_widest_window(model))
        return error_set(err,
                         "a model with a window cannot lose it: use --window auto, or --window %" PRId64
                         ", which reaches every token",
                         2 * seq_len);
    double rope_theta = option_in_stage(o, OPT_ROPE_THETA, stage)->real;
    return model_extend(model, (struct extension){seq_len, window->count, pad_id, rope_theta}, err);
}

bool job_check_stage(const struct job *job, const struct options *o, int index, struct error *err)
{
    const struct stage *s = &job->stages[index];
    if (s->micro_batch && s->accumulate)
        return error_set(err,
                         "--micro-batch %" PRId64 " and --accumulate %" PRId64 " set the same thing: give only one",
                         s->micro_batch, s->accumulate);
    return schedule_check(job, o, index, err);
}
