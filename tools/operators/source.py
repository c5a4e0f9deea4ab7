"""The seeded sizes and tensors of a step."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tools.operators.values import Kind, draw

Step: TypeAlias = tuple[str, Callable[..., Any], tuple[Any, ...]]
"""Its label, its function and its operands."""


class Source(random.Random):
    """Draws the sizes and the tensors of one case."""

    def __init__(self, name: str, dtype: torch.dtype, number: int, seed: int) -> None:
        super().__init__(f"{name} {dtype} {number} {seed or ''}".strip())
        self.dtype, self.number = dtype, number

    def size(self, most: int, least: int = 1) -> int:
        """Of any magnitude, and often a multiple of a vector."""
        size = round(math.exp(self.uniform(math.log(least), math.log(most))))
        return size + -size % self.choice((1, 1, 4, 8, 64)) if size > 24 else size

    def shape(self, axes: int, most: int) -> list[int]:
        sizes: list[int] = []
        for _ in range(axes):
            sizes.append(self.size(max(most // math.prod(sizes), 1)))
        return self.sample(sizes, axes)

    def flag(self) -> bool:
        return self.random() < 0.5

    def turn(self, choices: Any) -> Any:
        return list(choices)[self.number % len(choices)]

    def kind(self, count: int) -> Kind:
        """Each lasts for `count` cases."""
        kinds: tuple[Kind, ...] = ("usual", "wide", "edges")
        return kinds[self.number // count % 3]

    def values(self, *shape: int, kind: Kind = "usual") -> Tensor:
        return draw(kind, self.dtype, *shape, seed=self.randrange(2**30))

    def indices(self, count: int, *shape: int) -> Tensor:
        return draw("wide", torch.int64, *shape, seed=self.randrange(2**30)) % count

    def strided(self, shape: list[int]) -> Tensor:
        """Its axes are permuted, and it may be a slice."""
        order = self.sample(range(len(shape)), len(shape)) if self.flag() else list(range(len(shape)))
        x = self.values(*shape[:-1], shape[-1] + self.choice((0, 0, 0, 1, 8)))
        return x[..., -shape[-1] :].permute(order)

    def images(self, channels: int, most: int = 40) -> Tensor:
        x = self.values(self.size(12), channels, self.size(most, 3), self.size(most, 3))
        return x.contiguous(memory_format=torch.channels_last) if self.random() < 0.3 else x
