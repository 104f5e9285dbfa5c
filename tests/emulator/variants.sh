#!/bin/bash
# Sourced by the scripts beside it. Enters the build folder: BERTMILL_BUILD, or else build/.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cd "${BERTMILL_BUILD:-$root/build}" || exit
export BERTMILL_SOURCE=$root BERTMILL_BUILD=$PWD BERTMILL_TEST_STRICT=1 OMP_NUM_THREADS=1
variants=$PWD/tests/emulator/variants
cores=${JOBS:-$(env -u OMP_NUM_THREADS nproc)}

# -O1 compiles sooner, and leaves the sanitizers more accesses to see. -Og leaves each access as the source has it.
declare -A variant_flags=(
    [address]='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-undefined-trap-on-error -fno-sanitize-recover=all'
    [thread]='-O1 -g1 -fsanitize=thread'
    [coverage]='-O1 -g0 --coverage -fprofile-abs-path -fno-early-inlining -u __gcov_dump'
    [counts]='-Og -g0 -fsanitize=thread --param=tsan-instrument-func-entry-exit=0 -fno-sanitize=alignment'
    [mutant]='-O1 -g0'
)

# units_with PATTERN: the files of cuda/ that hold it.
units_with() {
    (cd "$root" && grep -l "$1" cuda/*.cu)
}

# make_variant NAME SOURCE UNITS PROGRAM...: makes $variants/NAME/PROGRAM, with the flags of NAME up to any dash.
make_variant() {
    local programs=("${@:4}")
    make -s -j "$cores" -f Makefile -f "$root/tests/emulator/variants.mk" VARIANT="$variants/$1" \
        VARIANT_FLAGS="${variant_flags[${1%%-*}]} -w" VARIANT_SOURCE="$2" VARIANT_UNITS="${3//$'\n'/ }" \
        "${programs[@]/#/$variants/$1/}"
}

# make_counter PROGRAM: makes a program of the variant that counts what kernels do.
make_counter() {
    make_variant counts "$root" "$(units_with '__device__\|__global__')" "$1"
}
