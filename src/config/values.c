#include "config/values.h"

#include "base/file.h"
#include "base/integer.h"
#include "tokenizer/tokenizer.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Text pasted from a web page has no-break spaces. */
static int space_bytes(const char *text)
{
    return strncmp(text, "\xC2\xA0", 2) == 0 ? 2 : isspace((unsigned char)*text) != 0;
}

static const char *skip_spaces(const char *text)
{
    while (space_bytes(text))
        text += space_bytes(text);
    return text;
}

char *trim(char *text)
{
    text += skip_spaces(text) - text;
    char *end = text;
    for (char *c = text; *c; c += max64(1, space_bytes(c)))
        end = space_bytes(c) ? end : c + 1;
    *end = '\0';
    return text;
}

/* Whether the whole text is a finite number, followed by `unit`. */
static bool read_signed_real(const char *text, const char *unit, double *real)
{
    char *end = NULL;
    *real = strtod(text, &end);
    return end != text && strcmp(end + strspn(end, " "), unit) == 0 && isfinite(*real);
}

static bool read_real(const char *text, const char *unit, double *real)
{
    return read_signed_real(text, unit, real) && *real >= 0;
}

/* Reads a whole number that is not negative. It may be written with an exponent, as in 1e6. */
static bool read_count(const char *text, int64_t *count)
{
    char *end = NULL;
    errno = 0;
    *count = strtoll(text, &end, 10);
    if (end != text && !*end)
        return errno == 0 && *count >= 0;
    double real = 0;
    bool whole = read_real(text, "", &real) && strpbrk(text, "eE") && real == floor(real) && real < 1e15;
    *count = whole ? (int64_t)real : 0;
    return whole;
}

/* Slurm's HH:MM:SS or DAYS-HH:MM:SS. */
static bool read_clock(const char *text, double *seconds)
{
    static const struct {
        char follower;
        double seconds;
    } fields[] = {{'-', 86400}, {':', 3600}, {':', 60}, {'\0', 1}};
    *seconds = 0;
    for (int i = strchr(text, '-') ? 0 : 1; i < COUNT_OF(fields); i++) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || text[digits] != fields[i].follower)
            return false;
        *seconds += strtod(text, NULL) * fields[i].seconds;
        text += digits + 1;
    }
    return true;
}

static bool read_duration(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    for (int i = 0; i < COUNT_OF(units); i++) {
        if (read_real(text, units[i].name, seconds)) {
            *seconds *= units[i].seconds;
            return true;
        }
    }
    return read_clock(text, seconds);
}

int value_ranges(const char *text, struct step_range ranges[MAX_SKIPS])
{
    if (strcmp(text, "none") == 0)
        return 0;
    for (int count = 0; count < MAX_SKIPS;) {
        char *end = NULL;
        struct step_range *r = &ranges[count++];
        r->last = r->first = strtoll(text, &end, 10);
        if (*end == '-')
            r->last = strtoll(end + 1, &end, 10);
        if (r->first < 1 || r->last < r->first || (*end && *end != ','))
            return -1;
        if (!*end)
            return count;
        text = end + 1;
    }
    return -1;
}

/* If one weight is a percentage, all must be, since 50% + 0.5 has no plain meaning. */
int value_weights(const char *text, double *weights)
{
    bool has_positive = false, are_percentages = strchr(text, '%');
    for (int count = 0;; text++) {
        char *end = NULL;
        text = skip_spaces(text);
        double weight = strtod(text, &end);
        if (end == text || *text == '+' || !(weight == 0 || (weight >= FLT_MIN && weight <= FLT_MAX)))
            return 0;
        text = skip_spaces(end);
        if (are_percentages && *text != '%')
            return 0;
        text = skip_spaces(text + are_percentages);
        has_positive |= weight > 0;
        if (weights)
            weights[count] = fabs(weight);
        count++;
        if (*text != '+')
            return !*text && has_positive ? count : 0;
    }
}

static bool weights_equal(const char *first, const char *second)
{
    int count = value_weights(first, NULL);
    if (count != value_weights(second, NULL))
        return false;
    double *a = memory_alloc(2 * (int64_t)count, sizeof *a), *b = a + count, a_total = 0, b_total = 0;
    value_weights(first, a);
    value_weights(second, b);
    for (int i = 0; i < count; i++) {
        a_total += a[i];
        b_total += b[i];
    }
    bool same = true;
    for (int i = 0; i < count; i++)
        same &= fabs(a[i] / a_total - b[i] / b_total) <= 1e-12 * a[i] / a_total;
    free(a);
    return same;
}

/* Once parsed, the paths are absolute, and this stands between two of them. */
#define PATH_SEPARATOR " + "

char *value_take_path(const char **text)
{
    if (!**text)
        return NULL;
    const char *start = *text, *end = strstr(start, PATH_SEPARATOR "/");
    *text = end ? end + strlen(PATH_SEPARATOR) : start + strlen(start);
    return string_format("%.*s", (int)((end ? end : *text) - start), start);
}

/* Returns the text up to `end` as an absolute path, in a new string, or NULL if it is blank. */
static char *resolve_term(const char *text, const char *end, const char *folder)
{
    char *term = string_format("%.*s", (int)(end - text), text);
    char *joined = *trim(term) ? path_join(folder, trim(term)) : NULL, *path = joined ? path_absolute(joined) : NULL;
    free(joined);
    free(term);
    return path;
}

enum { MAX_PLUSES_IN_A_PATH = 8 };

static bool term_exists(const char *text, const char *end, const char *folder)
{
    char *path = *end && end[1] == '+' ? NULL : resolve_term(text, end, folder);
    bool exists = path && path_exists(path);
    free(path);
    return exists;
}

static bool starts_with_existing_path(const char *text, const char *folder)
{
    const char *end = text + strcspn(text, "+");
    for (int pluses = 0; *end && pluses < MAX_PLUSES_IN_A_PATH && !term_exists(text, end, folder); pluses++)
        end += 1 + strcspn(end + 1, "+");
    return term_exists(text, end, folder);
}

/*
 * Returns where the first path of a list ends. A name such as c++.h5 may itself contain a +, so the longest start of
 * the list that exists is taken. A path that does not exist ends at a + that follows a space or ".h5". Any other +
 * needs an existing path on both sides, so that a missing wiki+books.h5 is not split after a folder named wiki.
 */
static const char *end_of_term(const char *text, const char *folder)
{
    const char *found = NULL, *likely = NULL, *end = text;
    for (int pluses = 0; pluses <= MAX_PLUSES_IN_A_PATH; pluses++, end++) {
        end += strcspn(end, "+");
        bool is_likely = !*end || (end > text && end[-1] == ' ') || (end - text > 3 && strncmp(end - 3, ".h5", 3) == 0);
        if (term_exists(text, end, folder) && (is_likely || starts_with_existing_path(end + 1, folder)))
            found = end;
        if (!likely && is_likely)
            likely = end;
        if (!*end || (found && found == likely))
            break;
    }
    return found ? found : likely ? likely : text + strlen(text);
}

/* A text that names an existing file is that file, whatever it contains. */
static bool parse_paths(struct option_value *v, const char *text, const char *folder, struct error *err)
{
    char *whole = path_join(folder, text);
    v->text = path_exists(whole) ? path_absolute(whole) : NULL;
    free(whole);
    struct buffer paths = {0};
    while (!v->text) {
        const char *end = end_of_term(text, folder);
        char *path = resolve_term(text, end, folder);
        if (!path) {
            buffer_free(&paths);
            return error_set(err, "give a path on both sides of each +");
        }
        buffer_printf(&paths, "%s%s", paths.length ? PATH_SEPARATOR : "", path);
        free(path);
        text = end + 1;
        v->text = *end ? NULL : paths.data;
    }
    return true;
}

/* Returns the index of `word` in a list of words separated by |, or -1. */
static int find_word(const char *words, const char *word)
{
    for (int place = 0;; place++) {
        size_t length = strcspn(words, "|");
        if (length == strlen(word) && strncasecmp(words, word, length) == 0)
            return place;
        if (!words[length])
            return -1;
        words += length + 1;
    }
}

static bool parse_count(struct option_value *v, const struct value_type *type, const char *text, struct error *err)
{
    if (read_count(text, &v->count) && v->count >= type->min && v->count <= type->max)
        return true;
    if (type->max == INT64_MAX)
        return error_set(err, "give a whole number, %" PRId64 " or more", type->min);
    return error_set(err, "give a whole number from %" PRId64 " to %" PRId64, type->min, type->max);
}

static bool parse_real(struct option_value *v, const struct value_type *type, const char *text, struct error *err)
{
    bool is_number = read_real(text, "", &v->real);
    if (is_number && v->real != 0 && (v->real < FLT_MIN || v->real > FLT_MAX))
        return error_set(err, "give a number that fp32 can hold");
    if (is_number && (v->real > 0 || type->may_be_zero) && v->real < type->below)
        return true;
    const char *low = type->may_be_zero ? "of 0 or more" : "above 0";
    if (isinf(type->below))
        return error_set(err, "give a number %s", low);
    return error_set(err, "give a number %s and below %g", low, type->below);
}

static bool read_share(const char *text, double *share)
{
    bool ok = read_real(text, "%", share) && *share <= 100;
    *share = ok ? *share / 100 : 0;
    return ok;
}

/* Reads a number of tokens that ends in one of `suffixes`, which is the end of "KMBT". Its case does not matter. */
static bool read_suffixed(const char *text, const char *suffixes, int64_t *tokens)
{
    const double max_tokens = 1e18;
    size_t digits = strspn(text, "0123456789.");
    const char *unit = skip_spaces(text + digits);
    const char *suffix = *unit && !unit[1] ? strchr(suffixes, toupper((unsigned char)*unit)) : NULL;
    if (!suffix)
        return false;
    char *end = NULL;
    double value = strtod(text, &end) * pow(1000, 5 - (double)strlen(suffix));
    if (end != text + digits || value < 1 || value > max_tokens)
        return false;
    *tokens = llround(value);
    return true;
}

static bool parse_tokens(struct option_value *v, const char *text, struct error *err)
{
    return read_suffixed(text, "KMBT", &v->tokens) || (read_count(text, &v->tokens) && v->tokens > 0) ||
           error_set(err,
                     "give a whole number of tokens above 0, or one with a suffix, such as 500K, 300M, 50B or 1.7T");
}

/* People write 10K for steps as well as for tokens, so K is refused here. */
static bool parse_length(struct option_value *v, const char *text, struct error *err)
{
    int64_t thousands = 0;
    if (read_count(text, &v->count) || read_share(text, &v->real) || read_suffixed(text, "MBT", &v->tokens))
        return true;
    if (read_suffixed(text, "KMBT", &thousands))
        return error_set(err, "that could be steps or tokens: write %" PRId64 " for steps, or %gM for tokens",
                         thousands, (double)thousands / 1e6);
    return error_set(err, "give a number of steps, such as 1000, a share of the stage, such as 10%%, or tokens, such "
                          "as 300M or 3B");
}

static bool parse_count_or_share(struct option_value *v, const char *text, struct error *err)
{
    return (read_count(text, &v->count) && v->count > 0) || (read_share(text, &v->real) && v->real > 0) ||
           error_set(err, "give a whole number above 0, or a share such as 25%%");
}

static bool parse_switch(struct option_value *v, const char *text, struct error *err)
{
    int place = find_word("false|true|no|yes|off|on|0|1", text);
    v->count = place % 2 ? CHOICE_YES : CHOICE_NO;
    return place >= 0 || error_set(err, "give true or false");
}

bool value_is_path(const char *text)
{
    return strpbrk(text, "/.");
}

static bool parse_numbers(struct option_value *v, const struct value_type *type, const char *text, struct error *err)
{
    switch (type->kind) {
    case VALUE_SWITCH:
        return parse_switch(v, text, err);
    case VALUE_CHOICE:
        v->count = find_word(type->placeholder, text);
        return v->count >= 0 || error_set(err, "choose from %s", type->placeholder);
    case VALUE_COUNT:
        return parse_count(v, type, text, err);
    case VALUE_REAL:
        return parse_real(v, type, text, err);
    case VALUE_SIGNED_REAL:
        return read_signed_real(text, "", &v->real) || error_set(err, "give a number");
    case VALUE_TOKENS:
        return parse_tokens(v, text, err);
    case VALUE_LENGTH:
        return parse_length(v, text, err);
    case VALUE_COUNT_OR_SHARE:
        return parse_count_or_share(v, text, err);
    case VALUE_INTERVAL:
        return read_count(text, &v->count) || read_duration(text, &v->real) ||
               error_set(err, "give a number of steps, or a duration such as 20s, 30m, 4h or 01:30:00");
    case VALUE_DURATION:
        return strcmp(text, "0") == 0 || read_duration(text, &v->real) ||
               error_set(err, "give a duration such as 20s, 30m, 4h or 01:30:00");
    case VALUE_RANGES:
        return value_ranges(text, (struct step_range[MAX_SKIPS]){{0}}) >= 0 ||
               error_set(err, "give up to %d steps or ranges, such as 100-120,500, or none", MAX_SKIPS);
    case VALUE_WEIGHTS:
        return value_weights(text, NULL) > 0 ||
               error_set(err, "give weights joined by +, such as 0.85+0.15, that are 0 or more and not all 0");
    default:
        return *text || error_set(err, "give a value that is not empty");
    }
}

bool value_parse(struct option_value *v, const struct value_type *type, const char *text, const char *folder,
                 struct error *err)
{
    *v = (struct option_value){0};
    if (!parse_numbers(v, type, text, err))
        return false;
    if (type->kind == VALUE_PATHS)
        return parse_paths(v, text, folder, err);
    if (type->kind == VALUE_PATH || (type->kind == VALUE_NAME_OR_PATH && value_is_path(text))) {
        char *joined = path_join(folder, text);
        v->text = path_absolute(joined);
        free(joined);
    } else {
        v->text = string_copy(text);
    }
    /* A choice may be typed in any case. It is stored in lower case, since some callers compare its text. */
    for (char *c = v->text; type->kind == VALUE_CHOICE && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return true;
}

bool value_equal(const struct value_type *type, const struct option_value *a, const struct option_value *b)
{
    if (type->kind == VALUE_WEIGHTS)
        return weights_equal(a->text, b->text);
    if (type->kind == VALUE_TEXT || type->kind == VALUE_PATH || type->kind == VALUE_PATHS ||
        type->kind == VALUE_NAME_OR_PATH)
        return strcmp(a->text, b->text) == 0;
    return a->is_auto == b->is_auto && a->count == b->count && a->real == b->real && a->tokens == b->tokens;
}
