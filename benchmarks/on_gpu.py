"""Time calls on CUDA tensors, from Python and until their results are ready, beside the mmaemu package."""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import mmaemu
import torch

import tcnum


def report(name: str, call: Callable[[], Any], repeats: int = 21) -> Any:
    times = []
    for _ in range(repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(f"{name:50} {statistics.median(times) * 1e3:8.3f} ms")
    return result


def randn(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(dtype)


def main() -> None:
    print(torch.cuda.get_device_name())
    x, w = (randn(4096, 4096, dtype=torch.float8_e4m3fn) for _ in range(2))
    for name, every in (("one chain", 0), ("promoted every 128", 128)):
        ours = report(
            f"FP8, {name}", functools.partial(tcnum.matmul, x, w.T, gpu="H100", promote_every=every)
        )
        theirs = report("  mmaemu", functools.partial(mmaemu.accumulate, x, w, use_fast_accum=every == 0))
        print(f"  {int((ours.view(torch.int32) != theirs.view(torch.int32)).sum())} outputs differ")

    w = randn(4096, 4096)
    for gpu in ("H100", "A100", "MI300X"):
        for rows in (1, 16):
            for layout, b in (("K x N", w), ("N x K", w.T)):
                call = functools.partial(tcnum.matmul, randn(rows, 4096), b, gpu=gpu)
                report(f"{gpu} bf16, {rows} x 4096 x 4096, B stored {layout}", call, 201)

    q = randn(1, 8, 2048, 128)
    report("A100 attention, 8 x 2048 x 128", lambda: tcnum.attention(q, q, q, gpu="A100", kernel="flash"))
    images, filters = randn(8, 64, 56, 56), randn(64, 64, 3, 3)
    convolve = functools.partial(tcnum.conv2d, padding=1, gpu="A100", channel_tile=64)
    report("A100 convolution, 8 x 64 x 56 x 56 by 64 x 3 x 3", lambda: convolve(images, filters))


main()
