libbertmill_a_SOURCES += \
    %D%/cgroup.c %D%/cgroup.h \
    %D%/comm.h \
    %D%/launch.c %D%/launch.h \
    %D%/resources.c %D%/resources.h \
    %D%/roll.c %D%/roll.h \
    %D%/sums.c %D%/sums.h \
    %D%/watchdog.c %D%/watchdog.h \
    %D%/world.c %D%/world.h
