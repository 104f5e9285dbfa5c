/* Which columns or keys of a file hold the words, the tags and the ids. */
#pragma once

#include <stdint.h>

/* The conventional names. Of those that a file has, the first in the list is taken. */
#define WORD_NAMES "tokens,words,token,word,form"
#define TAG_NAMES "ner_tags,tags,labels,ner_labels,ner,ner_tag,tag,label,upos,pos_tags,pos"
#define PREDICTED_NAMES "prediction,predictions,predicted,predicted_tags,pred,preds,pred_tags"

struct tag_fields {
    const char *words, *tags, *id; /* as the options give them, or NULL */

    /* What finetune was given. These apply if the options give nothing, and only to a file of the same layout. */
    const char *stored_words, *stored_tags;
    int64_t stored_columns; /* of the training file if that was a CoNLL file, and otherwise 0 */
};
