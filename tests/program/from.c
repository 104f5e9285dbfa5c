/* --from, and models in Hugging Face folders. tests/parity has those that transformers wrote. */
#include "program/runs.h"

#include "base/memory.h"
#include "io/safetensors.h"
#include "io/tensor_files.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ON(corpus) "bertmill pretrain --device cpu --data " corpus " --seq-len 32 --batch 8 --steps 4 --eval-samples 9"
#define GO_ON ON("corpus.h5")
#define EDIT(script) "sed -i '" script "' config.json"
#define WORDS "bert.embeddings.word_embeddings.weight"

static void make_model(void)
{
    make_inputs();
    assert_status(0, PRETRAIN " --keep-every 10 --out parent && bertmill export parent --out model");
}

/* The tensors of model/, to be changed and written to a copy of that folder. */
struct tensors {
    struct safetensor items[64];
    int count;
};

static struct tensors read_export(const char *path)
{
    struct error err;
    struct tensor_files files = {0};
    assert_ok(tensor_files_add(&files, scratch_path(path), &err), &err);
    struct tensors all = {.count = (int)files.count};
    ck_assert_int_lt(all.count, COUNT_OF(all.items) - 2);
    for (int i = 0; i < all.count; i++) {
        const struct stored_tensor *t = &files.tensors[i];
        int64_t length = t->shape.sizes[0] * max64(t->shape.sizes[1], 1);
        float *values = memory_alloc(length, sizeof *values);
        assert_ok(tensor_files_read(&files, t, 0, length, values, &err), &err);
        all.items[i] = (struct safetensor){string_copy(t->name), t->shape, values};
    }
    tensor_files_free(&files);
    return all;
}

static struct tensors read_tensors(void)
{
    return read_export("model/model.safetensors");
}

static void write_tensors(const struct tensors *all)
{
    struct error err;
    assert_status(0, "rm -rf changed && cp -r model changed");
    assert_ok(safetensors_write(scratch_path("changed/model.safetensors"), all->items, all->count, &err), &err);
}

static struct safetensor *find(struct tensors *all, const char *name)
{
    for (int i = 0; i < all->count; i++)
        if (strcmp(all->items[i].name, name) == 0)
            return &all->items[i];
    ck_abort_msg("no %s", name);
    return NULL;
}

static void remove_those_with(struct tensors *all, const char *part)
{
    for (int i = all->count - 1; i >= 0; i--)
        if (strstr(all->items[i].name, part))
            all->items[i] = all->items[--all->count];
}

START_TEST(a_run_starts_with_the_models_weights_and_a_fresh_optimizer)
{
    make_model();
    assert_status(0, GO_ON
                  " --lr 0 --from model --out still && bertmill export still --out again && same_model model again");
    assert_status(0, GO_ON " --from model --out a && " GO_ON " --from parent --out b");
    assert_status(0, "bertmill export a --out A && bertmill export b --out B && same_model A B && ! cmp "
                     "A/model.safetensors model/model.safetensors");
    assert_steps("a", 4);
    ck_assert_double_lt(metric("a", "train", "loss").values[0], 0.8 * metric("parent", "train", "loss").values[0]);
    assert_status(0, "same() { parent=$(bertmill inspect $1 --verify | sed -n 's/^fingerprint *//p');"
                     " bertmill inspect $2 | grep \"^parent  *$parent$\"; }; same model a && same parent b");
    assert_status(0, "ranks 3 " GO_ON
                     " --lr 0 --from model --out three && bertmill export three --out again && same_model model again");
}
END_TEST

START_TEST(the_model_may_move_or_go_but_not_be_another)
{
    make_model();
    assert_status(0, GO_ON " --from model --out whole");
    assert_status(75, "ranks 2 " GO_ON " --from model --stop-at 1 --out two && exit 0 || " GO_ON
                      " --from model --stop-at 1 --out run");
    assert_status(75, "mv model moved && " GO_ON " --from moved --stop-at 2 --out run");
    assert_refused("--from was", GO_ON " --from parent:10 --out run");
    assert_refused("cannot change", GO_ON " --from parent:10 --allow-change from --out run");
    assert_status(75, "ranks 2 " GO_ON " --from moved --stop-at 2 --out two");
    assert_status(0, "rm -r moved && " GO_ON " --from model --out run");
    assert_identical("run", "whole");
    assert_refused("began without --from", PRETRAIN " --from whole --out parent");
}
END_TEST

START_TEST(a_recipe_may_name_the_shape_but_no_other)
{
    make_model();
    assert_status(75, PRETRAIN " --from model --stop-at 1 --out run");
    assert_status(75, PRETRAIN " --from model --stop-at 2 --out run");
    assert_refused("is not of the shape of --model bert-tiny", GO_ON " --model bert-tiny --from model --out other");
    assert_refused("to start from it as it is, give", GO_ON " --from run --out other");
    assert_status(0, "test ! -e other && " GO_ON " --from run:last --out other");
    assert_contains(shell("bertmill plan --from model --seq-len 32 --steps 9 --json").out, "\"parameters\"");
}
END_TEST

START_TEST(a_config_beside_from_must_describe_the_same_function)
{
    static const struct {
        const char *setting, *named;
    } changes[] = {
        {"\"global_rope_theta\": 500", "rope_theta"}, {"\"local_attention\": 8", "local_attention"},
        {"\"norm_eps\": 0.01", "norm_eps"},           {"\"hidden_activation\": \"gelu_new\"", "hidden_activation"},
        {"\"mlp_dropout\": 0.5", "mlp_dropout"},
    };
    const char *format = "echo '{\"model_type\": \"modernbert\", \"num_hidden_layers\": 2, \"hidden_size\": 16, "
                         "\"num_attention_heads\": 2, \"intermediate_size\": 16, ";
    make_inputs();
    assert_status(0, "%s \"vocab_size\": 9}' >first.json && " GO_ON " --model first.json --out parent", format);
    for (int i = 0; i < COUNT_OF(changes); i++) {
        assert_status(0, "%s %s}' >other.json", format, changes[i].setting);
        assert_refused(changes[i].named, GO_ON " --model other.json --from parent --out run");
    }
    assert_status(0, GO_ON " --model other.json --dropout 0.1 --from parent --out run");
}
END_TEST

START_TEST(a_folder_may_have_checkpoints_of_another_trainer)
{
    make_model();
    assert_status(0, "mkdir -p model/checkpoints/checkpoint-500 && bertmill export model --out again && "
                     "cmp model/model.safetensors again/model.safetensors && rm model/config.json && echo a | bertmill "
                     "tokenize --tokenizer model");
}
END_TEST

/* As in Hugging Face's cache, the module's file is a link. */
static void make_sentence_encoder(void)
{
    make_model();
    assert_status(0,
                  "cp -r model encoder && cd encoder && mkdir 1_Pooling && echo '{\"cls\": true}' >../blob && "
                  "ln -s ../../blob 1_Pooling/config.json && "
                  "echo '[{\"path\": \"\"}, {\"path\": \"1_Pooling\"}, {\"path\": \"2_Normalize\"}]' >modules.json && "
                  "echo '{\"max_seq_length\": 20}' >sentence_bert_config.json && " EDIT("1a \"of_our_lab\": 7,"));
}

#define IS_ENCODER(folder) \
    "cmp blob " folder "/1_Pooling/config.json && cmp encoder/modules.json " folder "/modules.json && " \
    "test \"$(json-tool get of_our_lab <" folder "/config.json)\" = 7"

START_TEST(an_export_keeps_what_its_source_had)
{
    make_sentence_encoder();
    assert_status(0, "bertmill export encoder --out a && " IS_ENCODER("a"));
    assert_status(75, GO_ON " --from encoder --stop-at 2 --out run");
    assert_status(0, GO_ON " --out run && bertmill export run --out b && " IS_ENCODER("b"));
    assert_status(0, "cmp encoder/sentence_bert_config.json b/sentence_bert_config.json");
    assert_status(
        0,
        "bertmill extend encoder --seq-len 600 --out long.h5 && bertmill export long.h5 --out c && " IS_ENCODER("c"));
    ck_assert_double_eq(number_in(contents_of("c/sentence_bert_config.json"), "max_seq_length"), 600);
    ck_assert_double_eq(number_in(contents_of("c/tokenizer_config.json"), "model_max_length"), 600);
    assert_status(0,
                  "sed -i 's/\"model_max_length\": [0-9]*/\"model_max_length\": 12/' encoder/tokenizer_config.json && "
                  "printf 'text,label\\nthe mill,a\\nthe water,b\\n' >rows.csv && bertmill finetune classify "
                  "--device cpu --from encoder --train rows.csv --dev rows.csv --steps 1 --seq-len 16 --out tuned && "
                  "bertmill export tuned --out d && test ! -e d/modules.json");
    ck_assert_double_eq(number_in(contents_of("d/config.json"), "of_our_lab"), 7);
    ck_assert_double_eq(number_in(contents_of("d/tokenizer_config.json"), "model_max_length"), 16);
}
END_TEST

START_TEST(an_export_with_a_subfolder_replaces_and_is_replaced_by_one_without)
{
    make_sentence_encoder();
    assert_status(0, "bertmill export model --out out && bertmill export encoder --out out && " IS_ENCODER("out"));
    assert_status(0, "test -z \"$(find out -type l)\" && echo >>out/1_Pooling/config.json");
    assert_refused("1_Pooling/config.json in out has been edited", "bertmill export model --out out");
    assert_status(0, "cp blob out/1_Pooling/config.json && bertmill export model --out out && "
                     "bertmill export model --out fresh && diff -r out fresh");
}
END_TEST

START_TEST(another_tokenizer_is_refused_with_the_cure)
{
    make_model();
    assert_status(0, "bertmill vocab text.txt --size 100 --out other.json && "
                     "bertmill prepare text.txt --documents blank --tokenizer other.json --out other.h5");
    assert_refused("prepare it with --tokenizer", ON("other.h5") " --from model --out run");
    assert_status(0,
                  "rm other.h5 && bertmill prepare text.txt --documents blank --tokenizer model --out other.h5 && " ON(
                      "other.h5") " --from model --out run");
}
END_TEST

/* Makes more/, a copy of model/ whose tokenizer has further entries, and more.h5, a corpus with that tokenizer. */
enum { NEW_TOKENS = 300 };
static void add_tokens(void)
{
    assert_status(0,
                  "cp -r model more && rm more/tokenizer.json && seq 7001 %d >>more/vocab.txt && "
                  "sed 's/$/ 7001 7002/' text.txt >more.txt && "
                  "bertmill prepare more.txt --documents line --tokenizer more --out more.h5",
                  7000 + NEW_TOKENS);
}

/* The old rows are kept, and each new one is their mean. */
static void assert_grown(const struct safetensor *old, const struct safetensor *grown)
{
    int64_t rows = old->shape.sizes[0], cols = max64(old->shape.sizes[1], 1);
    ck_assert_int_eq(grown->shape.sizes[0], rows + NEW_TOKENS);
    ck_assert(memcmp(old->values, grown->values, (size_t)(rows * cols) * sizeof(float)) == 0);
    for (int64_t col = 0; col < cols; col++) {
        double sum = 0;
        for (int64_t row = 0; row < rows; row++)
            sum += old->values[row * cols + col];
        ck_assert(sum != 0);
        for (int64_t row = rows; row < rows + NEW_TOKENS; row++)
            ck_assert_float_eq(grown->values[row * cols + col], (float)(sum / (double)rows));
    }
}

#define RESIZE " --resize-embeddings"

START_TEST(new_tokens_start_at_the_mean_of_the_old)
{
    make_model();
    add_tokens();
    assert_refused("with --resize-embeddings", ON("more.h5") " --from more --out run");
    assert_refused("add --resize-embeddings", "ranks 2 " ON("more.h5") " --from model --out run");
    assert_refused("with --resize-embeddings", "bertmill export more --out run");
    assert_status(0,
                  "test ! -e run && " ON("more.h5") RESIZE " --lr 0 --from more --out a && bertmill export a --out A");
    assert_status(0, "ranks 3 " ON("more.h5") RESIZE " --lr 0 --from parent --out b && bertmill export b --out B && "
                                                     "same_model A B && cmp A/vocab.txt more/vocab.txt");
    struct tensors old = read_tensors(), grown = read_export("A/model.safetensors");
    assert_grown(find(&old, WORDS), find(&grown, WORDS));
    assert_grown(find(&old, "cls.predictions.bias"), find(&grown, "cls.predictions.bias"));
    assert_contains(shell("bertmill plan --from more" RESIZE " --steps 9 --seq-len 32 --json").out, "\"parameters\"");
}
END_TEST

static const char *const resized_objectives[] = {"mlm+nsp", "electra"};

START_TEST(a_resized_model_trains_and_resumes)
{
    make_inputs();
    const char *objective = resized_objectives[_i];
    assert_status(0, GO_ON " --model model.json --objective %s --out parent && bertmill export parent --out model",
                  objective);
    add_tokens();
    assert_status(0, ON("more.h5") RESIZE " --from parent --out whole");
    assert_status(75, ON("more.h5") RESIZE " --from parent --stop-at 2 --out run");
    assert_status(0, "rm -r parent && bertmill pretrain --stop-at 0 --out run && bertmill export run --out grown");
    assert_identical("run", "whole");
    assert_status(0, "grep -x 'objective *= %s' run/recipe.ini && " ON("more.h5") " --from grown --out again",
                  objective);
}
END_TEST

START_TEST(a_mixture_of_corpora_may_bring_the_new_tokens)
{
    make_model();
    add_tokens();
    assert_status(0, "mkdir all && cp more.h5 all/a.h5 && "
                     "bertmill prepare text.txt --documents blank --tokenizer more --out all/b.h5");
    assert_refused("add --resize-embeddings", ON("all") " --from model --out run");
    assert_refused("corpus.h5 has a different tokenizer", ON("more.h5+corpus.h5") RESIZE " --from model --out run");
    assert_status(0, ON("all") RESIZE " --from model --out run");
    assert_status(0, ON("all/a.h5+all/b.h5") RESIZE " --from model --out again");
}
END_TEST

#define TUNE "bertmill finetune classify --device cpu --train rows.csv --dev rows.csv --steps 4 --seq-len 16"

START_TEST(fine_tuning_takes_a_tokenizer_with_further_entries)
{
    make_model();
    add_tokens();
    scratch_file("rows.csv", "text,label\nthe 7001,a\nthe 7002,b\n");
    assert_refused("add --resize-embeddings", TUNE " --from model --tokenizer more --out run");
    assert_status(0, TUNE RESIZE " --from more --out whole && bertmill export whole:last --out A");
    assert_status(75, TUNE RESIZE " --from model --tokenizer more --stop-at 2 --out run");
    assert_refused("is not the tokenizer of this run", TUNE " --tokenizer model --out run");
    assert_status(0, TUNE
                  " --tokenizer more.h5 --stop-at 0 --out run && bertmill export run:last --out B && same_model A B");
    struct tensors tuned = read_export("B/model.safetensors");
    const struct safetensor *words = find(&tuned, WORDS);
    int64_t cols = words->shape.sizes[1];
    const float *first_new = words->values + (words->shape.sizes[0] - NEW_TOKENS) * cols;
    ck_assert(first_new[0] != first_new[cols]);
    assert_status(0, "ranks 2 " TUNE RESIZE " --from model --tokenizer more --out two");
}
END_TEST

static const struct {
    const char *change, *message;
} non_extensions[] = {
    {"sed -i '20s/.*/renamed/' vocab.txt", "its id 19 is \"renamed\""},
    {"head -n 20 ../model/vocab.txt >vocab.txt", "its 20 entries are fewer"},
    {"sed -i 's/\"strip_accents\": true/\"strip_accents\": false/' tokenizer_config.json", "its \"normalizer\""},
};

START_TEST(resizing_refuses_a_tokenizer_that_changes_the_old_entries)
{
    make_model();
    add_tokens();
    scratch_file("rows.csv", "text,label\nthe mill,a\nthe water,b\n");
    for (int i = 0; i < COUNT_OF(non_extensions); i++) {
        assert_status(0,
                      "rm -rf other other.h5 && cp -r more other && cd other && %s && "
                      "bertmill prepare ../text.txt --documents blank --tokenizer . --out ../other.h5",
                      non_extensions[i].change);
        assert_refused(non_extensions[i].message, ON("other.h5") RESIZE " --from model --out run");
        assert_refused(non_extensions[i].message, TUNE RESIZE " --from model --tokenizer other --out run");
    }
    assert_status(0, "test ! -e run");
}
END_TEST

START_TEST(a_tensor_that_is_removed_renamed_or_reshaped_is_named)
{
    make_model();
    const struct tensors whole = read_tensors();
    for (int i = 0; i < whole.count; i++) {
        struct tensors all = whole;
        struct safetensor *t = &all.items[i];
        if (_i == 0)
            *t = all.items[--all.count];
        else if (_i == 1)
            t->name = "stray";
        else
            t->shape.sizes[0]--;
        write_tensors(&all);
        assert_refused(whole.items[i].name, "bertmill inspect changed");
    }
    assert_refused("--from",
                   "ranks 2 " GO_ON " --from changed --out run || { status=$?; test ! -e run && exit $status; }");
}
END_TEST

START_TEST(a_missing_head_starts_fresh_and_is_announced)
{
    make_model();
    struct tensors all = read_tensors();
    remove_those_with(&all, "cls.");
    all.items[all.count++] = (struct safetensor){"classifier.bias", {1, {2}}, all.items[0].values};
    write_tensors(&all);
    struct outcome o = shell(GO_ON " --from changed --out run");
    ck_assert_int_eq(o.status, 0);
    assert_contains(o.err, "no MLM head");
    assert_contains(o.err, "no NSP or SOP head");
    assert_contains(o.err, "task's head is left out");
    ck_assert_ptr_null(strstr(o.err, "no pooler"));
    assert_refused("an export would lose", "bertmill export changed --out again");
}
END_TEST

START_TEST(values_that_are_untied_or_not_finite_are_refused)
{
    make_model();
    struct tensors all = read_tensors();
    struct safetensor *words = find(&all, WORDS), *decoder = &all.items[all.count++];
    int64_t length = words->shape.sizes[0] * words->shape.sizes[1];
    float *copy = memory_alloc(length, sizeof *copy);
    memcpy(copy, words->values, (size_t)length * sizeof *copy);
    *decoder = (struct safetensor){"cls.predictions.decoder.weight", words->shape, copy};
    write_tensors(&all);
    assert_status(0, "bertmill export changed --out again && same_model model again");
    copy[99]++;
    write_tensors(&all);
    assert_refused("differ, and bertmill has one", "ranks 2 " GO_ON " --from changed --out run");
    copy[99] = NAN;
    *words = all.items[--all.count];
    write_tensors(&all);
    assert_refused("decoder.weight is not finite", "bertmill inspect changed --verify");
    assert_status(0, "test ! -e run");
}
END_TEST

static const struct {
    const char *damage, *message;
} damages[] = {
    {"truncate -s -1 model.safetensors", "cut short, within"},
    {"truncate -s 100 model.safetensors", "cut short"},
    {"truncate -s 0 model.safetensors", "ends too soon"},
    {"echo >>model.safetensors", "more follows"},
    {"sed -i '1s/F32/F16/' model.safetensors", "do not agree"},
    {"sed -i '1s/F32/I32/' model.safetensors", "not in fp32, fp16 or bf16"},
    {"echo 'version https://git-lfs.github.com/spec/v1' >model.safetensors", "git lfs pull"},
    {"mv model.safetensors pytorch_model.bin", "save_pretrained()"},
    {"rm model.safetensors", "download the weights"},
    {"rm model.safetensors && echo '{\"weight_map\": {\"a\": \"part-1\"}}' >model.safetensors.index.json", "part-1"},
    {"rm model.safetensors && echo '{\"weight_map\": {\"a\": \"../b\"}}' >model.safetensors.index.json", "own folder"},
    {"rm tokenizer.json vocab.txt", "neither a tokenizer.json nor a vocab.txt"},
    {"rm config.json", "a folder with a config.json"},
    {"rm tokenizer.json && seq 1000000 1009999 >>vocab.txt", "belong to different models"},
    {EDIT("s/\"num_hidden_layers\": 2/\"num_hidden_layers\": 1/"), "layer.1.attention.self.query.weight is no part"},
    {EDIT("s/\"num_hidden_layers\": 2/\"num_hidden_layers\": 1000/"), "layer.2.attention.self.query.weight is missing"},
    {EDIT("s/\"hidden_size\": 64/\"hidden_size\": 32768/"), "its config.json makes it"},
    {EDIT("s/\"hidden_size\": 64/\"hidden_size\": 1e15/"), "hidden_size"},
    {EDIT("s/\"gelu\"/\"swish\"/"), "swish"},
    {EDIT("s/\"bert\"/\"t5\"/"), "model_type"},
    {EDIT("1a \"position_embedding_type\": \"relative_key\","), "position_embedding_type"},
    {EDIT("1a \"is_causal\": true,"), "is_causal"},
    {EDIT("1a \"quantization_config\": {},"), "quantization_config"},
    {EDIT("1a \"transformers_weights\": \"other.safetensors\","), "transformers_weights"},
    {"echo {} >adapter_config.json", "merge_and_unload"},
    {"echo '[{\"path\": \"../model\"}]' >modules.json", "leads out of the folder"},
};

START_TEST(a_damaged_folder_is_refused_and_nothing_is_written)
{
    make_model();
    for (int i = 0; i < COUNT_OF(damages); i++) {
        assert_status(0, "rm -rf changed && cp -r model changed && cd changed && %s", damages[i].damage);
        assert_refused(damages[i].message, GO_ON " --from changed --out run");
    }
    assert_refused("does not exist", GO_ON " --from google-bert/bert-base-uncased --out run");
    assert_status(0, "test ! -e run");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("from");
    TCase *c = test_case(suite, "from");
    tcase_add_test(c, a_run_starts_with_the_models_weights_and_a_fresh_optimizer);
    tcase_add_test(c, the_model_may_move_or_go_but_not_be_another);
    tcase_add_test(c, a_recipe_may_name_the_shape_but_no_other);
    tcase_add_test(c, a_config_beside_from_must_describe_the_same_function);
    tcase_add_test(c, a_folder_may_have_checkpoints_of_another_trainer);
    tcase_add_test(c, an_export_keeps_what_its_source_had);
    tcase_add_test(c, an_export_with_a_subfolder_replaces_and_is_replaced_by_one_without);
    tcase_add_test(c, another_tokenizer_is_refused_with_the_cure);
    tcase_add_test(c, new_tokens_start_at_the_mean_of_the_old);
    tcase_add_loop_test(c, a_resized_model_trains_and_resumes, 0, COUNT_OF(resized_objectives));
    tcase_add_test(c, a_mixture_of_corpora_may_bring_the_new_tokens);
    tcase_add_test(c, fine_tuning_takes_a_tokenizer_with_further_entries);
    tcase_add_test(c, resizing_refuses_a_tokenizer_that_changes_the_old_entries);
    tcase_add_loop_test(c, a_tensor_that_is_removed_renamed_or_reshaped_is_named, 0, 3);
    tcase_add_test(c, a_missing_head_starts_fresh_and_is_announced);
    tcase_add_test(c, values_that_are_untied_or_not_finite_are_refused);
    tcase_add_test(c, a_damaged_folder_is_refused_and_nothing_is_written);
    return suite;
}
