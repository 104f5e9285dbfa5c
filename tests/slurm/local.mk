# These need Slurm, so `make check` leaves them out.
EXTRA_DIST += %D%/run %D%/elsewhere %D%/cluster %D%/fake-bertmill %D%/support.sh %D%/launching.sh %D%/restarting.sh \
    %D%/following.sh %D%/containers.sh %D%/training.sh

.PHONY: check-slurm
check-slurm: $(bin_PROGRAMS)
	BERTMILL='$(abs_builddir)/bertmill' $(srcdir)/%D%/run
