/*
 * Embeds every text of a file into a .npy file. Rank 0 reads the texts and deals them out in rounds. Each rank
 * tokenizes and embeds its share of a round, and writes those rows itself, so the vectors never cross the network.
 */
#pragma once

#include "task/task.h"
#include "train/inference.h"

struct vector_file_request {
    const struct task_request *input; /* the file of texts, the tokenizer, the length and the head */
    const char *out, *prefix;
    bool may_replace;        /* a file that is at `out` */
    int64_t normalized_size; /* how many leading dimensions are scaled to a length of 1; 0 for no normalization */
    int64_t size;            /* how many are written */
};

/* Collective. The file appears whole or not at all. `model` gives the world, the device and the pretrained model. */
bool vector_file_write(const struct vector_file_request *r, struct inference_request model, struct error *err);
