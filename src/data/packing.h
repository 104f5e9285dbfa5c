/*
 * Samples that run on through the documents, with a [SEP] between them. Think of the corpus as one line of cells, each
 * holding a token or such a [SEP]: token t of document d is in cell t + d. docs/samples.md defines the samples.
 */
#pragma once

#include "data/sample.h"

/* Sets the sample's segments. Its key is set. */
void packing_cut(const struct order *order, enum pairing pairs, struct piece piece, struct sample *sample);
