"""From NumPy's rules of broadcasting to the library's batches of matrices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from tcnum import _core
from tcnum._arguments import SeedStream, whole
from tcnum._arrays import (
    Array,
    Matrix,
    Operands,
    Position,
    View,
    broadcast_to,
    first_foreign,
    like,
    to_numpy,
    values_of,
)
from tcnum._core import Error
from tcnum._formats import Format, element_format
from tcnum._options import Plan, make_plan
from tcnum._units import Unit

OPERAND_NAMES = ("a", "b", "c", "a_index", "a_scale", "b_scale", "bias")
_KEYWORDS = frozenset(OPERAND_NAMES[3:])


def gather(a: Array, b: Array, c: Array | None, options: Any) -> tuple[Array | None, ...]:
    """All seven operands. Those among the keywords are removed from `options`."""
    if _KEYWORDS.isdisjoint(options):
        return a, b, c, None, None, None, None
    return a, b, c, *(options.pop(name, None) for name in OPERAND_NAMES[3:])


def index_of(position: Position, stack: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """Where an element of a batch of matrices is in the same elements with another shape."""
    if 0 in shape:
        return ()
    return tuple(int(i) for i in np.unravel_index(np.ravel_multi_index(position, stack), shape))


class Batch:
    """Operands as matrices, or as batches of one length.

    Attributes:
        arrays: In the order of `gather`.
        shape: Of the result, as the caller gets it.
        stack: Of the result, as the library computes it.
        model: The operand whose kind the result takes; None for NumPy's.
    """

    def __init__(
        self, given: Sequence[Array | None], adopt: Callable[[Array, int], Array] = to_numpy
    ) -> None:
        self.model = first_foreign(*given)
        a, b, *others = given
        a, b = adopt(a, -1), adopt(b, -2 if getattr(b, "ndim", 0) > 1 else -1)
        arrays = [a, b, *(None if x is None else adopt(x, -1) for x in others)]
        if a.ndim == 0 or b.ndim == 0:
            raise Error(f"a has {a.ndim} dimensions and b has {b.ndim}; each needs at least one")
        is_row, is_column = a.ndim == 1, b.ndim == 1
        matrices = {
            name: _as_matrices(name, x, is_row, is_column)
            for name, x in zip(OPERAND_NAMES, arrays, strict=True)
            if x is not None
        }
        try:
            batches = [x.shape[:-2] for x in matrices.values() if x.ndim > 2]
            batch = np.broadcast_shapes(*batches) if batches else ()
        except ValueError:
            shapes = ", ".join(f"{name} is {tuple(x.shape)}" for name, x in matrices.items())
            raise Error(f"the batch dimensions do not broadcast together: {shapes}") from None
        rows, columns = matrices["a"].shape[-2], matrices["b"].shape[-1]
        self.shape: tuple[int, ...] = batch + (rows,) * (not is_row) + (columns,) * (not is_column)
        self.stack = (math.prod(batch), rows, columns)
        self.arrays: list[Any] = [
            _flatten(matrices[name], batch) if name in matrices else None for name in OPERAND_NAMES
        ]

    def position(self, at: int | Sequence[int]) -> Position:
        """The library's position of `result[at]`."""
        index = [whole("at", i) for i in (at if isinstance(at, Iterable) and np.shape(at) else [at])]
        if len(index) != len(self.shape) or not all(
            -n <= i < n for i, n in zip(index, self.shape, strict=True)
        ):
            raise Error(f"at is {at}, which is no element of a result of shape {self.shape}")
        flat = np.ravel_multi_index(index, self.shape, mode="wrap") if index else 0
        batch, row, column = np.unravel_index(flat, self.stack)
        return int(batch), int(row), int(column)

    def index(self, position: Position) -> tuple[int, ...]:
        """The inverse of `position`."""
        return index_of(position, self.stack, self.shape)

    def operands_for(self, *targets: Format | None) -> Operands:
        """For a call that has no unit. `targets` are the formats that a, b and c are meant for, if known."""
        pairs = itertools.zip_longest(self.arrays, targets)
        return tuple((x, None if x is None else element_format(x.dtype, target)) for x, target in pairs)

    def stack_result(self, result: Array) -> Array:
        """A result of the caller's, in the library's shape."""
        array = to_numpy(result)
        if array.shape != self.shape:
            raise Error(f"the result given has the shape {array.shape}, but the product has {self.shape}")
        return array.reshape(self.stack)

    def export(self, matrix: Matrix) -> Array:
        """A result of the library's, in the caller's shape and kind."""
        return like(self.model, values_of(matrix).reshape(self.shape))


def _as_matrices(name: str, x: Array, is_row: bool, is_column: bool) -> Array:
    """Give an operand the axes of length 1 that it lacks, where a vector `a` is a row and `b` a column."""
    if x.ndim == 0:
        return x.reshape(1, 1)
    if name in ("c", "bias"):
        x = x[..., None] if is_column else x
        x = x[..., None, :] if is_row else x
    if x.ndim > 1:
        return x
    runs_down = {"b": True, "a_scale": not is_row, "b_scale": is_column}.get(name, False)
    return x[:, None] if runs_down else x[None, :]


def _flatten(x: Array, batch: tuple[int, ...]) -> Array:
    """One batch axis. This copies only where no single stride can step through the broadcast axes."""
    if x.ndim == 2:
        return x
    matrix = tuple(x.shape[-2:])
    if math.prod(x.shape[:-2]) == 1:
        return x.reshape(matrix)
    return broadcast_to(x, batch + matrix).reshape(math.prod(batch), *matrix)


class Product(Batch):
    """The arguments of `matmul`, ready for the library."""

    def __init__(
        self,
        given: Sequence[Array | None],
        options: Any,
        adopt: Callable[[Array, int], Array] = to_numpy,
        uses: Collection[str] = (),
        result: Array | None = None,
    ) -> None:
        super().__init__(given, adopt)
        b, a_scale = self.arrays[1], self.arrays[4]
        # Sizes join the key of the cache only where they can decide the unit.
        k = b.shape[-2] if a_scale is not None or "baseline" in options else 0
        key = (
            tuple(None if x is None else x.dtype for x in self.arrays),
            k,
            0 if a_scale is None else a_scale.shape[-1],
        )
        self.plan: Plan = make_plan(*key, **hashable(options))
        if self.plan.may_warn:
            shapes = tuple(None if x is None else tuple(x.shape) for x in self.arrays)
            # Nothing is read, so any address will do for an array that may be on a GPU.
            outlines = tuple(
                (shape and (1, list(shape), [0] * len(shape)), format)
                for shape, format in zip(shapes, self.plan.formats, strict=True)
            )
            # A result that is judged brings its own format, and the options of the store depend on that.
            out = None if result is None or self.plan.schedule.out_format else self.view_result(result)[1]
            self.plan.warn(outlines, (shapes, out), uses, out)

    @property
    def operands(self) -> Operands:
        return tuple(zip(self.arrays, self.plan.formats, strict=True))

    @property
    def arguments(self) -> tuple[Unit, Operands, _core.Schedule]:
        return self.plan.unit, self.operands, self.plan.schedule._native

    def view_result(self, result: Array) -> View:
        array = self.stack_result(result)
        return array, element_format(array.dtype, self.plan.out)


_VOLATILE = frozenset({"alpha", "beta", "in_format", "model", "seed"})


def hashable(options: Any) -> Any:
    """The keywords as keys of a cache: equal only if they mean the same, now and later."""
    if _VOLATILE.isdisjoint(options):
        return options
    options = dict(options)
    for name in ("alpha", "beta"):
        if options.get(name) is not None:
            options[name] = repr(float(options[name]))  # As numbers, 0.0 and -0.0 are equal.
    if isinstance(options.get("seed"), SeedStream):
        options["seed"] = next(options["seed"])
    if isinstance(options.get("in_format"), list):
        options["in_format"] = tuple(options["in_format"])
    if not isinstance(options.get("model"), Unit | None):
        options["model"] = Unit.load(options["model"])  # The file may have changed.
    return options
