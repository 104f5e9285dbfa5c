/* The one table of op cases, which serves every backend and every property. */
#pragma once

#include "opcheck/case.h"

/* The cases of one kind stand together. */
extern const struct op_case op_cases[];
extern const int op_case_count;
