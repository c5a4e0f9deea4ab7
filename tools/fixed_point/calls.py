"""Calls of DGEMM and ZGEMM with hostile values. A kind, a seed and a number give each again."""

from __future__ import annotations

import hashlib
import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tcnum

# The least and the largest of M and N, the same of K, and the most products in a batch.
KINDS = {
    "large": (8, 4096, 8, 40_000, 1),
    "small": (1, 300, 1, 3000, 3),
    "long": (1, 6, 3000, 36_000, 2),
    "streamed": (100, 4096, 200, 2500, 1),  # These all run in FP64.
}

# How often each family of values is drawn. Those from "zeros" on often end in FP64.
FAMILIES = {
    "normal": 3,
    "spread": 3,
    "edges": 3,
    "positive": 2,
    "cancelling": 2,
    "scaled lines": 2,
    "subnormal": 1,
    "huge": 1,
    "zero lines": 1,
    "zeros": 2,
    "wide": 1,
    "not finite": 1,
}


class Operands(NamedTuple):
    a: NDArray[Any]
    b: NDArray[Any]
    c: NDArray[Any] | None


def draw_lines(random: np.random.Generator, family: str, shape: tuple[int, int, int]) -> NDArray[np.float64]:
    """The last axis is k."""

    def exponents(most: int, sides: tuple[int, ...] = shape) -> NDArray[np.int32]:
        return random.integers(-most, most + 1, sides, dtype=np.int32)

    x = random.standard_normal(shape)
    if family == "spread":
        return np.ldexp(x, exponents(5))
    if family == "edges":  # Around the powers of two, and the fraction at which the first digit carries.
        edges = np.array([1, 1 - 2.0**-53, 127 / 128, 127 / 128 - 2.0**-53, 0.5, 255 / 256, 0.75 + 2.0**-15])
        np.copysign(
            np.ldexp(edges[random.integers(0, 4, shape) + random.integers(4)], exponents(1)), x, out=x
        )
    if family == "positive":
        return 0.5 + random.random(shape) / 2
    if family == "cancelling":
        x[..., 1::2] = x[..., :-1:2] * random.choice([-1, 1]) + np.ldexp(x[..., 1::2], -40)
    elif family == "scaled lines":
        return np.ldexp(x, exponents(520, (*shape[:2], 1)))
    elif family == "subnormal":
        return np.ldexp(x, exponents(20, (*shape[:2], 1)) - 1030)
    elif family == "huge":
        return np.ldexp(x, exponents(20, (*shape[:2], 1)) + 1000)
    elif family == "zero lines":
        x[:, ::3] = 0
    elif family == "zeros":
        x *= random.random(shape) > random.choice([0.002, 0.05, 0.8])
    elif family == "wide":
        return np.ldexp(x, exponents(40))
    elif family == "not finite":
        x.flat[random.integers(0, x.size, 2)] = random.choice([np.inf, -np.inf, np.nan], 2)
    return x


@dataclass(frozen=True)
class Call:
    m: int
    n: int
    k: int
    batches: int
    is_complex: bool
    mantissa_bits: int
    """0 for the dynamic mode."""
    layout: str
    alpha: complex
    beta: complex
    families: tuple[str, str]
    seed: int

    @staticmethod
    def draw(kind: str, seed: int, number: int) -> Call:
        random = np.random.default_rng([seed, list(KINDS).index(kind), number])
        least, most, least_k, most_k, batches = KINDS[kind]
        is_complex = number % 2 == 1

        def side(low: int, high: int) -> int:
            return round(low * math.pow(high / low, random.random()))

        def factor(plain: list[float]) -> complex:
            if random.random() < 0.5:
                return float(random.choice(plain))
            real, imaginary = random.uniform(-2, 2, 2).tolist()
            return complex(real, imaginary) if is_complex else real

        weights = np.array(list(FAMILIES.values())) / sum(FAMILIES.values())
        first, second = random.choice(list(FAMILIES), 2, p=weights).tolist()
        call = Call(
            m=side(least, most),
            n=side(least, most),
            k=side(least_k, most_k),
            batches=side(1, batches),
            is_complex=is_complex,
            mantissa_bits=0 if number // 2 % 2 else int(random.choice([55, int(random.integers(1, 96))])),
            layout=str(random.choice(["NN", "NT", "TN", "TT"])),
            alpha=factor([1, -1]),
            beta=factor([0, 0, 1]),
            families=(first, first if random.random() < 0.5 else second),
            seed=int(random.integers(2**63)),
        )
        return replace(call, mantissa_bits=0, families=("wide", "wide")) if kind == "streamed" else call

    @property
    def products(self) -> int:
        return self.batches * self.m * self.n * self.k * (4 if self.is_complex else 1)

    def operands(self) -> Operands:
        """Each has three axes, and is stored as the layout says."""
        random = np.random.default_rng(self.seed)

        def draw(family: str, lines: int, length: int) -> NDArray[Any]:
            shape = (self.batches, lines, length)
            if not self.is_complex:
                return draw_lines(random, family, shape)
            return np.stack([draw_lines(random, family, shape) for _ in range(2)], -1).view(complex)[..., 0]

        def stored(x: NDArray[Any], letter: str) -> NDArray[Any]:
            return (
                np.ascontiguousarray(x)
                if letter == "N"
                else np.ascontiguousarray(x.swapaxes(1, 2)).swapaxes(1, 2)
            )

        a = stored(draw(self.families[0], self.m, self.k), self.layout[0])
        b = stored(draw(self.families[1], self.n, self.k).swapaxes(1, 2), self.layout[1])
        return Operands(a, b, draw("normal", self.m, self.n) if self.beta != 0 else None)

    def emulate(self, operands: Operands) -> tuple[NDArray[Any], bool]:
        """tcnum's result, and whether it says that the order is assumed."""
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            factors: dict[str, Any] = {"alpha": self.alpha, "beta": None if self.beta == 0 else self.beta}
            d = tcnum.matmul(
                *operands, gpu="H100", multiword="cublas-fp64", mantissa_bits=self.mantissa_bits, **factors
            )
        return d, any("assumed" in str(note.message) for note in notes)


def codes_of(d: NDArray[Any]) -> NDArray[np.uint64]:
    """The bit patterns, with one for all NaNs, whose payloads a schedule does not follow."""
    parts = np.ascontiguousarray(d).view(np.float64)
    return np.where(np.isnan(parts), np.nan, parts).view(np.uint64)


def digest(d: NDArray[Any]) -> str:
    return hashlib.sha256(codes_of(d).tobytes()).hexdigest()[:16]
