/* Small runs of a ModernBERT, for the tests of stages and schedules. */
#pragma once

#include "program/runs.h"

#define ON_ANY_DATA "bertmill pretrain --device cpu --threads 1 --eval-samples 4 --model modern.json "
#define SMALL ON_ANY_DATA "--data corpus.h5 --eval-samples 8 --seq-len 32 --batch 6 "

/* Like make_inputs(), and adds modern.json, which is a ModernBERT with one global and one local layer. */
void make_modern_inputs(void);

/* Like make_modern_inputs(), and adds short.h5, whose documents have one sentence each. */
void make_two_corpora(void);

/* `wanted` has the field's value at each training step, separated by spaces. */
void assert_course(const char *run, const char *field, const char *wanted);

/* Exports the checkpoint to the folder `model`, whose config.json must have the keys and values of `wanted`. */
void assert_exported(const char *checkpoint, const char *wanted);
