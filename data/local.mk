sampledir = $(pkgdatadir)/sample
dist_sample_DATA = %D%/sample/README.md %D%/sample/corpus.txt %D%/sample/vocab.txt
dist_sample_SCRIPTS = %D%/sample/demo

modelsdir = $(pkgdatadir)/models
dist_models_DATA = \
    %D%/models/albert-base.json \
    %D%/models/albert-large.json \
    %D%/models/bert-base.json \
    %D%/models/bert-large.json \
    %D%/models/bert-medium.json \
    %D%/models/bert-mini.json \
    %D%/models/bert-small.json \
    %D%/models/bert-tiny.json \
    %D%/models/distilbert-base.json \
    %D%/models/electra-base.json \
    %D%/models/electra-large.json \
    %D%/models/electra-small.json \
    %D%/models/funnel-b4-4-4.json \
    %D%/models/funnel-b6-6-6.json \
    %D%/models/funnel-b6-6-6h1024.json \
    %D%/models/longformer-base.json \
    %D%/models/longformer-large.json \
    %D%/models/modernbert-base.json \
    %D%/models/modernbert-large.json \
    %D%/models/modernbert-mini.json \
    %D%/models/modernbert-tiny.json \
    %D%/models/roberta-base.json \
    %D%/models/roberta-large.json \
    %D%/models/xlm-roberta-base.json \
    %D%/models/xlm-roberta-large.json

recipesdir = $(pkgdatadir)/recipes
dist_recipes_DATA = \
    %D%/recipes/bert-base.ini \
    %D%/recipes/bert-large.ini \
    %D%/recipes/bert-large-long.ini \
    %D%/recipes/demo.ini \
    %D%/recipes/electra-base.ini \
    %D%/recipes/electra-small.ini \
    %D%/recipes/extended.ini \
    %D%/recipes/funnel-b4-4-4.ini \
    %D%/recipes/funnel-b6-6-6.ini \
    %D%/recipes/modernbert-base-short.ini \
    %D%/recipes/modernbert-large.ini \
    %D%/recipes/modernbert-base.ini \
    %D%/recipes/modernbert-overnight.ini \
    %D%/recipes/speedrun-medium.ini \
    %D%/recipes/speedrun-small.ini

# A program that is not installed finds these beside itself, also when it is built outside the source tree.
DATA_LINKS = %D%/models %D%/recipes
all-local:
	@$(MKDIR_P) data; for folder in $(DATA_LINKS); do \
	    test -e $$folder || $(LN_S) '$(abs_srcdir)'/$$folder $$folder; done
distclean-local:
	for folder in $(DATA_LINKS); do test ! -h $$folder || rm $$folder; done
