#include "hub/resize.h"

#include "base/integer.h"
#include "checkpoint/blocks.h"
#include "dist/watchdog.h"
#include "io/json.h"

#include <stdlib.h>
#include <string.h>

static bool check_entries(const struct tokenizer *own, const struct tokenizer *extended, struct error *err)
{
    for (int32_t id = 0; id < min64(tokenizer_size(own), tokenizer_size(extended)); id++)
        if (strcmp(tokenizer_token(own, id), tokenizer_token(extended, id)) != 0)
            return error_set(err, "its id %d is \"%s\", and the model's is \"%s\"", id, tokenizer_token(extended, id),
                             tokenizer_token(own, id));
    if (tokenizer_size(extended) < tokenizer_size(own))
        return error_set(err, "its %d entries are fewer than the model's %d", tokenizer_size(extended),
                         tokenizer_size(own));
    struct special_ids a = tokenizer_special_ids(own), b = tokenizer_special_ids(extended);
    return memcmp(&a, &b, sizeof a) == 0 || error_set(err, "its special tokens are not those of the model");
}

static json_t *description_of(const struct tokenizer *t)
{
    char *text = tokenizer_json(t);
    json_t *root = json_loads(text, JSON_ALLOW_NUL, NULL);
    free(text);
    return root;
}

/* The same entries could still be chosen in another way, as by a tokenizer that no longer lowercases. */
static bool check_pipeline(const struct tokenizer *own, const struct tokenizer *extended, struct error *err)
{
    static const char *const parts[] = {"normalizer", "pre_tokenizer"};
    json_t *a = description_of(own), *b = description_of(extended);
    bool ok = true;
    for (int i = 0; ok && i < COUNT_OF(parts); i++) {
        const json_t *ours = json_object_get(a, parts[i]), *theirs = json_object_get(b, parts[i]);
        ok = ours == theirs || json_equal(ours, theirs) || error_set(err, "its \"%s\" is not the model's", parts[i]);
    }
    json_decref(b);
    json_decref(a);
    return ok;
}

bool resize_check_extends(const struct tokenizer *own, const struct tokenizer *extended, struct error *err)
{
    return check_entries(own, extended, err) && check_pipeline(own, extended, err) &&
           (tokenizer_size(extended) > tokenizer_size(own) ||
            error_set(err, "its settings differ, and not its entries"));
}

void resize_fill_rows(struct device *d, float *weights, const struct tensor *t, int64_t old_rows)
{
    int64_t cols = max64(t->cols, 1), block_rows = max64(1, BLOCK_LENGTH / cols),
            row_bytes = cols * (int64_t)sizeof(float);
    float *rows = weights + t->offset, *block = memory_alloc(block_rows * cols, sizeof *block);
    double *sums = memory_alloc(cols, sizeof *sums);
    for (int64_t first = 0; first < old_rows; first += block_rows) {
        int64_t count = min64(block_rows, old_rows - first);
        d->backend->download(d, block, rows + first * cols, count * row_bytes);
        d->backend->wait(d);
        for (int64_t row = 0; row < count; row++)
            for (int64_t col = 0; col < cols; col++)
                sums[col] += block[row * cols + col];
        watchdog_progress();
    }
    for (int64_t row = 0; row < block_rows; row++)
        for (int64_t col = 0; col < cols; col++)
            block[row * cols + col] = (float)(sums[col] / (double)old_rows);
    for (int64_t first = old_rows; first < t->rows; first += block_rows)
        d->backend->upload(d, rows + first * cols, block, min64(block_rows, t->rows - first) * row_bytes);
    d->backend->wait(d);
    free(sums);
    free(block);
}
