#include "data/damage.h"

#include "base/memory.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#define MESSAGE "%s is damaged, or has changed while in use (%s): restore it, or remove it and prepare it again"

struct watched {
    uintptr_t start, end;
    const char *path;
    struct watched *next;
};

static struct watched *watched;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `watched`. No mapping is read while it is held */
static struct sigaction earlier_action;

struct catcher {
    sigjmp_buf jump;
    const void *in_corpus;
    struct error *err;
};

static _Thread_local struct catcher *catcher;

/* Returns the path of the corpus that is mapped at the address, or NULL if there is none. */
static const char *path_at(const void *address)
{
    pthread_mutex_lock(&lock);
    const struct watched *w = watched;
    while (w && ((uintptr_t)address < w->start || (uintptr_t)address >= w->end))
        w = w->next;
    const char *path = w ? w->path : NULL;
    pthread_mutex_unlock(&lock);
    return path;
}

__attribute__((noreturn)) static void report(const char *path, enum status status, const char *flaw)
{
    if (!catcher)
        fatal(MESSAGE, path ? path : "the corpus", flaw);
    error_format(catcher->err, status, MESSAGE, path ? path : "the corpus", flaw);
    siglongjmp(catcher->jump, 1);
}

void damage_found(enum status status, const char *flaw)
{
    report(catcher ? path_at(catcher->in_corpus) : NULL, status, flaw);
}

void damage_blame(const void *in_corpus)
{
    if (catcher)
        catcher->in_corpus = in_corpus;
}

bool damage_catch(const void *in_corpus, void (*work)(void *context), void *context, struct error *err)
{
    struct catcher own = {.in_corpus = in_corpus, .err = err};
    if (sigsetjmp(own.jump, true) != 0) {
        catcher = NULL;
        return false;
    }
    catcher = &own;
    work(context);
    catcher = NULL;
    return true;
}

/*
 * The fault comes from this thread's own read of a mapping, so no library function was interrupted, and it is safe to
 * lock and to jump.
 */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    const char *path = path_at(info->si_addr);
    if (path)
        report(path, STATUS_FAILED, "it was cut short, or a part of it cannot be read");
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

void damage_watch(const void *mapping, int64_t bytes, const char *path)
{
    struct watched *w = memory_alloc(1, sizeof *w);
    pthread_mutex_lock(&lock);
    if (!watched)
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, &earlier_action);
    *w = (struct watched){(uintptr_t)mapping, (uintptr_t)mapping + (uintptr_t)bytes, path, watched};
    watched = w;
    pthread_mutex_unlock(&lock);
}

void damage_unwatch(const void *mapping)
{
    pthread_mutex_lock(&lock);
    struct watched **link = &watched;
    while (*link && (*link)->start != (uintptr_t)mapping)
        link = &(*link)->next;
    struct watched *w = *link;
    if (w)
        *link = w->next;
    if (w && !watched)
        sigaction(SIGBUS, &earlier_action, NULL);
    pthread_mutex_unlock(&lock);
    free(w);
}
