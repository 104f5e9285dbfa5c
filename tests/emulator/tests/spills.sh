#!/bin/sh
# No kernel spills registers or keeps an array in local memory, on any architecture, and none has to wait for each wgmma
# by itself. The build saves ptxas's report.
set -eu
awk '
    /Compiling entry function/ { kernel = $7 " on " $9; seen[$9]++ }
    /bytes stack frame/ { reports++; if ($1 + $5 + $9 > 0) { print kernel ":" $0; faults++ } }
    /wgmma.*serialized/ { print; faults++ }
    END {
        for (architecture in seen)
            print seen[architecture], "kernels for", architecture
        exit faults || !reports
    }
' "${BERTMILL_BUILD:-.}"/cuda/*.resources
