#include "model/family.h"

#include <stddef.h>

#define BERT_LAYER(attention_norm, ffn_norm) \
    { \
        "attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense", \
            attention_norm, "intermediate.dense", "output.dense", ffn_norm, NULL \
    }

#define COMMON_NAMES .embeddings = {"word_embeddings", "LayerNorm"}, .last_norm = "LayerNorm", .span_head = "qa_outputs"

#define ROBERTA_FEATURES(dropout_key) \
    COMMON_NAMES, .shifts_positions = true, .erf_in_mlm_head = true, .layers = "encoder.layer", \
                  .pooler = "pooler.dense", .nsp_head = "cls.seq_relationship", \
                  .mlm_head = {"lm_head.dense", "lm_head.layer_norm", "lm_head", "lm_head.decoder"}, \
                  .class_head = { \
                      "classifier.dense", "classifier.out_proj", ACTIVATION_TANH, true, {dropout_key, FOLLOWS_HIDDEN}}

#define ROBERTA_DEFAULTS "{\"vocab_size\": 50265, \"pad_token_id\": 1}"

/* clang-format off */
const struct family families[FAMILY_COUNT] = {
    [FAMILY_BERT] = {
        COMMON_NAMES,
        .model_type = "bert",
        .objective = OBJECTIVE_MLM_NSP,
        .pre_norm_twin = FAMILY_PRE_NORM,
        .windowed_twin = FAMILY_LONGFORMER,
        .base = "bert",
        .layers = "encoder.layer",
        .pooler = "pooler.dense",
        .nsp_head = "cls.seq_relationship",
        .layer = BERT_LAYER("attention.output.LayerNorm", "output.LayerNorm"),
        .mlm_head = {"cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm", "cls.predictions",
                      "cls.predictions.decoder"},
        .class_head = {NULL, "classifier", ACTIVATION_TANH, false, {"classifier_dropout", FOLLOWS_HIDDEN}},
        .architectures = {"BertModel", "BertForMaskedLM", "BertForNextSentencePrediction",
                          .both = "BertForPreTraining"},
    },
    [FAMILY_DISTILBERT] = {
        COMMON_NAMES,
        .model_type = "distilbert",
        .defaults = "{\"type_vocab_size\": 0}",
        .renamed_keys = "{\"num_hidden_layers\": \"n_layers\", \"hidden_size\": \"dim\","
                        " \"hidden_act\": \"activation\","
                        " \"num_attention_heads\": \"n_heads\", \"intermediate_size\": \"hidden_dim\","
                        " \"hidden_dropout_prob\": \"dropout\","
                        " \"attention_probs_dropout_prob\": \"attention_dropout\","
                        " \"type_vocab_size\": null, \"layer_norm_eps\": null}",
        .objective = OBJECTIVE_MLM,
        .no_dropout_after_attention = true,
        .tags_use_hidden_dropout = true,
        .base = "distilbert",
        .layers = "transformer.layer",
        .layer = {"attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm",
                  "ffn.lin1", "ffn.lin2", .ffn_norm = "output_layer_norm"},
        .mlm_head = {"vocab_transform", "vocab_layer_norm", "vocab_projector", "vocab_projector"},
        .class_head = {"pre_classifier", "classifier", ACTIVATION_RELU, false, {"seq_classif_dropout", 0.2}},
        .span_dropout = {"qa_dropout", 0.1},
        .architectures = {.base = "DistilBertModel", .mlm = "DistilBertForMaskedLM"},
    },
    [FAMILY_ROBERTA] = {
        ROBERTA_FEATURES("classifier_dropout"),
        .defaults = ROBERTA_DEFAULTS,
        .pre_norm_twin = FAMILY_PRE_NORM,
        .model_type = "roberta",
        .objective = OBJECTIVE_MLM,
        .windowed_twin = FAMILY_LONGFORMER,
        .base = "roberta",
        .layer = BERT_LAYER("attention.output.LayerNorm", "output.LayerNorm"),
        .architectures = {.base = "RobertaModel", .mlm = "RobertaForMaskedLM"},
    },
    /* A pre-norm BERT is exported as this too: BertModel would load its weights, but compute post-norm. */
    [FAMILY_PRE_NORM] = {
        ROBERTA_FEATURES("classifier_dropout"),
        .defaults = ROBERTA_DEFAULTS,
        .pre_norm_twin = FAMILY_PRE_NORM,
        .model_type = "roberta-prelayernorm",
        .objective = OBJECTIVE_MLM_NSP,
        .pre_norm = true,
        .base = "roberta_prelayernorm",
        .layer = BERT_LAYER("attention.LayerNorm", "intermediate.LayerNorm"),
        .architectures = {.base = "RobertaPreLayerNormModel", .mlm = "RobertaPreLayerNormForMaskedLM"},
    },
    [FAMILY_ALBERT] = {
        COMMON_NAMES,
        .model_type = "albert",
        .defaults = "{\"vocab_size\": 30000, \"embedding_size\": 128, \"hidden_act\": \"gelu_new\","
                    " \"hidden_dropout_prob\": 0, \"attention_probs_dropout_prob\": 0}",
        .objective = OBJECTIVE_MLM_SOP,
        .shares_layers = true,
        .has_embedding_size = true,
        .always_projects = true,
        .no_dropout_after_ffn = true,
        .base = "albert",
        .layers = "encoder.albert_layer_groups.0.albert_layers",
        .pooler = "pooler",
        .projection = "encoder.embedding_hidden_mapping_in",
        .nsp_head = "sop_classifier.classifier",
        .layer = {"attention.query", "attention.key", "attention.value", "attention.dense", "attention.LayerNorm",
                  "ffn", "ffn_output", .ffn_norm = "full_layer_layer_norm"},
        .mlm_head = {"predictions.dense", "predictions.LayerNorm", "predictions", "predictions.decoder"},
        .class_head = {NULL, "classifier", ACTIVATION_TANH, false, {"classifier_dropout_prob", 0.1}},
        .architectures = {.base = "AlbertModel", .mlm = "AlbertForMaskedLM", .both = "AlbertForPreTraining"},
    },
    [FAMILY_LONGFORMER] = {
        ROBERTA_FEATURES(NULL),
        .model_type = "longformer",
        .defaults = "{\"pad_token_id\": 1}",
        .objective = OBJECTIVE_MLM,
        .windows = WINDOWS_PER_LAYER,
        .global_suffix = "_global",
        .base = "longformer",
        .layer = BERT_LAYER("attention.output.LayerNorm", "output.LayerNorm"),
        .architectures = {.base = "LongformerModel", .mlm = "LongformerForMaskedLM"},
    },
    [FAMILY_MODERNBERT] = {
        .model_type = "modernbert",
        .defaults = "{\"vocab_size\": 50368, \"max_position_embeddings\": 8192, \"type_vocab_size\": 0,"
                    " \"layer_norm_eps\": 1e-5, \"hidden_dropout_prob\": 0, \"attention_probs_dropout_prob\": 0}",
        .renamed_keys = "{\"hidden_act\": \"hidden_activation\", \"layer_norm_eps\": \"norm_eps\","
                        " \"hidden_dropout_prob\": \"embedding_dropout\","
                        " \"attention_probs_dropout_prob\": \"attention_dropout\", \"type_vocab_size\": null}",
        .fixed_keys = "{\"decoder_bias\": true, \"classifier_activation\": \"gelu\", \"rope_scaling\": null,"
                      " \"sliding_window\": null, \"head_dim\": null}",
        .objective = OBJECTIVE_MLM,
        .mask_rate = 0.3,
        .pre_norm_twin = FAMILY_MODERNBERT,
        .pre_norm = true,
        .erf_in_mlm_head = true,
        .no_dropout_after_ffn = true,
        .no_position_embeddings = true,
        .ignores_position_type = true,
        .rotary = true,
        .windows = WINDOWS_BY_LAYER_TYPE,
        .gated_ffn = true,
        .drops_in_ffn = true,
        .no_first_norm = true,
        .one_attention_rate = true,
        .may_lack_biases = true,
        .depth_scaled_init = true,
        .shares_transform = true,
        .may_pool_mean = true,
        .base = "model",
        .layers = "layers",
        .last_norm = "final_norm",
        .embeddings = {"tok_embeddings", "norm"},
        .span_head = "classifier",
        .layer = {"attn.Wqkv", NULL, NULL, "attn.Wo", "attn_norm", "mlp.Wi", "mlp.Wo", .ffn_norm = "mlp_norm"},
        .mlm_head = {"head.dense", "head.norm", "decoder", "decoder"},
        .class_head = {.output = "classifier", .dropout = {"classifier_dropout", 0}},
        .span_dropout = {"classifier_dropout", 0},
        .architectures = {.base = "ModernBertModel", .mlm = "ModernBertForMaskedLM"},
    },
    [FAMILY_ELECTRA] = {
        COMMON_NAMES,
        .model_type = "electra",
        .defaults = "{\"embedding_size\": 128}",
        .objective = OBJECTIVE_ELECTRA,
        .has_embedding_size = true,
        .has_discriminator_head = true,
        .erf_in_mlm_head = true,
        .base = "electra",
        .layers = "encoder.layer",
        .projection = "embeddings_project",
        .layer = BERT_LAYER("attention.output.LayerNorm", "output.LayerNorm"),
        .mlm_head = {"generator_predictions.dense", "generator_predictions.LayerNorm", "generator_lm_head",
                      "generator_lm_head"},
        .class_head = {"classifier.dense", "classifier.out_proj", ACTIVATION_GELU, true,
                       {"classifier_dropout", FOLLOWS_HIDDEN}},
        .architectures = {.base = "ElectraModel", .mlm = "ElectraForMaskedLM",
                          .discriminator = "ElectraForPreTraining"},
    },
    [FAMILY_FUNNEL] = {
        .model_type = "funnel",
        .defaults = "{\"num_hidden_layers\": 1, \"hidden_act\": \"gelu_new\", \"layer_norm_eps\": 1e-9}",
        .renamed_keys = "{\"num_hidden_layers\": null, \"hidden_size\": \"d_model\","
                        " \"num_attention_heads\": \"n_head\","
                        " \"intermediate_size\": \"d_inner\", \"hidden_dropout_prob\": \"hidden_dropout\","
                        " \"attention_probs_dropout_prob\": \"attention_dropout\", \"type_vocab_size\": null,"
                        " \"mlp_dropout\": \"activation_dropout\", \"initializer_range\": \"initializer_std\","
                        " \"pad_token_id\": null}",
        .fixed_keys = "{\"pooling_type\": \"mean\", \"attention_type\": \"relative_shift\", \"separate_cls\": true,"
                      " \"truncate_seq\": true, \"pool_q_only\": true}",
        .objective = OBJECTIVE_MLM,
        .drops_in_ffn = true,
        .no_position_embeddings = true,
        .no_type_embeddings = true,
        .pooled_blocks = true,
        .relative_attention = true,
        .has_discriminator_head = true,
        .base = "funnel",
        .layers = "encoder.blocks",
        .decoder_layers = "decoder.layers",
        .embeddings = {"word_embeddings", "layer_norm"},
        .span_head = "qa_outputs",
        .layer = {"attention.q_head", "attention.k_head", "attention.v_head", "attention.post_proj",
                  "attention.layer_norm", "ffn.linear_1", "ffn.linear_2", "ffn.layer_norm", "attention"},
        .mlm_head = {.bias = "lm_head", .decoder = "lm_head"},
        .class_head = {"classifier.linear_hidden", "classifier.linear_out", ACTIVATION_TANH, false,
                       {NULL, FOLLOWS_HIDDEN}},
        .architectures = {.base = "FunnelModel", .mlm = "FunnelForMaskedLM", .discriminator = "FunnelForPreTraining",
                          .without_decoder = "FunnelBaseModel"},
    },
    /* XLM-R is a RoBERTa under another name, with the same names for its tensors. */
    [FAMILY_XLM_ROBERTA] = {
        ROBERTA_FEATURES("classifier_dropout"),
        .model_type = "xlm-roberta",
        .defaults = "{\"pad_token_id\": 1}",
        .objective = OBJECTIVE_MLM,
        .pre_norm_twin = FAMILY_PRE_NORM,
        .windowed_twin = FAMILY_LONGFORMER,
        .base = "roberta",
        .layer = BERT_LAYER("attention.output.LayerNorm", "output.LayerNorm"),
        .architectures = {.base = "XLMRobertaModel", .mlm = "XLMRobertaForMaskedLM"},
    },
};
/* clang-format on */
