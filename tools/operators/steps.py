"""The steps of inference and training, with their gradients, at sizes that reach each of their kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from tools.operators import updates
from tools.operators.cases import Case, Groups
from tools.operators.layers import deterministic
from tools.operators.source import Source, Step
from tools.operators.values import draw

_aten = torch.ops.aten
_partial = functools.partial


def _and_gradients(function: Callable[..., Any], *operands: Any) -> Any:
    leaves = [x.requires_grad_() for x in operands if isinstance(x, Tensor) and x.is_floating_point()]
    y = function(*operands)
    return y, torch.autograd.grad(y, leaves, draw("usual", y.dtype, *y.shape, seed=9).to(y.device))


def _trained(function: Callable[..., Any]) -> Callable[..., Any]:
    return _partial(_and_gradients, function)


def _deterministically(function: Callable[..., Any], *operands: Any) -> Any:
    with deterministic():
        return function(*operands)


_ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in ("sigmoid", "tanh", "log1p", "expm1", "erfinv", "log2")},
    **{
        name: getattr(functional, name)
        for name in [
            "gelu",
            "silu",
            "softplus",
            "mish",
            "elu",
            "selu",
            "celu",
            "logsigmoid",
            "hardswish",
            "hardsigmoid",
            "relu6",
            "glu",
        ]
    },
    "gelu-tanh": _partial(functional.gelu, approximate="tanh"),
    "softplus-beta": _partial(functional.softplus, beta=1.7, threshold=3),
    "elu-alpha": _partial(functional.elu, alpha=0.3),
    "leaky_relu": _partial(functional.leaky_relu, negative_slope=0.1),
    **{f"pow {n}": _partial(torch.pow, exponent=n) for n in (1.7, -2, 4, -3, 3, 0.1)},
    **{f"{n} pow": _partial(torch.pow, n) for n in (10000.0, 0.3, 2)},
    "dropout": lambda x: _aten.native_dropout_backward(x, x.detach().flip(0) > 0, 1 / 0.9),
}
_BETWEEN_TENSORS: dict[str, Callable[..., Tensor]] = {
    "add": lambda x, y, _: x.add(y, alpha=0.3),
    "sub": lambda x, y, _: x.sub(y, alpha=1.7),
    "rsub": lambda x, y, _: torch.rsub(x, y, alpha=1.7),
    "add a number": lambda x, _, __: x.add(0.7, alpha=0.3),
    "pow": lambda x, y, _: x.pow(y),
    "lerp little": lambda x, y, _: x.lerp(y, 0.1),
    "lerp much": lambda x, y, _: x.lerp(y, 0.9),
    "lerp": torch.lerp,
    "addcmul": torch.addcmul,
    "addcdiv": torch.addcdiv,
    "addcmul value": _partial(torch.addcmul, value=0.3),
    "addcdiv value": _partial(torch.addcdiv, value=-0.3),
    "mse": lambda x, y, _: functional.mse_loss(x, y, reduction="none"),
}


def _activation(s: Source) -> Step:
    name, kind = s.turn(_ACTIVATIONS), s.kind(len(_ACTIVATIONS))
    return f"{name} {kind}", _trained(_ACTIVATIONS[name]), (s.values(4096, kind=kind) * 4,)


def _between_tensors(s: Source) -> Step:
    name, kind = s.turn(_BETWEEN_TENSORS), s.kind(len(_BETWEEN_TENSORS))
    return f"{name} {kind}", _BETWEEN_TENSORS[name], tuple(s.values(2048, kind=kind) for _ in range(3))


def _range(s: Source) -> Step:
    start, step, count = s.uniform(-3, 3), s.uniform(0.01, 2), s.size(3000, 2)
    if s.flag():
        return (
            "linspace",
            lambda x: torch.linspace(start, step, count, dtype=x.dtype, device=x.device),
            (s.values(1),),
        )
    end = start + step * (count - 0.5)
    return "arange", lambda x: torch.arange(start, end, step, dtype=x.dtype, device=x.device), (s.values(1),)


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in ("sum", "mean", "var", "std", "var_mean", "logsumexp")},
    "biased": _partial(torch.std_mean, correction=0),
    **{f"norm {n}": lambda x, dim, n=n: torch.linalg.vector_norm(x, n, dim) for n in (2, 1, math.inf)},
}


def _reduction(s: Source) -> Step:
    name, x = s.turn(_REDUCTIONS), s.strided(s.shape(s.randint(1, 4), s.choice((3000, 1_500_000))))
    axes = s.sample(range(x.ndim), s.randint(1, x.ndim))
    return f"{name} {axes}", _REDUCTIONS[name], (x, axes)


def _softmax(s: Source) -> Step:
    function, length = s.turn((torch.softmax, torch.log_softmax)), s.size(60000, 2)
    x = s.values(s.size(6), length, 1) if s.random() < 0.7 else s.values(2, min(length, 700), s.size(90, 2))
    dtype = torch.float32 if s.random() < 0.3 else None
    return f"{function.__name__} {dtype}", _trained(function), (4 * x, 1, dtype)


def _layer_norm(s: Source) -> Step:
    length = s.size(5000, 2)
    x, weight, bias = s.values(s.size(700), length), s.values(length), s.values(length)
    if s.number % 3 == 0:
        return "rms", _trained(functional.rms_norm), (x, [length], s.choice((weight, weight, None)), 1e-6)
    rows = s.choice(((weight, bias), (weight, bias), (weight, None), (None, None)))
    return "layer", _trained(functional.layer_norm), (x, [length], *rows)


def _group_norm(s: Source) -> Step:
    groups = s.size(8)
    x = s.images(channels := groups * s.size(40))
    x = x[..., 0, 0].repeat(2, 1) if s.number % 8 == 7 else x
    rows = (s.values(channels), s.values(channels)) if s.number % 4 else (None, None)
    return str(groups), _trained(functional.group_norm), (x, groups, *rows)


def _batch_norm(s: Source) -> Step:
    x = s.images(channels := s.size(80))
    x = s.values(s.size(600, 2), channels) if s.number % 8 == 7 else x
    name = s.turn(("own", "cudnn", "instance", "frozen", "own"))
    dtype = torch.float32 if name == "cudnn" else s.dtype
    rows = [s.values(channels).abs().to(dtype) for _ in range(4)]

    def run(x: Tensor, weight: Tensor, bias: Tensor, *running: Tensor) -> Any:
        def norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            if name == "instance" and x.ndim > 2:
                return functional.instance_norm(x) * weight[0] * bias[0]
            return functional.batch_norm(x, *running, weight, bias, name != "frozen")

        with torch.backends.cudnn.flags(enabled=name in ("cudnn", "instance")):
            return _and_gradients(norm, x, weight, bias), running

    return name, run, (x, *rows)


def _cudnn_batch_norm(s: Source) -> Step:
    x = s.values(s.size(64), channels := s.size(12, 2), s.size(70, 3), s.size(70, 3))

    def run(x: Tensor, weight: Tensor, bias: Tensor, *running: Tensor) -> Any:
        return _and_gradients(
            lambda x, *rows: functional.batch_norm(x, *running, *rows, True), x, weight, bias
        ), running

    return "", run, (x, *(s.values(channels).abs().float() for _ in range(4)))


def _weight_norm(s: Source) -> Step:
    v, axis = s.values(s.size(300), s.size(40), s.size(130)), s.turn((0, 2))
    gain = s.values(*(n if i == axis else 1 for i, n in enumerate(v.shape)))
    return str(axis), torch._weight_norm, (v, gain, axis)


def _loss(s: Source) -> Step:
    reduction, rows, classes = s.choice(("mean", "mean", "sum", "none")), s.size(20000), s.size(40, 2)
    if s.number % 3 == 0:
        operands = s.values(rows, classes), s.values(rows, classes)
        return f"mse {reduction}", _trained(_partial(functional.mse_loss, reduction=reduction)), operands
    targets = s.indices(classes + 1, rows) - 1
    weight, smoothing = s.choice((None, None, s.values(classes).abs())), s.choice((0, 0, 0, 0.1))

    def run(x: Tensor, targets: Tensor, weight: Tensor | None) -> Any:
        settings = {"ignore_index": -1, "reduction": reduction, "label_smoothing": smoothing}
        return _and_gradients(lambda x: functional.cross_entropy(x, targets, weight, **settings), x)

    return f"cross-entropy {reduction} {smoothing}", run, (s.values(rows, classes), targets, weight)


_LOOKUPS: dict[str, Callable[..., Tensor]] = {
    "embedding": lambda table, i: functional.embedding(i, table),
    "padded": lambda table, i: functional.embedding(i, table, 0),
    "index": lambda table, i: table[i],
    "index_select": lambda table, i: table.index_select(0, i),
    "gather": lambda table, i: table.gather(0, i[:, None].expand(-1, table.shape[1])),
}


def _lookup(s: Source) -> Step:
    name, table = s.turn(_LOOKUPS), s.values(s.size(3000), s.size(130))
    run = _trained(_LOOKUPS[name])
    # Otherwise these add atomically.
    is_deterministic = name in ("index_select", "gather") or s.flag()
    run = _partial(_deterministically, run) if is_deterministic else run
    return f"{name} {is_deterministic}", run, (table, s.indices(len(table), s.size(9000, 20)))


def _pooling(s: Source) -> Step:
    x, name = s.images(s.size(40)), s.turn(("max", "avg", "adaptive"))
    if name == "adaptive":
        size = s.choice((1, 2, (s.size(7), s.size(7))))
        return f"{name} {size}", _trained(functional.adaptive_avg_pool2d), (x, size)
    window = (s.randint(2, 3), s.randint(1, 3), s.randint(0, 1))
    if name == "max":
        return f"{name} {window}", _trained(functional.max_pool2d), (x, *window)
    return f"{name} {window}", _trained(functional.avg_pool2d), (x, *window, s.flag(), s.flag())


def _interpolation(s: Source) -> Step:
    mode, x = s.turn(("nearest", "bilinear", "bicubic", "linear", "nearest-exact")), s.images(s.size(40), 20)
    x = x[:, :, 0] if mode == "linear" else x
    sizes = [s.size(50, 2) for _ in x.shape[2:]]
    settings: dict[str, Any] = {"size": sizes} if s.flag() else {"scale_factor": s.choice((2, 0.6, 1.7))}
    settings |= {} if mode.startswith("nearest") else {"align_corners": s.flag()}
    run = _partial(functional.interpolate, mode=mode, **settings)
    return f"{mode} {settings}", _trained(run) if mode.startswith("nearest") else run, (x,)


def _feature_map(s: Source) -> Step:
    """With as many channels as a network has, which are mostly stored last."""
    x = s.values(s.size(3), channels := s.size(300, 8), s.size(24), s.size(24))
    x = x.contiguous(memory_format=torch.channels_last) if s.random() < 0.7 else x
    x = x[:, :, :, ::2] if s.random() < 0.2 else x
    name = s.turn(("bilinear", "bicubic", "bilinear", "frozen"))
    if name == "frozen":
        mean, variance, *rows = s.values(4, channels).to(s.choice((s.dtype, torch.float32)))
        return name, functional.batch_norm, (x, mean, variance.abs(), *rows)
    settings = {"size": (s.size(50), s.size(50)), "mode": name, "align_corners": s.flag()}
    return str(settings), _partial(functional.interpolate, **settings), (x,)


def _scan(s: Source) -> Step:
    x = s.values(*s.shape(s.randint(1, 3), s.choice((2000, 100_000))))
    return str(axis := s.randrange(x.ndim)), torch.cumsum, (x, axis)


def _order(s: Source) -> Step:
    x = s.values(s.size(12), s.size(s.choice((40, 30000))), kind=s.choice(("ties", "usual", "edges")))
    x = s.choice((x, x, x.T, (4 * x).round()))
    axis, flags = int(x.is_contiguous()), (s.flag(), s.flag())
    if s.number % 2:
        return f"sort {flags}", _partial(torch.sort, dim=axis, descending=flags[0], stable=flags[1]), (x,)
    return f"topk {flags}", torch.topk, (x, min(s.size(200), x.shape[axis]), axis, *flags)


_DRAWS: dict[str, Callable[[Tensor], Any]] = {
    "uniform": lambda x: x.uniform_(-0.37, 0.81),
    "rand": torch.rand_like,
    "normal": lambda x: x.normal_(0.1, 0.02),
    "truncated": lambda x: nn.init.trunc_normal_(x, std=0.02),
    "log-normal": lambda x: x.log_normal_(0.1, 0.7),
    "cauchy": lambda x: x.cauchy_(0.1, 0.7),
    "exponential": lambda x: x.exponential_(0.7),
    "geometric": lambda x: x.geometric_(0.3),
    "bernoulli": lambda x: x.bernoulli_(0.3),
    "chances": lambda x: torch.bernoulli(x.abs() / 2),
    "integers": lambda x: (x.random_(-3, 100), torch.randint(3, 2**40, x.shape, device=x.device)),
    "permutation": lambda x: torch.randperm(x.numel(), device=x.device),
    "multinomial": lambda x: torch.multinomial(x.flatten().abs(), 1),
    "dropout": lambda x: functional.dropout(x, 0.1),
    "dropout again": lambda x: functional.dropout(x, 0.35),
}


def _random(s: Source) -> Step:
    name, seed = s.turn(_DRAWS), s.randrange(2**40)

    def run(x: Tensor) -> Any:
        torch.manual_seed(seed)
        return _DRAWS[name](x), torch.rand(1, device=x.device)

    return name, run, (s.strided(s.shape(2, s.choice((3000, 3_000_000)))),)


def _vectors(s: Source) -> Step:
    if s.number % 2:
        length = s.size(3_000_000)
        return "dot", torch.dot, (s.values(length) / 16, s.values(length))
    a = s.values(s.size(2000), s.size(2000))
    a = a.T if s.flag() else a
    return "mv", torch.mv, (a, s.values(a.shape[1]))


def _encoder_layer(s: Source) -> Step:
    heads, batch, length = s.choice((2, 4, 8)), s.size(4), s.size(200, 8)
    width, activation, is_first = heads * s.choice((32, 64)), s.choice(("relu", "gelu")), s.flag()
    layer = nn.TransformerEncoderLayer(
        width, heads, 2 * width, 0, activation, 1e-5, True, is_first, device="meta"
    )
    weights = {name: s.values(*x.shape) / 8 for name, x in layer.named_parameters()}
    padding = torch.arange(length) >= length - 2 * torch.arange(batch)[:, None]
    mask = s.turn((None, padding))

    def run(x: Tensor, weights: dict[str, Tensor], mask: Tensor | None) -> Any:
        layer.load_state_dict(weights, assign=True)
        with torch.no_grad():
            return layer.eval()(x, src_key_padding_mask=mask)

    return f"{heads} {activation} {is_first}", run, (s.values(batch, length, width), weights, mask)


_FAMILIES: dict[Callable[[Source], Step], int] = {
    _activation: 3 * len(_ACTIVATIONS),
    _between_tensors: 3 * len(_BETWEEN_TENSORS),
    _range: 10,
    _reduction: 200,
    _softmax: 60,
    _layer_norm: 60,
    _group_norm: 24,
    _batch_norm: 60,
    _cudnn_batch_norm: 40,
    _weight_norm: 10,
    _loss: 45,
    _lookup: 60,
    _pooling: 60,
    _interpolation: 50,
    _feature_map: 40,
    _scan: 40,
    _order: 100,
    **updates.FAMILIES,
    _random: 6 * len(_DRAWS),
    _vectors: 80,
    _encoder_layer: 12,
}
"""Each with its number of cases for one format."""


def _cases(family: Callable[[Source], Step], dtype: torch.dtype, seed: int) -> Iterator[Case]:
    for number in range(_FAMILIES[family]):
        label, function, operands = family(Source(family.__name__, dtype, number, seed))
        first = next(x for x in tree_leaves(operands) if isinstance(x, Tensor))
        yield Case(f"{number}: {label} {list(first.shape)} {first.stride()}", function, operands)


def groups(seed: int = 0) -> Groups:
    """Another seed draws other sizes and values, and ends the groups' names."""
    suffix = f"/{seed}" if seed else ""
    return {
        f"steps/{family.__name__[1:]}/{name}{suffix}": _partial(_cases, family, getattr(torch, name), seed)
        for family in _FAMILIES
        for name in ("float32", "bfloat16", "float16")
    }
