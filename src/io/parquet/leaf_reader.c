#include "io/parquet/leaf_reader.h"

static bool read_dictionary(struct leaf_reader *r, const struct page *page, struct error *err)
{
    bool has_byte_arrays = r->leaf->type == PHYSICAL_BYTE_ARRAY;
    int64_t min_value_bytes = has_byte_arrays ? (int64_t)sizeof(uint32_t) : r->leaf->width;
    if (r->dictionary.values.data || page->values * min_value_bytes > page->bytes ||
        (page->encoding != ENCODING_PLAIN && page->encoding != ENCODING_PLAIN_DICTIONARY))
        return refuse_damaged(err, "a dictionary page is malformed");
    if (!page_read_body(page, r->file, r->chunk->codec, &r->dictionary_body, &r->scratch, err) ||
        (has_byte_arrays && !page_buffer_reserve(&r->dictionary_starts, r->file, page->values * min_value_bytes, err)))
        return false;
    int32_t *starts = (void *)r->dictionary_starts.data;
    r->dictionary = (struct dictionary){{r->dictionary_body.data, page->bytes}, page->values, starts};
    return !has_byte_arrays || dictionary_find_starts(&r->dictionary, starts) ||
           refuse_damaged(err, "a dictionary page is malformed");
}

static int bits_for(int32_t max_level)
{
    return max_level > 0 ? 32 - __builtin_clz((unsigned)max_level) : 0;
}

/* In a page of version 1, levels start with their length. They are left out if they can only be 0. */
static bool take_levels(struct text *rest, int32_t encoding, struct rle *levels, struct error *err)
{
    if (levels->bits > 0 && encoding == ENCODING_BIT_PACKED)
        return refuse_feature(err, "the deprecated BIT_PACKED encoding of levels");
    return levels->bits == 0 || (encoding == ENCODING_RLE && take_prefixed(rest, &levels->rest)) ||
           refuse_damaged(err, "a page's levels are malformed");
}

static bool read_data_page(struct leaf_reader *r, const struct page *page, struct error *err)
{
    if (!page_read_body(page, r->file, r->chunk->codec, &r->body, &r->scratch, err))
        return false;
    struct text rest = {r->body.data, page->bytes};
    r->repetition_levels =
        (struct rle){{rest.data, page->repetition_bytes}, .bits = bits_for(r->leaf->repetition_level)};
    rest = text_after(rest, page->repetition_bytes);
    r->definition_levels =
        (struct rle){{rest.data, page->definition_bytes}, .bits = bits_for(r->leaf->definition_level)};
    rest = text_after(rest, page->definition_bytes);
    r->page_left = page->values;
    return (page->type == PAGE_DATA_V2 ||
            (take_levels(&rest, page->repetition_encoding, &r->repetition_levels, err) &&
             take_levels(&rest, page->definition_encoding, &r->definition_levels, err))) &&
           values_begin(&r->values, r->leaf, page->encoding, rest, &r->dictionary, err);
}

/* Moves to the next page. A data page of at most `*unwanted` entries is not read, but deducted from that number. */
static bool next_page(struct leaf_reader *r, int64_t *unwanted, struct error *err)
{
    struct page page;
    if (!page_read_header(&page, r->file, r->chunk, &r->position, &r->scratch, err))
        return false;
    if (page.type == PAGE_DICTIONARY)
        return read_dictionary(r, &page, err);
    if (page.type == PAGE_INDEX)
        return true;
    if (page.values > r->chunk_left)
        return refuse_damaged(err, "a column has more values than the footer says");
    r->chunk_left -= page.values;
    if (page.values > *unwanted)
        return read_data_page(r, &page, err);
    *unwanted -= page.values;
    return true;
}

static bool next_level(struct rle *levels, int32_t max, uint32_t *level)
{
    *level = 0;
    return max == 0 || (rle_next(levels, level) && *level <= (uint32_t)max);
}

bool leaf_peek(struct leaf_reader *r, struct error *err)
{
    while (!r->has_entry && r->page_left == 0 && r->chunk_left > 0)
        if (!next_page(r, &(int64_t){0}, err))
            return false;
    if (r->has_entry || r->page_left == 0)
        return true;
    r->page_left--;
    r->has_entry = true;
    return (next_level(&r->repetition_levels, r->leaf->repetition_level, &r->repetition_level) &&
            next_level(&r->definition_levels, r->leaf->definition_level, &r->definition_level)) ||
           refuse_damaged(err, "a page's levels are malformed");
}

bool leaf_take(struct leaf_reader *r, struct text *value, struct error *err)
{
    require(r->has_entry);
    r->has_entry = false;
    return r->definition_level < (uint32_t)r->leaf->definition_level || values_next(&r->values, value) ||
           refuse_damaged(err, "a page's values are malformed");
}

bool leaf_seek(struct leaf_reader *r, const struct column_chunk *chunk, int64_t row, struct error *err)
{
    r->chunk = chunk;
    r->position = chunk->start;
    r->chunk_left = chunk->values;
    r->page_left = 0;
    r->has_entry = false;
    r->dictionary = (struct dictionary){0};
    /* Outside a list, each entry is a row. */
    while (r->leaf->repetition_level == 0 && row > 0 && r->page_left == 0)
        if (!next_page(r, &row, err))
            return false;
    for (struct text ignored; leaf_peek(r, err);) {
        if (!r->has_entry || (r->repetition_level == 0 && row-- == 0))
            return true;
        if (!leaf_take(r, &ignored, err))
            return false;
    }
    return false;
}

void leaf_release(struct leaf_reader *r)
{
    page_buffer_free(&r->scratch, r->file);
    page_buffer_free(&r->body, r->file);
    page_buffer_free(&r->dictionary_body, r->file);
    page_buffer_free(&r->dictionary_starts, r->file);
    buffer_free(&r->values.joined);
}
