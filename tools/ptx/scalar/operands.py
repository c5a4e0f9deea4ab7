"""Hostile operands. Each row depends only on its number, so a short run is the start of a long one."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Words: TypeAlias = NDArray[np.uint64]
Numbers: TypeAlias = NDArray[np.int64]

# The bits of the exponent and of the fraction.
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
# Exponents at which some format or integer type ends.
_LIMITS = [-150, -149, -134, -133, -127, -126, -25, -24, -15, -14, -17, -16, -10, -9, -7, -6, -2, -1, 0, 1]
_LIMITS += [6, 7, 8, 14, 15, 16, 22, 23, 24, 30, 31, 32, 51, 52, 62, 63, 64, 125, 126, 127, 128]


def bits_of(kind: str) -> int:
    """A kind of operand is a type of PTX, or "count" for a small number."""
    if kind.endswith("x2"):
        return 2 * bits_of(kind[:-2])
    return {"pred": 1, "count": 32}.get(kind) or int(kind.lstrip("bfsu"))


class Draws:
    """Columns of random numbers, by SplitMix64."""

    def __init__(self, name: str, rows: int) -> None:
        self.rows = np.arange(rows, dtype=np.uint64)
        self._column = zlib.crc32(name.encode()) << 10

    def bits(self, count: int = 64) -> Words:
        self._column += 1
        x = (self.rows + np.uint64(self._column << 22)) * np.uint64(0x9E3779B97F4A7C15)
        x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        mixed: Words = x ^ x >> np.uint64(31)
        return mixed >> np.uint64(64 - count)

    def between(self, least: int, most: int) -> Numbers:
        return (self.bits(32).view(np.int64) * (most - least + 1) >> 32) + least

    def among(self, values: Sequence[int]) -> Numbers:
        return np.array(values, np.int64)[self.between(0, len(values) - 1)]

    def either(self, *columns: Numbers) -> Numbers:
        return np.stack(columns)[self.between(0, len(columns) - 1), self.rows]

    def nudge(self) -> Numbers:
        return self.among((0, 0, 0, -1, 1, -2, 2))


def _pattern(draw: Draws, bits: int) -> Numbers:
    """Random bits, ties at any place, runs of ones, and their neighbours."""
    random, place = draw.bits().view(np.int64), draw.between(0, bits - 1)
    tie = (random | 1) << place
    shapes = (tie, tie, 1 << place, -1 << place, random >> (63 - place), draw.among((0, -1 << (bits - 1))))
    return draw.either(random, *(shape + draw.nudge() for shape in shapes))


def _integer(draw: Draws, bits: int) -> Numbers:
    # The second has a tie for the conversion to a float, whose leading bit may be anywhere.
    return draw.either(
        _pattern(draw, bits), _pattern(draw, bits), _pattern(draw, bits) >> draw.between(0, bits - 1)
    )


def _float(draw: Draws, kind: str) -> Numbers:
    exponent_bits, fraction_bits = FLOATS[kind]
    top = 2**exponent_bits - 1
    exponent = draw.either(
        draw.between(0, top),
        top // 2 + draw.between(-3, 3),
        top // 2 + draw.between(-12, 12),
        top // 2 + draw.among([limit for limit in _LIMITS if abs(limit) <= top // 2 + 1]),
        draw.among((0, 0, 0, 1, 1, 2, top - 2, top - 1, top - 1, top, top)),
    )
    usual = exponent << fraction_bits | _pattern(draw, fraction_bits) & (2**fraction_bits - 1)
    special = draw.among((0, 0, top, top // 2)) << fraction_bits
    magnitude: Numbers = np.where(draw.between(0, 9) == 0, special, usual)
    return magnitude | draw.between(0, 1) << (exponent_bits + fraction_bits)


def _value(codes: Numbers, kind: str) -> NDArray[np.float64]:
    if kind == "bf16":
        return _value(codes << 16, "f32")
    return codes.astype(f"u{bits_of(kind) // 8}").view(f"f{bits_of(kind) // 8}").astype(np.float64)


def _code(values: NDArray[np.float64], kind: str) -> Numbers:
    if kind == "bf16":
        return _code(values, "f32") >> 16
    # The bits of a NaN would depend on the host.
    rounded = np.where(np.isnan(values), 0, values).astype(f"f{bits_of(kind) // 8}")
    return rounded.view(f"i{rounded.itemsize}").astype(np.int64)


@np.errstate(all="ignore")
def _related(draw: Draws, kind: str, earlier: list[Numbers]) -> Numbers:
    """It nearly cancels the earlier operands, or brings their product or quotient to an end of the range."""
    if kind not in FLOATS:
        return earlier[-1] * draw.among((1, -1)) + draw.nudge()
    bias = 2 ** (FLOATS[kind][0] - 1) - 1
    a = _value(earlier[0], kind)
    if len(earlier) > 1:
        near = [-a * _value(earlier[1], kind), a * _value(earlier[1], kind) * 2.0 ** -FLOATS[kind][1], a * 0]
    else:
        least = 2.0 ** (1 - bias)
        near = [a, -a, np.ldexp(a, -FLOATS[kind][1] - 1), least / a, a / least, 2.0**bias / a * 2]
    return draw.either(*(_code(each, kind) for each in near)) + draw.nudge()


def _column(draw: Draws, kind: str, earlier: list[Numbers]) -> Numbers:
    if kind == "pred":
        return draw.between(0, 1)
    if kind == "count":
        return draw.either(
            draw.between(0, 33), draw.between(0, 33), draw.between(-34, 66), _integer(draw, 32)
        )
    alone = _float(draw, kind) if kind in FLOATS else _integer(draw, bits_of(kind))
    return draw.either(alone, alone, _related(draw, kind, earlier)) if earlier else alone


@cache
def operands(kinds: tuple[str, ...], rows: int) -> Words:
    """A row for each thread, and a column for each kind. A lone 16-bit number takes every code in turn."""
    draw = Draws(" ".join(kinds), rows)
    table = np.zeros((rows, len(kinds)), np.uint64)
    for half in range(2):
        drawn: dict[str, list[Numbers]] = {}
        for place, kind in enumerate(kinds):
            element = kind.removesuffix("x2")
            if half == 1 and element == kind:
                continue
            bits, earlier = bits_of(element), drawn.setdefault(element, [])
            earlier.append(_column(draw, element, earlier))
            codes = earlier[-1].view(np.uint64)
            if len(kinds) == 1 and bits == 16 and half == 0:
                codes = np.where(draw.rows % 2 == 0, draw.rows // 2 * 40503, codes)
            table[:, place] |= (codes & np.uint64(2**bits - 1)) << np.uint64(half * bits)
    table.flags.writeable = False
    return table
