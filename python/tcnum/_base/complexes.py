"""Complex operands, as the real and imaginary parts that the library takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tcnum import _core
from tcnum._base.arguments import warn
from tcnum._base.arrays import (
    Array,
    Matrix,
    Operands,
    View,
    empty_result,
    first_foreign,
    is_complex,
    like,
    to_numpy,
    values_of,
)
from tcnum._base.batches import OPERAND_NAMES, Batch
from tcnum._base.formats import Format, FormatLike, as_format, element_format
from tcnum._base.plans import Plan, Product, hashable, resolve_afresh
from tcnum._core import Error

_PART_FORMATS = {"complex32": "f16", "complex64": "f32", "complex128": "f64"}


def part_format(format: FormatLike) -> str | None:
    """That of each part, if this is a complex type or its name."""
    name = format.__name__ if isinstance(format, type) else str(format)
    return _PART_FORMATS.get(name.removeprefix("torch."))


def _parts(x: Array) -> tuple[Array, Array]:
    if not is_complex(x):
        return to_numpy(x), np.zeros_like(to_numpy(x))
    if not hasattr(x, "imag"):
        x = to_numpy(x)
    return to_numpy(x.real), to_numpy(x.imag)


class ComplexProduct(Product):
    """The arguments of `matmul`, if any is complex. `arrays` has the real parts, on the host."""

    def __init__(self, given: Sequence[Array | None]) -> None:
        for name, x in zip(OPERAND_NAMES[3:], given[3:], strict=True):
            if x is not None:
                raise Error(f"a complex product takes no {name}; give c, alpha and beta")
        real, imag = zip(*((None, None) if x is None else _parts(x) for x in given), strict=True)
        super().__init__(real)
        self.model = first_foreign(*given)
        self.imaginary_parts = Batch(imag).arrays

    def resolve(self, options: Any, purpose: str = "compute") -> Plan:
        options = dict(options)
        for name in ("in_format", "acc_format", "out_format"):
            if part := part_format(options.get(name)):
                options[name] = part
        for name in ("alpha", "beta"):
            if options.get(name) is not None:
                options.setdefault(f"{name}_imag", 0)  # It replaces all of a schedule's own.
        call = _core.complex_call_of(
            self.parts([x if x is None else as_format(x.dtype) for x in self.arrays])
        )
        return resolve_afresh(self.outline(with_sizes=True)._replace(call=call), purpose, **options)

    def parts(self, formats: Sequence[Format | None]) -> tuple[Operands, Operands]:
        return self.views(formats), tuple(zip(self.imaginary_parts, formats, strict=True))

    def settle(self, plan: Plan) -> Plan:
        if plan.resolved.is_settled:
            return plan
        return plan._replace(resolved=_core.complex_settle(plan.resolved, self.parts(plan.formats)))

    def multiply(self, plan: Plan, with_notes: bool) -> tuple[Array, str, list[_core.Note]]:
        """The result, the name of the back end that computed it, and the notes."""
        plan, operands = self.settle(plan), self.parts(plan.formats)
        codes = empty_result(plan.out, (*self.stack, 2))
        d = (codes[..., 0], plan.out), (codes[..., 1], plan.out)
        ran_on = _core.complex_matmul_into(d, plan.resolved, operands)
        notes = _core.complex_notes(plan.resolved, operands, None) if with_notes else []
        return self.export((codes.reshape(*self.stack[:2], 2 * self.stack[2]), plan.out.name)), ran_on, notes

    def export(self, matrix: Matrix) -> Array:
        """The matrix has each output's two parts side by side."""
        real, whole = (np.float32, np.complex64) if as_format("f32").holds(matrix[1]) else (float, complex)
        return like(self.model, values_of(matrix).astype(real, copy=False).view(whole).reshape(self.shape))

    def result_parts(self, actual: Array) -> tuple[View, View]:
        """Of a result that is judged."""
        if not is_complex(actual):
            raise Error("the product is complex, but the result given is real")
        real, imag = map(self.stack_result, _parts(actual))
        format = element_format(real.dtype)
        return (real, format), (imag, format)

    def read(self, options: Any) -> tuple[_core.Product, tuple[Operands, Operands]]:
        """The request and the operands of an exact product. It gives the caller the notes."""
        plan = self.settle(self.resolve(hashable(options), "read"))
        warn(*plan.resolved.notes)
        return plan.resolved, self.parts(plan.formats)

    def check(self, actual: Array, sample: int, options: Any) -> dict[str, Any]:
        """The library's report. It gives the caller the notes."""
        plan = self.settle(self.resolve(hashable(options), "sample" if sample else "compute"))
        plan = plan._replace(resolved=plan.resolved.in_one_order())
        if plan.resolved.regions:
            raise Error("this call's order depends on the output's tile; tcnum.predict gives each region's")
        result, operands = self.result_parts(actual), self.parts(plan.formats)
        plan.resolved.require_seed()
        warn(*_core.complex_notes(plan.resolved, operands, result[0][1]))
        return _core.check_complex(result, plan.resolved, operands, sample)
