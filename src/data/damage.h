/*
 * What happens when a corpus turns out to be damaged while it is read. The samplers read it through a mapping, deep
 * within calls that cannot fail. So damage leaves them by a long jump, to the thread's call of damage_catch(). A thread
 * that is in no such call ends the job.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/*
 * Runs work(context), which must hold no lock and own no memory where it reads the corpus. False if it met damage.
 * `in_corpus` is any address within the corpus's mapping, and serves to name it.
 */
bool damage_catch(const void *in_corpus, void (*work)(void *context), void *context, struct error *err);

/* `flaw` completes "The corpus is damaged, or has changed while in use (...)". */
__attribute__((noreturn)) void damage_found(enum status status, const char *flaw);

/* For offsets and ids that only a damaged corpus could hold. */
#define require_sound(condition) ((condition) ? (void)0 : damage_found(STATUS_BAD_INPUT, #condition " does not hold"))

/* Between these, SIGBUS within the mapping counts as damage to the corpus at `path`, which must last as long. */
void damage_watch(const void *mapping, int64_t bytes, const char *path);
void damage_unwatch(const void *mapping);
