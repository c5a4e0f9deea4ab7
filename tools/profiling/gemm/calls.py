"""Calls of GEMM, and probes of them. The card needs only NumPy and PyTorch for these."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

DTYPES = {"f32": np.float32, "f64": np.float64, "complex64": np.complex64, "complex128": np.complex128}
LAYOUTS = ("NN", "NT", "TN", "TT")
SIDE = 4
MOST_ELEMENTS = 1 << 27


class Gemm(NamedTuple):
    """In `layout`, C stands for an operand that is stored by columns, and conjugated."""

    m: int
    n: int
    k: int
    in_format: str
    layout: str
    batches: int = 1
    alpha: complex = 1
    beta: complex = 0

    def is_complex(self) -> bool:
        return self.in_format.startswith("complex")

    def itemsize(self) -> int:
        return int(np.dtype(DTYPES[self.in_format]).itemsize)

    def elements(self) -> int:
        return self.batches * (self.m * self.k + self.k * self.n + self.m * self.n)

    def corners(self) -> list[NDArray[Any]]:
        """The first rows of A, the first columns of B and the corner of C, which a probe repeats."""
        a, b, c = (self._values(seed, rows) for seed, rows in ((1, self.k), (2, self.k), (3, SIDE)))
        return [a.T[: self.m], b[:, : self.n], c[: self.m, : self.n]]

    def _values(self, seed: int, rows: int) -> NDArray[Any]:
        # This generator's raw numbers never change, so stored probes need not hold their operands.
        words = np.random.PCG64(seed).random_raw(2 * rows * SIDE).view(np.int64)
        parts = words.reshape(rows, SIDE, 2) * 2.0**-63
        values = parts[..., 0] + 1j * parts[..., 1] if self.is_complex() else parts[..., 0]
        return values.astype(DTYPES[self.in_format])

    def probe(self, device: str = "cuda") -> NDArray[Any] | None:
        """The corner of the result, if every output of every batch repeats it."""
        a, b, c = (torch.from_numpy(x.copy()).to(device) for x in self.corners())
        rows, columns = (torch.arange(size, device=device) % SIDE for size in (self.m, self.n))
        a, b = self._stored(a[rows], self.layout[0]), self._stored(b[:, columns], self.layout[1])
        if (self.alpha, self.beta) == (1, 0):
            d = a @ b
        else:
            update = torch.baddbmm if self.batches > 1 else torch.addmm
            d = update(self._stored(c[rows][:, columns], "N"), a, b, alpha=self.alpha, beta=self.beta)
        corner = d.reshape(-1, self.m, self.n)[0, :SIDE, :SIDE]
        repeats = bool((_words(d) == _words(corner[rows][:, columns])).all())
        return corner.cpu().numpy() if repeats else None

    def _stored(self, x: Tensor, layout: str) -> Tensor:
        x = x.expand(self.batches, *x.shape) if self.batches > 1 else x
        if layout == "N":
            return x.contiguous()
        return x.mT.contiguous().mT if layout == "T" else x.mH.resolve_conj().contiguous().mH


def _words(x: Tensor) -> Tensor:
    return (torch.view_as_real(x) if x.is_complex() else x[..., None]).view(torch.int32)


def with_factors(call: Gemm, draw: random.Random) -> Gemm:
    def factor() -> complex:
        return complex(draw.uniform(-2, 2), draw.uniform(-2, 2)) if call.is_complex() else draw.uniform(-2, 2)

    return call._replace(alpha=factor(), beta=factor())


def fresh_calls(count: int, seed: int, least: int = 16, most: int = 8192) -> list[Gemm]:
    """The routines take turns. A quarter of the calls are batches, and two thirds have an alpha or a beta."""
    draw = random.Random(f"gemm {seed}")

    def size(first: int, last: int) -> int:
        return round(first * math.pow(last / first, draw.random()))

    calls: list[Gemm] = []
    while len(calls) < count:
        m, n, k = (size(least, most) for _ in range(3))
        call = Gemm(m, n, k, list(DTYPES)[len(calls) % len(DTYPES)], draw.choice(LAYOUTS))
        if call.elements() > 2 * MOST_ELEMENTS:
            continue
        if call.is_complex():
            call = call._replace(layout="".join(draw.choice("TC") if x == "T" else x for x in call.layout))
        if draw.random() < 0.25:
            call = call._replace(batches=max(1, min(size(2, 64), MOST_ELEMENTS // call.elements())))
        scaled = with_factors(call, draw)
        update = call._replace(alpha=-1, beta=1)
        calls.append(draw.choice((call, call, update, scaled._replace(beta=0), scaled, scaled)))
    return calls


Probes = Mapping[Gemm, NDArray[Any] | None]


def save_probes(path: Path, probes: Probes) -> None:
    """`words` has the bits of each corner in turn."""
    source = f"PyTorch {torch.__version__} on the {torch.cuda.get_device_name()}"
    calls = [json.dumps([*call, d is not None], default=str) for call, d in probes.items()]
    words = b"".join(d.tobytes() for d in probes.values() if d is not None)
    with path.open("xb") as file:
        np.savez_compressed(file, source=source, calls=calls, words=np.frombuffer(words, np.uint8))


def load_probes(path: Path) -> Probes:
    with np.load(path) as file:
        entries, words = file["calls"].tolist(), file["words"]
    probes: dict[Gemm, NDArray[Any] | None] = {}
    for *fields, repeats in map(json.loads, entries):
        call = Gemm(*fields)
        if call.is_complex():
            call = call._replace(alpha=complex(call.alpha), beta=complex(call.beta))
        probes[call] = None
        if repeats:
            d = np.empty((min(call.m, SIDE), min(call.n, SIDE)), DTYPES[call.in_format])
            probes[call], words = words[: d.nbytes].view(d.dtype).reshape(d.shape), words[d.nbytes :]
    return probes
