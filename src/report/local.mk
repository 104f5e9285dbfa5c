libbertmill_a_SOURCES += \
    %D%/chart.c %D%/chart.h \
    %D%/controls.c %D%/controls.h \
    %D%/history.c %D%/history.h \
    %D%/html.c %D%/html.h \
    %D%/page.c %D%/page.h \
    %D%/seed_groups.c %D%/seed_groups.h \
    %D%/seed_tables.c %D%/seed_tables.h \
    %D%/table_formats.c %D%/table_formats.h \
    %D%/tables.c %D%/tables.h
