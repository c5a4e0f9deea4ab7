"""Integers and seeds as callers give them, and warnings that point at the caller."""

from __future__ import annotations

import operator
import os
import sys
import threading
import warnings
from collections.abc import Mapping
from types import FrameType
from typing import Any, TypeAlias

from tcnum import _core
from tcnum._core import Error


class OptionWarning(UserWarning):
    """A note on a call: it rests on an assumption, an operand overflows, or an argument has no effect."""


_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def warn(*notes: object) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(str(note), OptionWarning, stacklevel=level)


def whole(name: str, value: Any, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    """`value` as an integer that the library can take."""
    try:
        if least <= operator.index(value) <= most:
            return operator.index(value)
        error = Error(f"{name} is {value}; it must be from {least} to {most}")
    except TypeError:
        error = Error(f"{name} is {value!r}; it must be an integer")
    error.field = name
    raise error


def small(name: str, value: Any) -> int:
    return whole(name, value, -(2**31), 2**31 - 1)


def split_factors(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords, with a complex alpha or beta as its two parts."""
    split = dict(keywords)
    for name in ("alpha", "beta"):
        factor: Any = split.get(name)
        if isinstance(factor, complex) or "complex" in str(getattr(factor, "dtype", "")):
            split[name], split[f"{name}_imag"] = float(factor.real), float(factor.imag)
    return split


class SeedStream:
    """Gives each call a seed of its own. Pass it as `seed` to make a loop of stochastic roundings repeat.

    With one seed for all, every call would draw the same numbers, and its errors would add up as a fixed
    rounding's do. ``SeedStream(s.seed, s.position)`` replays what `s` will give.

    Attributes:
        position: How many seeds it has given. The first is `seed` itself.
    """

    def __init__(self, seed: int = 0, position: int = 0) -> None:
        self.seed = whole("seed", seed, 0, 2**64 - 1)
        self.position = whole("position", position, 0)
        self._lock = threading.Lock()

    def __iter__(self) -> SeedStream:
        return self

    def __next__(self) -> int:
        with self._lock:
            self.position += 1
            return _core.stream_seed(self.seed, self.position - 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return SeedStream, (self.seed, self.position)

    def __repr__(self) -> str:
        return f"tcnum.SeedStream({self.seed}, {self.position})"


Seed: TypeAlias = int | SeedStream


def checked_seed(seed: Seed) -> int:
    return next(seed) if isinstance(seed, SeedStream) else whole("seed", seed, 0, 2**64 - 1)


def choose_conversion(format: _core.Format, seed: Seed | None, **fields: object) -> _core.Conversion:
    """The library's conversion with these fields. Making one gives the caller its notes."""
    if seed is not None:
        fields["seed"] = checked_seed(seed)
    how, notes = _core.resolve_conversion(fields, format)
    warn(*notes)
    return how


def gpu_or_chip(gpu: Any, chip: Any) -> Any:
    """`chip` is another spelling of `gpu`, for hardware that is no GPU."""
    if gpu is not None and chip is not None:
        raise Error("give gpu or chip, not both; they are two spellings of one keyword")
    return chip if gpu is None else gpu
