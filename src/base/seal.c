#include "base/seal.h"

#include "base/file.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#define SEAL "<!-- bertmill %016" PRIx64 " -->\n"

enum { SEAL_BYTES = sizeof "<!-- bertmill 0123456789abcdef -->\n" - 1, MAX_SEALED_BYTES = 1 << 28 };

void seal_append(struct buffer *text)
{
    buffer_printf(text, SEAL, XXH3_64bits(text->data, (size_t)text->length));
}

bool seal_is_intact(const char *path)
{
    struct buffer text = {0}, proper = {0};
    struct error ignored;
    bool is_intact =
        path_is_file(path) && file_read(path, MAX_SEALED_BYTES, &text, &ignored) && text.length > SEAL_BYTES;
    if (is_intact) {
        buffer_printf(&proper, SEAL, XXH3_64bits(text.data, (size_t)text.length - SEAL_BYTES));
        is_intact = strcmp(text.data + text.length - SEAL_BYTES, proper.data) == 0;
    }
    buffer_free(&proper);
    buffer_free(&text);
    return is_intact;
}
