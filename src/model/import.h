/*
 * Matches a model's tensors with those of a Hugging Face folder, which must have all of them, in the right shapes, and
 * no others.
 */
#pragma once

#include "io/tensor_files.h"
#include "model/heads.h"

/* The stored copies of one tensor. A tied tensor may have two, and the one under the decoder's name is then second. */
struct copies {
    const struct stored_tensor *items[2];
    int count;
};

/* Which parts of a model a folder holds. */
struct contents {
    bool has[PART_COUNT];
    bool has_other_head; /* a kind of head that bertmill lacks, such as token classification */
};

struct import {
    struct tensor_files files;
    const struct family *family;
    const struct params *params;
    struct copies *copies; /* by tensor */
    struct contents contents;
};

/*
 * `params` come from model_list_tensors. The folder may lack a part that only pretraining uses, but not some of a
 * part's tensors. Call import_close even after a failure.
 */
bool import_open(struct import *im, const char *folder, const struct model_config *model, const struct params *params,
                 struct error *err);
void import_close(struct import *im);

/* Reads `count` elements from `first` on, of a tensor whose part the folder has. Fails if any is not finite. */
bool import_read(const struct import *im, const struct tensor *t, int64_t first, int64_t count, float *values,
                 struct error *err);
