libbertmill_a_SOURCES += \
    %D%/clock.c %D%/clock.h \
    %D%/error.c %D%/error.h \
    %D%/file.c %D%/file.h \
    %D%/half.h \
    %D%/integer.h \
    %D%/log.c %D%/log.h \
    %D%/memory.c %D%/memory.h \
    %D%/meter.c %D%/meter.h \
    %D%/printf_like.h \
    %D%/random.c %D%/random.h \
    %D%/checksum_line.c %D%/checksum_line.h \
    %D%/staged_folder.c %D%/staged_folder.h \
    %D%/unit_vector.h \
    %D%/terminal.c %D%/terminal.h
