"""What the CUDA screen compiles to for a T4. It needs no GPU, but the `cuda12` extra and nvdisasm.

pip install nvidia-cuda-nvdisasm
python benchmarks/kernel.py
"""

import re
import subprocess
import tempfile
from importlib.metadata import files
from pathlib import Path

from common import row, table
from cupy.cuda import nvrtc

from opdis_gpu._screen import cuda
from opdis_gpu._screen.tables import KINDS

# What one of a T4's processors holds.
THREADS, BLOCKS, REGISTERS, SHARED_BYTES = 1024, 16, 2**16, 2**16


def compiled(source):
    """The instructions by address, the registers of a thread, and the shared bytes of a block."""
    program = nvrtc.createProgram(source, "screen.cu", [], [])
    options = ["-arch=sm_75", "--std=c++17", "-ftz=true", "--ptxas-options=-v", "--no-cache"]
    nvrtc.compileProgram(program, options)
    usage = re.search(r"(\d+) registers.* (\d+) bytes smem", nvrtc.getProgramLog(program))
    nvdisasm = next(f.locate() for f in files("nvidia-cuda-nvdisasm") if f.stem == "nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "screen.cubin")
        cubin.write_bytes(nvrtc.getCUBIN(program) + b"\0")
        listing = subprocess.check_output(
            [nvdisasm, "-c", cubin], text=True, stderr=subprocess.DEVNULL
        )
    return listing, int(usage[1]), int(usage[2])


def instructions_a_row(listing):
    """The length of the shortest loop that both draws a row and adds it to a sum."""
    labels, instructions, lengths = {}, [], []
    for line in listing.splitlines():
        if label := re.fullmatch(r"(\.L\w+):", line):
            labels[label[1]] = len(instructions)
        elif re.match(r"\s+/\*[0-9a-f]+\*/", line):
            instructions.append(line)
            if (jump := re.search(r"BRA.*\((\.L\w+)\)", line)) and jump[1] in labels:
                loop = instructions[labels[jump[1]] :]
                if all(word in "".join(loop) for word in ("IMAD.HI", "ATOMS")):
                    lengths.append(len(loop))
    return min(lengths)


def occupancy(threads, registers, shared):
    """Registers are given out in eights, and shared memory in 256 bytes."""
    registers, shared = -(-registers // 8) * 8 * threads, -(-shared // 256) * 256
    blocks = min(BLOCKS, THREADS // threads, REGISTERS // registers, SHARED_BYTES // shared)
    return blocks * threads / THREADS


if __name__ == "__main__":
    print("NVRTC {}.{}".format(*nvrtc.getVersion()))
    figures = "Columns a read", "Instructions a drawn row", "Registers", "Threads of a T4 in use"
    table("Statistic", "Sample", *figures)
    large = [("ad", 100_000, group) for group in (1, cuda.GROUP)]
    for name, size, group in [*large, *((name, 1117, 1) for name in KINDS)]:
        kind = KINDS.index(name)
        listing, registers, shared = compiled(cuda.source(kind, cuda.packs(kind, size), group))
        filled = occupancy(cuda.block_threads(size), registers, shared)
        figures = group, instructions_a_row(listing), registers
        row(name, f"{size:,}", *map(str, figures), f"{filled:.0%}")
