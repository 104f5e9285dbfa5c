/* A corpus of any size that takes little disk: its tokens are 0, but for those of its last documents. */
#pragma once

#include "data/corpus.h"

enum { SPARSE_DOCUMENT_TOKENS = 1 << 16, SPARSE_WRITTEN_DOCUMENTS = 64 };

/* What a token of those documents is. It differs from that of the token 2^32 before. */
static inline int32_t sparse_id(int64_t token)
{
    return (int32_t)(5 + token % 97);
}

/* For data/sample/vocab.txt. The second has only the fingerprint, as a corpus of release 0.1.0 does. */
void sparse_corpus_write(const char *path, int64_t documents);
void sparse_corpus_write_without_checksums(const char *path, int64_t documents);
