"""Which products the compiler fused with the sums that take them, read from its machine instructions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tcnum.triton._amd.compiled import Compiled
from tcnum.triton._amd.elementwise import VIEWS, Function, Step, fused_multiply_add
from tcnum.triton._amd.ir import Operation, Value

_FUSED, _SUM = r"v_(pk_)?(fma|mad_mix)", r"v_(pk_)?(add|sub|subrev)_f"


class Product(NamedTuple):
    """A multiplication whose result may reach a sum.

    Attributes:
        views: What is done to the result on the way, and so must be done to the factors.
    """

    source: Operation
    views: tuple[Function, ...] = ()
    is_negated: bool = False

    def arranged(self, x: Any, dtype: np.dtype[Any]) -> Any:
        for view in self.views:
            x = view(x)
        return x.astype(dtype)


def _products_behind(value: Value) -> list[Product]:
    """Through whatever the compiler may find to be idle, such as a choice that is always the same."""
    source = value.source
    if source is None:
        return []
    if source.name == "arith.mulf":
        return [Product(source)]
    if source.name in VIEWS:
        view = VIEWS[source.name](source)
        return [each._replace(views=(*each.views, view)) for each in _products_behind(source.operands[0])]
    if source.name == "arith.negf":
        return [
            each._replace(is_negated=not each.is_negated) for each in _products_behind(source.operands[0])
        ]
    if source.name in ("arith.extf", "arith.truncf", "arith.select"):
        return [each for operand in source.operands[-2:] for each in _products_behind(operand)]
    return []


def _fused_step(op: Operation, side: int, product: Product, doubt: str) -> Step:
    dtype, subtracts = op.results[0].dtype, op.name == "arith.subf"

    def run(x: Any, y: Any, *operands: Any) -> Any:
        a, b, rounded = (product.arranged(each, dtype) for each in operands)
        a, rounded = (-a, -rounded) if product.is_negated else (a, rounded)
        own, c = (y, x) if side else (x, y)
        a, c = (a, c) if not subtracts else (-a, c) if side else (a, -c)
        # A choice on the way may have taken something else than the product.
        return np.where(own == rounded, fused_multiply_add(a, b, c), x - y if subtracts else x + y)

    return Step(run, True, doubt)


def contracted(kernel: Compiled, op: Operation) -> tuple[Step, Sequence[Value]] | None:
    """A sum or a difference as a fused multiply-add, and its operands."""
    if op.name not in ("arith.addf", "arith.subf") or not kernel.metadata.enable_fp_fusion:
        return None
    found = [(side, each) for side, value in enumerate(op.operands) for each in _products_behind(value)]
    if not found:
        return None
    is_fused, is_plain = kernel.became(op, _FUSED), kernel.became(op, _SUM)
    if is_plain and not is_fused:
        return None
    # The table gives both of two products the sum's line, so it cannot tell which was fused.
    is_sure = is_fused and not is_plain and len({each.source for _, each in found}) == 1
    doubt = "" if is_sure else f"the compiler's line table does not show what it fused at {op.location}"
    side, product = found[0]
    operands = (*op.operands, *product.source.operands, *product.source.results)
    return _fused_step(op, side, product, doubt), operands


def unexplained(kernel: Compiled, op: Operation) -> str:
    """Why an operation that runs alone may differ, if the compiler merged it with another."""
    is_sum = op.name in ("arith.addf", "arith.subf")
    is_narrowing = op.name == "arith.truncf" and op.results[0].dtype == np.float16
    if not (is_sum or is_narrowing) or not kernel.has("arith.mulf", "math.fma"):
        return ""
    # A mixed multiply-add by 1 is only a sum.
    pattern = rf"{_FUSED}(?!_mix_f32.* 1\.0,)"
    return f"the compiler merged it with a product at {op.location}" if kernel.became(op, pattern) else ""
