/*
 * A file is a series of TFRecords, each of which holds a protocol buffer:
 * Event {1: time, 2: step, 3: version or 5: Summary {1: repeated {1: tag, 2: value}} or 7: SessionLog {1: status}}.
 */
#include "train/events.h"

#include "base/clock.h"
#include "base/file.h"
#include "io/protobuf.h"
#include "io/tfrecord.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* TensorBoard looks for "tfevents", and reads the files in the order of their names. */
#define NAME_START "events.out.tfevents."
#define NAME_END ".bertmill"

enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum { SUMMARY_SCALAR = 1, SCALAR_TAG = 1, SCALAR_VALUE = 2, SESSION_STATUS = 1, SESSION_START = 1 };

static struct text view(const struct buffer *b)
{
    return (struct text){b->data, b->length};
}

static bool write_event(int file, double time_s, int64_t step, int field, struct text value)
{
    struct buffer event = {0}, record = {0};
    protobuf_put_double(&event, EVENT_TIME, time_s);
    protobuf_put_varint(&event, EVENT_STEP, (uint64_t)step);
    protobuf_put_text(&event, field, value);
    tfrecord_put(&record, view(&event));
    bool ok = file_append_whole(file, record.data, record.length);
    buffer_free(&record);
    buffer_free(&event);
    return ok;
}

static void put_scalar(struct buffer *summary, const char *kind, const char *name, double value)
{
    char *tag = string_format("%s/%s", kind, name);
    struct buffer scalar = {0};
    protobuf_put_text(&scalar, SCALAR_TAG, text_of(tag));
    protobuf_put_float(&scalar, SCALAR_VALUE, (float)value);
    protobuf_put_text(summary, SUMMARY_SCALAR, view(&scalar));
    buffer_free(&scalar);
    free(tag);
}

bool events_write(int file, json_t *line)
{
    const json_t *step = json_object_get(line, "step"), *time = json_object_get(line, "time");
    const char *kind = json_string_value(json_object_get(line, "kind"));
    struct buffer summary = {0};
    for (void *at = json_object_iter(line); at; at = json_object_iter_next(line, at)) {
        const json_t *value = json_object_iter_value(at);
        if (value != step && value != time && (json_is_number(value) || json_is_true(value)))
            put_scalar(&summary, kind, json_object_iter_key(at), json_is_true(value) ? 1 : json_number_value(value));
    }
    bool ok = write_event(file, json_number_value(time), json_integer_value(step), EVENT_SUMMARY, view(&summary));
    buffer_free(&summary);
    return ok;
}

/* Earlier jobs' files */

struct cut {
    int64_t step;
    bool evaluation_due;
};

static bool holds_scalars_to_keep(struct text event, struct cut cut)
{
    struct text encoded_step = {0}, summary = {0}, scalar = {0}, tag = {0};
    uint64_t step = 0;
    return protobuf_find(event, EVENT_STEP, &encoded_step) && protobuf_take_varint(&encoded_step, &step) &&
           protobuf_find(event, EVENT_SUMMARY, &summary) && protobuf_find(summary, SUMMARY_SCALAR, &scalar) &&
           protobuf_find(scalar, SCALAR_TAG, &tag) && tag.bytes > 0 &&
           (int64_t)step <= cut.step - (cut.evaluation_due && text_starts_with(tag, "eval/"));
}

/* The end of the last event to keep. A job that was killed may have left part of one. */
static int64_t bytes_to_keep(const char *path, struct cut cut)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    int64_t end = 0;
    struct buffer event = {0};
    while (tfrecord_take(file, &event))
        if (holds_scalars_to_keep(view(&event), cut))
            end = ftello(file);
    buffer_free(&event);
    fclose(file);
    return end;
}

static int is_ours(const struct dirent *entry)
{
    return fnmatch(NAME_START "[0-9]*" NAME_END, entry->d_name, 0) == 0;
}

/*
 * From the newest back to the first that has something to keep. None is removed, since a TensorBoard that is reading it
 * would never move on. Returns the highest number that a file has.
 */
static long cut_earlier_files(const char *folder, struct cut cut)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_ours, alphasort);
    long highest = count > 0 ? strtol(entries[count - 1]->d_name + strlen(NAME_START), NULL, 10) : 0;
    int64_t kept = 0;
    for (int i = count - 1; i >= 0; i--) {
        char *path = path_join(folder, entries[i]->d_name);
        if (kept == 0) {
            kept = bytes_to_keep(path, cut);
            if (truncate(path, kept) != 0)
                kept = 0;
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    return highest;
}

/* A TensorBoard that is running has read what was cut. The start of a session has it forget from that step on. */
static bool write_opening(int file, int64_t first_step)
{
    struct buffer session = {0};
    protobuf_put_varint(&session, SESSION_STATUS, SESSION_START);
    bool ok = write_event(file, clock_unix_s(), 0, EVENT_VERSION, text_of("brain.Event:2")) &&
              write_event(file, clock_unix_s(), first_step, EVENT_SESSION, view(&session));
    buffer_free(&session);
    return ok;
}

int events_open(const char *folder, int64_t step, bool evaluation_due)
{
    long number = cut_earlier_files(folder, (struct cut){step, evaluation_due}) + 1;
    char *path = string_format("%s/" NAME_START "%06ld" NAME_END, folder, number);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    free(path);
    if (file >= 0 && !write_opening(file, step + 1)) {
        close(file);
        return -1;
    }
    return file;
}
