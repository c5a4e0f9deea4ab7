"""Conversion between formats."""

from __future__ import annotations

import operator

import numpy as np

from tcnum import _core
from tcnum._arrays import Array, first_foreign, like, stacked, to_numpy, values_of, view_in
from tcnum._core import Error
from tcnum._formats import FormatLike, Overflow, Rounding, as_format, is_untyped


def convert(
    x: Array, format: FormatLike, *, rounding: Rounding = "rne", overflow: Overflow = "ieee", seed: int = 0
) -> Array:
    """Round every element once, straight to `format`.

    Args:
        x: An array of any shape.
        format: The result has its `Format.dtype`.
        rounding: To nearest with ties to even (``"rne"``) or away (``"rna"``), toward zero (``"rz"``),
            up (``"ru"``), down (``"rd"``), to ``"odd"``, or ``"stochastic"``.
        overflow: ``"ieee"`` gives infinity, or NaN where the format has none, unless the rounding is toward
            zero; ``"infinity"`` does so in every mode; ``"saturate"`` gives the largest finite value;
            ``"wrap"`` keeps an integer's low bits.
        seed: With an element's position, decides its stochastic rounding.
    """
    array = to_numpy(x)
    matrix = _core.convert(view_in(array), as_format(format), rounding, overflow, checked_seed(seed))
    return like(first_foreign(x), values_of(matrix).reshape(array.shape))


def encode(
    x: Array, format: FormatLike, *, rounding: Rounding = "rne", overflow: Overflow = "ieee", seed: int = 0
) -> Array:
    """`convert`, giving the bit patterns as unsigned integers."""
    array = to_numpy(x)
    codes, _ = _core.convert(view_in(array), as_format(format), rounding, overflow, checked_seed(seed))
    return like(first_foreign(x), codes.reshape(array.shape))


def decode(codes: Array, format: FormatLike) -> Array:
    """The values of bit patterns in `format`. Bits above its width are ignored."""
    array = to_numpy(codes)
    target = as_format(format)
    if is_untyped(array.dtype) and array.itemsize == target.itemsize:
        array = array.view(f"u{array.itemsize}")
    if array.dtype.kind not in "iu":
        raise Error(f"the codes are in {array.dtype}; give integers")
    words = array.astype(f"u{target.itemsize}")
    words &= np.array(2**target.bits - 1 - (2**target.padding_bits - 1), words.dtype)
    return like(first_foreign(codes), values_of((stacked(words), target.name)).reshape(array.shape))


def checked_seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise Error(f"seed is {seed}; it must be 0 to 2**64 - 1")
    return operator.index(seed)
