"""Counts what the hot CUDA kernels do, to hold them to their budgets on a machine without a GPU.

The instructions and registers come from the build's sm_90 code, through NVIDIA's cuobjdump. The bytes and the launches
come from a layer or two on the emulator, in bf16. The attention kernels are those for every GPU with tensor cores, not
Hopper's own. Nothing here is a speed.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from program import BUILD, SOURCE, run, run_script
from sass import MAX_WARPS, Kernel, read_kernels, readable_names

# The mma instructions in each attention kernel's main loop for a tile of 16 x 64 scores. At head size 64, one GEMM over
# such a tile has 32. Funnel's GEMM for the distances spans 96 columns.
TILE_MMAS = {
    "tensor_forward_kernel": 2 * 32,
    "tensor_queries_kernel": 3 * 32,
    "tensor_keys_kernel": 4 * 32,
    "relative_forward_kernel": 2 * 32 + 48,
}


@dataclass(frozen=True)
class Workload:
    model: str
    emulated_length: int  # long enough to take the same kernels as the workload's own
    emulated_layers: int  # one of each kind
    has_tanh_gelu: bool = False  # which the emulated GEMMs then compute in their epilogues


WORKLOADS = {
    "BERT-large at 128": Workload("bert-large", 128, 1),
    "BERT-large at 128, fused GELU": Workload("bert-large", 128, 1, has_tanh_gelu=True),
    "BERT-large at 512": Workload("bert-large", 512, 1),
    "ModernBERT-large at 8,192": Workload("modernbert-large", 512, 2),
}
EMULATED_TOKENS = 512


@dataclass
class Row:
    """One kernel, with the sums of its launches in the emulated layers."""

    name: str
    instructions: int  # of the main loop
    shared_loads: int  # likewise
    registers: int
    occupancy: float  # the share of a multiprocessor's warps that can be resident
    bytes_per_token: float = 0  # in one layer, as a mean over the model's layers


def model_config(name: str) -> dict[str, Any]:
    config: dict[str, Any] = json.loads((SOURCE / "data/models" / f"{name}.json").read_text())
    return config


def emulate(w: Workload) -> dict[str, Any]:
    """The last layer is not counted, so the emulated model has one more."""
    config = model_config(w.model) | {"num_hidden_layers": w.emulated_layers + 1, "vocab_size": 1000}
    if w.has_tanh_gelu:
        config["hidden_act"] = "gelu_new"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config.json"
        path.write_text(json.dumps(config))
        command = [SOURCE / "tests/emulator/profile", path, w.emulated_length, EMULATED_TOKENS // w.emulated_length]
        profile: dict[str, Any] = json.loads(run(command))
    return profile


def loop_opcodes(kernel: Kernel) -> Counter[str]:
    """Counts a main loop. Only full attention has a usual pass: most tiles of a window lie at its edges."""
    is_full_attention = kernel.name.endswith(("(Variant)0>", "(Variant)1>"))
    return kernel.count(kernel.usual_pass() if is_full_attention else kernel.main_loop())


def new_row(kernel: Kernel, launch: dict[str, Any]) -> Row:
    opcodes = loop_opcodes(kernel)
    occupancy = kernel.resident_warps(launch["threads"], launch["shared_bytes"]) / MAX_WARPS
    return Row(kernel.name, opcodes.total(), opcodes["LDSM"] + opcodes["LDS"], kernel.registers, occupancy)


def layers_like(config: dict[str, Any], window: int) -> int:
    """Returns how many of the model's layers have this window."""
    full = len(range(0, config["num_hidden_layers"], config.get("global_attn_every_n_layers", 1)))
    return config["num_hidden_layers"] - full if window else full


def count_workload(w: Workload, kernels: dict[str, Kernel]) -> dict[str, Any]:
    config, profile = model_config(w.model), emulate(w)
    rows: dict[str, Row] = {}
    for layer in profile["layers"]:
        weight = layers_like(config, layer["window"]) / profile["tokens"]
        names = readable_names([launch["symbol"] for launch in layer["launches"]])
        for name, launch in zip(names, layer["launches"], strict=True):
            row = rows.setdefault(name, new_row(kernels[name], launch))
            row.bytes_per_token += weight * launch["bytes"] / config["num_hidden_layers"]
    return {
        "kernels": [asdict(row) for row in rows.values()],
        "layer_bytes_per_token": round(sum(row.bytes_per_token for row in rows.values())),
    }


def per_tile(kernel: Kernel, opcode: str | None = None, *, with_edges: bool = False) -> float:
    """Returns the main loop's instructions, or those with one opcode, for a tile of 16 x 64 scores."""
    opcodes = kernel.count(kernel.main_loop() if with_edges else kernel.usual_pass())
    tiles = opcodes["HMMA"] / TILE_MMAS[kernel.name.split("<")[0]]
    return (opcodes[opcode] if opcode else opcodes.total()) / tiles


def count_tiles(kernels: dict[str, Kernel]) -> dict[str, float]:
    """The variants are those of cuda/attention_tensor.cuh: 1 has a stored dropout mask, and 2 has windows."""
    passes = [
        kernels[f"tensor_{part}_kernel<__nv_bfloat16, 64, (Variant)1>"] for part in ("forward", "queries", "keys")
    ]
    windowed = kernels["tensor_forward_kernel<__nv_bfloat16, 64, (Variant)2>"]
    return {
        "attention_instructions": sum(per_tile(kernel) for kernel in passes),
        "attention_instructions_with_edges": sum(per_tile(kernel, with_edges=True) for kernel in passes),
        "attention_ldmatrix": sum(per_tile(kernel, "LDSM") for kernel in passes),
        "forward_instructions": per_tile(passes[0]),
        "windowed_forward_instructions": per_tile(windowed, with_edges=True),
        "funnel_forward_instructions": per_tile(kernels["relative_forward_kernel<__nv_bfloat16, 64>"], with_edges=True),
    }


def show_workload(name: str, figures: dict[str, Any]) -> None:
    print(f"\n{name:<64} Instructions  Shared loads  Registers  Occupancy  Bytes/token")
    for k in figures["kernels"]:
        print(
            f"  {k['name'].replace('__nv_bfloat16', 'bf16'):<62} {k['instructions']:12} {k['shared_loads']:13} "
            f"{k['registers']:10} {k['occupancy']:10.0%} {k['bytes_per_token']:12,.0f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object in place of the tables")
    parser.add_argument("--no-layers", action="store_true", help="count only instructions, without the emulator")
    args = parser.parse_args()

    objects = [BUILD / "cuda" / f"{source.stem}.o" for source in sorted((SOURCE / "cuda").glob("*.cu"))]
    kernels = read_kernels([path for path in objects if path.exists()])
    totals = count_tiles(kernels) | {"spilling_kernels": sum(kernel.local_bytes > 0 for kernel in kernels.values())}
    workloads = {} if args.no_layers else {name: count_workload(w, kernels) for name, w in WORKLOADS.items()}
    if workloads:
        totals["layer_bytes_per_token"] = workloads["BERT-large at 128"]["layer_bytes_per_token"]
        totals["fused_layer_bytes_per_token"] = workloads["BERT-large at 128, fused GELU"]["layer_bytes_per_token"]
    if args.json:
        print(json.dumps(totals | {"workloads": workloads}, indent=2))
        return
    for name, value in totals.items():
        print(f"{name:<36} {value:10,.0f}")
    for name, figures in workloads.items():
        show_workload(name, figures)


if __name__ == "__main__":
    run_script(main)
