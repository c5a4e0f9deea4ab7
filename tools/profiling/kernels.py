"""The orders in which each of cuBLAS's algorithms may sum. Probes decide between them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from tcnum import _core
from tools.profiling.calls import Call
from tools.profiling.heuristic import NVJET, Kernel

Fields: TypeAlias = dict[str, Any]

_LANES = (32, 16, 8, 4, 2)
_CORES: Fields = {"baseline": "fma"}


def _output(call: Call) -> str:
    return {"e4m3": "bf16", "tf32": "f32"}.get(call.in_format, call.in_format)


def tile_of(kernel: Kernel, otherwise: int) -> int:
    """Along k, where cuBLASLt's number of the stages tells it."""
    return 16 << (kernel.stages - 1) // 6 if 1 <= kernel.stages <= 24 else otherwise


def _split(call: Call, kernel: Kernel, tile: int, whole_tile: int = 0) -> Fields:
    if kernel.splits < 2:
        return {}
    # By cuBLASLt's reduction scheme.
    partial_sums = {1: {"reduction": "serial"}, 4: {"partial_format": _output(call)}}.get(
        kernel.reduction, {}
    )
    return {"split_k_count": kernel.splits, "split_k_tile": tile, "whole_tile": whole_tile, **partial_sums}


def _hopper(call: Call, kernel: Kernel) -> Iterator[Fields]:
    is_fp8 = call.in_format == "e4m3"
    promotion = {"promote_every": 128} if is_fp8 and not call.fast else {}
    rest = {"drops_rest": kernel.algorithm == NVJET and kernel.splits > 1}
    for tile in (128 if is_fp8 else 64, 32, 64, 128, 256):
        yield _split(call, kernel, tile) | promotion | rest


def _short_instructions(call: Call) -> Iterator[Fields]:
    """Kernels for older GPUs use a shorter k."""
    format = call.in_format
    if format != "f32":
        yield {"instruction": f"mma.m16n8k{4 if format == 'tf32' else 8}.f32.{format}.{format}.f32"}


def _cutlass(call: Call, kernel: Kernel) -> Iterator[Fields]:
    size = 4 if call.in_format in ("tf32", "f32") else 2
    tile = tile_of(kernel, 32)
    units: list[Fields] = [_CORES] if kernel.algorithm == 20 else [{}, *_short_instructions(call)]
    # A split is whole loads of 16 bytes. It is whole lines of 128 if K is, and an operand runs along k.
    usual = (16 // size, 0 if call.layout == "TN" else 128 // size)
    slices: list[Fields] = [{}, {"lanes": 2, "lane_run": 32}]
    for sliced, residue, unit, grains in itertools.product(
        slices, (tile, 32, 64, 16, 128, 0), units, (usual, (16 // size,), (128 // size,))
    ):
        first = {"residue_first": residue} if residue > 0 and (kernel.algorithm != 20 or sliced) else {}
        yield unit | _split(call, kernel, *grains) | first | sliced


def _interleaved(call: Call, kernel: Kernel) -> Iterator[Fields]:
    units: dict[str, list[Fields]] = {"f32": [_CORES], "tf32": [{}, _CORES, *_short_instructions(call)]}
    for unit, tile in itertools.product(units.get(call.in_format, [{}, _CORES]), (8, 32, 16, 64)):
        dealt = _split(call, kernel, tile) | ({"split_k_interleaved": True} if kernel.splits > 1 else {})
        yield unit | dealt | ({"reduction": "buffered"} if kernel.splits > 2 and kernel.custom == 1 else {})
        yield unit | _split(call, kernel, tile)


def _large_k(call: Call, kernel: Kernel) -> Iterator[Fields]:
    """Another kernel adds the bias."""
    late = {"epilogue": "late-bias"} if call.bias else {}
    yield _CORES | _split(call, kernel, 8) | late | {"short_splits": kernel.splits > 1}


def _small_n(_call: Call, _kernel: Kernel) -> Iterator[Fields]:
    for lanes, chain in itertools.product(_LANES, (16, 32, 8, 0)):
        yield _CORES | {"lanes": lanes, "promote_every": chain}
    for count, chain, tile in itertools.product((4, 2, 8, 1), (128, 256, 64, 512, 0), (1, 4, 8, 16, 32)):
        yield _CORES | {"split_k_count": count, "split_k_tile": tile, "promote_every": chain}


def _gemv(call: Call, kernel: Kernel) -> Iterator[Fields]:
    for chain, reduction, run, lanes in itertools.product(
        (0, 32, 16, 64, 8, 128), ("halves", "in-order"), (1, 4, 64, 2, 8, 16, 32), (*_LANES, 1, 64, 128, 24)
    ):
        dealt = {"lanes": lanes, "lane_run": run, "even_runs": run >= 32, "lane_reduction": reduction}
        yield _CORES | _split(call, kernel, 1) | {"promote_every": chain} | dealt


def _dot(_call: Call, kernel: Kernel) -> Iterator[Fields]:
    for lanes, reduction in ((128, "halves"), (256, "paired-halves")):
        blocks = {"split_k_count": kernel.splits, "split_k_tile": lanes, "split_k_interleaved": True}
        yield _CORES | blocks | {"reduction": "in-fours", "lanes": lanes, "lane_reduction": reduction}


_ALGORITHMS: dict[int, Callable[[Call, Kernel], Iterator[Fields]]] = {
    10: _large_k,
    11: _small_n,
    12: lambda _call, _kernel: iter([_CORES]),
    13: _gemv,
    14: _dot,
    **dict.fromkeys((20, 21, 23, 24), _cutlass),
    **dict.fromkeys((41, 42, 43, NVJET), _hopper),
}


def candidate_fields(call: Call, kernel: Kernel) -> Iterator[Fields]:
    """The likeliest first. A place means the same for a whole kind."""
    for order in _ALGORITHMS.get(kernel.algorithm, _interleaved)(call, kernel):
        yield order
        if call.bias and _output(call) != "f32":
            yield order | {"epilogue": "late-bias"}  # Some kernels leave the bias to another.


def candidates(call: Call, kernel: Kernel) -> list[_core.ProductOrder]:
    return [_core.ProductOrder(order) for order in candidate_fields(call, kernel)]


def stream_k_orders() -> Iterator[_core.ProductOrder]:
    """Those of the tiles that stream-K splits. The heuristic does not say which tiles, or into how many."""
    for count in range(2, 17):
        yield _core.ProductOrder(
            {
                "split_k_count": count,
                "split_k_tile": 32,
                "split_k_balanced": True,
                "reduction": "reversed-tree",
            }
        )
