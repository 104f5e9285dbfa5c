#include "task/tasks.h"

#include <string.h>

const struct task *const tasks[] = {&squad_task, &record_task, &classify_task, &tag_task, &embed_task, NULL};

const struct task *task_find(const char *name)
{
    const struct task *const *task = tasks;
    while (*task && strcmp((*task)->name, name) != 0)
        task++;
    return *task;
}
