"""Convolutions of two images with 1 to 2048 channels, with strides, groups and a bias."""

from __future__ import annotations

from typing import Any

import numpy as np

import tcnum
from tools.study_verdicts.trials import Bug, Trial, Values, rounded

FILTERS = 16


class Convolution(Trial):
    def __init__(
        self,
        seed: int,
        taps: tuple[int, ...] = (1, 3, 3, 3, 5),
        formats: tuple[str, ...] = ("bf16", "f16", "tf32"),
    ) -> None:
        super().__init__(seed)
        self.format, side = self.pick(*formats), self.pick(*taps)
        self.out = "f32" if self.format == "tf32" else self.pick(self.format, self.format, "f32")
        groups, stride = self.pick(1, 1, 1, 2, FILTERS), self.pick(1, 1, 2)
        self.channels, self.padding = self.between(1, 2048 // groups), side // 2
        self.x = rounded(self.draw(2, groups * self.channels, 6 * stride, 6 * stride, along=1), self.format)
        self.w = rounded(self.draw(FILTERS, self.channels, side, side) / 4, self.format)
        self.bias = rounded(self.draw(FILTERS), self.out)
        self.options: dict[str, Any] = {
            "stride": stride,
            "padding": self.padding,
            "groups": groups,
            "gpu": "H100",
        }
        self.options |= {"in_format": self.format, "out_format": self.out, "convert": "rne"}

    def run(self, x: Values | None = None, w: Values | None = None, **changes: Any) -> Values:
        options: dict[str, Any] = (
            {"bias": self.bias, "channel_tile": 32 if self.channels > 16 else 0} | self.options | changes
        )
        y: Values = tcnum.conv2d(self.x if x is None else x, self.w if w is None else w, **options)
        return y

    def exact(self) -> Values:
        x, w = (tcnum.convert(each, self.format).astype(float) for each in (self.x, self.w))
        return self.run(x, w, gpu=None, baseline="fma", in_format="f64", acc_format="f64", out_format="f64")

    def check(self, actual: Values) -> tcnum.CheckResult:
        return tcnum.check_convolution(actual, self.x, self.w, self.bias, **self.options)

    def places(self) -> tuple[Any, ...]:
        return np.s_[:], np.s_[:], np.s_[1], np.s_[:, 8:], np.s_[:, :, 3:]

    def on_cores(self, lanes: int) -> Values:
        return self.run(gpu=None, baseline="fma", channel_tile=self.pick(0, 1), lanes=lanes)

    def padded(self, before: int, **how: Any) -> Values:
        sides = (before, 2 * self.padding - before)
        return self.run(np.pad(self.x, [(0, 0), (0, 0), sides, sides], **how), padding=0)

    def without(
        self, channels: Any = slice(None), taps: tuple[Any, Any] = (slice(None), slice(None))
    ) -> Values:
        w = self.w.copy()
        w[:, channels, taps[0], taps[1]] = 0
        return self.run(w=w)

    def in_other_layout(self) -> Values:
        filters, channels, *taps = self.w.shape
        return self.run(w=self.w.reshape(filters, *taps, channels).transpose(0, 3, 1, 2))


Convolution.RIGHT = {
    "another tile of channels": lambda t: t.run(channel_tile=t.pick(16, 32, 64)),
    "splits": lambda t: t.run(
        split_k_count=t.pick(2, 3, 8), split_k_tile=64, split_k_interleaved=t.pick(False, True)
    ),
    "a late bias": lambda t: t.run(epilogue="late-bias", channel_tile=t.pick(8, 32, 64)),
    "ties away from zero": lambda t: t.run(convert="rna"),
    "one chain on the cores": lambda t: t.on_cores(0),
    "lanes on the cores": lambda t: t.on_cores(t.pick(8, 32)),
    "one rounding": lambda t: t.stored(t.exact()),
}

_WIDE = {"taps": (3, 3, 5)}
Convolution.BUGS = {
    "the padding is not zero": Bug(
        "padding", lambda t: t.padded(t.padding, mode=t.pick("edge", "reflect", "wrap")), _WIDE
    ),
    "the padding is off by one": Bug("padding", lambda t: t.padded(t.padding + t.pick(-1, 1)), _WIDE),
    "the filter is flipped": Bug("flipped-filter", lambda t: t.run(w=t.w[..., ::-1, ::-1]), _WIDE),
    "a channel is dropped": Bug("missing-channels", lambda t: t.without(int(t.random.integers(t.channels)))),
    "the last channels are dropped": Bug(
        "missing-channels", lambda t: t.without(slice((t.channels - 1) // 8 * 8, None))
    ),
    "the last tap is dropped": Bug("missing-k", lambda t: t.without(taps=(-1, -1)), _WIDE),
    "the bias is missing": Bug("missing-addend", lambda t: t.run(bias=None)),
    "the filters are read as NHWC": Bug("transposed-operand", Convolution.in_other_layout, _WIDE),
    "sums are kept in bf16": Bug(
        "narrow-sums", lambda t: t.run(split_k_size=32, partial_format="bf16", reduction="in-place")
    ),
    "tf32 is truncated": Bug("conversion", lambda t: t.run(convert="rz"), {"formats": ("tf32",)}),
    "outputs are not written": Bug("unwritten", lambda t: t.run() * 0),
}
