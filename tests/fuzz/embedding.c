/* What only embedding models read: the streams of texts for bertmill embed, and sentence-transformers' files. */
#include "fuzz/target.h"
#include "hub/inherited.h"
#include "hub/sentence_transformers.h"
#include "io/base64.h"
#include "task/embed/embedder.h"
#include "task/table/text_stream.h"
#include "tokenizer/vocab.h"

#include <unistd.h>

/* Returns false if the stream refuses the file. */
static bool read_stream(struct task_request *r, struct vocab *texts)
{
    struct error err;
    r->purpose = FOR_PREDICTING;
    struct text_stream *s = text_stream_open(r, &err);
    struct text text = {0};
    bool ok = s;
    while (ok && (ok = text_stream_next(s, &text, &err)) && text.data) {
        fuzz_check(text_stream_done_bytes(s) <= text_stream_total_bytes(s) || text_stream_total_bytes(s) == 0);
        vocab_append(texts, text);
    }
    text_stream_close(s);
    return ok;
}

/* A file's name is one of the signs of its format. */
static void stream_any_bytes(int variant, struct text data)
{
    static const char *const extensions[] = {"txt", "csv", "jsonl"};
    char *link = string_format("%s/bertmill-fuzz-%d.%s", P_tmpdir, (int)getpid(), extensions[variant % 3]);
    fuzz_check(symlink(fuzz_file(data), link) == 0);
    struct vocab texts = {0};
    fuzz_check(!read_stream(&(struct task_request){.path = link}, &texts) || texts.size > 0);
    vocab_free(&texts);
    unlink(link);
    free(link);
}

/* Quotes a cell only where it must, as Python's csv module does. */
static void append_cell(struct buffer *file, const char *cell, char delimiter)
{
    const char *quote = strpbrk(cell, (char[]){delimiter, '"', '\n', '\0'}) ? "\"" : "";
    buffer_printf(file, "%s", quote);
    for (; *cell; cell++)
        buffer_append(file, *cell == '"' ? "\"\"" : cell, *cell == '"' ? 2 : 1);
    buffer_printf(file, "%s", quote);
}

/* The bytes stand for texts of the characters that matter to a table. Those must come back as they were written. */
static void stream_a_valid_table(int variant, struct text data)
{
    static const char alphabet[] = "ab ,\"\n\n|"; /* the last ends a text */
    char delimiter = variant % 2 ? '\t' : ',';
    struct buffer file = {0}, cell = {0};
    struct vocab written = {0}, found = {0};
    buffer_printf(&file, "id%ctext%csource\n", delimiter, delimiter);
    buffer_append(&cell, "", 0);
    for (int64_t i = 0; i <= data.bytes; i++) {
        char c = alphabet[i < data.bytes ? (uint8_t)data.data[i] % 8 : 7];
        if (c != '|') {
            buffer_append(&cell, &c, 1);
            continue;
        }
        buffer_printf(&file, "%d%c", (int)written.size, delimiter);
        append_cell(&file, cell.data, delimiter);
        buffer_printf(&file, "%cweb\n", delimiter);
        vocab_append(&written, text_of(cell.data));
        cell.data[cell.length = 0] = '\0';
    }
    struct task_request r = {.path = fuzz_file((struct text){file.data, file.length}), .table.text_fields = "text"};
    fuzz_check(read_stream(&r, &found) && found.size == written.size);
    for (int32_t i = 0; i < written.size; i++)
        fuzz_check(text_equals(vocab_token(&found, i), vocab_token(&written, i)));
    vocab_free(&found);
    vocab_free(&written);
    buffer_free(&cell);
    buffer_free(&file);
}

/* Each line of the input is one file of the folder. */
static void adopt_a_folder(struct text data)
{
    static const char *const names[] = {"modules.json", "1_Pooling/config.json", "sentence_bert_config.json",
                                        "config_sentence_transformers.json"};
    struct error err;
    struct model_info model = {.config = {.layers = 1, .hidden = 8, .heads = 1, .ffn = 8, .positions = 16}};
    json_t *empty = json_object(), *settings = NULL;
    model.inherited = inherited_read("/dev/null", &model.config, empty, empty, &err);
    fuzz_check(model.inherited);
    for (int i = 0; i < COUNT_OF(names) && data.bytes > 0; i++) {
        char *encoded = base64_encode(text_take_line(&data));
        json_object_set_new(json_object_get(model.inherited, "files"), names[i], json_string(encoded));
        free(encoded);
    }
    struct head head;
    if (sentence_transformers_adopt(&model, &head, &settings, &err)) {
        const char *prefix = NULL;
        int64_t size = embedder_size(settings, model.config.hidden);
        fuzz_check(head_gives_vectors(head) && size > 0 && size <= model.config.hidden);
        fuzz_check(!embedder_find_prompt(settings, NULL, &prefix, &err) || prefix);
    }
    json_decref(settings);
    json_decref(model.inherited);
    json_decref(empty);
}

void fuzz_one(uint8_t mode, struct text data)
{
    if (mode % 3 == 0)
        adopt_a_folder(data);
    else
        (mode % 3 == 1 ? stream_any_bytes : stream_a_valid_table)(mode / 3, data);
}

bool fuzz_seed(int number, struct buffer *seed)
{
    static const char *const seeds[] = {
        "\x03[{\"path\": \"\", \"type\": \"sentence_transformers.models.Transformer\"}, {\"path\": \"1_Pooling\", "
        "\"type\": \"sentence_transformers.models.Pooling\"}, {\"type\": \"sentence_transformers.models.Normalize\"}]\n"
        "{\"word_embedding_dimension\": 8, \"pooling_mode_cls_token\": true, \"include_prompt\": true}\n"
        "{\"max_seq_length\": 12, \"do_lower_case\": false}\n"
        "{\"prompts\": {\"query\": \"q: \", \"passage\": \"p: \"}, \"default_prompt_name\": \"query\", "
        "\"truncate_dim\": 4, \"similarity_fn_name\": \"cosine\"}\n",
        "\x01old mill\n\n\"long\" river\n",
        "\x01[\"old mill\",\n \"river\"]\n",
        "\x04title\nid,text\n1,\"a \"\"b\"\"\nc\"\n,\nid,text\n2,d e\n",
        "\x07{\"id\": 1, \"text\": \"old mill\"}\n\"a river\"\n",
        "\x02some texts, which become letters, quotes and ends of lines",
        "\x05some texts, which become letters, quotes and ends of lines",
    };
    return fuzz_seed_from(seeds, COUNT_OF(seeds), number, seed);
}
