"""A kernel's matrix products, on the instruction that the compiler chose for each."""

from __future__ import annotations

from typing import Any

import numpy as np

from tcnum._base.formats import as_format
from tcnum._base.units import Instruction
from tcnum._core import Error
from tcnum._ops.matmul import matmul
from tcnum.triton._amd.compiled import Compiled
from tcnum.triton._amd.elementwise import Step
from tcnum.triton._amd.ir import Operation, attribute_of


def _tile(op: Operation) -> list[int]:
    return [int(each) for each in attribute_of(op.results[0].type, "instrShape").split(",")]


def _instruction(kernel: Compiled, op: Operation) -> tuple[Instruction, int]:
    """And how many consecutive k each thread gives it."""
    a, b, accumulator = (as_format(each.dtype) for each in (*op.operands[:2], op.results[0]))
    *sides, k = _tile(op)
    side = min(sides)
    is_narrowed = a.name == "f32" and op.attribute("inputPrecision") == "tf32" and k * side == 128
    formats = (as_format("tf32"),) * 2 if is_narrowed else (a, b)
    rows = [
        row
        for row in kernel.architecture.instructions
        if (row.a_format, row.b_format, row.acc_format) == (*formats, accumulator)
    ]
    if not rows:
        raise Error(f"{kernel.architecture.name} has no matrix instruction for {a} x {b} + {accumulator}")
    shapes = f"_{side}x{side}x", f"_{side}x{side}x{k}"
    return max(rows, key=lambda row: sum(each in row.name for each in shapes)), k * side // 64


def dot(kernel: Compiled, op: Operation) -> tuple[Step, Instruction | None]:
    """And its instruction, unless it runs on the ordinary cores."""
    dtype, k = op.results[0].dtype, op.operands[0].shape[-1]
    if "mfma<" not in op.results[0].type:
        if dtype.kind == "i":
            return Step(lambda a, b, c: a.astype(dtype) @ b.astype(dtype) + c), None
        kind = {"baseline": "fma", "in_format": op.operands[0].dtype, "acc_format": dtype}
        doubt = "its instruction v_dot2 is not modelled" if kernel.became(op, "v_dot2") else ""
        return Step(lambda a, b, c: matmul(a, b, c, **kind), True, doubt), None  # type: ignore[arg-type]

    unit, run = _instruction(kernel, op)
    # A thread that holds more consecutive k than one instruction takes deals them to several.
    width, places = int(attribute_of(op.operands[0].type, "kWidth", "0")), np.arange(k)
    order: Any = slice(None)
    if width > run:
        order = np.lexsort((places % width // run, places // (unit.k * width // run)))
    rows, columns, _ = _tile(op)
    doubt = "" if rows == columns else f"the order of k in a tile of {rows} x {columns} is not modelled"
    return Step(lambda a, b, c: matmul(a[..., order], b[..., order, :], c, unit=unit), True, doubt), unit
