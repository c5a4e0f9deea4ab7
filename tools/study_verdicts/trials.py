"""What the trials of every kind of kernel share: their data, and how they are counted."""

from __future__ import annotations

import abc
import collections
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

import tcnum

Values = NDArray[Any]
Totals = collections.Counter[str]
DATA = ("normal", "normal", "positive", "heavy", "constant", "alternating", "sparse")


class Bug(NamedTuple):
    """`causes` are those that name it, and `limits` the keywords of a trial that can have it."""

    causes: str
    plant: Callable[[Any], Values]
    limits: Mapping[str, Any] = {}


class Trial(abc.ABC):
    """One call with seeded data. The functions of `RIGHT` and `BUGS` give kernels' results for it."""

    RIGHT: ClassVar[dict[str, Callable[[Any], Values]]]
    BUGS: ClassVar[dict[str, Bug]]
    out: str

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.data = self.pick(*DATA)

    @abc.abstractmethod
    def run(self) -> Values:
        """A right kernel's result."""

    @abc.abstractmethod
    def exact(self) -> Values: ...

    @abc.abstractmethod
    def check(self, actual: Values) -> tcnum.CheckResult: ...

    @abc.abstractmethod
    def places(self) -> tuple[Any, ...]:
        """The parts of the result in which a bug may be."""

    def pick(self, *choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def between(self, least: int, most: int) -> int:
        """On a logarithmic scale."""
        return round(least * math.pow(most / least, self.random.random()))

    def draw(self, *shape: int, along: int | None = None) -> Values:
        """Signs alternate `along` an axis, if one is given. One operand in four is always normal."""
        x: Values = self.random.standard_normal(shape, np.float32)
        kind = self.pick("normal", self.data, self.data, self.data)
        if kind == "heavy":
            return (x * np.exp(self.random.standard_normal(shape, np.float32))).clip(-100, 100)
        if kind == "sparse":
            x *= self.random.random(shape, np.float32) < self.pick(0.02, 0.1, 0.5)
        if kind == "constant" or (kind == "alternating" and self.pick(False, True)):
            x[...] = self.random.uniform(0.1, 1)
        if kind in ("positive", "alternating"):
            x = abs(x)
        if kind == "alternating" and along is not None:
            np.moveaxis(x, along, 0)[1::2] *= -1
        return x

    def stored(self, d: Values) -> Values:
        return rounded(d, self.out)

    def fails_assert_close(self, actual: Values) -> bool:
        """With PyTorch's default tolerances, against the exact result in the output's format."""
        import torch

        dtype = getattr(torch, actual.dtype.name)
        try:
            torch.testing.assert_close(
                *(torch.from_numpy(x.astype(float)).to(dtype) for x in (actual, self.exact()))
            )
        except AssertionError:
            return True
        return False


def rounded(x: Values, format: str) -> Values:
    with np.errstate(over="ignore"):
        return x.astype(tcnum.Format(format).dtype)


def study_right_kernels(kind: type[Trial], count: int, seed: int, with_torch: bool = False) -> Totals:
    totals: Totals = collections.Counter(results=count)
    for n in range(count):
        trial, name = kind(seed + n), list(kind.RIGHT)[n % len(kind.RIGHT)]
        actual = kind.RIGHT[name](trial)
        result = trial.check(actual)
        totals.update(
            {result.verdict: 1},
            inconclusive=result.inconclusive,
            excused=result.excused,
            assert_close=with_torch and trial.fails_assert_close(actual),
        )
        if result.verdict == "wrong":
            print(f"called wrong: {name}, with the seed {seed + n}")
    return totals


def planted(kind: type[Trial], name: str, seed: int) -> tuple[Trial, Values | None]:
    """The trial, and its result with the bug in one place, if that triples the error there."""
    bug = kind.BUGS[name]
    trial = kind(seed, **bug.limits)
    right, place = trial.run(), trial.pick(*trial.places())
    actual = right.copy()
    with np.errstate(all="ignore"):
        actual[place] = bug.plant(trial)[place]
    exact = trial.exact()[place]
    before, after = (np.linalg.norm(x[place].astype(float) - exact) for x in (right, actual))
    # Where a right result is exact by luck, the error of its store stands in.
    usual = np.linalg.norm(np.spacing(abs(right[place])).astype(float)) / np.sqrt(12)
    return trial, None if after < 3 * max(before, usual) or after == 0 else actual


def study_bug(kind: type[Trial], name: str, count: int, seed: int, with_torch: bool = False) -> Totals:
    totals: Totals = collections.Counter(planted=count)
    for n in range(count):
        trial, actual = planted(kind, name, seed + n)
        if actual is None:
            continue
        result = trial.check(actual)
        is_wrong = result.verdict == "wrong"
        totals.update(
            tripled=1,
            wrong=is_wrong,
            inconclusive=result.inconclusive,
            named=is_wrong
            and result.cause is not None
            and result.cause.kind in kind.BUGS[name].causes.split(),
            assert_close=with_torch and trial.fails_assert_close(actual),
        )
    return totals
