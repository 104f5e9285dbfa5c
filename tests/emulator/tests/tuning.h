#pragma once

#include "support/support.h"

void add_tuning_tests(Suite *suite);
