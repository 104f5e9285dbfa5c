/* What may change when a run resumes or forks. Nothing here is collective. */
#pragma once

#include "config/options.h"

/* Refuses a name in --allow-change that is no option, or that cannot change. */
bool changes_check_allowed(const struct options *o, struct error *err);

bool change_is_allowed(const struct options *o, enum option_id id);

/*
 * Fills what `given` leaves out from `stored`. An option that decides the result must be the same in both, unless
 * --allow-change names it, and then the change is logged.
 */
bool changes_apply(struct options *given, const struct options *stored, int stages, struct error *err);

/* The error for a change of this option. */
bool change_refuse(const struct options *given, const struct options *stored, enum option_id id, struct error *err);
