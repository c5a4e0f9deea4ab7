"""The orders in which each of cuBLAS's algorithms may sum. Probes decide between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from calls import Call
from heuristic import Kernel

# By cuBLASLt's reduction scheme.
_PARTIAL_SUMS = {1: "--reduction serial", 2: "", 4: "--partial-format {out}"}
_LANES = (32, 16, 8, 4, 2)


def _split(kernel: Kernel, tile: int, whole_tile: int = 0) -> str:
    if kernel.splits < 2:
        return ""
    tiles = f"--split-k-tile {tile}" + f" --whole-tile {whole_tile}" * bool(whole_tile)
    return f"--split-k-count {kernel.splits} {tiles} {_PARTIAL_SUMS.get(kernel.reduction, '')}"


def _hopper(call: Call, kernel: Kernel) -> Iterator[str]:
    is_fp8 = call.in_format == "e4m3"
    promotion = "--promote-every 128" * (is_fp8 and not call.fast)
    for tile in (128 if is_fp8 else 64, 32, 64, 128, 256):
        yield f"{_split(kernel, tile)} {promotion}"


def _short_instructions(call: Call) -> Iterator[str]:
    """Kernels for older GPUs use a shorter k."""
    format = call.in_format
    if format != "f32":
        yield f"--instruction mma.m16n8k{4 if format == 'tf32' else 8}.f32.{format}.{format}.f32"


def _cutlass(call: Call, kernel: Kernel) -> Iterator[str]:
    size = 4 if call.in_format in ("tf32", "f32") else 2
    tile = 16 << (kernel.stages - 1) // 6 if 1 <= kernel.stages <= 24 else 32
    units = ["--baseline fma"] if kernel.algorithm == 20 else ["", *_short_instructions(call)]
    # A split is whole loads of 16 bytes. It is whole lines of 128 if K is, and an operand runs along k.
    usual = (16 // size, 128 // size * (call.layout != "TN"))
    for sliced, residue, unit, grains in itertools.product(
        ("", "--lanes 2 --lane-run 32"),
        (tile, 32, 64, 16, 128, 0),
        units,
        (usual, (16 // size,), (128 // size,)),
    ):
        first = f"--residue-first {residue}" * (residue > 0 and (kernel.algorithm != 20 or bool(sliced)))
        yield f"{unit} {_split(kernel, *grains)} {first} {sliced}"


def _interleaved(call: Call, kernel: Kernel) -> Iterator[str]:
    units = {"f32": ["--baseline fma"], "tf32": ["", "--baseline fma", *_short_instructions(call)]}
    for unit, tile in itertools.product(units.get(call.in_format, ["", "--baseline fma"]), (8, 32, 16, 64)):
        yield f"{unit} {_split(kernel, tile)} {'--split-k-interleaved' * (kernel.splits > 1)}"
        yield f"{unit} {_split(kernel, tile)}"


def _small_n(_call: Call, _kernel: Kernel) -> Iterator[str]:
    for lanes, chain in itertools.product(_LANES, (16, 32, 8, 0)):
        yield f"--baseline fma --lanes {lanes} --promote-every {chain}"
    for count, chain, tile in itertools.product((4, 2, 8, 1), (128, 256, 64, 512, 0), (1, 4, 8, 16, 32)):
        yield f"--baseline fma --split-k-count {count} --split-k-tile {tile} --promote-every {chain}"


def _gemv(_call: Call, kernel: Kernel) -> Iterator[str]:
    runs = ("1", "4", "64 --even-runs", "2", "8", "16", "32 --even-runs")
    for chain, reduction, run, lanes in itertools.product(
        (0, 32, 16, 64, 8, 128), ("halves", "in-order"), runs, (*_LANES, 1, 64, 128)
    ):
        yield (
            f"--baseline fma {_split(kernel, 1)} --promote-every {chain} "
            f"--lanes {lanes} --lane-run {run} --lane-reduction {reduction}"
        )


def _dot(_call: Call, kernel: Kernel) -> Iterator[str]:
    for lanes, reduction in ((128, "halves"), (256, "paired-halves")):
        yield (
            f"--baseline fma --split-k-count {kernel.splits} --split-k-tile {lanes} --split-k-interleaved "
            f"--reduction in-fours --lanes {lanes} --lane-reduction {reduction}"
        )


_ALGORITHMS: dict[int, Callable[[Call, Kernel], Iterator[str]]] = {
    11: _small_n,
    13: _gemv,
    14: _dot,
    **dict.fromkeys((20, 21, 23, 24), _cutlass),
    **dict.fromkeys((41, 42, 43, 66), _hopper),
}


def candidates(call: Call, kernel: Kernel) -> list[str]:
    """Orders as a profile states them, the likeliest first. A place means the same for a whole kind."""
    out = {"e4m3": "bf16", "tf32": "f32"}.get(call.in_format, call.in_format)
    orders = list(_ALGORITHMS.get(kernel.algorithm, _interleaved)(call, kernel))
    if call.bias and out != "f32":
        # Some kernels leave the bias to another.
        orders = [order + epilogue for order in orders for epilogue in ("", " --epilogue late-bias")]
    return [" ".join(order.format(out=out).split()) for order in orders]


def stream_k_orders() -> Iterator[str]:
    """Those of the tiles that stream-K splits. The heuristic does not say which tiles, or into how many."""
    for count in range(2, 17):
        yield f"--split-k-count {count} --split-k-tile 32 --split-k-balanced --reduction reversed-tree"
