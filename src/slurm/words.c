#include "slurm/words.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void words_add(struct words *w, const char *format, ...)
{
    w->items = memory_reserve(w->items, &w->capacity, w->count + 2, sizeof *w->items);
    va_list args;
    va_start(args, format);
    require(vasprintf(&w->items[w->count++], format, args) >= 0);
    va_end(args);
    w->items[w->count] = NULL;
}

void words_add_all(struct words *w, const struct words *more)
{
    for (int64_t i = 0; i < more->count; i++)
        words_add(w, "%s", more->items[i]);
}

void words_add_split(struct words *w, const char *text)
{
    static const char blanks[] = " \t\r\n";
    for (size_t length = 0; text && *(text += strspn(text, blanks)); text += length) {
        length = strcspn(text, blanks);
        words_add(w, "%.*s", (int)length, text);
    }
}

char *words_join(const struct words *w)
{
    struct buffer text = {0};
    buffer_append(&text, "", 0);
    for (int64_t i = 0; i < w->count; i++)
        buffer_printf(&text, "%s%s", i > 0 ? " " : "", w->items[i]);
    return text.data;
}

void words_free(struct words *w)
{
    for (int64_t i = 0; i < w->count; i++)
        free(w->items[i]);
    free(w->items);
    *w = (struct words){0};
}
