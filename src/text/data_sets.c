#include "text/data_sets.h"

#include "base/integer.h"
#include "base/log.h"
#include "dist/watchdog.h"
#include "io/input.h"
#include "io/parquet/parquet.h"
#include "io/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { MAX_LISTED_NAMES = 8 };

/* What a file is, judged by its name. */
enum file_role {
    ROLE_HIDDEN,
    ROLE_BOOKKEEPING, /* what Spark and the like keep beside Parquet files, such as _SUCCESS or _temporary/ */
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

static const char *relative_name(const struct data_set *d, int64_t file)
{
    const char *name = d->files[file].path + strlen(d->folder);
    return name + (*name == '/');
}

/* Removes the first folder or file from a relative path, and returns its name. */
static struct text take_component(const char **path)
{
    struct text name = {*path, (int64_t)strcspn(*path, "/")};
    *path += name.bytes + ((*path)[name.bytes] == '/');
    return name;
}

/* Whether a word is in a list that has a space after each word. Case is ignored. */
static bool is_one_of(struct text word, const char *list)
{
    for (; *list; list = strchr(list, ' ') + 1)
        if (strncasecmp(list, word.data, (size_t)word.bytes) == 0 && list[word.bytes] == ' ')
            return true;
    return false;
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
        is_one_of(stem, "notice copying citation changelog _success ") ||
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
static bool holds_parquet(const struct data_set *d, const enum file_role *roles)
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

/* Spark and pyarrow skip every name that starts with an underscore, unless it is a partition such as _year=2020. */
static bool is_bookkeeping(const char *path)
{
    while (*path) {
        struct text name = take_component(&path);
        if (*name.data == '_' && !memchr(name.data, '=', (size_t)name.bytes))
            return true;
    }
    return false;
}

/* The datasets library, among others, writes JSON Lines to files named .json. Metadata is a single value. */
static bool is_json_lines_named_json(const char *path)
{
    struct error ignored;
    struct input *in = text_ends_with(text_of(path), ".json") ? input_open(path, NULL, &ignored) : NULL;
    if (!in)
        return false;
    struct text rest = text_trim(utf8_without_bom(input_head(in))), first = text_trim(text_take_line(&rest));
    bool is = text_starts_with(first, "{") && text_ends_with(first, "}") && text_starts_with(text_trim(rest), "{");
    input_close(in);
    return is;
}

static struct folder_contents find_roles(const struct data_set *d)
{
    struct folder_contents c = {.roles = memory_alloc(d->count, sizeof *c.roles)};
    bool has_json_lines = false;
    for (int64_t i = 0; i < d->count; i++) {
        c.roles[i] = role_by_name(base_name(d->files[i].path));
        has_json_lines |= c.roles[i] == ROLE_JSON_LINES;
    }
    bool has_parquet = holds_parquet(d, c.roles);
    /* Files are opened only where their role decides whether they are read. */
    bool may_drop_json = has_parquet || (d->is_from_hub && has_json_lines);
    for (int64_t i = 0; i < d->count; i++) {
        watchdog_progress();
        if (has_parquet && c.roles[i] != ROLE_HIDDEN && is_bookkeeping(relative_name(d, i)))
            c.roles[i] = ROLE_BOOKKEEPING;
        else if (has_parquet && c.roles[i] == ROLE_OTHER && parquet_recognise(d->files[i].path))
            c.roles[i] = ROLE_PARQUET;
        else if (may_drop_json && c.roles[i] == ROLE_JSON_OR_CSV && is_json_lines_named_json(d->files[i].path))
            c.roles[i] = ROLE_JSON_LINES;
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
    return d->is_from_hub || d->split != SPLIT_NONE || c->files[ROLE_PARQUET] + c->files[ROLE_BOOKKEEPING] > 0 ||
           is_mostly_json_lines(c);
}

/* The less sure it is that a folder is a data set, the more of it is kept. */
static bool holds_data(const struct data_set *d, const struct folder_contents *c, enum file_role role)
{
    bool has_parquet = c->files[ROLE_PARQUET] > 0, has_records = has_parquet || is_mostly_json_lines(c);
    int64_t other_bytes = c->bytes[ROLE_JSON_OR_CSV] + c->bytes[ROLE_JSON_LINES] + c->bytes[ROLE_OTHER];
    switch (role) {
    case ROLE_HIDDEN:
    case ROLE_BOOKKEEPING:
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

/* Returns the split that a word names, such as "dev". */
static enum data_split split_by_word(struct text word)
{
    static const char *const words[DATA_SPLITS] = {"", "train training ", "validation valid dev val ",
                                                   "test testing eval evaluation "};
    for (enum data_split split = SPLIT_TRAIN; split < DATA_SPLITS; split++)
        if (is_one_of(word, words[split]))
            return split;
    return SPLIT_NONE;
}

/*
 * A split is named by a word in the path, as in test-00000-of-00001.parquet or en/train/0000.parquet. Of several such
 * words the last decides, but one that is a folder's whole name or starts the file's name counts for more. So
 * pre-training/test-0.parquet is held out, and train/unit-test.jsonl is not.
 */
static enum data_split split_by_name(const char *path)
{
    enum data_split prominent = SPLIT_NONE, other = SPLIT_NONE;
    for (int64_t at = 0, bytes = 0; path[at]; at += max64(bytes, 1)) {
        for (bytes = 0; isalpha((uint8_t)path[at + bytes]);)
            bytes++;
        enum data_split split = split_by_word((struct text){path + at, bytes});
        bool is_whole_folder = (at == 0 || path[at - 1] == '/') && path[at + bytes] == '/';
        if (split != SPLIT_NONE && (is_whole_folder || path + at == base_name(path)))
            prominent = split;
        else if (split != SPLIT_NONE)
            other = split;
    }
    return prominent != SPLIT_NONE ? prominent : other;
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

/* A task's splits may differ in format, as train.parquet and dev.csv do. */
static bool is_table_of_a_split(const struct data_set *d, const struct folder_contents *c, int64_t file)
{
    return d->split != SPLIT_NONE && !d->is_from_hub && c->roles[file] == ROLE_JSON_OR_CSV &&
           split_by_name(relative_name(d, file)) != SPLIT_NONE;
}

/* Metadata is small, so a large amount of what was taken for it may well be data. */
static void warn_of_large_omissions(const struct data_set *d, const struct folder_contents *c)
{
    enum { MIN_BYTES = 1000 * 1000, MAX_KEPT_PER_DROPPED = 100 };
    int64_t kept = 0, dropped = 0, largest = -1;
    for (int64_t i = 0; i < d->count; i++) {
        if (d->files[i].is_wanted) {
            kept += d->files[i].bytes;
        } else if (c->roles[i] != ROLE_HIDDEN && c->roles[i] != ROLE_BOOKKEEPING) {
            dropped += d->files[i].bytes;
            largest = largest < 0 || d->files[i].bytes > d->files[largest].bytes ? i : largest;
        }
    }
    if (dropped >= MIN_BYTES && kept / MAX_KEPT_PER_DROPPED < dropped)
        log_warning("%s: the files that were left out have %s, and the largest is %s. If they are data, give them by "
                    "their own names",
                    d->folder, format_bytes(dropped).text, relative_name(d, largest));
}

static void drop_all_but_data(const struct data_set *d, const struct folder_contents *c)
{
    struct name_list dropped = {0};
    for (int64_t i = 0; i < d->count; i++)
        d->files[i].is_wanted = holds_data(d, c, c->roles[i]) || is_table_of_a_split(d, c, i);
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

/* Both kinds of folder can hold a row more than once. */
static void warn_of_repeated_rows(const struct data_set *d, const struct folder_contents *c)
{
    bool reads[FILE_ROLES] = {0}, is_delta_table = false;
    for (int64_t i = 0; i < d->count; i++) {
        reads[c->roles[i]] |= d->files[i].is_wanted;
        is_delta_table |= c->roles[i] == ROLE_BOOKKEEPING && strstr(d->files[i].path, "_delta_log/");
    }
    if (is_delta_table)
        log_warning("%s holds a Delta Lake table, and the files of its older versions are read too: if it was ever "
                    "changed, export it to plain Parquet",
                    d->folder);
    if (d->is_from_hub && reads[ROLE_PARQUET] && reads[ROLE_JSON_LINES])
        log_warning("%s has both Parquet and JSON Lines, and both are read: if they hold the same rows, give the files "
                    "of only one",
                    d->folder);
}

void data_set_choose(const struct data_set *d)
{
    struct folder_contents c = find_roles(d);
    drop_all_but_data(d, &c);
    warn_of_large_omissions(d, &c);
    drop_other_splits(d, &c);
    warn_of_repeated_rows(d, &c);
    if (d->is_from_hub && d->split == SPLIT_NONE)
        log_subfolders(d);
    if (is_data_set(d, &c))
        warn_of_missing_shards(d);
    free(c.roles);
}
