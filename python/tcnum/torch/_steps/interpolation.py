"""Resizing by the nearest value, and by linear and cubic weights."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from tcnum.torch._steps.library import fma, is_channels_last, takes
from tcnum.torch._steps.outcomes import Outcome, Readers
from tcnum.torch._steps.pooling import laid_out_as
from tcnum.torch._steps.threads import add_in_turn


def _step(inputs: int, outputs: int, factor: float | None) -> Tensor:
    """From one output to the next, in inputs."""
    given = torch.tensor(1 / factor if factor else inputs, dtype=torch.float32)
    return given if factor else given / outputs


def _count(n: int) -> Tensor:
    return torch.arange(n, dtype=torch.float32)


def _factors(factors: Sequence[float | None], count: int) -> list[float | None]:
    """The dispatcher leaves out arguments that have their defaults."""
    return [*factors, None, None, None][:count]


def _nearest(x: Tensor, sizes: Sequence[int], *factors: float | None, centre: float) -> Outcome:
    if x.numel() == 0:
        return None
    y = x
    if x.shape[2:] != tuple(sizes) or x.ndim != 4:
        for axis, (size, factor) in enumerate(zip(sizes, _factors(factors, len(sizes)), strict=True), 2):
            sources = ((_count(size) + centre) * _step(x.shape[axis], size, factor)).long()
            y = y.index_select(axis, sources.clamp(max=x.shape[axis] - 1))
    return laid_out_as(y.clone(), x)


def _nearest_backward(
    dy: Tensor, sizes: Sequence[int], shape: Sequence[int], *factors: float | None, centre: float
) -> Outcome:
    """An input adds its outputs row after row."""
    if not takes(dy):
        return None
    if tuple(shape) == dy.shape and dy.ndim == 4:
        return laid_out_as(dy.clone(), dy)
    places, are_read = torch.zeros((), dtype=torch.int64), torch.ones((), dtype=torch.bool)
    for outputs, inputs, factor in zip(sizes, shape[2:], _factors(factors, len(sizes)), strict=True):
        step = torch.tensor(factor, dtype=torch.float32) if factor else _step(outputs, inputs, None)
        ends = fma(_count(inputs) + 1, step, -centre).ceil()
        sources = torch.searchsorted(ends, _count(outputs), right=True)
        places, are_read = places[..., None] * inputs + sources, are_read[..., None] & (sources < inputs)
    dx = torch.zeros(tuple(shape), dtype=torch.float32)
    add_in_turn(dx.flatten(2).movedim(2, 0), places[are_read], dy[:, :, are_read].movedim(2, 0))
    return laid_out_as(dx, dy)


def _positions(inputs: int, outputs: int, aligns_corners: bool, factor: float | None) -> Tensor:
    if aligns_corners:
        return _count(outputs) * (_step(inputs - 1, outputs - 1, None) if outputs > 1 else 0)
    return fma(_count(outputs) + 0.5, _step(inputs, outputs, factor), -0.5)


def _cubic_weights(t: Tensor) -> list[Tensor]:
    def near(u: Tensor) -> Tensor:
        return fma(u * fma(u, 1.25, -2.25), u, 1)

    def far(u: Tensor) -> Tensor:
        return fma(fma(fma(u, -0.75, 3.75), u, -6), u, 3)

    return [far(t + 1), near(t), near(1 - t), far(1 - t + 1)]


def _taps(x: Tensor, axis: int, positions: Tensor, count: int) -> list[tuple[Tensor, Tensor]]:
    """Each tap's values and weights."""
    positions = positions.clamp(min=0) if count == 2 else positions
    share = (positions - positions.floor()).view(-1, *[1] * (x.ndim - axis - 1))
    first = positions.floor().long() + 1 - count // 2
    weights = [1 - share, share] if count == 2 else _cubic_weights(share)
    return [(x.index_select(axis, (first + i).clamp(0, x.shape[axis] - 1)), w) for i, w in enumerate(weights)]


def _sum(taps: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
    """The second tap's product is rounded, and the others are fused."""
    y = torch.mul(*taps[1])
    for values, weights in (taps[0], *taps[2:]):
        y = fma(values, weights, y)
    return y


def _weighted(
    x: Tensor, sizes: Sequence[int], aligns_corners: bool, *factors: float | None, taps: int
) -> Outcome:
    """Along each row, and then down the columns."""
    if not takes(x):
        return None
    if x.shape[2:] == tuple(sizes):
        return laid_out_as(x.clone(), x)
    *down, across = (
        _positions(inputs, outputs, aligns_corners, factor)
        for inputs, outputs, factor in zip(x.shape[2:], sizes, _factors(factors, len(sizes)), strict=True)
    )
    in_rows = _taps(x.float(), x.ndim - 1, across, taps)
    if not down:
        return laid_out_as(_sum(in_rows), x)
    rows = _taps(_sum(in_rows), 2, down[0], taps)
    if taps == 2 and x.dtype == torch.float32 and x.shape[1] >= 16 and is_channels_last(x):
        # That kernel rounds the other product in the upper row.
        rows[0] = _taps(_sum(in_rows[::-1]), 2, down[0], taps)[0]
    return laid_out_as(_sum(rows), x)


_NEAREST = {f"upsample_nearest{n}d": 0.0 for n in (1, 2)} | {
    f"_upsample_nearest_exact{n}d": 0.5 for n in (1, 2)
}

READERS: Readers = {
    **{name: functools.partial(_nearest, centre=centre) for name, centre in _NEAREST.items()},
    **{
        f"{name}_backward": functools.partial(_nearest_backward, centre=centre)
        for name, centre in _NEAREST.items()
    },
    "upsample_linear1d": functools.partial(_weighted, taps=2),
    "upsample_bilinear2d": functools.partial(_weighted, taps=2),
    "upsample_bicubic2d": functools.partial(_weighted, taps=4),
}
