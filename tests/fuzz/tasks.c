/* The files of tasks: every example of one that is accepted fits, and its results can be scored and printed. */
#include "task/tasks.h"
#include "fuzz/target.h"

enum { SEQ_LEN = 24 };

static const struct tokenizer *tokenizer(void)
{
    static struct tokenizer *t;
    struct error err;
    if (!t)
        t = tokenizer_load(fuzz_file(text_of("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##a\nb\n##b\n,\n")),
                           (struct casing){CHOICE_YES, CHOICE_YES}, &err);
    fuzz_check(t);
    return t;
}

static void use_set(struct task_set *s, enum purpose purpose)
{
    const struct examples *e = &s->examples;
    struct evaluator evaluator = task_evaluator(s);
    float *scores = memory_alloc(SEQ_LEN * e->head.outputs, sizeof *scores);
    for (int64_t i = 0; i < e->count; i++) {
        int32_t ids[SEQ_LEN], types[SEQ_LEN], positions[SEQ_LEN];
        fuzz_check(example_length(e, &e->items[i]) <= SEQ_LEN);
        example_write(e, i, ids, types, positions);
        for (int32_t k = 0; k < e->items[i].targets; k++)
            fuzz_check(positions[k] > (k ? positions[k - 1] : 0) && positions[k] < example_length(e, &e->items[i]) - 1);
        if (!head_gives_vectors(e->head))
            example_write_targets(e, i, scores);
        evaluator.postprocess(s, i, scores, evaluator_result(&evaluator, i));
    }
    FILE *file = tmpfile();
    fuzz_check(file && task_write_predictions(s, evaluator.results, file) && fseek(file, 0, SEEK_SET) == 0);
    json_t *assessed = purpose == FOR_PREDICTING ? NULL : evaluator.assess(s, evaluator.results),
           *predictions = json_loadf(file, 0, NULL);
    fuzz_check(predictions &&
               (purpose == FOR_PREDICTING || json_is_real(json_object_iter_value(json_object_iter(assessed)))));
    fclose(file);
    json_decref(predictions);
    json_decref(assessed);
    free(scores);
    evaluator_close(&evaluator);
}

/* The file is read for training, and then as the dev set and the input of the model that it makes. */
void fuzz_one(uint8_t mode, struct text data)
{
    const struct task *const kinds[] = {&classify_task, &squad_task, &record_task, &tag_task, &embed_task};
    struct task_request r = {
        .tokenizer = tokenizer(), .seq_len = SEQ_LEN, .stride = 5, .max_answer_length = 4, .settings = json_object()};
    r.path = fuzz_file(data);
    const struct task *task = kinds[mode % 8 % COUNT_OF(kinds)];
    json_t *pretrained = json_pack("{s{}}", "prompts");
    if (task->adopt) {
        r.pretrained_head = (struct head){HEAD_MEAN_VECTOR, 2};
        r.pretrained_settings = pretrained;
    }
    r.head.kind = mode / 16 % 4 ? HEAD_SINGLE_LABEL + mode / 16 % 4 - 1 : HEAD_NONE;
    for (bool ok = true; ok && r.purpose <= FOR_PREDICTING; r.purpose++) {
        struct task_set s;
        struct error err;
        r.is_dev_file = r.purpose == FOR_SCORING;
        ok = task_read(&s, task, &r, &err);
        /* An embedding model's training set keeps nothing that predictions would need. */
        if (ok && !s.examples.groups)
            use_set(&s, r.purpose);
        r.head = s.examples.head;
        task_close(&s);
    }
    json_decref(pretrained);
    json_decref(r.settings);
}

bool fuzz_seed(int number, struct buffer *seed)
{
    static const char *const seeds[] = {
        "\x08Title\nid,text,label\n1,\"a, \"\"b\"\"\",x\n2,b a,y\n,,\n3,a,x\n",
        "\x08"
        "a b\t['1', '2']\tp\nb b\t[2]\tq\nb a\t[]\tr\n",
        "\x08sep=;\npremise;hypothesis;score\na;b;0.5\nb;a;1e1\n",
        "\x08{\"text\":\"a\",\"labels\":[1,0,1]}\n{\"text\":\"b\",\"labels\":[0,1,0],\"idx\":1}\n",
        "\x01{\"version\":\"v2.0\",\"data\":[{\"paragraphs\":[{\"context\":\"a \\u00e9b, ab\",\"qas\":[{\"id\":\"q\","
        "\"question\":\"b\",\"answers\":[{\"text\":\"b,\",\"answer_start\":3}]},{\"question\":\"\",\"answers\":[]}]}]}]"
        "}",
        "\x02{\"passage\":{\"text\":\"a \\u00e9b\",\"entities\":[{\"start\":2,\"end\":3}]},\"qas\":[{\"idx\":1,"
        "\"query\":\"a @placeholder\",\"answers\":[{\"text\":\"a\"}]}]}",
        "\x03-DOCSTART- O\n\n# id = 1\na B-x\n#b I-x\n\x07 I-x\naaaaaaaaaaaaaaaaaaaaaaaaaa E-x\n, O\n\t\nb\tS-y\n",
        "\x03# text\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\t_\tN\t_\t_\t_\t_\t_\t_\n2\tb\t_\tV\t_\t_\t_\t_\t_\t_\n",
        "\x03{\"id\":1,\"tokens\":[\"a\",\"\",2],\"ner_tags\":[\"x\",\"x\",\"O\"]}\n{\"tokens\":[],\"ner_tags\":[]}\n",
        "\x04{\"query\":\"a\",\"pos\":[\"b\",\"a b\"],\"neg\":[\"\",\"b "
        "b\"]}\n{\"query\":\"b\",\"pos\":\"a\",\"neg\":[]}\n",
        "\x04"
        "a b,b a,0.5\n\"a, a\",b b,3\n",
    };
    return fuzz_seed_from(seeds, COUNT_OF(seeds), number, seed);
}
