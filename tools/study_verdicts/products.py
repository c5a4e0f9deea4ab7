"""Products of about 64 x 64 outputs on an H100, with a bias and scales."""

from __future__ import annotations

from typing import Any

import numpy as np

import tcnum
from tools.study_verdicts.trials import Bug, Trial, Values, rounded

SIDE = 64


class Product(Trial):
    def __init__(
        self,
        seed: int,
        formats: tuple[str, ...] = ("bf16", "f16", "tf32", "e4m3"),
        outs: tuple[str, ...] = ("bf16", "f16", "f32", "f32"),
    ) -> None:
        super().__init__(seed)
        self.format, self.out = self.pick(*formats), self.pick(*outs)
        grain = self.pick(8, 64)
        self.k = k = round(self.between(64, 32768) / grain) * grain
        self.a, self.b = (
            rounded(self.draw(SIDE, k, along=1), self.format),
            rounded(self.draw(k, SIDE), self.format),
        )
        self.options: dict[str, Any] = {"gpu": "H100", "in_format": self.format, "out_format": self.out}
        habits: dict[str, Any] = {"tf32": {"convert": "rne"}, "e4m3": {"promote_every": 128}}
        self.options |= habits.get(self.format, {})
        self.options["bias"] = self.draw(1, SIDE)
        for name, shape in (("a_scale", (SIDE, 1)), ("b_scale", (1, SIDE))):
            self.options[name] = self.random.uniform(0.25, 1, shape).astype(np.float32)

    def run(self, ks: Any = slice(None), **changes: Any) -> Values:
        """On these k, in their order."""
        d: Values = tcnum.matmul(self.a[:, ks], self.b[ks], **self.options | changes)
        return d

    def exact(self) -> Values:
        a, b = (tcnum.convert(x, self.format).astype(float) for x in (self.a, self.b))
        d: Values = a @ b * self.options.get("a_scale", 1) * self.options.get("b_scale", 1)
        return np.asarray(d + self.options.get("bias", 0))

    def check(self, actual: Values) -> tcnum.CheckResult:
        return tcnum.check(actual, self.a, self.b, **self.options)

    def places(self) -> tuple[Any, ...]:
        return np.s_[:, :], np.s_[:, :], np.s_[32:, 32:], np.s_[16:32, 48:], np.s_[56:, :], np.s_[:, 60:]

    def splits(self) -> dict[str, Any]:
        count = int(self.random.integers(2, 17))
        return {"split_k_count": count, "split_k_tile": 128 if self.format == "e4m3" else 64}

    def on_cores(self, lanes: int) -> Values:
        order = {"lanes": lanes, "lane_reduction": "halves"} if lanes else {}
        return self.run(gpu=None, baseline="fma", promote_every=0, **order)

    def as_cublas(self) -> Values:
        """The trial becomes a plain call of odd sizes, for which cuBLAS often keeps sums in 16 bits."""
        self.format = self.out = self.pick("bf16", "f16")
        m, n, k = self.between(1, SIDE), self.between(1, SIDE), self.k - self.pick(0, 1, 2, 4)
        self.a, self.b = (rounded(x.astype(float), self.format) for x in (self.a[:m, :k], self.b[:k, :n]))
        self.options = {"gpu": "H100"}
        made = tcnum.predict(m, n, k, gpu="H100", in_format=self.format, layout="NN")
        d: Values = tcnum.matmul(self.a, self.b, unit=made.unit, schedule=made.schedule)
        return d

    def tile_of_k(self) -> Values:
        length = self.pick(16, 32, *[64] * (self.k >= 128))
        first = length * int(self.random.integers(self.k // length))
        return np.array(range(first, first + length))

    def stale(self) -> Values:
        d, width = self.run(out_format="f32"), self.pick(16, 32)
        d[:, width:] += (d - self.options["bias"])[:, :-width]
        return self.stored(d)

    def transposed_tiles(self) -> Values:
        side = self.pick(16, 32, 64)
        return self.run().reshape(SIDE // side, side, -1, side).transpose(0, 3, 2, 1).reshape(SIDE, SIDE)

    def narrow_sums(self) -> Values:
        size = self.pick(32, 128 if self.k > 128 else 32)
        return self.run(split_k_size=size, partial_format="bf16", reduction="in-place")


Product.RIGHT = {
    "shuffled k": lambda t: t.run(t.random.permutation(t.k)),
    "rotated k": lambda t: t.run(np.roll(np.arange(t.k), 8 * int(t.random.integers(1, t.k // 8)))),
    "splits": lambda t: t.run(**t.splits(), reduction=t.pick("in-order", "tree", "reversed")),
    "interleaved splits": lambda t: t.run(**t.splits(), split_k_interleaved=True),
    "cuBLAS's order": Product.as_cublas,
    "promotion": lambda t: t.run(promote_every=t.pick(32, 64, *[256] * (t.format != "e4m3"))),
    "a late bias": lambda t: t.run(t.pick(slice(None), t.random.permutation(t.k)), epilogue="late-bias"),
    "one rounding": lambda t: t.stored(t.exact()),
    "one chain on the cores": lambda t: t.on_cores(0),
    "lanes on the cores": lambda t: t.on_cores(t.pick(2, 8, 16, 32, 32)),
}

Product.BUGS = {
    "the end of K is missing": Bug("missing-k", lambda t: t.run(slice(t.k - t.pick(1, 8, 16, 24)))),
    "a tile of K is missing": Bug("missing-k", lambda t: t.run(np.delete(np.arange(t.k), t.tile_of_k()))),
    "a tile of K is repeated": Bug("repeated-k", lambda t: t.run(np.append(np.arange(t.k), t.tile_of_k()))),
    "the bias is missing": Bug("missing-addend", lambda t: t.run(bias=None)),
    "a scale is missing": Bug("missing-scale", lambda t: t.run(**{t.pick("a_scale", "b_scale"): None})),
    "a scale's index is off": Bug(
        "scale-index", lambda t: t.run(b_scale=np.roll(t.options["b_scale"], t.pick(-1, 1)))
    ),
    "B is transposed": Bug(
        "transposed-operand", lambda t: tcnum.matmul(t.a, t.b.reshape(SIDE, t.k).T, **t.options)
    ),
    "tiles are transposed": Bug("transposed-tile", Product.transposed_tiles),
    "the accumulator is stale": Bug("stale-accumulator", Product.stale),
    "outputs are not written": Bug("unwritten", lambda t: t.run() * 0),
    "sums are kept in bf16": Bug("narrow-sums", Product.narrow_sums),
    "the store truncates": Bug(
        "truncating-store", lambda t: t.run(out_rounding="rz"), {"outs": ("bf16", "f16")}
    ),
    "the result passes through bf16": Bug(
        "narrow-store", lambda t: t.stored(t.run(out_format="bf16")), {"outs": ("f32",)}
    ),
    "tf32 is truncated": Bug(
        "conversion", lambda t: t.run(t.random.permutation(t.k), convert="rz"), {"formats": ("tf32",)}
    ),
    "too few digits are printed": Bug(
        "digits", lambda t: t.stored(t.run().astype(float).round(t.pick(1, 2, 3, 4))), {"outs": ("f32",)}
    ),
}
