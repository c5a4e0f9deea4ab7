"""The steps that update weights: optimizers, clipping and loss scaling."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim

from tools.operators.source import Source, Step

_OPTIMIZERS: dict[str, Callable[..., Any]] = {
    "sgd": partial(optim.SGD, weight_decay=0.01),
    "momentum": partial(optim.SGD, momentum=0.9, dampening=0.1),
    "nesterov": partial(optim.SGD, momentum=0.9, nesterov=True, weight_decay=0.01, maximize=True),
    "adamw": optim.AdamW,
    "amsgrad": partial(optim.AdamW, amsgrad=True, betas=(0.4, 0.95), maximize=True),
    "adam": partial(optim.Adam, weight_decay=0.01),
    "rmsprop": partial(optim.RMSprop, momentum=0.5, centered=True),
}


def _optimizer(s: Source) -> Step:
    name = s.turn(_OPTIMIZERS)
    forms = ("foreach", "single", "foreach" if name == "rmsprop" else "fused")
    form = forms[s.number // len(_OPTIMIZERS) % 3]
    settings = {"fused": True} if form == "fused" else {"foreach": form == "foreach"}

    def run(weights: list[Tensor], steps: list[list[Tensor]]) -> Any:
        optimizer = _OPTIMIZERS[name](weights, lr=0.03, **settings)
        for gradients in steps:
            for x, gradient in zip(weights, gradients, strict=True):
                x.grad = gradient
            optimizer.step()
        return weights

    weights, *steps = ([s.values(n) for n in (1024, 333)] for _ in range(4))
    return f"{name} {form}", run, (weights, steps)


def _optimizer_options(s: Source) -> Step:
    """A strong decay, and the states, show roundings that the weights hide."""
    kind = s.turn((optim.Adam, optim.AdamW, optim.SGD))
    settings: dict[str, Any] = {"weight_decay": s.choice((0, 0.3, 0.3)), "maximize": s.flag()}
    if kind is optim.SGD:
        settings |= s.choice(({}, {"momentum": 0.9, "dampening": 0.1}, {"momentum": 0.8, "nesterov": True}))
    else:
        settings["amsgrad"] = s.flag()
    settings |= s.choice(({"fused": True}, {"fused": True}, {"foreach": True}, {"foreach": False}))
    scale = torch.tensor(0.37) if "fused" in settings and s.flag() else None

    def run(weights: list[Tensor], steps: list[list[Tensor]], scale: Tensor | None) -> Any:
        optimizer = kind(weights, lr=0.03, **settings)
        optimizer.grad_scale = scale  # As GradScaler sets it.
        for gradients in steps:
            for x, gradient in zip(weights, gradients, strict=True):
                x.grad = gradient
            optimizer.step()
        return weights, steps, [optimizer.state[x] for x in weights]

    length, offset = s.size(200_000, 8), s.choice((0, 0, 1, 4))
    weights, *steps = (
        [s.values(length)[offset:], s.values(6, 8, 3, 3).contiguous(memory_format=torch.channels_last)]
        for _ in range(3)
    )
    return f"{kind.__name__} {settings} {scale}", run, (weights, steps, scale)


def _clipping(s: Source) -> Step:
    order = s.turn((2.0, 2.0, 1.0, math.inf))

    def run(*gradients: Tensor) -> Any:
        weights = [torch.empty_like(x) for x in gradients]
        for x, gradient in zip(weights, gradients, strict=True):
            x.grad = gradient
        norms = torch._foreach_norm(gradients, order)
        return norms, nn.utils.clip_grad_norm_(weights, 0.7, order), gradients

    return str(order), run, tuple(s.values(s.size(400_000)) / 64 for _ in range(s.randint(1, 6)))


def _unscaling(s: Source) -> Step:
    def run(*gradients: Tensor) -> Any:
        found, scale, count = (torch.tensor(x, device=gradients[0].device) for x in (0.0, 0.37, 4))
        torch._amp_foreach_non_finite_check_and_unscale_(gradients, found, scale)
        return gradients, found, torch._amp_update_scale_(scale, count.int(), found, 1.7, 0.3, 5)

    return "", run, (s.values(333), s.values(1024, kind=s.kind(1)))


FAMILIES: dict[Callable[[Source], Step], int] = {
    _optimizer: 3 * len(_OPTIMIZERS),
    _optimizer_options: 60,
    _clipping: 12,
    _unscaling: 3,
}
