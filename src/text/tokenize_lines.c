#include "text/tokenize_lines.h"

#include "io/input.h"
#include "io/utf8.h"

#include <errno.h>
#include <inttypes.h>

/* fprintf would take longer than the tokenizer does. */
static void print_id(FILE *out, int32_t id)
{
    char digits[10];
    int count = 0;
    do {
        digits[count++] = (char)('0' + id % 10);
        id /= 10;
    } while (id > 0);
    while (count > 0)
        putc_unlocked(digits[--count], out);
}

/* A position in a line, both in bytes and in characters. */
struct cursor {
    int64_t bytes, characters;
};

static int64_t move_to(struct cursor *c, struct text line, int64_t bytes)
{
    c->characters += bytes >= c->bytes ? utf8_count((struct text){line.data + c->bytes, bytes - c->bytes})
                                       : -utf8_count((struct text){line.data + bytes, c->bytes - bytes});
    c->bytes = bytes;
    return c->characters;
}

static void print_ids(FILE *out, struct text line, const struct ids *ids)
{
    struct cursor start = {0}, end = {0};
    for (int64_t i = 0; i < ids->count; i++) {
        if (i > 0)
            putc_unlocked(' ', out);
        print_id(out, ids->items[i]);
        if (ids->wants_spans)
            fprintf(out, ":%" PRId64 ":%" PRId64, move_to(&start, line, ids->spans[i].start),
                    move_to(&end, line, ids->spans[i].end));
    }
    putc_unlocked('\n', out);
}

bool tokenize_lines(const struct tokenizer *t, const char *path, const char *encoding, bool offsets, FILE *out,
                    struct error *err)
{
    struct input *in = input_open(path, encoding, err);
    if (!in)
        return false;

    struct ids ids = {.wants_spans = offsets, .as_tokenizers = true};
    struct text line;
    bool ok = true;
    while (!ferror(out) && (ok = input_line(in, &line, err)) && line.data) {
        ids.count = 0;
        tokenizer_encode(t, line.data, line.bytes, &ids);
        print_ids(out, line, &ids);
    }
    if (ok && (fflush(out) != 0 || ferror(out)))
        ok = error_fail(err, "cannot write the ids: %s", strerror(errno));
    ids_free(&ids);
    input_close(in);
    return ok;
}
