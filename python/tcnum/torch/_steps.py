"""PyTorch's operators between products: which need emulating, and as which of the library's operations.

A reader takes an operator's own arguments. It returns the result, `SAME` if PyTorch's own is right on any
IEEE machine, or None if the call is not modelled.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from tcnum import _core
from tcnum._base.formats import as_format, typed
from tcnum.torch._corners import HALVES, SAME, Outcome

_FORMATS = {dtype: as_format(dtype) for dtype in (torch.float32, torch.float16, torch.bfloat16)}


@functools.lru_cache(maxsize=1024)
def _options(*fields: tuple[str, Any]) -> _core.OperationOptions:
    return _core.OperationOptions(typed({name: x for name, x in fields if x is not None}))


def _memory(x: Tensor) -> tuple[Any, _core.Format]:
    return (x.data_ptr(), x.shape, x.stride()), _FORMATS[x.dtype]


def _offset(x: Tensor) -> int:
    """As on a GPU, where each allocation starts at a multiple of 256 bytes."""
    return int(x.storage_offset() % (256 // x.itemsize))


def is_channels_last(x: Tensor) -> bool:
    return bool(x.ndim > 3 and suggest_memory_format(x) != torch.contiguous_format)


def _common_offset(*tensors: Tensor | None) -> int:
    """A norm's kernel loads vectors only if the weight and the bias are aligned too."""
    return functools.reduce(
        operator.or_, (_offset(x) for x in tensors if x is not None and x.is_contiguous())
    )


def _merged(x: Tensor, axes: Sequence[int]) -> list[tuple[int, int]]:
    """The sizes and strides of these axes, with those merged that one stride steps through."""
    runs: list[tuple[int, int]] = []
    for size, stride in ((x.shape[axis], x.stride(axis)) for axis in axes if x.shape[axis] > 1):
        is_inner = bool(runs) and runs[-1][1] == size * stride
        runs.append((runs.pop()[0] * size if is_inner else size, stride))
    return runs


class Steps:
    """The readers. Their tensors are on the CPU."""

    def __init__(self, execution: _core.Execution, multiprocessors: int) -> None:
        self.execution, self.multiprocessors = execution, multiprocessors

    def _apply(self, name: str, y: Tensor, x: Tensor, *rows: Tensor | None, **options: Any) -> None:
        others = [None if row is None else row.reshape(1, -1) for row in rows]
        views = [None if row is None else _memory(row) for row in others]
        _core.apply_operation_into(
            _memory(y), name, _memory(x), views, _options(*options.items()), self.execution
        )

    def each(self, x: Tensor, name: str, **options: Any) -> Outcome:
        if not (x.is_floating_point() or x.is_complex()):
            x = x.to(torch.get_default_dtype())
        y = torch.empty_like(x)
        if name == "sqrt" and x.dtype == torch.float64:
            with np.errstate(invalid="ignore"):  # PyTorch's own is not always correctly rounded.
                np.sqrt(x.detach().numpy(), out=y.numpy())
            return y
        if x.dtype not in _FORMATS:
            return None
        if y.stride() != x.stride():
            x = y.copy_(x)
        # Both are dense, with their elements in the same order.
        format, layout = _FORMATS[x.dtype], ((1, x.numel()), (0, 1))
        into, source = ((y.data_ptr(), *layout), format), ((x.data_ptr(), *layout), format)
        _core.apply_operation_into(into, name, source, (), _options(*options.items()), self.execution)
        return y

    def gelu(self, x: Tensor, approximate: str = "none") -> Outcome:
        return self.each(x, {"none": "gelu", "tanh": "gelu-tanh"}.get(approximate, approximate))

    def pow(self, x: Any, exponent: Any) -> Outcome:
        if not isinstance(x, Tensor) or isinstance(exponent, Tensor) or x.dtype not in _FORMATS:
            return None
        if exponent == 2:
            return x * x
        names = {3: "cube", 0.5: "sqrt", -0.5: "rsqrt"}
        return (
            SAME if exponent in (0, 1, -1) else self.each(x, names[exponent]) if exponent in names else None
        )

    def arithmetic(
        self, x: Any, other: Any, alpha: float = 1, rounding_mode: str | None = None, *, name: str
    ) -> Outcome:
        """A GPU keeps a number in f32 and divides by its reciprocal. A tensor takes the result's type."""
        if alpha != 1 or rounding_mode is not None or not isinstance(x, Tensor):
            return None
        if isinstance(other, Tensor):
            if x.dtype == other.dtype and (other.numel() > 1 or name in ("add", "sub", "rsub")):
                return None if x.is_complex() else SAME
            dtype = torch.result_type(x, other)
            if dtype in HALVES and other.numel() == 1:
                result: Tensor = getattr(torch, name)(x.to(dtype), other.to(dtype))
                return result
            return None if dtype.is_complex else SAME
        dtype = torch.result_type(x, 1.0 if name == "div" and not isinstance(other, complex) else other)
        if name != "div" and dtype not in HALVES:
            return None if dtype.is_complex else SAME
        if dtype not in _FORMATS:
            return None
        operation = {"mul": "multiply", "div": "divide", "rsub": "subtract-from"}.get(name, "add")
        scalar = -float(other) if name == "sub" else float(other)
        return self.each(x if x.dtype == dtype else x.to(dtype), operation, scalar=repr(scalar))

    def reduce(
        self,
        x: Tensor,
        dim: Sequence[int] | None = None,
        keepdim: bool = False,
        *,
        dtype: torch.dtype | None = None,
        name: str,
    ) -> Outcome:
        dtype = dtype or x.dtype
        if dtype not in _FORMATS or x.numel() == 0 or not all(-x.ndim <= axis < x.ndim for axis in dim or ()):
            return None
        if not (x.dtype in HALVES and dtype == torch.float32):
            x = x.to(dtype)
        summed = {axis % x.ndim for axis in dim} if dim else set(range(x.ndim))
        kept = [axis for axis in range(x.ndim) if axis not in summed]
        rows, columns = _merged(x, kept), _merged(x, sorted(summed, key=x.stride, reverse=True))
        if len(rows) > 2 or len(columns) > 1:
            return None
        sizes, strides = zip(*[(1, 0), (1, 0), *rows][-2:], *(columns or [(1, 1)]), strict=True)
        y = torch.empty((*sizes[:2], 1), dtype=dtype)
        view = x.as_strided(sizes, strides)
        self._apply(name, y, view, offset=_offset(x), multiprocessors=self.multiprocessors)
        return y.view([1 if i in summed else n for i, n in enumerate(x.shape) if keepdim or i in kept])

    def _along_rows(self, name: str, x: Tensor, axes: int, dtype: Any, *rows: Any, **options: Any) -> Outcome:
        if x.numel() == 0 or any(each is not None and each.dtype not in _FORMATS for each in (x, *rows)):
            return None
        x = x.contiguous()
        y, length = torch.empty(x.shape, dtype=dtype), math.prod(x.shape[x.ndim - axes :])
        offset = _common_offset(x, *rows)
        self._apply(name, y.view(-1, length), x.view(-1, length), *rows, offset=offset, **options)
        return y

    def softmax(self, x: Tensor, dim: int, dtype: Any = None, *, name: str) -> Outcome:
        """`dtype` is a flag in the kernels' own operators, which widen f16 if it is set."""
        dtype = dtype if isinstance(dtype, torch.dtype) else torch.float32 if dtype else x.dtype
        if not -x.ndim <= dim < x.ndim or math.prod(x.shape[dim % x.ndim + 1 :]) != 1:
            return None
        if (x.dtype, dtype) != (torch.float16, torch.float32):
            x = x.to(dtype)
        return self._along_rows(name, x, x.ndim - dim % x.ndim, dtype)

    def safe_softmax(self, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Outcome:
        y = self.softmax(x, dim, dtype, name="softmax")
        return y.masked_fill_(x.isneginf().all(dim, keepdim=True), 0) if isinstance(y, Tensor) else None

    def _norm(self, name: str, x: Tensor, shape: Sequence[int], eps: float, *rows: Tensor | None) -> Outcome:
        fits = all(row is None or (row.shape, row.dtype) == (tuple(shape), x.dtype) for row in rows)
        if not (fits and shape and x.shape[-len(shape) :] == tuple(shape)):
            return None
        return self._along_rows(name, x, len(shape), x.dtype, *rows, eps=eps)

    def layer_norm(
        self,
        x: Tensor,
        shape: Sequence[int],
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        eps: float = 1e-5,
        _cudnn_enable: bool = True,
    ) -> Outcome:
        return self._norm("layer-norm", x, shape, eps, weight, bias)

    def layer_statistics(
        self, mean: Tensor, rstd: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
    ) -> None:
        """Writes those of a call that `layer_norm` takes."""
        rows = x.contiguous().view(mean.numel(), -1)
        offset = _common_offset(rows, weight, bias)
        self._apply("layer-mean", mean.view(-1, 1), rows, offset=offset)
        self._apply("layer-rstd", rstd.view(-1, 1), rows, offset=offset, eps=eps)

    def rms_norm(
        self, x: Tensor, shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
    ) -> Outcome:
        return self._norm(
            "rms-norm", x, shape, torch.finfo(torch.float32).eps if eps is None else eps, weight
        )

    def batch_norm(self, x: Tensor, *arguments: Any) -> Outcome:
        *rows, training, _momentum, eps, cudnn_enabled = arguments
        tensors = [each for each in (x, *rows) if each is not None]
        if training or x.ndim < 2 or x.numel() == 0 or any(each.dtype not in _FORMATS for each in tensors):
            return None
        is_last, (weight, bias) = is_channels_last(x), rows[:2]
        has_both = weight is not None and bias is not None and weight.dtype == torch.float32
        is_cudnns = cudnn_enabled and has_both and x.dtype != torch.bfloat16 and len(x) <= 65535
        if is_cudnns and x.ndim > 2 and not is_last:
            rows[1] = bias + 0.0  # That kernel gives no -0.
        x = x.contiguous(memory_format=suggest_memory_format(x))
        y, shape = torch.empty_like(x), (*x.shape[:2], -1)
        self._apply(
            "batch-norm",
            y.view(shape),
            x.view(shape),
            *rows,
            eps=eps,
            channels_last=is_last and is_cudnns,
        )
        return y

    def _pool(self, x: Tensor, **options: Any) -> Outcome:
        if x.dtype not in _FORMATS or x.ndim not in (3, 4) or x.numel() == 0:
            return None
        planes = x.reshape(-1, *x.shape[-2:])
        options["channels_last"] = is_channels_last(x)
        shape = _core.operation_shape("avg-pool", _memory(planes), (), _options(*options.items()))
        y = torch.empty(shape, dtype=x.dtype)
        self._apply("avg-pool", y, planes, **options)
        return y.view(*x.shape[:-2], *shape[1:]).contiguous(memory_format=suggest_memory_format(x))

    def avg_pool2d(
        self,
        x: Tensor,
        window: Sequence[int],
        stride: Sequence[int] = (),
        padding: Sequence[int] = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Outcome:
        sizes = {"window": tuple(window), "stride": tuple(stride) or None, "padding": tuple(padding)}
        if divisor_override is not None:
            return None
        return self._pool(x, **sizes, ceil_mode=ceil_mode, exclude_padding=not count_include_pad)

    def adaptive_avg_pool2d(self, x: Tensor, output_size: Sequence[int]) -> Outcome:
        return self._pool(x, output_size=tuple(output_size))


_FUNCTIONS = ("exp", "exp2", "log", "rsqrt", "sqrt", "tanh", "erf", "sin", "cos", "sigmoid", "silu")

READERS: dict[str, Callable[..., Outcome]] = {
    **{name: functools.partial(Steps.each, name=name) for name in _FUNCTIONS},
    **{name: functools.partial(Steps.arithmetic, name=name) for name in ("add", "sub", "rsub", "mul", "div")},
    **{name: functools.partial(Steps.reduce, name=name) for name in ("sum", "mean")},
    **{
        name: functools.partial(Steps.softmax, name=name.lstrip("_").replace("_", "-"))
        for name in ("softmax", "_softmax", "log_softmax", "_log_softmax")
    },
    "_safe_softmax": Steps.safe_softmax,
    "_adaptive_avg_pool2d": Steps.adaptive_avg_pool2d,
    **{
        name: getattr(Steps, name)
        for name in ("gelu", "pow", "layer_norm", "rms_norm", "batch_norm", "avg_pool2d")
    },
}
