"""Kernels that `check_function` judges. Each is written in NumPy, in f32 between its loads and its store."""

from __future__ import annotations

import abc
import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import tcnum
from tcnum._base.arrays import like, to_numpy
from tools.study_verdicts.trials import Bug, Trial, Values, rounded

ROWS = 16
LOG2_E = np.float32(math.log2(math.e))


def _tensor(x: Values) -> Any:
    return like(torch.zeros(()), x)


class Function(Trial):
    """`function` of `arguments` is the meaning of `run`, whose keywords choose its order and its bugs."""

    arguments: tuple[Values, ...]

    def __init__(self, seed: int, formats: tuple[str, ...] = ("bf16", "f16", "f32")) -> None:
        super().__init__(seed)
        self.out = self.pick(*formats)

    @abc.abstractmethod
    def function(self, *arguments: Any) -> Any: ...

    def exact(self) -> Values:
        wide = (x.double() if x.is_floating_point() else x for x in map(_tensor, self.arguments))
        return to_numpy(self.function(*wide).detach())

    def check(self, actual: Values) -> tcnum.CheckResult:
        return tcnum.torch.check_function(actual, self.function, *map(_tensor, self.arguments), gpu="H100")

    def places(self) -> tuple[Any, ...]:
        return np.s_[:], np.s_[:], np.s_[ROWS // 2 :], np.s_[-4:]

    def loaded(self) -> list[Values]:
        return [x.astype(np.float32) for x in self.arguments]


def _sum(x: Values, lanes: int, narrow: bool = False) -> Values:
    """Each lane adds its own elements of a row in turn, and then the lanes are joined."""
    padded = np.pad(x, [(0, 0), (0, -x.shape[1] % lanes)]).reshape(len(x), -1, lanes)
    sums = np.cumsum(rounded(padded, "bf16") if narrow else padded, 1)[:, -1]
    total: Values = sums.astype(np.float32).sum(1, keepdims=True)
    return total


_ORDERS = {
    "one thread for a row": lambda t: t.run(lanes=1),
    "a warp for a row": lambda t: t.run(lanes=32),
    "a block for a row": lambda t: t.run(lanes=256),
    "one rounding": lambda t: t.stored(t.exact()),
}


class Norm(Function):
    """Layer norm or RMS norm, of rows of 64 to 8192."""

    def __init__(self, seed: int, **limits: Any) -> None:
        super().__init__(seed, **limits)
        self.is_centred, width = self.pick(False, True), self.between(64, 8192)
        x = self.draw(ROWS, width, along=1) * self.pick(0.02, 1, 1, 20)
        self.arguments = self.stored(x), self.stored(1 + self.draw(width) / 8)

    def function(self, *arguments: Any) -> Any:
        x, weight = arguments
        return (F.layer_norm if self.is_centred else F.rms_norm)(x, x.shape[1:], weight, eps=1e-5)

    def run(
        self,
        lanes: int = 128,
        eps: float = 1e-5,
        lost: int = 0,
        extra: int = 0,
        narrow: bool = False,
        offset: int = 0,
    ) -> Values:
        x, weight = self.loaded()
        counted, count = np.s_[:, : x.shape[1] - lost], np.float32(x.shape[1] + extra)
        if self.is_centred:
            x = x - _sum(x[counted], lanes, narrow) / count
        variance = _sum((x * x)[counted], lanes, narrow) / count
        return self.stored(x * (1 / np.sqrt(variance + np.float32(eps))) * (weight + offset))


Norm.RIGHT = _ORDERS
Norm.BUGS = {
    "eps is another": Bug("", lambda t: t.run(eps=t.pick(1e-6, 1e-3))),
    "the end of a row is not counted": Bug("", lambda t: t.run(lost=t.pick(1, 8, 32))),
    "the count is off": Bug("", lambda t: t.run(extra=t.pick(-1, 24))),
    "sums are kept in bf16": Bug("", lambda t: t.run(lanes=8, narrow=True)),
    "1 is added to the weight": Bug("", lambda t: t.run(offset=1)),
}


class Softmax(Function):
    """Of rows of 16 to 32768, with small and large scores."""

    def __init__(self, seed: int, **limits: Any) -> None:
        super().__init__(seed, **limits)
        self.width = self.between(16, 32768)
        self.arguments = (self.stored(self.draw(ROWS, self.width, along=1) * self.pick(0.1, 1, 1, 8)),)

    def function(self, *arguments: Any) -> Any:
        return arguments[0].softmax(-1)

    def parts(
        self,
        lanes: int = 128,
        base_two: bool = False,
        factor: float = 1,
        lost: int = 0,
        padding: int = 0,
        narrow: bool = False,
    ) -> tuple[Values, Values]:
        """The scores less their largest, and the sum of their exponentials."""
        x = self.loaded()[0] * np.float32(factor)
        most = x.max(1, keepdims=True)
        shifted = (x * LOG2_E - most * LOG2_E) / LOG2_E if base_two else x - most
        total = _sum(np.exp(shifted)[:, : max(self.width - lost, 1)], lanes, narrow)
        return shifted, total + padding * np.exp(-most) if padding else total

    def run(self, **steps: Any) -> Values:
        shifted, total = self.parts(**steps)
        return self.stored(np.exp(shifted) * (1 / total))


Softmax.RIGHT = _ORDERS | {"exp2": lambda t: t.run(base_two=True)}
Softmax.BUGS = {
    "the end of a row is not counted": Bug("", lambda t: t.run(lost=t.pick(1, 8, t.width // 8))),
    "the padding is counted": Bug("", lambda t: t.run(padding=-t.width % 1024)),
    "the scores are scaled": Bug("", lambda t: t.run(factor=t.pick(1.02, math.log(2)))),
    "the sum is kept in bf16": Bug("", lambda t: t.run(lanes=8, narrow=True)),
}


class CrossEntropy(Softmax):
    """The losses of 256 rows, or the gradient of the mean loss of 16. Some labels are ignored."""

    def __init__(self, seed: int, **limits: Any) -> None:
        Function.__init__(self, seed, **limits)
        self.is_gradient = self.pick(False, True)
        rows, self.width = (
            (ROWS, self.between(16, 32768)) if self.is_gradient else (256, self.between(16, 2048))
        )
        labels = np.where(np.arange(rows) % 5 == 3, -100, self.random.integers(self.width, size=rows))
        self.arguments = self.stored(self.draw(rows, self.width, along=1) * self.pick(0.1, 1, 8)), labels

    def function(self, *arguments: Any) -> Any:
        x, labels = arguments
        if not self.is_gradient:
            return F.cross_entropy(x, labels, reduction="none")
        return torch.autograd.grad(F.cross_entropy(x.requires_grad_(), labels), x)[0]

    def places(self) -> tuple[Any, ...]:
        return super().places() if self.is_gradient else (np.s_[:], np.s_[128:])

    def run(self, shift: int = 0, ignores: bool = True, **steps: Any) -> Values:
        shifted, total = self.parts(**steps)
        labels = self.arguments[1]
        is_counted = (labels >= 0) | (not ignores)
        chosen = np.arange(len(labels)), (labels + shift) % self.width
        if not self.is_gradient:
            return self.stored((np.log(total[:, 0]) - shifted[chosen]) * is_counted)
        gradient = np.exp(shifted) / total
        gradient[chosen] -= 1
        return self.stored(gradient * is_counted[:, None] / np.float32(is_counted.sum()))


CrossEntropy.BUGS = Softmax.BUGS | {
    "a label is off by one": Bug("", lambda t: t.run(shift=1)),
    "no label is ignored": Bug("", lambda t: t.run(ignores=False)),
}


class AttentionGradients(Function):
    """dQ, dK and dV of two heads of 16 to 256 queries and keys, one above the other."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, ("bf16", "f16"))
        self.length, self.is_causal = self.between(16, 256), self.pick(False, True)
        q, k, v, do = (self.draw(1, 2, self.length, 64, along=along) for along in (None, 2, 2, None))
        self.arguments = tuple(map(self.stored, (q * self.pick(0.1, 1, 1, 4), k, v, do)))

    def function(self, *arguments: Any) -> Any:
        inputs = [x.requires_grad_() for x in arguments[:3]]
        o = F.scaled_dot_product_attention(*inputs, is_causal=self.is_causal)
        return torch.cat(torch.autograd.grad(o, inputs, arguments[3]))

    def places(self) -> tuple[Any, ...]:
        return np.s_[:], np.s_[:], np.s_[:, 1], np.s_[:, :, self.length // 2 :]

    def run(
        self,
        kernel: str = "flash",
        rounds: bool = True,
        factor: float = 1,
        has_d: bool = True,
        shift: int = 0,
        lost: int = 0,
    ) -> Values:
        """The steps of FlashAttention-2, or of cuDNN, which scales ds before it rounds it."""
        q, k, v, do = self.loaded()
        o, lse = tcnum.attention(
            *self.arguments[:3], gpu="H100", kernel=kernel, is_causal=self.is_causal, return_lse=True
        )
        scale = np.float32(1 / 8)
        with np.errstate(over="ignore"):  # Where the mask applies.
            p = np.exp(q @ k.swapaxes(2, 3) * scale - lse[..., None])
        p = np.tril(p, shift) if self.is_causal else p
        p[..., self.length - lost :, :] = 0
        ds = p * (do @ v.swapaxes(2, 3) - has_d * (o.astype(np.float32) * do).sum(-1, keepdims=True))
        early, late = (scale, factor) if kernel == "cudnn" else (1, scale * factor)
        p, ds = (self.stored(x).astype(np.float32) if rounds else x for x in (p, ds * early))
        return self.stored(
            np.concatenate([ds @ k * late, ds.swapaxes(2, 3) @ q * late, p.swapaxes(2, 3) @ do])
        )


AttentionGradients.RIGHT = {
    "FlashAttention-2's steps": AttentionGradients.run,
    "cuDNN's steps": lambda t: t.run("cudnn"),
    "on the cores": lambda t: t.run("efficient", rounds=False),
    "one rounding": lambda t: t.stored(t.exact()),
}
AttentionGradients.BUGS = {
    "the scale is off": Bug("", lambda t: t.run(factor=t.pick(8, 1.1, math.log(2)))),
    "the row sums are missing": Bug("", lambda t: t.run(has_d=False)),
    "the causal mask is off by one": Bug("", lambda t: t.run(shift=-1)),
    "the last queries are missing": Bug("", lambda t: t.run(lost=t.pick(1, 8))),
}
