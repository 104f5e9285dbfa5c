/* Reads the rows of a Parquet file as documents, which are those that the same records give in JSON Lines. */
#pragma once

#include "text/documents.h"

/*
 * Reads the worker's share of the rows. The span's place in the file is taken as a place in the bytes of the text
 * column, so that workers get equal amounts of text even within one row group. `r` needs no input.
 */
bool parquet_documents_read(struct document_reader *r, struct span span, struct error *err);
