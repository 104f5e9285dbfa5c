/*
 * Handles damage that is found in a corpus while it is read. The samplers read it through a mapping, deep within calls
 * that cannot return an error. Damage therefore causes a long jump to the thread's call of damage_catch(). If the
 * thread is not within such a call, the job is aborted.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/*
 * Runs work(context), and returns false if it found damage. `work` must hold no lock and own no memory while it reads
 * the corpus. `in_corpus` is any address within the corpus's mapping, and identifies the corpus for the message.
 */
bool damage_catch(const void *in_corpus, void (*work)(void *context), void *context, struct error *err);

/* Tells the thread's damage_catch(), if there is one, that `work` now reads the corpus that holds this address. */
void damage_blame(const void *in_corpus);

/* Reports damage. `flaw` completes the message "The corpus is damaged, or has changed while in use (...)". */
__attribute__((noreturn)) void damage_found(enum status status, const char *flaw);

/* Checks a condition on offsets or ids that only a damaged corpus could break, and reports damage if it is false. */
#define require_intact(condition) ((condition) ? (void)0 : damage_found(STATUS_BAD_INPUT, #condition " does not hold"))

/*
 * Between these two calls, a SIGBUS within the mapping counts as damage to the corpus at `path`. The string must stay
 * valid for that long.
 */
void damage_watch(const void *mapping, int64_t bytes, const char *path);
void damage_unwatch(const void *mapping);
