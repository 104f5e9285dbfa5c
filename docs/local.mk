dist_doc_DATA = README.md CHANGELOG.md
manualdir = $(docdir)/docs
dist_manual_DATA = \
    %D%/architecture.md \
    %D%/building.md \
    %D%/data.md \
    %D%/doctor.md \
    %D%/electra-and-funnel.md \
    %D%/embeddings.md \
    %D%/extending.md \
    %D%/finetuning.md \
    %D%/formats.md \
    %D%/glue.md \
    %D%/gpu.md \
    %D%/long-context.md \
    %D%/merging.md \
    %D%/mixtures.md \
    %D%/models.md \
    %D%/new-language.md \
    %D%/nvidia.md \
    %D%/optimizers.md \
    %D%/options.md \
    %D%/performance.md \
    %D%/plan.md \
    %D%/pretraining.md \
    %D%/recovery.md \
    %D%/samples.md \
    %D%/schedules.md \
    %D%/slurm.md \
    %D%/speedrun.md \
    %D%/tagging.md \
    %D%/tokenizers.md \
    %D%/troubleshooting.md \
    %D%/tutorial.md \
    %D%/vocabularies.md \
    %D%/watching.md
