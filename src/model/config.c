#include "model/config.h"

int model_widest_window(const struct model_config *c)
{
    int64_t widest = 0;
    for (int64_t i = 0; i < c->layers; i++)
        widest = max64(widest, c->windows[i]);
    return (int)widest;
}

bool model_config_make_pre_norm(struct model_config *c, struct error *err)
{
    if (!families[family_of(c)->pre_norm_twin].pre_norm)
        return error_set(err, "transformers has no pre-norm %s to export it as: take a BERT or a RoBERTa",
                         family_of(c)->model_type);
    c->family = family_of(c)->pre_norm_twin;
    c->first_position = max64(c->first_position, family_of(c)->shifts_positions);
    return true;
}

void model_config_fit_tokens(struct model_config *c, int64_t vocabulary, int64_t pad_id)
{
    c->vocabulary = vocabulary;
    c->first_position = family_of(c)->shifts_positions ? pad_id + 1 : 0;
}
