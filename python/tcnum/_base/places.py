"""Where a call's arrays are while the library works on them: on the host, or in the memory of a GPU."""

# ruff: noqa: ARG002 (both places take the same arguments)
from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tcnum import _core
from tcnum._base.arrays import (
    Array,
    empty_result,
    is_packed,
    is_tensor,
    like,
    plain_tensor,
    to_numpy,
    torch_dtype,
    values_of,
)
from tcnum._base.formats import Format, as_format
from tcnum._base.memory import is_in_host_memory
from tcnum._core import Error

_USUAL_UNIT = _core.Unit(None, {})


class Place:
    """The host, whose arrays are NumPy's."""

    def adopt(self, x: Array, packed_axis: int = -1) -> Array:
        return to_numpy(x, packed_axis)

    def view(self, x: Array, format: _core.Format | None) -> Any:
        """What the extension takes for an adopted array."""
        return x, format

    def empty(self, format: Format, shape: tuple[int, ...]) -> Array:
        return empty_result(format, shape)

    def export(self, result: Array, format: Format, shape: tuple[int, ...], model: Array | None) -> Array:
        """An array from `empty`, as the kind of array that `model` is."""
        return like(model, values_of((result, format.name)).reshape(shape))

    def execution(self, on_host: _core.Execution) -> _core.Execution:
        return on_host

    def takes(self, out: Format, unit: _core.Unit | None = None, is_attention: bool = False) -> bool:
        """Whether a call on this unit, with a result in this format, can run here."""
        return True


HOST = Place()


class Gpu(Place):
    """The GPU of a tensor. Work is queued on PyTorch's current stream, and nothing waits for it."""

    def __init__(self, tensor: Array, is_required: bool) -> None:
        self.torch, self.tensor, self.is_required = sys.modules["torch"], tensor, is_required
        self.device = tensor.device

    def adopt(self, x: Array, packed_axis: int = -1) -> Array:
        if not is_tensor(x):
            return like(self.tensor, np.array(to_numpy(x)))
        # Each step of the long way takes a part of a thin product's time that shows.
        is_ready = (
            x.device == self.device
            and x.layout == self.torch.strided
            and not (x.requires_grad or x.is_nested or x.is_neg())
        )
        return x if is_ready else plain_tensor(x).to(self.device)

    def view(self, x: Array, format: _core.Format | None) -> Any:
        return None if x is None else (x.data_ptr(), list(x.shape), x.stride()), format

    def empty(self, format: Format, shape: tuple[int, ...]) -> Array:
        return self.torch.empty(shape, dtype=torch_dtype(format.dtype), device=self.device)

    def export(self, result: Array, format: Format, shape: tuple[int, ...], model: Array | None) -> Array:
        return result.view(shape)

    def execution(self, on_host: _core.Execution) -> _core.Execution:
        index = self.device.index
        return _core.Execution.on_gpu(index, self.torch.cuda.current_stream(index).cuda_stream)

    def takes(self, out: Format, unit: _core.Unit | None = None, is_attention: bool = False) -> bool:
        obstacle = _core.cuda_obstacle(unit or _USUAL_UNIT, is_attention)
        if obstacle and self.is_required:
            raise Error(obstacle)
        return not obstacle and out._has_own_dtype and torch_dtype(out.dtype) is not None


def word_views(place: Place, arrays: Sequence[Array | None]) -> list[Any]:
    """For what reads only shapes and strides, before the arrays' formats are settled."""
    return [place.view(x, None if x is None else as_format(f"u{8 * x.itemsize}")) for x in arrays]


def place_of(arrays: Sequence[Any], backend: str | None) -> Place:
    """The GPU of the first array, if it is on one, the back end allows it, and PyTorch has types for all."""
    first = arrays[0]
    if type(first) is np.ndarray or not (is_tensor(first) and first.is_cuda) or is_in_host_memory(first):
        return HOST
    if backend not in (None, "auto", "cuda") or sys.modules["torch"].version.hip is not None:
        return HOST
    if any(
        is_packed(x) if is_tensor(x) else torch_dtype(to_numpy(x).dtype) is None
        for x in arrays
        if x is not None
    ):
        return HOST
    return Gpu(first, backend == "cuda")
