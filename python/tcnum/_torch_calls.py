"""PyTorch's operators for products, read into one form.

Each reader takes the operator's name, the emulated GPU's vendor and the operator's own arguments. It returns
a `Call`, or the reason why the operator is left to PyTorch. That includes arguments that PyTorch refuses, so
that it raises its usual errors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tcnum._arrays import is_packed
from tcnum._quantize import unswizzle_scales
from tcnum._schedules import Schedule

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_UNSUITED = "no matrix unit takes its tensors"

# Of torch.nn.functional.ScalingType.
_TENSOR_WISE, _ROW_WISE, _BLOCKS_OF_16, _BLOCKS_OF_32 = range(4)


@dataclass(repr=False, eq=False)
class Call:
    """One product, about to be emulated.

    Attributes:
        operation: The operator's name, such as ``"addmm"``.
        a: M x K, or a batch of them.
        b: K x N, or a batch of them.
        schedule: The one that `emulate` would choose by itself.
    """

    operation: str
    a: Tensor
    b: Tensor
    out_dtype: torch.dtype
    c: Tensor | None = None
    bias: Tensor | None = None
    a_scale: Tensor | None = None
    b_scale: Tensor | None = None
    alpha: float = 1.0
    beta: float = 1.0
    fast_accumulation: bool = False
    schedule: Schedule = field(default=Schedule())

    def __repr__(self) -> str:
        shapes = f"{tuple(self.a.shape)} x {tuple(self.b.shape)}"
        return f"<tcnum.torch.Call {self.operation}: {shapes}, {self.a.dtype}>"


def _fit_together(name: str, a: Tensor, b: Tensor) -> bool:
    rank = 3 if "bmm" in name else 2
    is_dense = a.layout == b.layout == torch.strided and not (a.is_meta or a.is_nested or b.is_nested)
    if not (is_dense and a.device == b.device and a.ndim == b.ndim == rank):
        return False
    return bool(a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2])


def _mm(name: str, _vendor: str, a: Tensor, b: Tensor, out_dtype: torch.dtype | None = None) -> Call | str:
    if not (_fit_together(name, a, b) and a.dtype == b.dtype and a.dtype in _FLOATS):
        return _UNSUITED
    return Call(name, a, b, out_dtype or a.dtype)


def _addmm(
    name: str,
    vendor: str,
    addend: Tensor,
    a: Tensor,
    b: Tensor,
    out_dtype: torch.dtype | None = None,
    *,
    beta: float = 1,
    alpha: float = 1,
) -> Call | str:
    call = _mm(name, vendor, a, b, out_dtype)
    if isinstance(call, str):
        return call
    shape = (*a.shape[:-1], b.shape[-1])
    expands = addend.ndim <= len(shape) and all(
        given in (1, wanted) for given, wanted in zip(reversed(addend.shape), reversed(shape), strict=False)
    )
    if not expands or addend.dtype not in (a.dtype, call.out_dtype) or addend.device != a.device:
        return _UNSUITED
    call.alpha = alpha
    # PyTorch gives a vector to cuBLASLt as a bias, and anything else as C.
    if a.ndim == 2 and addend.ndim == 1 and beta == 1:
        call.bias = addend
    else:
        call.c, call.beta = addend, beta
    return call


def _int_mm(name: str, _vendor: str, a: Tensor, b: Tensor) -> Call | str:
    is_suited = _fit_together(name, a, b) and a.dtype == b.dtype == torch.int8
    return Call(name, a, b, torch.int32) if is_suited else _UNSUITED


def _scaled_mm(
    name: str,
    vendor: str,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,  # noqa: ARG001 (PyTorch 2.11 ignores it on CUDA)
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Call | str:
    if not (_fit_together(name, a, b) and all(x.dtype.is_floating_point and x.itemsize == 1 for x in (a, b))):
        return _UNSUITED
    if a_scale.itemsize == 1:
        k = a.shape[1] * (2 if is_packed(a) else 1)
        blocks = -(-k // (16 if a_scale.dtype == torch.float8_e4m3fn else 32))
        unpack = unswizzle_scales if vendor == "NVIDIA" else _reshape
        a_scale, b_scale = unpack(a_scale, a.shape[0], blocks), unpack(b_scale, b.shape[1], blocks).t()
    return Call(
        name, a, b, out_dtype or a.dtype, None, bias, a_scale, b_scale, fast_accumulation=use_fast_accum
    )


def _scaled_mm_v2(
    name: str,
    _vendor: str,
    a: Tensor,
    b: Tensor,
    a_scales: Sequence[Tensor],
    a_recipes: Sequence[int],
    a_swizzles: Sequence[int],
    b_scales: Sequence[Tensor],
    b_recipes: Sequence[int],
    b_swizzles: Sequence[int],
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    _contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Call | str:
    recipes, swizzles = {*a_recipes, *b_recipes}, {*a_swizzles, *b_swizzles} or {0}
    is_plain = recipes <= {_TENSOR_WISE, _ROW_WISE}
    is_blocked = recipes in ({_BLOCKS_OF_16}, {_BLOCKS_OF_32}) and swizzles in ({0}, {1})
    if len(a_scales) != 1 or len(b_scales) != 1 or not (is_plain or is_blocked):
        return "this recipe of scales is not emulated"
    layout = "NVIDIA" if swizzles == {1} else "AMD"
    return _scaled_mm(name, layout, a, b, a_scales[0], b_scales[0], bias, None, out_dtype, use_fast_accum)


def _reshape(scales: Tensor, rows: int, blocks: int) -> Tensor:
    return scales.reshape(rows, blocks)


READERS: dict[str, Callable[..., Call | str]] = {
    "mm": _mm,
    "bmm": _mm,
    "addmm": _addmm,
    "baddbmm": _addmm,
    "_int_mm": _int_mm,
    "_scaled_mm": _scaled_mm,
    "_scaled_mm_v2": _scaled_mm_v2,
}
