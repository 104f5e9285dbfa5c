#include "model/import.h"

#include "base/memory.h"
#include "graph/weights.h"
#include "io/text.h"
#include "model/layers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Replaces the ending `theirs` with `ours`, if `name` has it. Takes ownership of `name`, and returns the result. */
static char *replace_suffix(char *name, const char *theirs, const char *ours)
{
    if (!text_ends_with(text_of(name), theirs))
        return name;
    char *changed = string_format("%.*s%s", (int)(strlen(name) - strlen(theirs)), name, ours);
    free(name);
    return changed;
}

static bool is_in_any(const char *name, const char *const *scopes)
{
    while (*scopes && !name_is_in(name, *scopes))
        scopes++;
    return *scopes;
}

/* Returns bertmill's name for a stored tensor, as a new string. */
static char *our_name(const struct family *f, const char *theirs)
{
    if (name_is_in(theirs, f->mlm_head.decoder)) {
        const char *rest = theirs + strlen(f->mlm_head.decoder);
        return strcmp(rest, ".weight") == 0 ? string_format("%s.embeddings.%s.weight", f->base, f->embeddings.words)
                                            : string_format("%s%s", f->mlm_head.bias, rest);
    }
    /* A model that was saved without heads has no scope around its encoder. */
    bool is_bare = is_in_any(theirs, (const char *[]){"embeddings", "embeddings_project", "encoder", "decoder.layers",
                                                      "transformer", "layers", "pooler", f->last_norm, NULL});
    char *name = is_bare ? string_format("%s.%s", f->base, theirs) : string_copy(theirs);
    /* TensorFlow's names for a norm's parameters, and then NVIDIA's for a dense layer with an activation. */
    name =
        replace_suffix(replace_suffix(name, "LayerNorm.gamma", "LayerNorm.weight"), "LayerNorm.beta", "LayerNorm.bias");
    return replace_suffix(replace_suffix(name, "dense_act.weight", "dense.weight"), "dense_act.bias", "dense.bias");
}

/* Older files also hold these index buffers, which are not parameters. */
static bool is_index_buffer(const char *name)
{
    return text_ends_with(text_of(name), "embeddings.position_ids") ||
           text_ends_with(text_of(name), "embeddings.token_type_ids");
}

/* Google's larger ELECTRAs hold an embedding projection, which transformers ignores as the two widths are equal. */
static bool is_unused_projection(const struct family *f, const char *name)
{
    return f->projection && !f->always_projects && name_is_in(name, name_in(name_of(f->base), f->projection).text);
}

static bool is_task_head_name(const char *name)
{
    return is_in_any(name, (const char *[]){"classifier", "pre_classifier", "qa_outputs", NULL});
}

struct shape_text {
    char text[80];
};

static struct shape_text format_shape(struct shape shape)
{
    struct shape_text s;
    snprintf(s.text, sizeof s.text, "of %d dimensions", shape.rank);
    for (int i = 0, at = 0; i < shape.rank && shape.rank <= COUNT_OF(shape.sizes); i++)
        at += snprintf(s.text + at, sizeof s.text - (size_t)at, "%s%" PRId64 "%s", i ? ", " : "[", shape.sizes[i],
                       i == shape.rank - 1 ? "]" : "");
    return s;
}

static bool add_copy(struct copies *copies, const struct family *f, const struct tensor *t,
                     const struct stored_tensor *stored, struct error *err)
{
    struct shape shape = shape_of(t->rows, t->cols, t->heads);
    if (stored->shape.rank != shape.rank || memcmp(stored->shape.sizes, shape.sizes, sizeof shape.sizes) != 0)
        return error_set(
            err, "%s is %s, and its config.json makes it %s: the weights and the config belong to different models",
            stored->name, format_shape(stored->shape).text, format_shape(shape).text);
    if (stored->type == STORED_OTHER)
        return error_set(err, "%s is not in fp32, fp16 or bf16: save the model in one of those", stored->name);
    if (copies->count == COUNT_OF(copies->items))
        return error_set(err, "%s is there more than twice", stored->name);
    copies->items[copies->count++] = stored;
    if (copies->count == 2 && name_is_in(copies->items[0]->name, f->mlm_head.decoder))
        *copies = (struct copies){{stored, copies->items[0]}, 2};
    return true;
}

/* An unknown tensor is no error yet, since a missing one makes the better message. The first is noted in *unknown. */
static bool match(struct import *im, const struct stored_tensor *stored, const char **unknown, struct error *err)
{
    char *name = our_name(im->family, stored->name);
    const struct tensor *t = params_find(im->params, name);
    bool is_of_other_head = is_task_head_name(name) && !im->contents.has[PART_TASK_HEAD];
    im->contents.has_other_head |= is_of_other_head;
    if (!t && !*unknown && !is_index_buffer(name) && !is_unused_projection(im->family, name) && !is_of_other_head)
        *unknown = stored->name;
    free(name);
    if (!t)
        return true;
    im->contents.has[part_of(t)] = true;
    return add_copy(&im->copies[t - im->params->tensors], im->family, t, stored, err);
}

/* Marks the parts that the folder's heads depend on. */
static void add_what_heads_read(bool has[PART_COUNT], const struct family *f, struct head head)
{
    bool classifies = head_is_of_a_task(head) && head_rows(head) == ROWS_FIRST,
         reads_every_token = head_is_of_a_task(head) && !classifies;
    has[PART_ENCODER] = true;
    has[PART_POOLER] |= has[PART_NSP_HEAD] || (f->pooler && !f->class_head.dense && classifies);
    has[PART_TRANSFORM] |= f->shares_transform && (has[PART_MLM_HEAD] || has[PART_TASK_HEAD]);
    has[PART_DECODER] |= f->pooled_blocks && (has[PART_MLM_HEAD] || has[PART_DISCRIMINATOR] || reads_every_token);
}

static bool match_all(struct import *im, struct head head, struct error *err)
{
    const char *unknown = NULL;
    /* If the config names a task's head, the folder must have it. */
    im->contents.has[PART_TASK_HEAD] = head_is_of_a_task(head);
    for (int64_t i = 0; i < im->files.count; i++)
        if (!match(im, &im->files.tensors[i], &unknown, err))
            return false;
    add_what_heads_read(im->contents.has, im->family, head);
    for (int64_t i = 0; i < im->params->count; i++) {
        const struct tensor *t = &im->params->tensors[i];
        if (im->contents.has[part_of(t)] && im->copies[i].count == 0)
            return error_set(err, "%s is missing%s%s: a model loads whole or not at all", t->name,
                             unknown ? ", and there is an unknown " : "", unknown ? unknown : "");
    }
    return !unknown || error_set(err, "%s is no part of the model that its config.json describes", unknown);
}

bool import_open(struct import *im, const char *folder, const struct model_config *model, const struct params *params,
                 struct error *err)
{
    *im = (struct import){
        .family = family_of(model), .params = params, .copies = memory_alloc(params->count, sizeof *im->copies)};
    return tensor_files_add_folder(&im->files, folder, err) &&
           (match_all(im, model->head, err) || error_context(err, "%s", folder));
}

void import_close(struct import *im)
{
    tensor_files_free(&im->files);
    free(im->copies);
    *im = (struct import){0};
}

static bool are_zeros(const float *values, int64_t count)
{
    while (count > 0 && values[count - 1] == 0)
        count--;
    return count == 0;
}

/* The published ALBERTs have the trained bias under its own name, and zeros under the decoder's. */
static bool check_second_copy(const struct import *im, const struct copies *copies, int64_t first, int64_t count,
                              const float *values, struct error *err)
{
    float *again = memory_alloc(count, sizeof *again);
    bool ok = tensor_files_read(&im->files, copies->items[1], first, count, again, err) &&
              (memcmp(values, again, (size_t)count * sizeof *again) == 0 ||
               (copies->items[1]->shape.rank == 1 && are_zeros(again, count)) ||
               error_set(err, "%s: %s and %s differ, and bertmill has one tensor for both",
                         im->files.paths[copies->items[1]->file], copies->items[0]->name, copies->items[1]->name));
    free(again);
    return ok;
}

bool import_read(const struct import *im, const struct tensor *t, int64_t first, int64_t count, float *values,
                 struct error *err)
{
    const struct copies *copies = &im->copies[t - im->params->tensors];
    const struct stored_tensor *stored = copies->items[0];
    if (!tensor_files_read(&im->files, stored, first, count, values, err))
        return false;
    if (!floats_are_finite(values, count))
        return error_set(err, "%s: %s is not finite", im->files.paths[stored->file], stored->name);
    return copies->count == 1 || check_second_copy(im, copies, first, count, values, err);
}
