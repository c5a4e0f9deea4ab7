"""Conversion between formats."""

from __future__ import annotations

import numpy as np

from tcnum import _core
from tcnum._base.arguments import Seed, choose_conversion
from tcnum._base.arrays import Array, first_foreign, like, stacked, to_numpy, values_of, view_in
from tcnum._base.formats import FormatLike, FractionRounding, Overflow, Rounding, as_format, is_untyped
from tcnum._core import Error


def convert(
    x: Array,
    format: FormatLike,
    *,
    rounding: Rounding = "rne",
    overflow: Overflow = "ieee",
    seed: Seed | None = None,
    random_bits: int = 64,
    fraction_rounding: FractionRounding = "rne",
    subnormals: bool = True,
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
        seed: With an element's position, decides its stochastic rounding. By default each call draws its own.
        random_bits: How many bits a stochastic rounding draws, from 1 to 64.
        fraction_rounding: How the dropped fraction is rounded to that many bits. ``"rne"``, ``"rna"`` and
            ``"rz"`` are gfloat's ``Stochastic``, ``StochasticFast`` and ``StochasticFastest``.
        subnormals: If false, a value below the least normal number rounds to that number or to zero, as in
            CPFloat.
    """
    array, target = to_numpy(x), as_format(format)
    how = choose_conversion(
        target,
        seed,
        rounding=rounding,
        overflow=overflow,
        random_bits=random_bits,
        fraction_rounding=fraction_rounding,
        subnormals=subnormals,
    )
    return like(first_foreign(x), values_of(_core.convert(view_in(array), target, how)).reshape(array.shape))


def encode(
    x: Array,
    format: FormatLike,
    *,
    rounding: Rounding = "rne",
    overflow: Overflow = "ieee",
    seed: Seed | None = None,
    random_bits: int = 64,
    fraction_rounding: FractionRounding = "rne",
    subnormals: bool = True,
) -> Array:
    """`convert`, giving the bit patterns as unsigned integers."""
    array, target = to_numpy(x), as_format(format)
    how = choose_conversion(
        target,
        seed,
        rounding=rounding,
        overflow=overflow,
        random_bits=random_bits,
        fraction_rounding=fraction_rounding,
        subnormals=subnormals,
    )
    codes, _ = _core.convert(view_in(array), target, how)
    return like(first_foreign(x), codes.reshape(array.shape))


def decode(codes: Array, format: FormatLike) -> Array:
    """The values of bit patterns in `format`. A code must fit the format."""
    array = to_numpy(codes)
    target = as_format(format)
    if is_untyped(array.dtype) and array.itemsize == target.itemsize:
        array = array.view(f"u{array.itemsize}")
    if array.dtype.kind not in "iu":
        raise Error(f"the codes are in {array.dtype}; give integers")
    bits = 8 * target.itemsize
    if array.size and not -(2 ** (bits - 1)) <= int(array.min()) <= int(array.max()) < 2**bits:
        wrong = array.max() if array.max() >= 2**bits else array.min()
        raise Error(f"the code {int(wrong):#x} does not fit the {bits} bits that hold one of {target}")
    is_packable = target.bits <= 6 and not target.is_integer
    if is_packable and array.size and array.view(f"u{array.itemsize}").max() >> target.bits:
        raise Error(
            f"a byte is too large for one code of {target}; for two codes in a byte, use unpack_pairs"
        )
    words = array.astype(f"u{target.itemsize}")
    words &= np.array(2**target.bits - 1 - (2**target.padding_bits - 1), words.dtype)
    return like(first_foreign(codes), values_of((stacked(words), target.name)).reshape(array.shape))
