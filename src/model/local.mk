libbertmill_a_SOURCES += \
    %D%/config.c %D%/config.h \
    %D%/config_json.c %D%/config_json.h \
    %D%/encoder.c %D%/encoder.h \
    %D%/encoder_layer.c %D%/encoder_layer.h \
    %D%/extension.c %D%/extension.h \
    %D%/family.c %D%/family.h \
    %D%/generator_config.c %D%/generator_config.h \
    %D%/head_config.c %D%/head_config.h \
    %D%/heads.c %D%/heads.h \
    %D%/import.c %D%/import.h \
    %D%/initialization.c %D%/initialization.h \
    %D%/inputs.h \
    %D%/layers.c %D%/layers.h \
    %D%/part.h \
    %D%/stacking.c %D%/stacking.h
