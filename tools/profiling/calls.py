"""The calls that the linear layers of open models make."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from tcnum import _core
from tcnum._ops.profiles import library_call

DTYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "tf32": torch.float32,
    "f32": torch.float32,
    "e4m3": torch.float8_e4m3fn,
}


class Call(NamedTuple):
    m: int
    n: int
    k: int
    in_format: str
    layout: str
    bias: bool = False
    fast: bool = False

    def described(self) -> _core.LibraryCall:
        return library_call(*self[:4], layout=self.layout, bias=self.bias, fast_accumulation=self.fast)

    def empty_operands(self) -> tuple[Tensor, Tensor, Tensor | None]:
        def matrix(rows: int, columns: int, layout: str) -> Tensor:
            x = torch.empty(rows * columns, dtype=DTYPES[self.in_format], device="cuda")
            return x.view(rows, columns) if layout == "N" else x.view(columns, rows).t()

        a, b = matrix(self.m, self.k, self.layout[0]), matrix(self.k, self.n, self.layout[1])
        return a, b, a.new_empty(self.n) if self.bias else None

    def run(self, a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
        torch.backends.cuda.matmul.allow_tf32 = self.in_format == "tf32"
        if self.in_format != "e4m3":
            return torch.mm(a, b) if bias is None else torch.addmm(bias, a, b)
        one = torch.ones((), device=a.device)
        return torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16, use_fast_accum=self.fast)


class Layer(NamedTuple):
    inputs: int
    outputs: int
    bias: bool = False
    is_transposed: bool = False  # The weights are inputs by outputs, as in GPT-2.

    def calls(self, tokens: int, in_format: str) -> Iterator[Call]:
        """The forward product, and then those of the two gradients."""
        if self.is_transposed and in_format != "e4m3":
            yield Call(tokens, self.outputs, self.inputs, in_format, "NN", self.bias)
            yield Call(tokens, self.inputs, self.outputs, in_format, "NT")
            yield Call(self.inputs, self.outputs, tokens, in_format, "TN")
        elif in_format != "e4m3":
            yield Call(tokens, self.outputs, self.inputs, in_format, "NT", self.bias)
            yield Call(tokens, self.inputs, self.outputs, in_format, "NN")
            yield Call(self.outputs, self.inputs, tokens, in_format, "TN")
        elif self.inputs % 16 == self.outputs % 16 == 0:
            # FP8 has one layout, and training keeps fast accumulation to the forward pass.
            yield Call(tokens, self.outputs, self.inputs, in_format, "NT", fast=True)
            yield Call(tokens, self.outputs, self.inputs, in_format, "NT")
            yield Call(tokens, self.inputs, self.outputs, in_format, "NT")
            yield Call(self.outputs, self.inputs, tokens, in_format, "NT")


def transformer(
    hidden: int, projections: tuple[int, ...], inner: int, vocabulary: int, bias: str = ""
) -> list[Layer]:
    """`projections` are the widths that attention makes; `bias` is "all", "qkv" or none."""
    layers = [Layer(hidden, width, bool(bias)) for width in projections]
    layers += [Layer(*sides, bias == "all") for sides in ((hidden, hidden), (hidden, inner), (inner, hidden))]
    return [*layers, Layer(hidden, vocabulary)]


_GPT2 = transformer(768, (2304,), 3072, 50257, "all")

RECORDED = {
    "GPT-2": _GPT2 + [layer._replace(is_transposed=True) for layer in _GPT2 if layer.bias],
    "BERT base": transformer(768, (), 3072, 30522, "all"),
    "BERT large": transformer(1024, (), 4096, 30522, "all"),
    "Whisper large-v3": transformer(1280, (), 5120, 51866, "all"),
    "Llama 2 7B": transformer(4096, (), 11008, 32000),
    "Llama 2 13B": transformer(5120, (), 13824, 32000),
    "Llama 3 8B": transformer(4096, (1024,), 14336, 128256),
    "Llama 3 70B": transformer(8192, (1024,), 28672, 128256),
    "Llama 3.2 1B": transformer(2048, (512,), 8192, 128256),
    "Llama 3.2 3B": transformer(3072, (1024,), 8192, 128256),
    "Mistral 7B": transformer(4096, (1024,), 14336, 32000),
    "Qwen2.5 0.5B": transformer(896, (896, 128), 4864, 151936, "qkv"),
    "Qwen2.5 1.5B": transformer(1536, (1536, 256), 8960, 151936, "qkv"),
    "Qwen2.5 7B": transformer(3584, (3584, 512), 18944, 152064, "qkv"),
    "Qwen3 8B": transformer(4096, (1024,), 12288, 151936),
    "Phi-3 mini": transformer(3072, (9216, 16384), 8192, 32064),
}

HELD_OUT = {
    "GPT-2 XL": transformer(1600, (4800,), 6400, 50257, "all"),
    "MiniLM": transformer(384, (), 1536, 30522, "all"),
    "OPT 2.7B": transformer(2560, (), 10240, 50272, "all"),
    "BLOOM 1.1B": transformer(1536, (4608,), 6144, 250880, "all"),
    "Falcon 7B": transformer(4544, (4672,), 18176, 65024),
    "TinyLlama": transformer(2048, (256,), 5632, 32000),
    "SmolLM2 360M": transformer(960, (320,), 2560, 49152),
    "Gemma 2 2B": transformer(2304, (2048, 1024), 9216, 256000),
    "Granite 3 2B": transformer(2048, (512,), 8192, 49155),
    "Qwen2.5 3B": transformer(2048, (2048, 256), 11008, 151936, "qkv"),
    "Qwen2.5 32B": transformer(5120, (5120, 1024), 27648, 152064, "qkv"),
    "Yi 34B": transformer(7168, (1024,), 20480, 64000),
}


def layers_of(models: dict[str, list[Layer]]) -> list[Layer]:
    return sorted({layer for layers in models.values() for layer in layers})


def random_tokens(draw: random.Random, most: int, least: int = 1) -> int:
    return int(least * ((most + 1) / least) ** draw.random())


def random_layer(draw: random.Random) -> Layer:
    """One such as a model might have: its sides are round, and often in a simple ratio."""

    def side(least: int, most: int) -> int:
        grain = draw.choice((64, 64, 128, 128, 256, 256, 512, 1024))
        return max(1, round(least * (most / least) ** draw.random() / grain)) * grain

    if draw.random() < 0.15:
        # Or any at all, so that the sample also covers products that are no layer's.
        inputs, outputs = (random_tokens(draw, 16384) * draw.choice((1, 1, 8, 16)) for _ in range(2))
        return Layer(inputs, outputs, min(inputs, outputs) > 1 and draw.random() < 0.4)
    hidden = side(320, 10240)
    other = draw.choice(
        (
            hidden,
            hidden,
            3 * hidden,
            4 * hidden,
            side(2 * hidden, 6 * hidden),
            side(2 * hidden, 6 * hidden),
            side(128, hidden + 128),
        )
    )
    if draw.random() < 0.18:
        return Layer(
            hidden, side(28000, 270000) + draw.choice((0, 0, 0, 32, draw.randrange(64), draw.randrange(64)))
        )
    sides = (other, hidden) if other > 2 * hidden and draw.random() < 0.45 else (hidden, other)
    return Layer(*sides, draw.random() < 0.4)


def small_layer(draw: random.Random) -> Layer:
    """One of a small model, or a narrow one such as a router or a classifier."""
    grain = draw.choice((16, 32, 64, 64, 128, 128, 256))
    hidden = max(1, round(64 * 24 ** draw.random() / grain)) * grain
    multiple = hidden * draw.choice((1, 1, 2, 3, 4, 4))
    narrow = draw.choice((random_tokens(draw, 2048), 1 << draw.randrange(11)))
    other = draw.choice((multiple, multiple, multiple, grain * random_tokens(draw, 6144 // grain), narrow))
    sides = (other, hidden) if other >= 16 and draw.random() < 0.4 else (hidden, other)
    return Layer(*sides, min(sides) > 1 and draw.random() < 0.5)


def odd_layer(draw: random.Random) -> Layer:
    """One whose sides are small and seldom round, as in a test or a regression."""
    inputs, outputs = (random_tokens(draw, 1024) * draw.choice((1, 1, 2, 4, 8)) for _ in range(2))
    return Layer(inputs, outputs, min(inputs, outputs) > 1 and draw.random() < 0.6)


def narrowing_layer(draw: random.Random) -> Layer:
    """One with many inputs and few outputs, such as a classifier of a flattened image."""
    inputs = random_tokens(draw, 8192, 128) * draw.choice((8, 16, 16))
    return Layer(inputs, random_tokens(draw, 256, 2) * draw.choice((1, 8, 8)), draw.random() < 0.5)


def fresh_calls(count: int, seed: int) -> list[Call]:
    """Distinct calls as models make them. Every other one is from a model that is not recorded."""
    draw = random.Random(seed)
    recorded = layers_of(RECORDED)
    held_out = [layer for layer in layers_of(HELD_OUT) if layer not in recorded]
    calls: dict[Call, None] = {}
    while len(calls) < count:
        in_format = "tf32" if len(calls) % 10 < 2 else draw.choice(("bf16", "f16"))
        layer = draw.choice(held_out if len(calls) % 2 else recorded)
        calls[draw.choice(list(layer.calls(random_tokens(draw, 8192), in_format)))] = None
    return list(calls)
