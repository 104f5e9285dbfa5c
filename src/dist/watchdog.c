#include "dist/watchdog.h"

#include "base/clock.h"
#include "base/log.h"
#include "dist/heartbeat.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { TICK_US = 50000, LAST_WORDS_S = 2 };

struct watched_thread {
    const char *_Atomic phase;
    _Atomic int64_t step, progress;
    atomic_int waiting;

    /* The watchdog's own. */
    int64_t seen_progress;
    double idle_s;
};

static _Thread_local enum track own_track = TRACK_MAIN;

static struct {
    _Atomic double timeout_s;
    struct watched_thread workers[TRACK_COUNT];
    atomic_uint flags;
    _Atomic double flagged_at_s;

    bool started;
    pthread_mutex_t lock; /* over what follows */
    struct heartbeat *heartbeat;
    void (*last_words)(void *context, const char *message);
    void *context;
} dog = {.workers = {[TRACK_MAIN].phase = "starting", [TRACK_BACKGROUND].phase = ""},
         .lock = PTHREAD_MUTEX_INITIALIZER};

/* The main thread may be waiting for the background, but the background never waits for long on a step. */
void watchdog_progress(void)
{
    dog.workers[own_track].progress++;
    dog.workers[TRACK_MAIN].progress++;
}

void watchdog_enter(const char *phase, int64_t step)
{
    watchdog_progress();
    dog.workers[own_track].step = step;
    dog.workers[own_track].phase = phase;
}

void watchdog_begin_background(const char *phase, int64_t step)
{
    own_track = TRACK_BACKGROUND;
    watchdog_enter(phase, step);
}

void watchdog_end_background(void)
{
    watchdog_enter("", 0);
    own_track = TRACK_MAIN;
}

void watchdog_waiting(int change)
{
    dog.workers[own_track].waiting += change;
}

void watchdog_raise(unsigned flags)
{
    if (flags && !dog.flags)
        dog.flagged_at_s = clock_now_s();
    dog.flags |= flags;
}

unsigned watchdog_flags(void)
{
    return dog.flags;
}

double watchdog_flags_age_s(void)
{
    return dog.flags ? clock_now_s() - dog.flagged_at_s : 0;
}

void watchdog_on_hang(void (*last_words)(void *context, const char *message), void *context)
{
    pthread_mutex_lock(&dog.lock);
    dog.last_words = last_words;
    dog.context = context;
    pthread_mutex_unlock(&dog.lock);
}

static void *exit_soon(void *unused)
{
    (void)unused;
    sleep(LAST_WORDS_S);
    _exit(STATUS_FAILED);
}

/* Not MPI_Abort, which can itself hang. The launcher ends the other ranks once this one has gone. */
__attribute__((noreturn)) static void end_job(const struct finding *f)
{
    /* It may be the disk that hangs, with the log on it. */
    pthread_t backstop;
    pthread_create(&backstop, NULL, exit_soon, NULL);

    char step[48] = "", message[1024];
    if (f->work.step > 0)
        snprintf(step, sizeof step, ", at step %" PRId64, f->work.step);
    snprintf(message, sizeof message, "hang while %s%s: %s", f->work.phase, step, f->text);
    log_last_words("%s. If it was only slow, raise --hang-timeout", message);
    if (dog.last_words)
        dog.last_words(dog.context, message);
    _exit(STATUS_FAILED);
}

static struct activity observe(struct watched_thread *w, double elapsed_s)
{
    /* The phase is read before the progress that came with it, so that new work never has the idle time of old. */
    struct activity a = {.step = w->step, .is_waiting = w->waiting > 0};
    snprintf(a.phase, sizeof a.phase, "%s", w->phase);
    int64_t progress = w->progress;
    a.idle_s = w->idle_s = progress == w->seen_progress ? w->idle_s + elapsed_s : 0;
    w->seen_progress = progress;
    return a;
}

static struct finding find_hang_alone(const struct report *own, double timeout_s)
{
    struct finding f = {0};
    for (const struct activity *a = own->tracks; a < own->tracks + TRACK_COUNT && !*f.text; a++) {
        f.work = *a;
        if (*a->phase && a->idle_s > timeout_s)
            snprintf(f.text, sizeof f.text, "no progress on %s for %s", world_alone().host,
                     format_duration(a->idle_s).text);
    }
    return f;
}

static void check(double elapsed_s)
{
    struct report own = {.flags = dog.flags};
    for (enum track track = 0; track < TRACK_COUNT; track++)
        own.tracks[track] = observe(&dog.workers[track], elapsed_s);
    if (dog.heartbeat)
        watchdog_raise(heartbeat_exchange(dog.heartbeat, own, elapsed_s));

    double timeout_s = dog.timeout_s > 0 ? dog.timeout_s : INFINITY;
    struct finding f =
        dog.heartbeat ? heartbeat_find_hang(dog.heartbeat, &own, timeout_s) : find_hang_alone(&own, timeout_s);
    if (*f.text)
        end_job(&f);
}

static void *watch(void *unused)
{
    (void)unused;
    for (double last_s = clock_now_s();;) {
        usleep(TICK_US);
        /* Time in which this thread did not run, as in a suspended job, is no one's fault. */
        double now_s = clock_now_s(), elapsed_s = fmin(now_s - last_s, 0.5);
        last_s = now_s;

        pthread_mutex_lock(&dog.lock);
        check(elapsed_s);
        pthread_mutex_unlock(&dog.lock);
    }
    return NULL;
}

void watchdog_start(double timeout_s)
{
    static const struct world_observer observer = {watchdog_waiting, watchdog_disconnect};
    world_set_observer(&observer);
    dog.timeout_s = timeout_s;
    pthread_t thread;
    if (!dog.started)
        require(pthread_create(&thread, NULL, watch, NULL) == 0 && pthread_detach(thread) == 0);
    dog.started = true;
}

void watchdog_connect(const struct world *w)
{
    struct heartbeat *heartbeat = w->size > 1 && w->allows_threads ? heartbeat_open(w) : NULL;
    pthread_mutex_lock(&dog.lock);
    dog.heartbeat = heartbeat;
    pthread_mutex_unlock(&dog.lock);
}

void watchdog_disconnect(void)
{
    watchdog_enter("exiting", 0);
    pthread_mutex_lock(&dog.lock);
    struct heartbeat *heartbeat = dog.heartbeat;
    dog.heartbeat = NULL;
    pthread_mutex_unlock(&dog.lock);
    heartbeat_close(heartbeat);
}
