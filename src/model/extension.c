#include "model/extension.h"

#include "base/log.h"
#include "base/memory.h"
#include "io/text.h"
#include "model/layers.h"
#include "model/part.h"

#include <inttypes.h>
#include <stdlib.h>

#define POSITIONS ".position_embeddings.weight"

static bool become_windowed(struct model_config *c, struct extension e, struct error *err)
{
    const struct family *f = family_of(c);
    if (f->windows != WINDOWS_NONE)
        return error_set(
            err, "every layer of the model has full attention, so there is no window to set: leave --window out");
    if (families[f->windowed_twin].windows == WINDOWS_NONE)
        return error_set(err,
                         "transformers has no %s with a window to export it as: leave --window out, or take a BERT or "
                         "a RoBERTa",
                         f->model_type);
    if (c->head.kind != HEAD_NONE)
        return error_set(err, "a window would need another head for the task: give it to the pretrained model, and "
                              "fine-tune that");
    c->family = f->windowed_twin;
    c->first_position = f->shifts_positions ? c->first_position : e.pad_id + 1;
    c->class_dropout = c->hidden_dropout;
    for (int64_t i = 0; i < c->layers; i++)
        c->windows[i] = (int32_t)e.window;
    return true;
}

static bool set_rope_theta(struct model_config *c, double theta, struct error *err)
{
    if (!family_of(c)->rotary)
        return error_set(err, "a %s has no rotary positions, so --rope-theta would be ignored: give --rope-theta auto",
                         family_of(c)->model_type);
    bool has_global_layer = false;
    for (int64_t i = 0; i < c->layers; i++)
        has_global_layer |= c->windows[i] == 0;
    if (!has_global_layer)
        return error_set(
            err, "every layer of the model has a window, so --rope-theta would be ignored: give --rope-theta auto");
    c->rotary_bases[0] = theta;
    return theta >= 1 || error_set(err, "--rope-theta %g is below 1: give a base such as 10000", theta);
}

bool model_extend(struct model_config *c, struct extension e, struct error *err)
{
    c->positions = max64(c->positions, e.seq_len);
    if (e.rope_theta != 0 && !set_rope_theta(c, e.rope_theta, err))
        return false;
    if (e.window == 0)
        return true;
    if (e.window % 2 != 0)
        return error_set(err, "a window reaches equally far to each side, so it must be even: use --window %" PRId64,
                         e.window + 1);
    if (model_widest_window(c) == 0)
        return become_windowed(c, e, err);
    for (int64_t i = 0; i < c->layers; i++)
        c->windows[i] = c->windows[i] ? (int32_t)e.window : 0;
    return true;
}

/* Translates a tensor's name between families. Names within a layer are the same in a family and its twin. */
static struct name translate(const struct family *from, const struct family *to, const char *name)
{
    if (name_is_in(name, GENERATOR_SCOPE)) {
        const char *own = name + strlen(GENERATOR_SCOPE ".");
        return name_is_in(own, from->base)
                   ? name_in(name_in(name_of(GENERATOR_SCOPE), to->base), own + strlen(from->base) + 1)
                   : name_of(name);
    }
    const char *const scopes[][2] = {
        {from->base, to->base},
        {from->mlm_head.transform, to->mlm_head.transform},
        {from->mlm_head.norm, to->mlm_head.norm},
        {from->mlm_head.bias, to->mlm_head.bias},
    };
    for (int i = 0; i < COUNT_OF(scopes); i++)
        if (scopes[i][0] && name_is_in(name, scopes[i][0]))
            return name_in(name_of(scopes[i][1]), name + strlen(scopes[i][0]) + 1);
    return name_of(name);
}

static bool is_position_table(const struct tensor *t)
{
    return text_ends_with(text_of(t->name), POSITIONS);
}

bool extension_adds_tokens(struct extended e, const struct tensor *old, const struct tensor *t)
{
    return t->rows > old->rows && old->rows == e.from->vocabulary && t->rows == e.to->vocabulary &&
           !is_position_table(t);
}

const struct tensor *extension_find(struct extended e, const struct tensor *old, int64_t *offset)
{
    const struct tensor *t = params_find(e.params, translate(family_of(e.from), family_of(e.to), old->name).text);
    if (!t)
        return NULL;
    require(t->cols == old->cols && (t->rows == old->rows || is_position_table(t) || extension_adds_tokens(e, old, t)));
    *offset = t->offset + (is_position_table(t) ? (e.to->first_position - e.from->first_position) * t->cols : 0);
    return t;
}

/* Position embeddings are tiled: position p starts as a copy of position p modulo the old number of positions. */
static struct repeat tile_of(struct extended e, const struct tensor *t, int64_t index)
{
    int64_t first = t->offset + e.to->first_position * t->cols, position = (index + 1) * e.from->positions;
    int64_t rows = max64(0, min64(e.from->positions, e.to->positions - position));
    return (struct repeat){first, first + position * t->cols, rows * t->cols};
}

struct repeat extension_repeat(struct extended e, const struct tensor *t, int64_t index)
{
    if (is_position_table(t))
        return tile_of(e, t, index);
    const char *suffix = family_of(e.to)->global_suffix, *place = suffix ? strstr(t->name, suffix) : NULL;
    if (!place || (family_of(e.from)->global_suffix && !e.copies_globals) || index > 0)
        return (struct repeat){0};
    char *ordinary = string_format("%.*s%s", (int)(place - t->name), t->name, place + strlen(suffix));
    struct repeat copy = {params_find(e.params, ordinary)->offset, t->offset, tensor_length(t)};
    free(ordinary);
    return copy;
}

void extension_announce(const struct model_config *from, const struct model_config *to)
{
    if (to->vocabulary > from->vocabulary)
        log_info("the model's %s token embeddings grow to %s, and the new ones start at the mean of the old",
                 format_count(from->vocabulary).text, format_count(to->vocabulary).text);
    if (to->layers > from->layers)
        log_info("the model grows from %" PRId64 " to %" PRId64 " layers%s", from->layers, to->layers,
                 family_of(to)->shares_layers ? "" : ", and the new ones start as copies of the old");
    if (to->positions > from->positions)
        log_info("the model's %s positions %s to %s", format_count(from->positions).text,
                 family_of(to)->no_position_embeddings ? "are raised" : "are tiled", format_count(to->positions).text);
    struct model_config old_layers = *to; /* an added layer's own window is no change */
    old_layers.layers = from->layers;
    if (model_widest_window(&old_layers) != model_widest_window(from))
        log_info("attention now has a window of %d%s", model_widest_window(to),
                 to->family != from->family ? ", which makes the model a Longformer" : "");
    if (to->rotary_bases[0] != from->rotary_bases[0])
        log_info("the rotary base of the global layers is now %g", to->rotary_bases[0]);
    if (to->activation != ACTIVATION_GELU && family_of(to)->erf_in_mlm_head != family_of(from)->erf_in_mlm_head)
        log_warning("a Longformer's MLM head uses the erf form of GELU, so its logits change slightly");
}
