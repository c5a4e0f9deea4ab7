"""The batched calls of networks, such as attention's, and probes of any call."""

from __future__ import annotations

import functools
import math
import random
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

import tcnum
from tcnum import _core
from tcnum._ops.profiles import library_call
from tcnum.torch._record.probing import SIDE, draw, probe
from tools.profiling.calls import (
    DTYPES,
    HELD_OUT,
    Call,
    layers_of,
    narrowing_layer,
    odd_layer,
    random_layer,
    random_tokens,
    small_layer,
)

FORMATS = ("bf16", "f16", "tf32", "f32")
LAYOUTS = ("NN", "NT", "TN", "TT")
LARGEST_SIDE, MOST_BATCHES = 1 << 15, 1 << 14
MOST_ELEMENTS = 1 << 27
_HEADS = (16, 32, 32, 40, 48, 64, 64, 64, 64, 72, 80, 96, 112, 128, 128, 128, 160, 192, 256, 512)


class Batched(NamedTuple):
    """A call of torch.bmm or torch.baddbmm; or with one batch, of torch.mm or torch.addmm.

    Attributes:
        interleaved: "A" and "B" name operands whose batches lie between their rows, as heads do.
    """

    m: int
    n: int
    k: int
    batches: int
    in_format: str
    layout: str
    interleaved: str = ""
    alpha: float = 1
    beta: float = 0

    def described(self) -> _core.LibraryCall:
        fields: dict[str, Any] = {
            f"{name.lower()}_stride": self.batches * length
            for name, (lines, length) in self._stored_shapes().items()
            if name in self.interleaved and lines > 1
        }
        fields |= {"alpha": self.alpha, "beta": self.beta, "has_c": self.beta != 0}
        return library_call(
            self.m, self.n, self.k, self.in_format, layout=self.layout, batches=self.batches, **fields
        )

    def _stored_shapes(self) -> dict[str, tuple[int, int]]:
        return {
            "A": (self.m, self.k) if self.layout[0] == "N" else (self.k, self.m),
            "B": (self.k, self.n) if self.layout[1] == "N" else (self.n, self.k),
        }

    def empty_operands(self) -> tuple[Tensor, Tensor, Tensor | None]:
        def stored(name: str, layout: str) -> Tensor:
            lines, length = self._stored_shapes()[name]
            x = torch.empty(self.batches, lines, length, dtype=DTYPES[self.in_format], device="cuda")
            x = x.view(lines, self.batches, length).transpose(0, 1) if name in self.interleaved else x
            return x if layout == "N" else x.mT

        a, b = map(stored, "AB", self.layout)
        return a, b, a.new_empty(1, self.n) if self.beta != 0 else None

    def run(self, a: Tensor, b: Tensor, c: Tensor | None) -> Tensor:
        torch.backends.cuda.matmul.allow_tf32 = self.in_format == "tf32"
        if c is None:
            return torch.bmm(a, b) if self.batches > 1 else torch.mm(a[0], b[0])
        if self.batches > 1:
            return torch.baddbmm(c, a, b, alpha=self.alpha, beta=self.beta)
        return torch.addmm(c.repeat(self.m, 1), a[0], b[0], alpha=self.alpha, beta=self.beta)

    def cancelling(self, beta: float, seed: int) -> Batched:
        """With an alpha by which a probe's first output cancels, and so shows how the epilogue rounds."""
        a, b, c = draw(*self[:3], DTYPES[self.in_format], seed)
        alpha = -beta * c.to(a.dtype)[0, 0].double() / (a[0].double() @ b[:, 0].double())
        return self._replace(alpha=float(alpha.float().nan_to_num(3, 3, 3)), beta=beta)


AnyCall: TypeAlias = Call | Batched


def elements_of(call: AnyCall) -> int:
    batches = call.batches if isinstance(call, Batched) else 1
    return batches * (call.m * call.k + call.k * call.n + call.m * call.n)


def card_corner(call: AnyCall, seed: int) -> bytes | None:
    """That of a probe, as f32, if every output of every batch repeats it."""
    seen = probe(call.run, *call.empty_operands(), seed)
    return bytes(seen.d.float().numpy().tobytes()) if seen.others == [] else None


def emulated_corner(order: tcnum.Prediction, call: AnyCall, seed: int) -> bytes:
    a, b, addend = _draw(min(call.m, SIDE), min(call.n, SIDE), call.k, DTYPES[call.in_format], seed)
    c = addend.to(a.dtype) if isinstance(call, Batched) and call.beta != 0 else None
    bias = addend.to(a.dtype) if isinstance(call, Call) and call.bias else None
    return bytes(order.matmul(a, b, c, bias=bias).float().numpy().tobytes())


_draw = functools.lru_cache(1024)(draw)


def random_sizes(draw: random.Random) -> tuple[int, int, int, int]:
    """M, N, K and the batches."""

    def length(most: int) -> int:
        size, grain = random_tokens(draw, most), draw.choice((1, 1, 1, 1, 8, 16, 64, 128))
        return max(1, round(size / grain)) * grain if 2 * size > grain else size

    batches = round(2 * math.pow(draw.choice((64, 512, 512, MOST_BATCHES // 2)), draw.random()))
    share = draw.random()
    if share < 0.7:
        keys, head = length(8192), draw.choice(_HEADS)
        queries = draw.choice((keys, keys, 1, length(4096)))
        # The scores, the output and the gradient of the keys.
        scores, output = (queries, keys, head), (queries, head, keys)
        m, n, k = draw.choice((scores, scores, output, output, (keys, head, queries), (head, keys, queries)))
    elif share < 0.8:
        # Each expert of a mixture takes a few tokens.
        k, n = (min(side, LARGEST_SIDE) for side in random_layer(draw)[:2])
        tokens = draw.choice((1, length(1024)))
        m, n, batches = *draw.choice(((tokens, n), (n, tokens))), min(batches, 256)
    else:
        m, n, k = (length(draw.choice((512, 4096, LARGEST_SIDE))) for _ in range(3))
    return m, n, k, batches


def fresh_batches(count: int, seed: int) -> list[Batched]:
    """The formats take turns. A quarter of the calls have factors, and a quarter have interleaved heads."""
    draw = random.Random(f"fresh {seed}")
    calls: list[Batched] = []
    while len(calls) < count:
        layout = draw.choice(("NN", "NN", "NT", "NT", "TN", "TT"))
        call = Batched(*random_sizes(draw), FORMATS[len(calls) % len(FORMATS)], layout)
        if draw.random() < 0.25:
            call = call._replace(interleaved=draw.choice(("A", "B", "AB")))
        if draw.random() < 0.25:
            call = call._replace(alpha=draw.choice((1, 0.125, 0.3)), beta=draw.choice((1, 1, 0.7)))
        if elements_of(call) <= MOST_ELEMENTS:
            calls.append(call)
    return calls


def fresh_layers(count: int, seed: int) -> list[Call]:
    """Every other call is from a small layer, and the rest are from models that are not recorded."""
    draw = random.Random(f"held {seed}")
    calls: list[Call] = []
    while len(calls) < count:
        layer = small_layer(draw) if len(calls) % 2 else draw.choice(layers_of(HELD_OUT))
        if layer.bias and draw.random() < 0.2:
            layer = layer._replace(is_transposed=True)
        passes = list(layer.calls(random_tokens(draw, 4096), draw.choice(FORMATS)))
        call = draw.choice([*passes, passes[0]])
        if elements_of(call) < 2e8:
            calls.append(call)
    return calls


def fresh_odd_layers(count: int, seed: int) -> list[Call]:
    """Every other call has at most 16 tokens."""
    draw = random.Random(f"odd {seed}")
    calls: list[Call] = []
    for number in range(count):
        tokens = random_tokens(draw, 16 if number % 2 else 4096)
        passes = list(odd_layer(draw).calls(tokens, draw.choice(FORMATS)))
        calls.append(draw.choice([*passes, passes[0]]))
    return calls


def fresh_ragged_sums(count: int, seed: int) -> list[Call]:
    """Gradients of small weights, for a few more tokens than splits of whole tiles could share evenly."""
    draw = random.Random(f"ragged {seed}")
    calls = []
    for _ in range(count):
        m, n = (8 * random_tokens(draw, 96) for _ in range(2))
        tokens = 64 * draw.choice((4, 6, 12, 16, 30)) * draw.randint(1, 10) + random_tokens(draw, 8)
        calls.append(Call(m, n, tokens, draw.choice(("bf16", "f16")), "TN"))
    return calls


def fresh_long_layers(count: int, seed: int) -> list[Call]:
    """Small layers on more tokens than are recorded, and layers with many inputs."""
    draw = random.Random(f"long {seed}")
    calls: list[Call] = []
    while len(calls) < count:
        layer = draw.choice((small_layer, odd_layer, narrowing_layer))(draw)
        tokens = random_tokens(draw, 1024) if layer.inputs > 8192 else random_tokens(draw, 131072, 16384)
        call = draw.choice(list(layer.calls(tokens, draw.choice(FORMATS))))
        if elements_of(call) < 5e7:
            calls.append(call)
    return calls
