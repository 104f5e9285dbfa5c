#include "train/embedding/batch_vectors.h"

#include "base/unit_vector.h"

#include <string.h>

void vectors_unit(const struct batch_vectors *v, int64_t text, struct vector_part part, float *unit)
{
    unit_vector(unit, v->values + text * v->width, part.size);
}

/* A vector's length has no effect on the loss, so the part of the gradient along the vector drops out. */
void vectors_add_gradient(const struct batch_vectors *v, int64_t text, struct vector_part part, const float *dunit,
                          double factor)
{
    const float *value = v->values + text * v->width;
    float *gradient = v->gradients + text * v->width;
    double inverse = inverse_length(value, part.size);
    float along = (float)(dot_product(value, dunit, part.size) * inverse * inverse),
          scale = (float)(factor * v->scale * inverse);
    for (int64_t i = 0; i < part.size; i++)
        gradient[i] = (part.is_first ? 0 : gradient[i]) + scale * (dunit[i] - along * value[i]);
    if (part.is_first)
        memset(gradient + part.size, 0, (size_t)(v->width - part.size) * sizeof *gradient);
}
