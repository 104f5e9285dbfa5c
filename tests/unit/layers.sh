#!/bin/sh
# Dependencies point one way, between folders and between files. Each library's headers stay in the layer that wraps it.
set -eu
cd "${BERTMILL_SOURCE:-.}"
faults=0

# From the top down. A folder may include only those that come after it.
layers="cli config slurm report planner doctor opcheck task train hub rundir checkpoint optim data text tokenizer model io
    graph cpu backend dist base"
max_files=24

fault() {
    echo "$*"
    faults=$((faults + 1))
}

# forbid PATTERN FOLDER...: no source in the folders may include a header that matches.
forbid() {
    pattern=$1
    shift
    if grep -rnE --include='*.[ch]' --include='*.cu' --include='*.cuh' "^#include $pattern" "$@"; then
        fault "those lines may not include $pattern"
    fi
}

above=
for layer in $layers; do
    [ -d "src/$layer" ]
    [ -z "$above" ] || forbid "\"($above)/" "src/$layer"
    # Only the options know which backends there are, and the commands which are built in.
    case $layer in
    cli | config | cpu) ;;
    *) forbid '"(cpu/|cuda_backend\.h)' "src/$layer" ;;
    esac
    [ "$layer" = io ] || forbid '<hdf5\.h>' "src/$layer"
    [ "$layer" = dist ] || forbid '<mpi\.h>' "src/$layer"
    above=${above:+$above|}$layer
    [ "$layer" != cpu ] || forbid "\"($above)/" cuda
done
forbid '<(hdf5|mpi)\.h>' cuda
forbid '<(cuda|cublas|nccl)' src

for folder in src/*/; do
    echo "$layers" | grep -qw "$(basename "$folder")" || fault "$folder has no place among the layers"
done
crowded=$(find src -name '*.c' | sed 's|/[^/]*$||' | sort | uniq -c | awk -v max=$max_files '$1 > max {print $2}')
[ -z "$crowded" ] || fault "more than $max_files C files are in: $crowded"

# A module is a source file with its header; two modules have a second header. tsort names any circle among them.
grep -rE --include='*.[ch]' '^#include "' src | sed -E 's|^src/(.*)\.[ch]:#include "([^.]*)\..*|\1 \2|' |
    sed 's|dist/comm\b|dist/world|g; s|tokenizer/pipeline\b|tokenizer/tokenizer|g' | tsort >/dev/null ||
    fault "those modules include each other in a circle"

# A search for a type, or a debugger, should find one definition. In C++, two types of one name would also share their
# templates' instances, of which the linker keeps only one.
shared=$(grep -rhoE '^(static |template <.*> )?(const )?(struct|class|enum) [A-Za-z_0-9]+( [{:]|$)' src cuda |
    sed -E 's/ [{:]$//; s/.* //' | sort | uniq -d)
[ -z "$shared" ] || fault "several files define a type with the tag: $shared"

[ "$faults" -eq 0 ]
