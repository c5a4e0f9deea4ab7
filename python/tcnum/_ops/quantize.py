"""Matrices of ordinary numbers as narrow elements and block scales."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tcnum import _core
from tcnum._base.arguments import Seed, choose_conversion, small, whole
from tcnum._base.arrays import Array, first_foreign, is_packed, like, to_numpy, values_of, view_in
from tcnum._base.formats import Format, FormatLike, FractionRounding, Rounding, as_format, f64
from tcnum._base.reports import Report
from tcnum._core import Error


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Quantized(Report):
    """Each value is its element times its block's scale times `tensor_scale`.

    The arrays are NumPy's, as PyTorch has no types for single FP6 and FP4 elements.

    Attributes:
        scales: M x ceil(K / block) for side ``"a"``, and ceil(K / block) x N for side ``"b"``.
        clipped: How many values lay beyond the largest element.
    """

    elements: NDArray[Any]
    scales: NDArray[Any]
    tensor_scale: float
    side: Literal["a", "b"]
    block: int
    element_format: Format
    scale_format: Format
    clipped: int

    def dequantize(self, format: FormatLike = "f32") -> NDArray[Any]:
        """The values that the elements stand for, each rounded once to nearest even."""
        views = view_in(self.elements, self.element_format), view_in(self.scales, self.scale_format)
        values = _core.dequantize(self.side, *views, self.block, self.tensor_scale, as_format(format))
        return values_of(values).reshape(self.elements.shape)


def quantize(
    x: Array,
    scheme: str,
    *,
    side: Literal["a", "b"] = "a",
    block: int | None = None,
    tensor_scale: float | None = None,
    scale_rule: Literal[
        "standard", "no-clipping", "torchao", "transformer-engine", "floor", "ceil", "rceil", "even"
    ] = "standard",
    rounding: Rounding = "rne",
    seed: Seed | None = None,
    random_bits: int = 64,
    fraction_rounding: FractionRounding = "rne",
) -> Quantized:
    """Cut a matrix, or a batch of them, into blocks along k that each share a scale.

    Args:
        scheme: mxfp8_e4m3, mxfp8_e5m2, mxfp6_e2m3, mxfp6_e3m2, mxfp4, mxint8 or nvfp4.
        side: Blocks run along the rows of ``"a"``, and down the columns of ``"b"``.
        block: By default the scheme's.
        tensor_scale: One more factor for all of `x`. By default 1, for mxint8 1/64, and for nvfp4 the one
            that fills the range.
        scale_rule: The specification's; the least scale under which nothing clips; a library's own steps;
            or one of torchao's four rules for MX. vLLM's and AMD's MXFP4 kernels follow ``"even"``.
        rounding: Of the elements, which saturate. It and the keywords after it are as for `convert`.

    Example:
        >>> x, y = tcnum.quantize(a, "nvfp4"), tcnum.quantize(b, "nvfp4", side="b")
        >>> alpha = x.tensor_scale * y.tensor_scale
        >>> tcnum.matmul(x.elements, y.elements, a_scale=x.scales, b_scale=y.scales, alpha=alpha, gpu="B200")
    """
    array = to_numpy(x)
    if array.ndim < 2:
        raise Error(f"x has the shape {array.shape}; give a matrix, or a batch of them")
    fields = _core.quantize(
        view_in(array),
        scheme,
        side,
        None if block is None else small("block", block),
        tensor_scale,
        scale_rule,
        choose_conversion(
            f64, seed, rounding=rounding, random_bits=random_bits, fraction_rounding=fraction_rounding
        ),
    )
    for name in ("element", "scale"):
        matrix = fields[f"{name}s"]
        fields[f"{name}_format"] = as_format(matrix[1])
        fields[f"{name}s"] = values_of(matrix).reshape(array.shape[:-2] + matrix[0].shape[1:])
    return Quantized(**fields)


def unpack_pairs(packed: Array, format: FormatLike = "e2m1", *, axis: int = -1) -> NDArray[Any]:
    """Bytes of two 4-bit codes each, the first in the low half, as values. `axis` doubles in length."""
    array = to_numpy(packed.view(sys.modules["torch"].uint8) if is_packed(packed) else packed)
    if array.itemsize != 1 or array.ndim == 0:
        raise Error(f"packed has {array.ndim} dimensions of {array.dtype}; give an array of bytes")
    pairs = np.moveaxis(array.view(np.uint8), whole("axis", axis, -array.ndim, array.ndim - 1), -1)
    values = values_of(_core.unpack_pairs(view_in(pairs), as_format(format)))
    return np.moveaxis(values.reshape(*pairs.shape[:-1], 2 * pairs.shape[-1]), -1, axis)


def unswizzle_scales(stored: Array, lines: int, blocks: int) -> Array:
    """Block scales in cuBLAS's tiles of 128 x 4, as `lines` by `blocks`: A's, or the transpose of B's.

    `stored` may have any shape. If it holds the tiles of several matrices, the result is a batch.
    """
    scales = values_of(
        _core.unswizzle_scales(view_in(stored), whole("lines", lines), whole("blocks", blocks))
    )
    return like(first_foreign(stored), scales[0] if len(scales) == 1 else scales)
