/* Unicode's normalization forms NFC, NFD, NFKC and NFKD, with the alignment that Hugging Face's tokenizers gives. */
#pragma once

#include "tokenizer/aligned_text.h"

struct unicode_form {
    bool compatibility, composes;
};

void unicode_form_apply(struct unicode_form form, struct rewriter *r);
