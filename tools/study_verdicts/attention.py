"""Attention of four heads on 1 to 32768 keys, with masks, windows, caps and sinks."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

import tcnum
from tools.study_verdicts.trials import Bug, Trial, Values, rounded

HEADS = 4


class Steps(NamedTuple):
    """An online softmax in NumPy, which shares no code with tcnum. The defaults make a right kernel."""

    real: type = np.float32
    tile: int = 64
    weights: str | None = None  # The format that they are rounded to.
    normalises_first: bool = False
    keys: Any = slice(None)
    heads: Any = None  # Of K and V, for each of Q.
    scale: float = 1  # Over the right one.
    diagonal_shift: int = 0
    window_shift: int = 0
    padding: int = 0
    rescales: tuple[bool, bool] = (True, True)  # The sum of the weights, and the output.
    narrow: str = ""  # "scores", "total" or "output" passes through bf16.
    has_cap: bool = True
    has_sinks: bool = True


class Attention(Trial):
    def __init__(self, seed: int, keys: int = 1, needs: str = "") -> None:
        super().__init__(seed)
        self.format = self.out = self.pick("bf16", "bf16", "f16", "f16", "f32")
        self.tile = self.pick(32, 64, 128)
        self.keys = keys = self.between(keys, 32768)
        most = min(max(16384 // keys, 1), 32)
        self.queries, head = self.pick(1, most, most), self.pick(32, 64, 128 if keys < 4096 else 64)
        shared = 2 if needs == "groups" else self.pick(1, 2, HEADS if keys < 4096 else 1)
        self.q = rounded(self.draw(HEADS, self.queries, head) * self.pick(0.01, 1, 1, 4, 30), self.format)
        self.k, self.v = (rounded(self.draw(shared, keys, head, along=1), self.format) for _ in "kv")

        def has(feature: str) -> bool:
            return bool(self.random.random() < 0.15) or needs == feature

        self.options: dict[str, Any] = {}
        if (has("causal") or has("causal")) and keys >= self.queries:
            self.options |= {"is_causal": True, "query_offset": self.pick(0, *[keys - self.queries] * 3)}
        if has("window") and keys >= self.queries:
            self.options = (
                {"query_offset": keys - self.queries} | self.options | {"window": self.between(1, keys)}
            )
        if has("cap"):
            self.options["softcap"] = self.pick(5.0, 30.0, 50.0)
        if has("sinks"):
            self.options["sinks"] = self.random.uniform(-2, math.log(keys) + 2, HEADS).astype(np.float32)

    def emulated(self, **changes: Any) -> Values:
        o: Values = tcnum.attention(self.q, self.k, self.v, gpu="H100", **self.options, **changes)
        return o

    def exact(self) -> Values:
        return self.compute(Steps(np.float64, tile=self.keys))

    def check(self, actual: Values) -> tcnum.CheckResult:
        return tcnum.check_attention(actual, self.q, self.k, self.v, gpu="H100", **self.options)

    def places(self) -> tuple[Any, ...]:
        part = np.s_[:, self.queries // 2 :] if self.queries < 8 else self.pick(np.s_[1], np.s_[:, -4:])
        return np.s_[:], np.s_[:], np.s_[2:], part

    def run(self, **changes: Any) -> Values:
        return self.stored(self.compute(Steps(tile=self.tile, weights=self.format, **changes)))

    def logits(self, steps: Steps, k: Values) -> Values:
        s: Values = self.q.astype(steps.real) @ k.transpose(0, 2, 1)
        if steps.narrow == "scores":
            s = rounded(s, "bf16").astype(steps.real)
        s *= steps.scale / math.sqrt(k.shape[-1])
        if "softcap" in self.options and steps.has_cap:
            s = self.options["softcap"] * np.tanh(s / self.options["softcap"])
        ahead = np.arange(self.keys) - np.arange(self.queries)[:, None] - self.options.get("query_offset", 0)
        if "is_causal" in self.options:
            s[:, ahead > steps.diagonal_shift] = -np.inf
        if "window" in self.options:
            s[:, abs(ahead) >= self.options["window"] + steps.window_shift] = -np.inf
        logits: Values = np.pad(s[..., steps.keys], [(0, 0), (0, 0), (0, steps.padding)])
        return logits

    def compute(self, steps: Steps) -> Values:
        heads = np.arange(HEADS) * len(self.k) // HEADS if steps.heads is None else steps.heads
        s = self.logits(steps, self.k.astype(steps.real)[heads])
        v = np.pad(self.v.astype(steps.real)[heads][:, steps.keys], [(0, 0), (0, steps.padding), (0, 0)])
        has_sinks = "sinks" in self.options and steps.has_sinks
        sinks: Values = (self.options["sinks"] if has_sinks else np.full(HEADS, -np.inf)).astype(steps.real)[
            :, None, None
        ]

        def through(x: Values, format: str | None) -> Values:
            return x if format is None else rounded(x, format).astype(steps.real)

        if steps.normalises_first:
            most = np.maximum(s.max(-1, keepdims=True), sinks)
            p = np.exp(s - most)
            return np.asarray(
                through(p / (p.sum(-1, keepdims=True) + np.exp(sinks - most)), steps.weights) @ v
            )
        most = np.full((HEADS, self.queries, 1), -1e30, steps.real)
        total, o = np.zeros_like(most), np.zeros((HEADS, self.queries, v.shape[-1]), steps.real)
        for first in range(0, s.shape[-1], steps.tile):
            tile = np.s_[first : first + steps.tile]
            old, most = most, np.maximum(most, s[..., tile].max(-1, keepdims=True))
            p, rescale = np.exp(s[..., tile] - most), np.exp(old - most)
            total = (total * rescale if steps.rescales[0] else total) + p.sum(-1, keepdims=True)
            o = (o * rescale if steps.rescales[1] else o) + through(p, steps.weights) @ v[:, tile]
            total = through(total, "bf16" if steps.narrow == "total" else None)
            o = through(o, "bf16" if steps.narrow == "output" else None)
        with np.errstate(over="ignore"):
            total = total + np.exp(sinks - most)
        return np.asarray(np.divide(o, total, out=np.zeros_like(o), where=total != 0))

    def tile_of_keys(self) -> Values:
        length = min(self.pick(16, 64, 128), self.keys // 2 // 16 * 16 or 8)
        length = 1 << length.bit_length() - 1
        first = length * int(self.random.integers(self.keys // length))
        return np.arange(first, first + length)

    def library_kernel(self) -> Values:
        names = ("efficient",) if self.format == "f32" else ("cudnn", "flash", "efficient", "flash3")
        return self.emulated(kernel=self.pick(*names))

    def with_scaled_queries(self) -> Values:
        base = self.pick(1, math.log2(math.e))
        q = rounded(self.q.astype(float) * (base / math.sqrt(self.q.shape[-1])), self.format)
        o: Values = tcnum.attention(q, self.k, self.v, gpu="H100", scale=1 / base, **self.options)
        return o

    def on_cores(self) -> Values:
        """Operands and weights are in f32, and each sum is one chain."""
        q, k, v = (x.astype(np.float32) for x in (self.q, self.k, self.v))
        return self.stored(
            tcnum.attention(
                q, k, v, baseline="fma", in_format="f32", key_tile=self.pick(32, 1024), **self.options
            )
        )


Attention.RIGHT = {
    "a library's kernel": Attention.library_kernel,
    "other tiles": lambda t: t.emulated(key_tile=t.pick(32, 64, 256), descending=t.pick(False, True)),
    "splits": lambda t: t.emulated(
        kernel="efficient" if t.format == "f32" else "flash", finish="flash", splits=t.pick(2, 7, 32)
    ),
    "an online softmax in NumPy": Attention.run,
    "shuffled keys": lambda t: t.run(keys=t.random.permutation(t.keys)),
    "weights that are normalised first": lambda t: t.run(normalises_first=True),
    "a scale that is folded into Q": Attention.with_scaled_queries,
    "on the cores": Attention.on_cores,
    "one rounding": lambda t: t.stored(t.exact()),
}

_LONG = {"keys": 130}
Attention.BUGS = {
    "the last keys are missing": Bug(
        "missing-keys", lambda t: t.run(keys=slice(max(t.keys - t.pick(1, 16, 128), 1))), {"keys": 2}
    ),
    "a tile of keys is missing": Bug(
        "missing-keys", lambda t: t.run(keys=np.delete(np.arange(t.keys), t.tile_of_keys())), {"keys": 32}
    ),
    "a tile of keys is repeated": Bug(
        "repeated-keys", lambda t: t.run(keys=np.append(np.arange(t.keys), t.tile_of_keys())), {"keys": 32}
    ),
    "the scale is off": Bug(
        "score-scale",
        lambda t: t.run(scale=t.pick(1.1, 0.9, math.log(2), math.sqrt(2), math.sqrt(t.q.shape[-1]))),
    ),
    "the cap is missing": Bug("score-scale", lambda t: t.run(has_cap=False), {"needs": "cap"}),
    "the causal mask is off by one": Bug(
        "mask", lambda t: t.run(diagonal_shift=t.pick(-1, 1)), {"needs": "causal"}
    ),
    "the window is off by one": Bug("mask", lambda t: t.run(window_shift=t.pick(-1, 1)), {"needs": "window"}),
    "the last tile's padding takes part": Bug("mask", lambda t: t.run(padding=-t.keys % t.pick(64, 128))),
    "the sum is not rescaled": Bug("missing-rescale", lambda t: t.run(rescales=(False, True)), _LONG),
    "the output is not rescaled": Bug("missing-rescale", lambda t: t.run(rescales=(True, False)), _LONG),
    "a group takes the wrong head": Bug(
        "wrong-head",
        lambda t: t.run(heads=t.pick([0, 1, 0, 1], [0, 0, 0, 0], [1, 1, 0, 0])),
        {"needs": "groups"},
    ),
    "the sinks are missing": Bug("missing-sinks", lambda t: t.run(has_sinks=False), {"needs": "sinks"}),
    "the scores are kept in bf16": Bug("narrow-sums", lambda t: t.run(narrow="scores")),
    "a running sum is kept in bf16": Bug(
        "narrow-sums", lambda t: t.run(narrow=t.pick("total", "output")), _LONG
    ),
    "the output is 10% too large": Bug("factor", lambda t: t.stored(1.1 * t.exact())),
    "outputs are not written": Bug("unwritten", lambda t: t.emulated() * 0),
}
