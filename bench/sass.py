"""Reads the sm_90 machine code (SASS) of the build's kernels, with NVIDIA's cuobjdump."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from program import CommandError, run

ARCHITECTURE = "sm_90a"
INSTRUCTION = re.compile(r"^\s*/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+\s+)?([A-Z0-9_.]+)([^;]*);", re.MULTILINE)
INSTRUCTION_BYTES = 16

# What one multiprocessor of an H100 holds. Each block also takes 1 kB of shared memory for the system.
MAX_WARPS, MAX_BLOCKS, REGISTERS, SHARED_BYTES, SHARED_BYTES_PER_BLOCK = 64, 32, 65536, 228 * 1024, 1024
PARTITIONS, REGISTER_MULTIPLE, WARP = 4, 8, 32


@dataclass(frozen=True)
class Instruction:
    opcode: str  # without its suffixes, such as LDSM
    successors: tuple[int, ...]  # the addresses that may come next


@dataclass(frozen=True)
class Kernel:
    name: str  # with its template's arguments
    code: dict[int, Instruction]  # by address
    registers: int
    local_bytes: int  # of a thread: spilled registers, and arrays that did not stay in registers

    def main_loop(self) -> set[int]:
        """Returns the addresses of the loop that has the most tensor-core instructions, or else of the longest loop.

        A kernel that has no loop is returned whole.
        """
        return max(self.loops(), key=lambda loop: (self.count(loop)["HMMA"], len(loop)), default=set(self.code))

    def count(self, addresses: Iterable[int]) -> Counter[str]:
        return Counter(self.code[address].opcode for address in addresses)

    def usual_pass(self) -> list[int]:
        """Returns the shortest way through the main loop that does all of its copies, stores and tensor-core work.

        That way skips any other code that lies behind a branch. In full attention, that is only the masking of keys
        past a sequence's end. The kernels for windows also have their dropout behind a branch.
        """
        loop = self.main_loop()
        ways = {min(loop): (0, 0, [min(loop)])}  # for each address: minus the work done, the length, and the way
        for address in sorted(loop):
            minus_work, length, way = ways[address]
            minus_work -= self.code[address].opcode in ("HMMA", "LDGSTS", "STG")
            for successor in self.code[address].successors:
                if successor in loop and successor > address:
                    longer = (minus_work, length + 1, [*way, successor])
                    ways[successor] = min(ways.get(successor, longer), longer)
        return ways[max(loop)][2]

    def loops(self) -> Iterator[set[int]]:
        """Yields the addresses of each outermost loop."""
        following = {address: instruction.successors for address, instruction in self.code.items()}
        preceding: dict[int, tuple[int, ...]] = {}
        for address, successors in following.items():
            for successor in successors:
                preceding[successor] = (*preceding.get(successor, ()), address)
        unseen = reachable(0, following)
        for head in sorted({to for address in unseen for to in following.get(address, ()) if to <= address}):
            if head in unseen and (loop := reachable(head, following) & reachable(head, preceding)):
                unseen -= loop
                yield loop

    def resident_warps(self, threads: int, shared_bytes: int) -> int:
        """Returns how many warps of such a launch one multiprocessor of an H100 holds."""
        warps = threads // WARP
        warp_registers = WARP * REGISTER_MULTIPLE * -(-self.registers // REGISTER_MULTIPLE)
        most_warps = min(MAX_WARPS, REGISTERS // PARTITIONS // warp_registers * PARTITIONS)
        return warps * min(MAX_BLOCKS, most_warps // warps, SHARED_BYTES // (shared_bytes + SHARED_BYTES_PER_BLOCK))


def reachable(start: int, edges: dict[int, tuple[int, ...]]) -> set[int]:
    """Returns the addresses that are one step or more from `start`."""
    found: set[int] = set()
    waiting = [start]
    while waiting:
        new = set(edges.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def parse_code(listing: str) -> dict[int, Instruction]:
    """BRA.DIV leads to code for a warp that has diverged at a shuffle, which these kernels' warps never do."""
    code = {}
    for digits, predicate, mnemonic, operands in INSTRUCTION.findall(listing):
        address, opcode = int(digits, 16), mnemonic.split(".")[0]
        successors = [address + INSTRUCTION_BYTES]
        if opcode in ("BRA", "EXIT", "RET") and not predicate and "," not in operands:
            successors = []
        if opcode == "BRA" and mnemonic != "BRA.DIV":
            successors.append(int(operands.split(",")[-1], 16))
        code[address] = Instruction(opcode, tuple(successors))
    return code


def readable_names(symbols: list[str]) -> list[str]:
    """Demangles, and leaves out the return type and the parameters."""
    return run(["c++filt", "--no-params", *symbols]).splitlines() if symbols else []


def read_kernels(objects: list[Path]) -> dict[str, Kernel]:
    if not shutil.which("cuobjdump"):
        raise CommandError("there is no cuobjdump on the PATH: it is in the CUDA toolkit, and on conda-forge")
    kernels = {}
    for path in objects:
        dump = ["cuobjdump", "--gpu-architecture", ARCHITECTURE, path]
        usage = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", run([*dump, "--dump-resource-usage"]))
        listings = dict(part.split(maxsplit=1) for part in run([*dump, "--dump-sass"]).split("Function : ")[1:])
        for name, (symbol, registers, stack) in zip(readable_names([entry[0] for entry in usage]), usage, strict=True):
            kernels[name] = Kernel(name, parse_code(listings[symbol]), int(registers), int(stack))
    if not kernels:
        raise CommandError(f"the build has no kernels for {ARCHITECTURE}: configure it with --with-cuda-arch=90")
    return kernels
