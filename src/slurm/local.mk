libbertmill_a_SOURCES += \
    %D%/allocation.c %D%/allocation.h \
    %D%/environment.c %D%/environment.h \
    %D%/follow_on.c %D%/follow_on.h \
    %D%/gres.c %D%/gres.h \
    %D%/job_info.c %D%/job_info.h \
    %D%/launcher.c %D%/launcher.h \
    %D%/process.c %D%/process.h \
    %D%/program.c %D%/program.h \
    %D%/restart.c %D%/restart.h \
    %D%/submission.c %D%/submission.h \
    %D%/supervisor.c %D%/supervisor.h \
    %D%/words.c %D%/words.h

# The C++ compiler links this program, because the C compiler is MPI's wrapper and would link MPI into it.
bin_PROGRAMS += bertmill-supervisor
bertmill_supervisor_SOURCES = %D%/main.c
bertmill_supervisor_LDADD = libbertmill.a $(JANSSON_LIBS) $(UTF8PROC_LIBS) $(PCRE2_LIBS)
bertmill_supervisor_LINK = $(CXX) $(CFLAGS) $(SUPERVISOR_LDFLAGS) $(LDFLAGS) -o $@
