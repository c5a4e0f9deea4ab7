"""Time tcnum, the mmasim package and NumPy's SGEMM on one product, in one run, and compare the bits.

mmasim emulates one instruction, so it is chained through K here. It is given the tile of outputs on which it
is fastest, of several tried, and not only the instruction's own.
"""

import argparse
import functools
import os
import time
from collections.abc import Callable
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=256, help="M, N and K; a multiple of 32")
parser.add_argument("--threads", type=int, default=1)
arguments = parser.parse_args()
# OpenBLAS and PyTorch read these as they load.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(arguments.threads)

import mmasim.amd  # noqa: E402
import mmasim.nv_ptx  # noqa: E402
import torch  # noqa: E402

import tcnum  # noqa: E402

CASES = [
    ("H100", torch.float16, mmasim.nv_ptx.WGMMA("Hopper", "m64n8k16.f32.f16.f16")),
    ("H100", torch.float8_e4m3fn, mmasim.nv_ptx.WGMMA("Hopper", "m64n8k32.f32.e4m3.e4m3")),
    ("A100", torch.bfloat16, mmasim.nv_ptx.MMA("Ampere", "m16n8k16.f32.bf16.bf16.f32")),
    ("MI300X", torch.float16, mmasim.amd.MFMA("CDNA3", "f32_16x16x16_f16")),
]


def chain(instruction: Any, a: torch.Tensor, b: torch.Tensor, rows: int) -> torch.Tensor:
    blocks = []
    for block in a.split(rows):
        d = torch.zeros(len(block), b.shape[1])
        for k in range(0, len(b), instruction.k):
            d = instruction(block[:, k : k + instruction.k], b[k : k + instruction.k], d)
        blocks.append(d)
    return torch.cat(blocks)


def best_time(call: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def main(size: int, threads: int) -> None:
    torch.manual_seed(0)
    x, y = torch.randn(size, size), torch.randn(size, size)
    sgemm, _ = best_time(lambda: x.numpy() @ y.numpy(), 50)
    print(f"{size}x{size}x{size} on {threads} thread(s); NumPy's SGEMM takes {sgemm * 1e3:.3f} ms")
    print("unit            tcnum ms  mmasim ms  mmasim/tcnum  tcnum/SGEMM  outputs that differ")
    for gpu, dtype, instruction in CASES:
        a, b = x.to(dtype), y.to(dtype)
        ours, d = best_time(functools.partial(tcnum.matmul, a, b, gpu=gpu, threads=threads), 20)
        tries = [best_time(functools.partial(chain, instruction, a, b, rows), 1) for rows in (16, 64, 256)]
        theirs, expected = min(tries, key=lambda each: each[0])
        differing = int((d.view(torch.int32) != expected.view(torch.int32)).sum())
        name = f"{gpu} {tcnum.Format(dtype)}"
        print(f"{name:14} {ours * 1e3:9.2f} {theirs * 1e3:10.0f} {theirs / ours:13.0f}", end="")
        print(f" {ours / sgemm:12.1f} {differing:20}")


main(arguments.size, arguments.threads)
