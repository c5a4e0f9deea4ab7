"""Reductions and scans, in the order that the layout of their operand gives them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tcnum.triton._amd.compiled import Compiled
from tcnum.triton._amd.elementwise import Step
from tcnum.triton._amd.ir import Operation

Arrays: TypeAlias = Sequence[Any]
Combine: TypeAlias = Callable[..., Arrays]
"""Takes the arrays of one side and then those of the other."""

_IN_ANY_ORDER = ("maxnumf", "minnumf", "maximumf", "minimumf", "cmpf", "select")


def _depends_on_order(op: Operation) -> bool:
    inner = [each for each in op.walk() if each is not op and each.operands and each.results]
    return any(
        each.operands[-1].dtype.kind not in "biu" and not each.name.endswith(_IN_ANY_ORDER) for each in inner
    )


def _step(op: Operation, run: Callable[..., Arrays]) -> Step:
    doubt = "the order in which an AMD GPU's lanes join is not modelled" if _depends_on_order(op) else ""
    return Step(run if len(op.results) > 1 else lambda *x: run(*x)[0], doubt=doubt)


def _places(bits: Sequence[int]) -> Any:
    """The indices that these bits make, in the order of the number whose bits they are."""
    numbers = np.arange(1 << len(bits))
    return sum(((numbers >> n & 1) << bit for n, bit in enumerate(bits)), np.zeros_like(numbers))


def _by_halves(combine: Combine, xs: Arrays) -> Arrays:
    """Along the first axis, as lanes exchange their values."""
    while (half := len(xs[0]) // 2) > 0:
        xs = combine(*(x[:half] for x in xs), *(x[half:] for x in xs))
    return [x[0] for x in xs]


def reduction(kernel: Compiled, op: Operation, combine: Combine) -> Step:
    """A thread takes its registers in turn. Then the lanes join by halves, and last the warps do."""
    axis = int(op.attribute("axis"))
    registers, lanes, warps = map(_places, kernel.bits_along(op.operands[0], axis))
    order = registers[:, None, None] + lanes[:, None] + warps

    def run(*operands: Any) -> Arrays:
        xs = [np.moveaxis(x, axis, 0)[order] for x in operands]
        sums: Arrays = [x[0] for x in xs]
        for n in range(1, len(registers)):
            sums = combine(*sums, *(x[n] for x in xs))
        return _by_halves(combine, _by_halves(combine, sums))

    return _step(op, run)


def _running(combine: Combine, xs: Arrays) -> Arrays:
    """Along the first axis, one element after another."""
    rows = [[x[0] for x in xs]]
    for n in range(1, len(xs[0])):
        rows.append(list(combine(*rows[-1], *(x[n] for x in xs))))
    return [np.stack(each) for each in zip(*rows, strict=True)]


def _after_first(combine: Combine, earlier: Arrays, xs: Arrays, skipped: int) -> Arrays:
    """Each element after the first few takes in one of `earlier`."""
    rest = [x[skipped:] for x in xs]
    joined = combine(*(np.broadcast_to(e, r.shape) for e, r in zip(earlier, rest, strict=True)), *rest)
    return [np.concatenate([x[:skipped], each]) for x, each in zip(xs, joined, strict=True)]


def scan(kernel: Compiled, op: Operation, combine: Combine) -> Step:
    """A thread scans its run, and the lanes scan the runs' sums by doubling. The warps follow in turn."""
    axis, way = int(op.attribute("axis")), -1 if op.attribute("reverse") == "true" else 1
    registers, lane_bits, _ = kernel.bits_along(op.operands[0], axis)
    run_length = 1 << next(bit for bit in range(len(registers) + 1) if bit not in registers)
    lanes = 1 << len(lane_bits)

    def run(*operands: Any) -> Arrays:
        given = [np.moveaxis(x, axis, 0)[::way] for x in operands]
        rest = given[0].shape[1:]
        runs = _running(combine, [x.reshape(-1, run_length, *rest).swapaxes(0, 1) for x in given])
        ends: Arrays = [x[-1].reshape(-1, lanes, *rest).swapaxes(0, 1) for x in runs]
        for distance in (1 << n for n in range(len(lane_bits))):
            ends = _after_first(combine, [x[:-distance] for x in ends], ends, distance)
        totals = _running(combine, [x[-1] for x in ends])
        ends = _after_first(combine, [x[:-1, None] for x in totals], [x.swapaxes(0, 1) for x in ends], 1)
        ends = [x.reshape(-1, 1, *rest) for x in ends]
        others = _after_first(combine, [x[:-1] for x in ends], [x[:-1].swapaxes(0, 1) for x in runs], 1)
        wholes = (np.concatenate(pair, 1).reshape(-1, *rest) for pair in zip(others, ends, strict=True))
        return [np.moveaxis(x[::way], 0, axis) for x in wholes]

    return _step(op, run)
