#include "program/tasks.h"

#include "base/memory.h"
#include "base/random.h"

#include <stdio.h>

enum { TRAIN_ROWS = 160, THINGS = 3 };
enum { SINGLE, MULTI, VALUE, SQUAD, RECORD, TAGS, FILES };

static const char *const things[THINGS] = {"river", "stone", "wind"};

/* Each task turns on which of the things a text names, and whether it calls that small. */
static void add_row(struct buffer files[FILES], int row, uint64_t key)
{
    static const char *const openings[] = {"The", "In the light the", "At the end of the day a", "One"};
    int thing = (int)random_below(random_at(key, 0), THINGS), is_small = (int)random_below(random_at(key, 1), 2);
    const char *opening = openings[random_below(random_at(key, 2), COUNT_OF(openings))],
               *size = is_small ? "small" : "long";
    char text[128];
    int start = snprintf(text, sizeof text, "%s %s ", opening, size);
    snprintf(text + start, sizeof text - (size_t)start, "%s is on the %s.", things[thing],
             row % 2 ? "water" : "ground");

    buffer_printf(&files[SINGLE], "r%d,%s,%s\n", row, text, things[thing]);
    buffer_printf(&files[MULTI], "%s\t[%s%s]\n", text, things[thing], is_small ? ",small" : "");
    buffer_printf(&files[VALUE], "{\"text1\": \"%s\", \"text2\": \"%s\", \"score\": %g}\n", opening, text,
                  thing - 0.5 * is_small);
    buffer_printf(&files[SQUAD], "{\"id\": \"q%d\", \"context\": \"%s\", \"question\": \"What?\", \"answers\": [", row,
                  text);
    if (thing > 0)
        buffer_printf(&files[SQUAD], "{\"text\": \"%s\", \"answer_start\": %d}", things[thing], start);
    buffer_printf(&files[SQUAD], "]}\n");
    buffer_printf(&files[RECORD],
                  "{\"passage\": \"%s\", \"entities\": [\"%s\", \"%s\", \"%s\"], \"query\": \"It is the "
                  "@placeholder.\", \"answers\": [\"%s\"]}\n",
                  text, size, things[thing], size, things[thing]);
    buffer_printf(&files[TAGS], "%sthe O\n%s B-%s\n%s I-%s\nis O\n%s\n", row % 3 ? "" : "At O\nnight, O\n", size, size,
                  things[thing], size, row % 2 ? "water B-place\n" : "");
}

static void write_files(const char *part, int rows)
{
    static const char *const names[FILES] = {"single", "multi", "value", "squad", "record", "tags"};
    struct buffer files[FILES] = {{0}};
    buffer_printf(&files[SINGLE], "id,text,label\n");
    for (int row = 0; row < rows; row++)
        add_row(files, row, random_at(random_named(0, part), (uint64_t)row));
    for (int i = 0; i < FILES; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s-%s", names[i], part);
        scratch_file(name, files[i].data);
        buffer_free(&files[i]);
    }
}

void make_tasks(void)
{
    make_inputs();
    assert_status(0, "bertmill pretrain small.ini --device cpu --steps 2,1 --warmup 0 --out base");
    write_files("train", TRAIN_ROWS);
    write_files("dev", DEV_ROWS);
}
