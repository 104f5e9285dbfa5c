#include "model/stacking.h"

#include <stdlib.h>
#include <string.h>

struct model_config stacking_set_layers(struct model_config c, const struct model_config *whole, int64_t layers)
{
    for (int64_t i = min64(c.layers, layers); i < whole->layers; i++)
        c.windows[i] = i < layers ? whole->windows[i] : 0;
    c.layers = layers;
    return c;
}

int64_t stacking_copies(const struct model_config *from, const struct model_config *to)
{
    return family_of(to)->shares_layers ? 0 : ceil_div(to->layers - from->layers, from->layers);
}

struct name stacking_name_in_copy(const struct model_config *from, const struct model_config *to, const char *name,
                                  int64_t copy)
{
    const struct family *f = family_of(from);
    struct name layers = name_in(name_of(f->base), f->layers);
    /* The layers of ELECTRA's generator have the same names, within a scope of their own. */
    const char *place = strstr(name, name_append(&layers, "."));
    if (!place)
        return name_of("");
    const char *number = place + strlen(layers.text);
    char *rest = NULL;
    int64_t layer = strtol(number, &rest, 10) + to->layers - copy * from->layers;
    if (layer < from->layers)
        return name_of("");
    struct name scope = name_of(name);
    scope.text[number - 1 - name] = '\0';
    return name_in(name_numbered(scope, layer), rest + 1);
}
