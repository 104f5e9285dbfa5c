#include "support/notes.h"

#include <stdlib.h>

static bool note_document(void *notes, const struct document *d, struct error *unused)
{
    (void)unused;
    if (text_trim(d->text).bytes == 0)
        return true;
    for (int64_t i = 0, start = 0; i < d->sentences.count; start = d->sentences.items[i++]) {
        struct text sentence = text_trim((struct text){d->text.data + start, d->sentences.items[i] - start});
        buffer_append(notes, sentence.data, sentence.bytes);
        buffer_append(notes, "|", 1);
    }
    buffer_append(notes, "#", 1);
    return true;
}

bool notes_read(const char *path, struct reading_options options, struct buffer *notes, struct reading_totals *totals,
                struct error *err)
{
    options.inputs = &path;
    options.input_count = 1;
    struct buffer *pages = memory_alloc(options.threads, sizeof *pages);
    struct document_sink *sinks = memory_alloc(options.threads, sizeof *sinks);
    for (int i = 0; i < options.threads; i++)
        sinks[i] = (struct document_sink){&pages[i], note_document};
    struct sources sources = {0};
    struct world alone = world_alone();
    bool ok = texts_list(&options, &sources, err) && texts_read(&options, &sources, sinks, &alone, totals, err);

    notes->length = 0;
    for (struct buffer *p = pages; p < pages + options.threads; p++) {
        buffer_append(notes, p->data, p->length);
        buffer_free(p);
    }
    sources_free(&sources);
    free(sinks);
    free(pages);
    return ok;
}
