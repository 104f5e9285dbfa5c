#include "task/tag/tag_windows.h"

#include "base/integer.h"

/*
 * A window starts at a word. Where it cuts the sentence, the quarter of its tokens next to the cut are only context,
 * and their words are tagged in the neighbouring window.
 */
void tag_windows_add(struct examples *e, const struct tokenized_word *words, int64_t count, int64_t end_token,
                     int64_t seq_len)
{
    int64_t room = seq_len - examples_special_tokens(e), context = room / 4;
    for (int64_t next = 0, first = 0; next < count;) {
        while (words[first].first_token < min64(words[next].first_token - context, end_token - room))
            first++;
        int64_t start = words[first].first_token, end = min64(start + room, end_token);
        examples_add(e, (struct example){.first = {start, (int32_t)(end - start)}});
        for (; next < count && (end == end_token || words[next].first_token < end - context); next++)
            examples_add_tag(e,
                             (struct example_tag){1 + (int32_t)(words[next].first_token - start), words[next].label});
    }
}
