libbertmill_a_SOURCES += \
    %D%/forecast.c %D%/forecast.h \
    %D%/machine.c %D%/machine.h
