/* Of a data set's folder only the training data is read, the log says so, and a user's own folder is read whole. */
#include "base/file.h"
#include "base/integer.h"
#include "support/parquet_files.h"
#include "support/support.h"
#include "text/sources.h"

#include <stdlib.h>
#include <unistd.h>

#define SHARDS "data/train-00000-of-00002.parquet data/train-00001-of-00002.parquet "
#define SPLITS "data/test-00000-of-00001.parquet " SHARDS "data/validation-00000-of-00001.parquet "
#define HUB ".gitattributes .cache/huggingface/download/README.md.metadata README.md dataset_infos.json "

/* Lists of names have a space after each. "card" is a README.md with a hub's YAML, and "blob" is Parquet. */
static const struct {
    const char *files, *read, *logged;
    enum data_split split;
} folders[] = {
    {HUB SHARDS, SHARDS, .logged = "left out 4 files that came with the data: README.md, dataset_infos.json, .cache,"},
    {HUB SPLITS, SHARDS, .logged = "reading the training split, and leaving out 2 files of other splits: data/test-0"},
    {HUB SPLITS, "data/validation-00000-of-00001.parquet ", "reading the validation split", SPLIT_VALIDATION},
    {"card test.parquet train.parquet unsupervised.parquet ", "test.parquet ", "the test split", SPLIT_VALIDATION},
    {"card test.parquet train.parquet unsupervised.parquet ", "train.parquet ", "leaving out 2", SPLIT_TRAIN},
    {"card test.parquet train.parquet unsupervised.parquet ", "train.parquet unsupervised.parquet ",
     .logged = "1 file"},
    {"card test.parquet ", "test.parquet ", .logged = "has no training split"},
    {"card data/train-00001-of-00003.parquet ", "data/train-00001-of-00003.parquet ",
     .logged = "only 1 of the 3 shards"},
    {"card de/train/0.parquet en/test/0.parquet en/train/0.parquet ", "de/train/0.parquet en/train/0.parquet ",
     .logged = "reading 2 subfolders: de, en"},
    {"card a.parquet urls.txt load.py stats.json ", "a.parquet ", .logged = "load.py, stats.json, urls.txt"},
    {"card blob notes.txt ", "blob ", .logged = "notes.txt"},
    {"card test.jsonl train.jsonl LICENSE ", "train.jsonl ", .logged = "LICENSE"},
    {".gitattributes README.md a.txt b.txt load.py ", "a.txt b.txt ", .logged = "README.md, load.py"},
    {"card pre-training/test-0.parquet pre-training/train-0.parquet ", "pre-training/train-0.parquet ",
     .logged = "1 file of other splits"},
    {"card train_test/x_test.jsonl train_test/x_train.jsonl ", "train_test/x_train.jsonl ", .logged = "x_test"},
    {"card test/a.jsonl train/unit-test.jsonl ", "train/unit-test.jsonl ", .logged = "test/a.jsonl"},
    {"card data/train-0.parquet train.jsonl ", "data/train-0.parquet train.jsonl ",
     .logged = "if they hold the same rows"},
    {"card a.parquet large.txt ", "a.parquet ", .logged = "the largest is large.txt. If they are data"},
    /* No hub made these. */
    {"_committed_1 _temporary/0/part-0.parquet _year=1/part-0.parquet ", "_year=1/part-0.parquet ",
     .logged = "_committed_1, _temporary/0/part-0.parquet"},
    {"_delta_log/0.json _delta_log/9.checkpoint.parquet part-0.parquet ", "part-0.parquet ", .logged = "Delta Lake"},
    {"_notes.txt a.txt ", "_notes.txt a.txt ", .logged = NULL},
    {"a.parquet lines.json stats.json ", "a.parquet lines.json ", .logged = "stats.json"},
    {"dev.csv test.parquet train.parquet ", "dev.csv ", "reading the validation split", SPLIT_VALIDATION},
    {"README.md _SUCCESS a.parquet b.jsonl books.txt stats.json ", "a.parquet b.jsonl books.txt ",
     .logged = "_SUCCESS"},
    {"README.md blob ", "blob ", .logged = "README.md"},
    {"README.md test.jsonl train.jsonl ", "test.jsonl train.jsonl ", .logged = "README.md"},
    {"README.md a.py test.txt train.txt ", "README.md a.py test.txt train.txt ", .logged = NULL},
    {"books/README.md books/test.md web/.gitattributes web/README.md web/a.parquet ",
     "books/README.md books/test.md web/a.parquet ", .logged = "web: left out 2 files"},
};

static void make_file(const char *name)
{
    bool is_card = strcmp(name, "card") == 0;
    char *path = path_join("set", is_card ? "README.md" : name);
    if (strstr(name, ".parquet") || strcmp(name, "blob") == 0)
        parquet_scratch_file(path, (struct parquet_recipe){(const char *[]){"Text"}, .rows = 1});
    else if (strcmp(name, "large.txt") == 0)
        ck_assert(truncate(scratch_file(path, ""), 2000000) == 0);
    else if (strstr(name, ".json"))
        scratch_file(path, strcmp(name, "lines.json") == 0 ? "{}\n{}\n" : "{}\n\n");
    else
        scratch_file(path, is_card                          ? "---\r\npretty_name: Mills\r\n---\r\n"
                           : strstr(name, ".gitattributes") ? "*.parquet filter=lfs diff=lfs merge=lfs -text\n"
                                                            : "Text");
    free(path);
}

START_TEST(only_the_data_is_listed)
{
    char *names = string_copy(folders[_i].files), *rest = NULL;
    for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        make_file(name);
    ck_assert_ptr_nonnull(freopen(scratch_path("log"), "w", stderr));
    struct sources s = {0};
    struct buffer read = {0}, log = {0};
    struct error err;
    assert_ok(sources_add_split(&s, scratch_path("set/"), folders[_i].split, &err), &err);
    for (int64_t i = 0; i < s.count; i++)
        buffer_printf(&read, "%s ", s.items[i].path + strlen(scratch_path("set/")));
    ck_assert_str_eq(read.data, folders[_i].read);
    fflush(stderr);
    assert_ok(file_read(scratch_path("log"), 1 << 20, &log, &err), &err);
    if (folders[_i].logged)
        assert_contains(log.data, folders[_i].logged);
    else
        ck_assert_int_eq(log.length, 0);
    buffer_free(&log);
    buffer_free(&read);
    sources_free(&s);
    free(names);
}
END_TEST

/* Only the first two of these files in the parent make a subfolder a part of a download. */
static const char *const marks[] = {"card", ".cache/huggingface/download/data/en/a.metadata",
                                    ".cache/huggingface/download/other/a.metadata", ".gitattributes"};

START_TEST(a_subfolder_of_a_download_has_splits_too)
{
    make_file(marks[_i]);
    make_file("data/en/c4-train.0.json.gz");
    make_file("data/en/c4-validation.0.json.gz");
    struct sources s = {0};
    struct error err;
    assert_ok(sources_add(&s, scratch_path("set/data/en"), &err), &err);
    ck_assert_int_eq(s.count, _i < 2 ? 1 : 2);
    assert_contains(s.items[0].path, "c4-train");
    sources_free(&s);
}
END_TEST

START_TEST(a_hubs_cache_is_read_through_its_snapshot)
{
    parquet_scratch_file("cache/blobs/1f", (struct parquet_recipe){(const char *[]){"Text"}, .rows = 1});
    scratch_file("cache/blobs/2e", "---\nconfigs:\n---\n");
    scratch_file("cache/refs/main", "c0ffee");
    struct error err;
    assert_ok(folder_create(scratch_path("cache/snapshots/c0ffee"), &err), &err);
    ck_assert(symlink("../../blobs/1f", scratch_path("cache/snapshots/c0ffee/train.parquet")) == 0);
    ck_assert(symlink("../../blobs/2e", scratch_path("cache/snapshots/c0ffee/README.md")) == 0);

    struct sources s = {0};
    ck_assert(!sources_add(&s, scratch_path("cache"), &err));
    assert_contains(err.message, scratch_path("cache/snapshots/c0ffee"));
    assert_ok(sources_add(&s, scratch_path("cache/snapshots/c0ffee"), &err), &err);
    ck_assert_int_eq(s.count, 1);
    ck_assert_str_eq(s.items[0].path, scratch_path("cache/snapshots/c0ffee/train.parquet"));
    sources_free(&s);
}
END_TEST

START_TEST(a_download_without_data_is_refused)
{
    make_file("card");
    struct sources s = {0};
    struct error err;
    ck_assert(!sources_add(&s, scratch_path("set"), &err));
    assert_contains(err.message, "holds no files of data");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("data sets");
    TCase *c = test_case(suite, "folders");
    tcase_add_loop_test(c, only_the_data_is_listed, 0, COUNT_OF(folders));
    tcase_add_loop_test(c, a_subfolder_of_a_download_has_splits_too, 0, COUNT_OF(marks));
    tcase_add_test(c, a_hubs_cache_is_read_through_its_snapshot);
    tcase_add_test(c, a_download_without_data_is_refused);
    return suite;
}
