"""A launch's arguments, as Triton's launcher reads them for either vendor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tcnum._base.arguments import whole

_FLOATS = {"fp16": "f2", "bf16": "f4", "fp32": "f4", "f32": "f4", "fp64": "f8"}


class Argument(NamedTuple):
    """One that is no tuple and no constant.

    Attributes:
        kind: Triton's, such as ``"*fp32"``.
        value: A float is a NumPy scalar of the kernel's type.
    """

    name: str
    kind: str
    value: Any


def _float(kind: str, value: Any) -> Any:
    with np.errstate(over="ignore"):
        number = np.array(float(value), _FLOATS[kind])[()]
    # Triton's launcher cuts a bf16 toward zero.
    return np.uint16(number.view(np.uint32) >> 16).view(ml_dtypes.bfloat16) if kind == "bf16" else number


def flattened(name: str, kind: Any, value: Any) -> Iterator[Argument]:
    if isinstance(kind, tuple):
        for n, (own, each) in enumerate(zip(kind, value, strict=True)):
            yield from flattened(f"{name}[{n}]", own, each)
    elif kind in _FLOATS:
        yield Argument(name, kind, _float(kind, value))
    elif kind[0] in "iu":
        yield Argument(name, kind, whole(name, value, most=2**64 - 1))
    elif kind != "constexpr":
        yield Argument(name, kind, value)
