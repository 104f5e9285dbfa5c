/*
 * Each pair lists the places where it occurs, and the tokens of a word form a linked list. A merge therefore costs a
 * constant for each token that it removes, however long the words are.
 */
#include "text/vocab/merges.h"

#include "io/utf8.h"

#include <stdlib.h>

enum { NO_TOKEN = -1 };

/* One token of a word. A token's place is its index among the tokens of all words. */
struct linked_token {
    int32_t id; /* NO_TOKEN once it has been merged into the token before it */
    int32_t word;
    int32_t before, after; /* the places of its neighbours in the word, or NO_TOKEN */
};

struct counted_pair {
    int32_t left, right;
    int64_t count;
    bool has_risen;  /* its count has risen since it was last queued */
    int32_t *places; /* where its left token is, or once was, in increasing order */
    int64_t place_count, capacity;
};

/* A pair with the count that it had when it was queued. */
struct heap_entry {
    int64_t count;
    int32_t pair;
};

struct merge_trainer {
    const int64_t *word_counts;
    struct linked_token *tokens;

    struct vocab pair_index; /* numbers the pairs. The key is the bytes of `left` and `right` */
    struct counted_pair *pairs;
    int64_t pair_capacity;
    struct ids risen;

    struct heap_entry *heap;
    int64_t heap_size, heap_capacity;
};

/* The priority queue of pairs */

static bool has_priority(const struct merge_trainer *l, struct heap_entry a, struct heap_entry b)
{
    const struct counted_pair *p = &l->pairs[a.pair], *q = &l->pairs[b.pair];
    return a.count != b.count ? a.count > b.count : p->left != q->left ? p->left < q->left : p->right < q->right;
}

static void queue_pair(struct merge_trainer *l, int32_t pair)
{
    struct heap_entry entry = {l->pairs[pair].count, pair};
    if (entry.count <= 0)
        return;
    l->heap = memory_reserve(l->heap, &l->heap_capacity, l->heap_size + 1, sizeof entry);
    int64_t at = l->heap_size++;
    for (; at > 0 && has_priority(l, entry, l->heap[(at - 1) / 2]); at = (at - 1) / 2)
        l->heap[at] = l->heap[(at - 1) / 2];
    l->heap[at] = entry;
}

static struct heap_entry heap_pop(struct merge_trainer *l)
{
    struct heap_entry highest = l->heap[0], last = l->heap[--l->heap_size];
    int64_t at = 0;
    for (int64_t child = 1; child < l->heap_size; at = child, child = 2 * at + 1) {
        child += child + 1 < l->heap_size && has_priority(l, l->heap[child + 1], l->heap[child]);
        if (!has_priority(l, l->heap[child], last))
            break;
        l->heap[at] = l->heap[child];
    }
    l->heap[at] = last;
    return highest;
}

/*
 * Returns the most frequent pair, or -1 if none is left. A pair whose count has risen is queued again. An entry whose
 * count has fallen is corrected only when it reaches the top of the heap.
 */
static int32_t most_frequent_pair(struct merge_trainer *l)
{
    for (; l->risen.count > 0; l->risen.count--) {
        l->pairs[l->risen.items[l->risen.count - 1]].has_risen = false;
        queue_pair(l, l->risen.items[l->risen.count - 1]);
    }
    while (l->heap_size > 0) {
        struct heap_entry entry = heap_pop(l);
        if (entry.count == l->pairs[entry.pair].count)
            return entry.pair;
        queue_pair(l, entry.pair);
    }
    return -1;
}

/* Counting pairs */

static struct counted_pair *pair_of(struct merge_trainer *l, int32_t left, int32_t right)
{
    const int32_t key[] = {left, right};
    int32_t known = l->pair_index.size,
            pair = vocab_intern(&l->pair_index, (struct text){(const char *)key, sizeof key});
    if (pair == known) {
        l->pairs = memory_reserve(l->pairs, &l->pair_capacity, pair + 1, sizeof *l->pairs);
        l->pairs[pair] = (struct counted_pair){.left = left, .right = right};
    }
    return &l->pairs[pair];
}

/* Counts the pair that the token at `place` forms with the next one. */
static void count_pair(struct merge_trainer *l, int32_t place)
{
    const struct linked_token *t = &l->tokens[place];
    struct counted_pair *p = pair_of(l, t->id, l->tokens[t->after].id);
    p->count += l->word_counts[t->word];
    p->places = memory_reserve(p->places, &p->capacity, p->place_count + 1, sizeof place);
    p->places[p->place_count++] = place;
    if (!p->has_risen)
        ids_append(&l->risen, (int32_t)(p - l->pairs));
    p->has_risen = true;
}

static void uncount_pair(struct merge_trainer *l, int32_t place)
{
    const struct linked_token *t = &l->tokens[place];
    pair_of(l, t->id, l->tokens[t->after].id)->count -= l->word_counts[t->word];
}

/* Splits each word into letters, and counts their pairs. */
static void split_words(struct merge_trainer *l, const struct vocab *words, const char *prefix,
                        const struct vocab *entries)
{
    l->tokens = memory_alloc(utf8_count((struct text){words->strings.data, words->strings.length}), sizeof *l->tokens);
    for (int32_t i = 0, first = 0; i < words->size; i++) {
        int32_t end = first, id = 0;
        struct letter_storage storage;
        for (struct text word = vocab_token(words, i), rest = word; id != VOCAB_ABSENT && rest.bytes > 0; end++) {
            id = vocab_find(entries, word_take_letter(word, &rest, prefix, &storage));
            l->tokens[end] =
                (struct linked_token){id, i, end > first ? end - 1 : NO_TOKEN, rest.bytes > 0 ? end + 1 : NO_TOKEN};
        }
        if (id == VOCAB_ABSENT)
            continue;
        for (int32_t place = first; place < end - 1; place++)
            count_pair(l, place);
        first = end;
    }
}

/* Merging */

/* Replaces the token at `place` and the next one by `merged`. */
static void merge_at(struct merge_trainer *l, int32_t place, int32_t merged)
{
    struct linked_token *left = &l->tokens[place], *right = &l->tokens[left->after];
    if (left->before != NO_TOKEN)
        uncount_pair(l, left->before);
    if (right->after != NO_TOKEN)
        uncount_pair(l, left->after);
    left->id = merged;
    left->after = right->after;
    right->id = NO_TOKEN;
    if (left->before != NO_TOKEN)
        count_pair(l, left->before);
    if (left->after != NO_TOKEN) {
        l->tokens[left->after].before = place;
        count_pair(l, place);
    }
}

/* The places are in order, so "aaa" becomes "aa" and "a", as it does in a tokenizer. */
static void merge_pair(struct merge_trainer *l, int32_t pair, int32_t merged)
{
    struct counted_pair p = l->pairs[pair];
    for (int64_t i = 0; i < p.place_count; i++) {
        const struct linked_token *t = &l->tokens[p.places[i]];
        if (t->id == p.left && t->after != NO_TOKEN && l->tokens[t->after].id == p.right)
            merge_at(l, p.places[i], merged);
    }
    l->pairs[pair] = (struct counted_pair){.left = p.left, .right = p.right};
    free(p.places);
}

void merges_learn(const struct word_counts *words, const char *prefix, int32_t size, struct vocab *entries,
                  struct ids *merges)
{
    struct merge_trainer l = {.word_counts = words->counts};
    split_words(&l, &words->words, prefix, entries);
    for (int32_t pair = 0; entries->size < size && (pair = most_frequent_pair(&l)) >= 0;) {
        int32_t left = l.pairs[pair].left, right = l.pairs[pair].right;
        char *text =
            string_format("%s%s", vocab_token(entries, left).data, vocab_token(entries, right).data + strlen(prefix));
        if (utf8_count(text_of(text)) <= MAX_MERGED_CHARS) {
            merge_pair(&l, pair, vocab_intern(entries, text_of(text)));
            ids_append(merges, left);
            ids_append(merges, right);
        }
        free(text);
    }

    for (int32_t pair = 0; pair < l.pair_index.size; pair++)
        free(l.pairs[pair].places);
    vocab_free(&l.pair_index);
    free(l.pairs);
    free(l.risen.items);
    free(l.heap);
    free(l.tokens);
}
