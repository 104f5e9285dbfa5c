#!/bin/sh
# Dependencies point one way, and each library's headers stay in the one layer that wraps it.
set -eu
cd "${BERTMILL_SOURCE:-.}"
faults=0

# forbid PATTERN FOLDER...: no source in the folders may include a header that matches.
forbid() {
    pattern=$1
    shift
    if grep -rnE --include='*.[ch]' --include='*.cu' --include='*.cuh' "^#include $pattern" "$@"; then
        faults=$((faults + 1))
    fi
}

above=cli
for layer in slurm report forecast doctor trial task train data text model io graph cpu backend world base; do
    [ -d "src/$layer" ]
    forbid "\"($above)/" "src/$layer"
    forbid '"cuda_backend\.h"' "src/$layer"
    [ "$layer" = io ] || forbid '<hdf5\.h>' "src/$layer"
    [ "$layer" = world ] || forbid '<mpi\.h>' "src/$layer"
    [ "$layer" != cpu ] || forbid "\"($above|cpu)/" cuda
    above="$above|$layer"
done
forbid '<(hdf5|mpi)\.h>' src/cli cuda
forbid '<(cuda|cublas|nccl)' src
# Only the command line knows which backends there are.
forbid '"cpu/' src/slurm src/report src/forecast src/doctor src/trial src/task src/train src/data src/text src/model src/io src/graph

[ "$faults" -eq 0 ]
