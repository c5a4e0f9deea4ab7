"""Number formats, and the NumPy types that carry them."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np

from tcnum import _core
from tcnum._base.arguments import split_factors
from tcnum._core import Error

FormatLike: TypeAlias = Any
"""A `Format`, its name, or a dtype of NumPy, ml_dtypes, PyTorch or JAX."""

Rounding: TypeAlias = Literal["rne", "rna", "rz", "ru", "rd", "odd", "stochastic"]
Overflow: TypeAlias = Literal["ieee", "infinity", "saturate", "wrap"]
FractionRounding: TypeAlias = Literal["rne", "rna", "rz"]

# NumPy, ml_dtypes and PyTorch agree on the names of the types.
_TYPE_NAMES = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e5m2fnuz": "float8_e5m2fnuz",
    "e4m3ieee": "float8_e4m3",
    "e4m3fnuzb11": "float8_e4m3b11fnuz",
    "e3m4": "float8_e3m4",
    "e3m2": "float6_e3m2fn",
    "e2m3": "float6_e2m3fn",
    "e2m1": "float4_e2m1fn",
    "ue8m0": "float8_e8m0fnu",
    **{f"s{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
}
_FORMAT_NAMES = {type_name: name for name, type_name in _TYPE_NAMES.items()} | {"bool": "u8"}

# Each code of these formats is also the code of the same value in the other.
_SUBSETS = {"tf32": "f32", "ue4m3": "e4m3"}


class Format(_core.Format):
    """A number format, by name (``"bf16"``), by layout (``"e6m9"``) or by dtype.

    A layout is ``[u]e<exponent bits>m<fraction bits>[ieee|fn|fnuz|finite|pow2][b<bias>][p<padding>]``.

    Attributes:
        name: Reads back as this format.
        dtype: The NumPy type of arrays in this format. Where NumPy and ml_dtypes have none, as for tf32,
            it is the least of the usual types that holds every value.
        max: With `min`, the ends of the finite range. Those that follow need a floating-point format.
        precision: The bits of a significand, with its leading one.
        eps: The distance from 1 to the next number. Half of it is `unit_roundoff`.
        smallest_normal: Two to the power of `min_exponent`, whose counterpart is `max_exponent`.
        smallest_subnormal: The least positive number.
    """

    def __init__(self, format: FormatLike) -> None:
        super().__init__(_name_of(format))
        self.name = self._name()
        own_type = _TYPE_NAMES.get(_SUBSETS.get(self.name, self.name))
        self._has_own_dtype = own_type is not None
        type_name = own_type or self._wider_type()
        self.dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, type_name, type_name))

    def _wider_type(self) -> str:
        wider = ("u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64") if self.is_integer else ("f32", "f64")
        return next(_TYPE_NAMES[name] for name in wider if as_format(name)._holds(self))

    def holds(self, other: FormatLike) -> bool:
        """Whether every finite value of `other` is one of this format."""
        return self._holds(as_format(other))

    def __eq__(self, other: object) -> bool:
        return self.name == other.name if isinstance(other, Format) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Format, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tcnum.Format({self.name!r})"


def _name_of(format: FormatLike) -> str:
    if isinstance(format, str | Format):
        return str(format)
    if type(format).__module__ == "torch":
        type_name = str(format).removeprefix("torch.")
    elif isinstance(format, type | np.dtype):
        type_name = np.dtype(format).name
    else:
        raise Error(f"{format!r} is no format; give a name such as 'bf16', or a dtype")
    if type_name in ("complex32", "complex64", "complex128"):
        raise Error(
            f"the type {type_name} has no place here; only matmul, check, exact_product and measure_errors "
            "take complex operands"
        )
    if type_name not in _FORMAT_NAMES:
        raise Error(f"the type {type_name} is no number format; use a real type of up to 64 bits")
    return _FORMAT_NAMES[type_name]


as_format = functools.lru_cache(maxsize=1024, typed=True)(Format)

f64 = as_format("f64")


def formats() -> list[Format]:
    """The formats that have names of their own."""
    return [as_format(name) for name in _core.named_formats()]


def element_format(dtype: Any, target: Format | None = None, codes: bool = False) -> Format:
    """What the elements of an array mean, if the array is meant for `target`.

    Untyped bytes are its codes. With `codes`, so are unsigned integers as wide as a floating-point target.
    """
    if is_untyped(dtype):
        if target is None or target.itemsize != dtype.itemsize:
            raise Error(
                f"an array has untyped elements of {dtype.itemsize} bytes, as np.load gives for ml_dtypes' "
                "types; restore its type, as in x.view(ml_dtypes.bfloat16), or name it with in_format"
            )
        return target
    own = as_format(dtype)
    if target is None or target.is_integer:
        return own
    if str(dtype).endswith(f"uint{8 * target.itemsize}"):
        if codes:
            return target
        if target.itemsize < 8:
            raise Error(
                f"an array of {own.dtype} could hold numbers or bit patterns of {target}; "
                "give codes=True for bit patterns, or cast numbers to a wider type"
            )
    # The hardware ignores the sign bit of a ue4m3 scale, which conversion from e4m3 would not.
    return target if (own.name, target.name) == ("e4m3", "ue4m3") else own


def own_format(dtype: Any) -> Format | None:
    """None for an absent array, and for bytes without a type."""
    return None if dtype is None or is_untyped(dtype) else as_format(dtype)


def typed(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords as the library takes them: with a `Format` for a dtype, and a float for any scalar."""

    def value_of(name: str, value: Any) -> Any:
        if isinstance(value, type | np.dtype) or type(value).__name__ == "dtype":
            return as_format(value)
        if name == "in_format" and isinstance(value, list | tuple):
            return ",".join(str(each) for each in format_pair(value) if each is not None)
        if name.endswith(("_format", "unit_scale")) and not isinstance(value, str):
            return as_format(value)
        return float(value) if name.removesuffix("_imag") in ("alpha", "beta", "scalar", "eps") else value

    keywords = split_factors(keywords)
    return {name: None if value is None else value_of(name, value) for name, value in keywords.items()}


def format_pair(in_format: FormatLike | None) -> tuple[Format | None, Format | None]:
    """The formats of A and B, from one for both, a pair, or ``"e4m3,e5m2"``. B's is None if not given."""
    if in_format is None:
        return None, None
    given = in_format.split(",") if isinstance(in_format, str) else in_format
    if not isinstance(given, tuple | list):
        given = [given]
    if len(given) not in (1, 2):
        raise Error(f"in_format is {in_format!r}; give one format, or two for A and B")
    return as_format(given[0]), as_format(given[1]) if len(given) == 2 else None


def is_untyped(dtype: Any) -> bool:
    return isinstance(dtype, np.dtypes.VoidDType) and dtype.fields is None
