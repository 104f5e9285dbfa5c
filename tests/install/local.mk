EXTRA_DIST += %D%/run %D%/between-mpis
