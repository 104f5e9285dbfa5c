# These tests need PyTorch, so `make check` only builds their helpers. Then run pytest from the top of the source tree.
check_PROGRAMS += %D%/probe
%C%_probe_SOURCES = %D%/probe.c %D%/probe.h %D%/probe_scores.c %D%/probe_step.c
%C%_probe_LDADD = $(CORE_LIBS)
check_PROGRAMS += %D%/parquet-rows
%C%_parquet_rows_SOURCES = %D%/parquet_rows.c
%C%_parquet_rows_LDADD = $(CORE_LIBS)

EXTRA_DIST += \
    pyproject.toml \
    %D%/agreement.py \
    %D%/conftest.py \
    %D%/glue_files.py \
    %D%/hub.py \
    %D%/manual_inputs.py \
    %D%/test_data.py \
    %D%/test_electra.py \
    %D%/test_embedding.py \
    %D%/test_export.py \
    %D%/test_funnel.py \
    %D%/test_glue.py \
    %D%/test_gradients.py \
    %D%/test_import.py \
    %D%/test_initialization.py \
    %D%/test_kernel_counts.py \
    %D%/test_long.py \
    %D%/test_manual.py \
    %D%/test_merge.py \
    %D%/test_optimizers.py \
    %D%/test_packing.py \
    %D%/test_parquet.py \
    %D%/test_pipelines.py \
    %D%/test_settings.py \
    %D%/test_speedrun.py \
    %D%/test_tagging.py \
    %D%/test_tasks.py \
    %D%/test_tensorboard.py \
    %D%/test_tokenizer.py \
    %D%/test_training.py \
    %D%/test_vocabularies.py \
    %D%/tokenizing.py
