"""bench/kernels.py reads machine code correctly, and the kernels stay within their budgets."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import program
from sass import Kernel, parse_code

# A loop with a copy that the last pass skips, a mask that most passes skip, and a detour for diverged warps.
LISTING = """
    /*0000*/       MOV R0, RZ ;
    /*0010*/   @P0 BRA 0x30 ;
    /*0020*/       LDGSTS.E.BYPASS.128 [R1], desc[UR4][R2.64] ;
    /*0030*/       LDSM.16.M88.4 R4, [R1] ;
    /*0040*/       HMMA.16816.F32.BF16 R8, R4, R6, R8 ;
    /*0050*/  @!P1 BRA 0x80 ;
    /*0060*/       ISETP.GT.AND P2, PT, R0, RZ, PT ;
    /*0070*/       FSEL R8, R8, -INF , P2 ;
    /*0080*/       BRA.DIV UR4, 0xc0 ;
    /*0090*/       SHFL.BFLY PT, R9, R8, 0x1, 0x1f ;
    /*00a0*/   @P3 BRA 0x10 ;
    /*00b0*/       EXIT ;
    /*00c0*/       WARPSYNC.ALL ;
    /*00d0*/       BRA 0x90 ;
    /*00e0*/       BRA 0xe0;
"""


def test_a_loop_is_counted_with_and_without_its_edges():
    kernel = Kernel("example", parse_code(LISTING), registers=32, local_bytes=0)
    assert kernel.main_loop() == set(range(0x10, 0xB0, 0x10))
    assert kernel.usual_pass() == [0x10, 0x20, 0x30, 0x40, 0x50, 0x80, 0x90, 0xA0]


@pytest.mark.parametrize(
    ("registers", "threads", "shared_bytes", "warps"),
    [
        (32, 256, 0, 64),
        (255, 128, 0, 8),
        (168, 128, 0, 12),
        (169, 128, 0, 8),
        (32, 128, 114 * 1024, 4),
        (16, 32, 0, 32),
    ],
)
def test_the_scarcest_resource_limits_the_resident_warps(registers, threads, shared_bytes, warps):
    assert Kernel("example", {}, registers, 0).resident_warps(threads, shared_bytes) == warps


def test_the_kernels_stay_within_their_budgets(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(sys.executable).parent}")
    reports = list((program.BUILD / "cuda").glob("*.resources"))
    if not shutil.which("cuobjdump") or not any("'sm_90a'" in report.read_text() for report in reports):
        pytest.skip("this needs cuobjdump, and a build for sm_90")
    counts = json.loads(program.run([sys.executable, program.SOURCE / "bench/kernels.py", "--json"]))
    # The lower bounds are the tensor-core instructions, one ldmatrix for four of them, and each value moved once.
    assert 288 < counts["attention_instructions"] <= 1400
    assert 72 <= counts["attention_ldmatrix"] <= 110
    assert 64 < counts["windowed_forward_instructions"] <= 850
    assert 96 < counts["funnel_forward_instructions"] <= 4 * counts["forward_instructions"]
    assert 98_464 <= counts["layer_bytes_per_token"] <= 104_000
    assert counts["fused_layer_bytes_per_token"] < counts["layer_bytes_per_token"]
    assert counts["spilling_kernels"] == 0
