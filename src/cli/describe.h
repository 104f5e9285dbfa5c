/* The program's answer to the Slurm supervisor: see slurm/program.h. */
#pragma once

#include "base/error.h"

/* The words are a command and its arguments. Only those of pretrain and finetune are read, and may be refused. */
bool describe_for_slurm(int count, char *const *words, struct error *err);
