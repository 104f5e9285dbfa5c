#include "text/data_sets.h"

#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "io/parquet/parquet.h"
#include "io/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_LISTED_NAMES = 8 };

/* What a file is, judged by its name. */
enum file_role {
    ROLE_HIDDEN,
    ROLE_DESCRIPTION, /* a README, a licence or well-known metadata */
    ROLE_ACCESSORY,   /* a script, a picture or the like, unless the data set consists of such files */
    ROLE_JSON_OR_CSV, /* the data, or more metadata if the data is in one of the next two formats */
    ROLE_JSON_LINES,
    ROLE_PARQUET,
    ROLE_OTHER,
    FILE_ROLES,
};

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Whether a word is in a list that has a space after each word. Case is ignored. */
static bool is_one_of(struct text word, const char *list)
{
    for (; *list; list = strchr(list, ' ') + 1)
        if (strncasecmp(list, word.data, (size_t)word.bytes) == 0 && list[word.bytes] == ' ')
            return true;
    return false;
}

/* Recognising a hub's files */

/* Returns the start of a text file as a new string, which is empty if the file cannot be read. */
static char *read_start(const char *path)
{
    enum { START_BYTES = 1 << 16 };
    char *text = memory_alloc(START_BYTES + 1, 1);
    FILE *file = path_is_file(path) ? fopen(path, "r") : NULL;
    if (file) {
        text[fread(text, 1, START_BYTES, file)] = '\0';
        fclose(file);
    }
    return text;
}

/* A data set card is a README that starts with YAML, in which the hub's own keys appear. */
static bool is_card(const char *text)
{
    static const char *const keys[] = {"\ndataset_info:",    "\nconfigs:",     "\ntask_categories:",
                                       "\nsize_categories:", "\npretty_name:", "\nannotations_creators:"};
    bool has_yaml = text_starts_with(text_trim(utf8_without_bom(text_of(text))), "---");
    for (int i = 0; has_yaml && i < COUNT_OF(keys); i++)
        if (strstr(text, keys[i]))
            return true;
    return false;
}

bool data_set_marks_hub(const char *path)
{
    const char *name = base_name(path);
    if (strcmp(name, ".cache") == 0)
        return folder_holds(path, "huggingface");
    if (strcmp(name, "README.md") != 0 && strcmp(name, ".gitattributes") != 0)
        return is_one_of(text_of(name), ".huggingface dataset_infos.json dataset_info.json ");
    char *text = read_start(path);
    bool marks = *name == '.' ? strstr(text, "*.parquet filter=lfs") != NULL : is_card(text);
    free(text);
    return marks;
}

bool data_set_check_not_cache(const char *path, struct error *err)
{
    if (strcmp(base_name(path), "snapshots") != 0)
        return true;
    char *folder = path_parent(path), *reference = path_join(folder, "refs/main"), *revision = read_start(reference);
    revision[strspn(revision, "0123456789abcdef")] = '\0';
    bool ok = !folder_holds(folder, "blobs") ||
              error_set(err, "%s is a hub's cache, which holds each file more than once: give the folder %s/%.64s",
                        folder, path, *revision ? revision : "REVISION");
    free(revision);
    free(reference);
    free(folder);
    return ok;
}

/* Roles */

/* Removes the last extension from the name, and returns it without its dot. */
static struct text take_extension(struct text *name)
{
    const char *dot = memrchr(name->data, '.', (size_t)name->bytes);
    struct text extension = text_after(*name, dot ? dot + 1 - name->data : name->bytes);
    name->bytes -= dot ? extension.bytes + 1 : 0;
    return extension;
}

static enum file_role role_by_name(const char *name)
{
    struct text stem = text_of(name), extension = take_extension(&stem);
    bool is_compressed = is_one_of(extension, "gz bz2 xz zst zstd ");
    if (is_compressed)
        extension = take_extension(&stem);
    if (*name == '.')
        return ROLE_HIDDEN;
    if (is_one_of(extension, "parquet parq pq "))
        return ROLE_PARQUET;
    if (is_one_of(extension, is_compressed ? "jsonl ndjson json " : "jsonl ndjson "))
        return ROLE_JSON_LINES;
    if (is_one_of((struct text){name, (int64_t)strcspn(name, ".-_")}, "readme license licence ") ||
        is_one_of(stem, "notice copying citation changelog _success _metadata _common_metadata ") ||
        is_one_of(text_of(name), "dataset_infos.json dataset_info.json dataset_dict.json state.json metadata.json "
                                 "dataset-metadata.json croissant.json "))
        return ROLE_DESCRIPTION;
    if (is_one_of(extension, "json csv tsv "))
        return ROLE_JSON_OR_CSV;
    return is_one_of(extension, "md rst py ipynb sh yaml yml toml cff bib html pdf png jpg jpeg gif svg webp crc lock "
                                "log md5 sha256 ")
               ? ROLE_ACCESSORY
               : ROLE_OTHER;
}

struct folder_contents {
    enum file_role *roles; /* by file */
    int64_t files[FILE_ROLES], bytes[FILE_ROLES];
};

/* Parquet files need no extension. A folder of a million texts is spared opening them, by a look at its largest. */
static bool may_hold_unnamed_parquet(const struct data_set *d, const enum file_role *roles)
{
    const struct data_set_file *largest = NULL;
    for (int64_t i = 0; i < d->count; i++) {
        if (roles[i] == ROLE_PARQUET)
            return true;
        if (roles[i] == ROLE_OTHER && (!largest || d->files[i].bytes > largest->bytes))
            largest = &d->files[i];
    }
    return largest && parquet_recognise(largest->path);
}

static struct folder_contents find_roles(const struct data_set *d)
{
    struct folder_contents c = {.roles = memory_alloc(d->count, sizeof *c.roles)};
    for (int64_t i = 0; i < d->count; i++)
        c.roles[i] = role_by_name(base_name(d->files[i].path));
    bool looks_inside = may_hold_unnamed_parquet(d, c.roles);
    for (int64_t i = 0; i < d->count; i++) {
        watchdog_progress();
        if (looks_inside && c.roles[i] == ROLE_OTHER && parquet_recognise(d->files[i].path))
            c.roles[i] = ROLE_PARQUET;
        c.files[c.roles[i]]++;
        c.bytes[c.roles[i]] += d->files[i].bytes;
    }
    return c;
}

static bool is_mostly_json_lines(const struct folder_contents *c)
{
    return c->bytes[ROLE_JSON_LINES] > c->bytes[ROLE_ACCESSORY] + c->bytes[ROLE_JSON_OR_CSV] + c->bytes[ROLE_OTHER];
}

static bool is_data_set(const struct data_set *d, const struct folder_contents *c)
{
    return d->is_from_hub || d->split != SPLIT_NONE || c->files[ROLE_PARQUET] > 0 || is_mostly_json_lines(c);
}

/* The less sure it is that a folder is a data set, the more of it is kept. */
static bool holds_data(const struct data_set *d, const struct folder_contents *c, enum file_role role)
{
    bool has_parquet = c->files[ROLE_PARQUET] > 0, has_records = has_parquet || is_mostly_json_lines(c);
    int64_t other_bytes = c->bytes[ROLE_JSON_OR_CSV] + c->bytes[ROLE_JSON_LINES] + c->bytes[ROLE_OTHER];
    switch (role) {
    case ROLE_HIDDEN:
        return false;
    case ROLE_DESCRIPTION:
        return !is_data_set(d, c);
    case ROLE_ACCESSORY:
        return !has_parquet && !(d->is_from_hub && c->bytes[ROLE_ACCESSORY] < other_bytes);
    case ROLE_JSON_OR_CSV:
        return !has_parquet && !(d->is_from_hub && has_records);
    case ROLE_OTHER:
        return !(d->is_from_hub && has_records);
    default:
        return true;
    }
}

/* Splits */

static const char *const split_names[DATA_SPLITS] = {"other", "training", "validation", "test"};

static const char *relative_name(const struct data_set *d, int64_t file)
{
    const char *name = d->files[file].path + strlen(d->folder);
    return name + (*name == '/');
}

/* A split is named by a word in the path, as in test-00000-of-00001.parquet or en/train/0000.parquet. */
static enum data_split split_by_name(const char *name)
{
    static const char *const words[DATA_SPLITS] = {"", "train training ", "validation valid dev val ",
                                                   "test testing eval evaluation "};
    enum data_split found = SPLIT_NONE;
    for (int64_t bytes = 0; *name; name += max64(bytes, 1)) {
        for (bytes = 0; isalpha((uint8_t)name[bytes]);)
            bytes++;
        for (enum data_split split = SPLIT_TRAIN; split < DATA_SPLITS; split++)
            if (found != SPLIT_TRAIN && is_one_of((struct text){name, bytes}, words[split]))
                found = split;
    }
    return found;
}

/* In a user's own folder of texts, a name such as test.txt does not mark a split. */
static enum data_split split_of(const struct data_set *d, const struct folder_contents *c, int64_t file)
{
    return d->is_from_hub || d->split != SPLIT_NONE || c->roles[file] == ROLE_PARQUET
               ? split_by_name(relative_name(d, file))
               : SPLIT_NONE;
}

/* Returns the split to read, of those that have files. SPLIT_NONE means that no file is left out. */
static enum data_split choose_split(enum data_split needed, const int64_t files[DATA_SPLITS])
{
    enum data_split split = needed == SPLIT_NONE ? SPLIT_TRAIN : needed;
    if (split == SPLIT_VALIDATION && files[split] == 0)
        split = SPLIT_TEST;
    return files[split] > 0 ? split : SPLIT_NONE;
}

/* The log */

struct name_list {
    struct buffer text;
    int64_t count;
};

static void list_name(struct name_list *list, struct text name)
{
    if (list->count < MAX_LISTED_NAMES)
        buffer_printf(&list->text, "%s%.*s", list->count ? ", " : "", (int)name.bytes, name.data);
    else if (list->count == MAX_LISTED_NAMES)
        buffer_printf(&list->text, " and more");
    list->count++;
}

static void drop_all_but_data(const struct data_set *d, const struct folder_contents *c)
{
    struct name_list dropped = {0};
    for (int64_t i = 0; i < d->count; i++)
        d->files[i].is_wanted = holds_data(d, c, c->roles[i]);
    /* Hidden files come last, since nobody expects them to be read. */
    for (int hidden = 0; hidden < 2; hidden++)
        for (int64_t i = 0; i < d->count; i++)
            if (!d->files[i].is_wanted && (c->roles[i] == ROLE_HIDDEN) == hidden)
                list_name(&dropped, text_of(relative_name(d, i)));
    if (dropped.count > 0 && is_data_set(d, c))
        log_info("%s: left out %s file%s that came with the data: %s", d->folder, format_count(dropped.count).text,
                 dropped.count == 1 ? "" : "s", dropped.text.data);
    buffer_free(&dropped.text);
}

static void drop_other_splits(const struct data_set *d, const struct folder_contents *c)
{
    int64_t files[DATA_SPLITS] = {0};
    for (int64_t i = 0; i < d->count; i++)
        files[split_of(d, c, i)] += d->files[i].is_wanted;
    enum data_split chosen = choose_split(d->split, files);
    struct name_list dropped = {0};
    for (int64_t i = 0; chosen != SPLIT_NONE && i < d->count; i++) {
        enum data_split split = split_of(d, c, i);
        if (d->files[i].is_wanted && split != chosen && (split != SPLIT_NONE || d->split != SPLIT_NONE)) {
            d->files[i].is_wanted = false;
            list_name(&dropped, text_of(relative_name(d, i)));
        }
    }
    if (dropped.count > 0)
        log_info("%s: reading the %s split, and leaving out %s file%s of other splits: %s. To read such a file, give "
                 "its own name",
                 d->folder, split_names[chosen], format_count(dropped.count).text, dropped.count == 1 ? "" : "s",
                 dropped.text.data);
    else if (chosen == SPLIT_NONE && files[SPLIT_TRAIN] + files[SPLIT_VALIDATION] + files[SPLIT_TEST] > 0)
        log_warning("%s has no %s split, so the splits that it has are read", d->folder,
                    d->split == SPLIT_VALIDATION ? "validation or test" : "training");
    buffer_free(&dropped.text);
}

/* Subfolders are often the configurations of a data set, and one of those may be a sample of another. */
static void log_subfolders(const struct data_set *d)
{
    struct name_list folders = {0};
    struct text last = {0};
    for (int64_t i = 0; i < d->count; i++) {
        struct text folder = {relative_name(d, i), (int64_t)strcspn(relative_name(d, i), "/")};
        if (d->files[i].is_wanted && folder.data[folder.bytes] == '/' && !text_equals(folder, last))
            list_name(&folders, last = folder);
    }
    if (folders.count > 1)
        log_info("%s: reading %s subfolders: %s. If their texts overlap, give only those that you want", d->folder,
                 format_count(folders.count).text, folders.text.data);
    buffer_free(&folders.text);
}

/* Returns how many shards a name such as train-00000-of-00002.parquet says there are, and sets the shared prefix. */
static int64_t declared_shards(const char *name, struct text *prefix)
{
    const char *of = strstr(base_name(name), "-of-"), *start = of;
    while (start && start > name && isdigit((uint8_t)start[-1]))
        start--;
    *prefix = (struct text){name, start ? start - name : 0};
    return start != of ? strtoll(of + strlen("-of-"), NULL, 10) : 0;
}

/* A download may have been interrupted. Some users want only a part, so this is no error. */
static void warn_of_missing_shards(const struct data_set *d)
{
    for (int64_t first = 0, end = 0; first < d->count; first = end) {
        struct text prefix, other;
        int64_t shards = d->files[first].is_wanted ? declared_shards(relative_name(d, first), &prefix) : 0, found = 1;
        for (end = first + 1; shards > 0 && end < d->count &&
                              declared_shards(relative_name(d, end), &other) == shards && text_equals(prefix, other);
             end++)
            found += d->files[end].is_wanted;
        if (found < shards) {
            log_warning("%s has only %s of the %s shards of which %s is one: is the download complete?", d->folder,
                        format_count(found).text, format_count(shards).text, relative_name(d, first));
            return;
        }
    }
}

void data_set_choose(const struct data_set *d)
{
    struct folder_contents c = find_roles(d);
    drop_all_but_data(d, &c);
    drop_other_splits(d, &c);
    if (d->is_from_hub && d->split == SPLIT_NONE)
        log_subfolders(d);
    if (is_data_set(d, &c))
        warn_of_missing_shards(d);
    free(c.roles);
}
