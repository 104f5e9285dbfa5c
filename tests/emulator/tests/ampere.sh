#!/bin/sh
# The emulator is an H100 by default, which has attention kernels of its own. This tests those of the other GPUs with
# tensor cores, as the one of them that has the least shared memory.
set -eu
for name in attention relative_attention extremes; do
    BERTMILL_EMULATOR_SM=86 CK_RUN_CASE=$name "${BERTMILL_BUILD:-.}/tests/ops/emulated.test"
done
